"""How a command ends on a run: the result on stdout, and the exit status."""

import argparse
import re
import sys

import msgspec

from fusion_contracts.api.views import RunView
from fusion_contracts.names import Amount, RunState
from fusion_contracts.text import one_line, printable
from fusion_runtime.process import flags

positive = flags.whole(1, 1_000_000)

EXIT_STATUS: dict[RunState, int] = {
    "running": 0,
    "ready": 0,
    "shipped": 0,
    "rejected": 1,
    "inconclusive": 3,
    "cancelled": 3,
}


def add_json(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print the result as JSON")


def commit(text: str) -> str:
    if not re.fullmatch(r"[0-9a-fA-F]{7,64}", text):
        raise argparse.ArgumentTypeError("give the commit that `fusion show` has as selected, or its first 7 digits")
    return text.lower()


def amount(text: str) -> float:
    """Dollars, within what a budget may be."""
    try:
        return msgspec.convert(float(text.removeprefix("$")), Amount)
    except ValueError:
        raise argparse.ArgumentTypeError(f"{text!r} is not a number of dollars above 0, such as 5 or 0.50") from None


def warn_unreadable(runs: list[str], effect: str, flag: str) -> None:
    for run in runs:
        advice = f"`fusion show {run}{flag}` says why, and `fusion abandon {run}{flag}` gives it up"
        tell(one_line(f"fusion: run {run} cannot be read, so {effect}. {advice}."))


def print_json(value: object) -> None:
    import json

    # ASCII alone, so that no encoding trips on it and no terminal acts on it.
    print(json.dumps(msgspec.to_builtins(value), indent=2).replace("\x7f", "\\u007f"))


def print_text(text: str) -> None:
    """Prints text that holds other people's words, without its control characters."""
    print(printable(text.rstrip("\n")))


def report(view: RunView, *, as_json: bool = False) -> int:
    if as_json:
        print_json(view)
    else:
        from fusion_cli.terminal.summary import summary

        print(summary(view))
    return EXIT_STATUS[view.state]


def tell(text: str) -> None:
    """Progress, on stderr."""
    print(printable(text), file=sys.stderr, flush=True)


def warn(*texts: str) -> None:
    for text in texts:
        tell(f"warning: {text}")
