"""The lead's loop: jobs out, results in. Start at `loop`, which feeds the `driver`."""
