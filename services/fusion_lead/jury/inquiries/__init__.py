"""What a judge asks before its verdict, and is answered. Start at `answers`."""
