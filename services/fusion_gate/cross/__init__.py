"""Cross-examination: each candidate's tests, run on its rivals."""
