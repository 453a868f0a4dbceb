"""The services on this machine: embedded in one process, or started by `fusion up`."""
