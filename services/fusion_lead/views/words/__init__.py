"""A run in words, for the page, the terminal and the verdict log alike."""
