"""The lead over HTTP: who is calling, what they may do, and the document that says so."""
