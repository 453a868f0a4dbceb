"""What is stored by its digest, and read by later releases: add fields with defaults, and change nothing else."""
