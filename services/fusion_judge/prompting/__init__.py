"""From a packet to the text that a model reads.

A prompt keeps every changed line, and says each thing once: code that several entries change, a final's starting tree,
and an output that repeats an earlier one. Instructions come first, then the packet, then the answers, so that a
vendor's cache can hold what does not change.
"""
