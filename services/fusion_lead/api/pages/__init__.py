"""The review page, as it is served."""
