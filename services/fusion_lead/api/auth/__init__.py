"""Who is calling: tokens, log-ins and sessions."""
