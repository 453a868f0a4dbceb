"""The integrator: turns a brief and the winner's tree into a final."""
