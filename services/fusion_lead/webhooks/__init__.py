"""Telling other programs that a run has ended, is approved or has shipped."""
