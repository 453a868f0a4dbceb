"""The forges' APIs for pull and merge requests."""
