"""How projects share a hosted lead: their turns in each queue, and their dollars a day."""
