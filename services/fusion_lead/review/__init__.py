"""The review page, where a person reads the evidence and decides."""
