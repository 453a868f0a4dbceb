"""One module for each command, with `add_arguments(parser)`, `EXAMPLE` and `run(args)`, which may return a status."""
