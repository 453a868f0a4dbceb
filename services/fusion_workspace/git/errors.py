"""What can go wrong with git, divided by whose fault it is."""

from fusion_contracts.errors import Broken, FusionError


class BadEntry(FusionError):
    """A tree or a patch that cannot become an entry. That is its own fault, and a retry would not help."""


class GitFailed(Broken):
    """A git command that ended badly. A caller that knows whose fault that is raises another error with `reason`."""

    def __init__(self, command: str, reason: str) -> None:
        super().__init__(f"git {command} failed: {reason}")
        self.reason = reason
