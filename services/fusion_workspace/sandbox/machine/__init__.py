"""What a command is lent of this machine's files and variables."""
