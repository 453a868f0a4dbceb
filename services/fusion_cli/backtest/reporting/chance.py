"""What a small sample can tell."""

from math import comb, sqrt

LEVEL = 0.05
_Z = 1.959964  # of the normal distribution, for that level on both sides


def wilson(count: int, of: int) -> tuple[float, float]:
    """The 95% Wilson interval of a share."""
    middle = (count + _Z**2 / 2) / (of + _Z**2)
    spread = _Z * sqrt(count * (of - count) / of + _Z**2 / 4) / (of + _Z**2)
    return round(max(0.0, middle - spread), 4), round(min(1.0, middle + spread), 4)


def sign_test(wins: int, losses: int) -> float:
    """The chance that two equal strategies split the tasks on which they differ at least this unevenly."""
    differing = wins + losses
    tail = sum(comb(differing, count) for count in range(min(wins, losses) + 1))
    return min(1.0, 2 * tail / (1 << differing))
