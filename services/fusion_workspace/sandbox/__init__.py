"""The sandboxes. `choose.open_sandbox` picks one for this machine."""
