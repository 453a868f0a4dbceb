"""From a packet to the text that a model reads."""
