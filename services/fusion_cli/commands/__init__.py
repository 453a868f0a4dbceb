"""One module for each command. Each has `add_arguments(parser)`, `EXAMPLE` and `run(args)`."""
