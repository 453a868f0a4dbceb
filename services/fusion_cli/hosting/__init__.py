"""Runs the services as processes: one under `fusion serve`, or all of them under `fusion up`."""
