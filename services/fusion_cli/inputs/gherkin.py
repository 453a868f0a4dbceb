"""Makes one list item of each Gherkin scenario, whether it is written as text, as code or as a bullet for each step."""

import re
from itertools import groupby

from msgspec.structs import replace

from fusion_cli.inputs.markdown import Line

SCENARIO = "scenario"  # the marker of such an item

# Each line is spelled as one letter, so that a scenario is a pattern. `w` is a wrapped line, and `x` anything else.
_LETTERS = {
    "S": r"(scenario( outline| template)?|example)\b[\s\d#.*_]*([:\-\u2013\u2014]|$)",
    "B": r"background:",
    "O": r"given\b.*\bthen\b",
    "G": r"given\b",
    "W": r"when\b",
    "T": r"then\b",
    "A": r"(and|but)\b|examples:|\|",
}
_STEPS = "[GWAw ]*T[TAw ]*"
_SCENARIO = re.compile(rf"B *G[GAw ]*|S[w ]*[GWTO][GWTAw ]*|G{_STEPS}(?:W[WAw ]*T[TAw ]*)*|W[WAw ]*T[TAw ]*|O[Aw]*")
_OPENING = re.compile(r"(Feature|Background|Scenario[\w ]*):|Given\b|@\w")


def with_scenarios(lines: list[Line]) -> list[Line]:
    lines = [line for _, block in groupby(lines, lambda line: line.fence) for line in _unfenced(list(block))]
    letters = "".join(map(_letter, lines, [Line(0, "blank"), *lines]))
    for found in reversed(list(_SCENARIO.finditer(letters))):
        steps = [line for line in lines[found.start() : found.end()] if line.text]
        item = replace(steps[0], kind="item", text="\n".join(step.text for step in steps), indent=0, marker=SCENARIO)
        # A background is no criterion, and stays in the task's text.
        lines[found.start() : found.end()] = [*([] if found[0][0] == "B" else [item]), Line(steps[-1].number, "blank")]
    return lines


def _unfenced(block: list[Line]) -> list[Line]:
    first = next((line.text for line in block[1:] if line.text and line.text[0] != "#"), "")
    if block[0].kind != "code" or block[0].nested or not _OPENING.match(first):
        return block
    return [Line(line.number, "prose" if line.text else "blank", line.text) for line in block[1:-1]]


def _letter(line: Line, above: Line) -> str:
    if line.kind == "blank":
        return " "
    if line.nested:
        return "w"
    if line.kind not in ("heading", "item", "prose") or line.marker[:1].isdecimal():
        return "x"
    words = " ".join(line.text.replace("*", "").replace("_", "").split())
    letter = next((letter for letter, start in _LETTERS.items() if re.match(start, words, re.IGNORECASE)), "")
    if line.kind == "heading":
        return "S" if letter == "S" else "x"
    if line.kind == "item":
        return letter if letter in ("G", "W", "T", "A") else "x"
    return letter or ("w" if above.kind != "blank" and not words.endswith(":") and words[:1] != "@" else "x")
