"""What clients send and get. Fields are added, and never renamed."""
