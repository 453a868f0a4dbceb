"""What people write in `fusion.toml`. A run stores its settings, so a field is only ever added."""
