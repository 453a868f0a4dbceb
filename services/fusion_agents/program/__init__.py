"""An agent's program: how it is started, what key it gets, and how it ended."""
