"""A diff with each line's number beside it. Models that count lines from a hunk's header get them wrong."""

import re

_HUNK = re.compile(r"@@ -(\d+)(?:,(\d+))? \+(\d+)(?:,(\d+))? @@")


def numbered(diff: str) -> str:
    """A deleted line gets `old` and its number in the base; any other, its number in the entry's file."""
    rows = []
    old = new = old_end = new_end = 0
    for line in diff.removesuffix("\n").split("\n"):  # not splitlines(): git ends a line at a newline alone
        mark = line[:1]
        if mark == "-" and old < old_end:
            rows.append(f"old {old} |{line}")
            old += 1
        elif mark in ("+", " ", "") and new < new_end:
            rows.append(f"{new} |{line}")
            old, new = old + (mark != "+"), new + 1
        else:
            rows.append(line)
            if header := _HUNK.match(line):
                old, new = int(header[1]), int(header[3])
                old_end, new_end = old + int(header[2] or 1), new + int(header[4] or 1)
            elif line.startswith("diff "):
                old_end = new_end = 0
    return "\n".join(rows)
