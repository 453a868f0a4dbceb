"""What a service's process needs to start and to stay up."""
