"""`fusion doctor`: tries the settings, and says what to change."""
