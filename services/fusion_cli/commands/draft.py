import argparse
import os
import shlex
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from fusion_cli import client, outcome
from fusion_cli.drafting.drafter import draft
from fusion_cli.inputs.words import read_words
from fusion_cli.runs import workplace
from fusion_contracts.errors import BadInput, Broken
from fusion_runtime.process import flags

EXAMPLE = """\
fusion draft "Refunds should accept partial amounts" --output task.md
fusion draft https://github.com/OWNER/NAME/issues/12 --output task.md"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("source", metavar="TEXT|FILE|-|ISSUE_URL", help="what you want; `-` is standard input")
    add("--output", metavar="FILE", type=Path, help="a new file for the task (default: print it)")
    add("--agent", metavar="NAME", help="who drafts (default: the first candidate)")
    add("--repo", metavar="DIR", type=Path, default=Path(), help="the git repository (default: the current one)")
    add("--config", metavar="FILE", type=Path, help="default: fusion.toml at the repository's root")
    client.add_server(parser)
    add("--project", metavar="NAME", type=flags.pool, default="default", help="the project that the draft belongs to")


async def run(args: argparse.Namespace) -> None:
    output: Path | None = args.output
    if output and os.path.lexists(output):
        raise BadInput(f"{output} exists already. Remove it, or give --output another name.")
    if output and not (output.parent.is_dir() and os.access(output.parent, os.W_OK)):
        raise BadInput(f"{output.parent} is not a folder that you can write to. Give --output another path.")
    place = workplace.of(args)
    words = read_words(args.source)
    with TemporaryDirectory(prefix="fusion-request-") as scratch:
        prepared = place.prepare(workplace.UNDRAFTED, words.hidden, Path(scratch), project=args.project)
        place.warn([args.source], [words.hidden], "the draft")
        made = await draft(words, prepared, place.config, args.server, args.agent)
    if made.kept is None:
        raise Broken(made.problem)
    try:
        if output:
            with output.open("xb") as file:
                file.write(made.kept.read_bytes())
    except OSError as error:
        raise Broken(f"{output} cannot be written ({error.strerror}). The draft is in {made.kept}.") from error
    outcome.tell(f"Read and edit the draft, then: fusion run {shlex.quote(str(output or made.kept))}")
    if not output:
        sys.stdout.buffer.write(made.kept.read_bytes())
