"""What every service needs: the bus, the store, the worker loop and telemetry."""
