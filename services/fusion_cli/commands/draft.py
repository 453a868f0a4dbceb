import argparse
import os
import shlex
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from fusion_cli import client, outcome
from fusion_cli.drafting import drafter
from fusion_cli.inputs.words import read_words
from fusion_cli.runs.planning import workplace
from fusion_contracts.errors import BadInput, Broken

EXAMPLE = """\
fusion draft "Refunds should accept partial amounts" --output task.md
fusion draft https://github.com/OWNER/NAME/issues/12 --output task.md"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("source", metavar="TEXT|FILE|-|ISSUE_URL", help="what you want; `-` is standard input")
    add("--output", metavar="FILE", type=Path, help="a new file for the task (default: print it)")
    add("--agent", metavar="NAME", help="who drafts (default: the first candidate)")
    workplace.add_arguments(parser)


async def run(args: argparse.Namespace) -> None:
    output: Path | None = args.output
    if output and os.path.lexists(output):
        raise BadInput(f"{output} exists already. Remove it, or give --output another name.")
    if output and not (output.parent.is_dir() and os.access(output.parent, os.W_OK)):
        raise BadInput(f"{output.parent} is not a folder that you can write to. Give --output another path.")
    place = workplace.of(args)
    words = read_words(args.source)
    with TemporaryDirectory(prefix="fusion-request-") as scratch:
        prepared = place.prepare(workplace.UNDRAFTED, words.hidden, Path(scratch))
        place.warn([args.source], [words.hidden], "the draft")
        draft = await drafter.ask(words.text, prepared, place.config, args.server, agent=args.agent)
    kept = drafter.keep(draft, words)
    try:
        if output:
            with output.open("xb") as file:
                file.write(kept.read_bytes())
    except OSError as error:
        raise Broken(f"{output} cannot be written ({error.strerror}). The draft is in {kept}.") from error
    flag = client.server_flag(args.server)
    outcome.tell(f"Read and edit the draft, then: fusion run {shlex.quote(str(output or kept))}{flag}")
    if not output:
        sys.stdout.buffer.write(kept.read_bytes())
