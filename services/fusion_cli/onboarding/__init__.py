"""What `fusion init` finds and writes, and what `fusion doctor` checks."""
