import argparse
import sys
from collections import Counter
from contextlib import closing
from pathlib import Path

from fusion_cli.doctor.checkup import check_up
from fusion_contracts.text import counted, printable

EXAMPLE = """\
fusion doctor
fusion doctor --offline"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--repo", metavar="DIR", type=Path, default=Path(), help="the git repository (default: the current one)")
    add("--config", metavar="FILE", type=Path, help="default: fusion.toml at the repository's root")
    add("--offline", action="store_true", help="spend nothing: start no agent and no judge (the gate still runs)")


def run(args: argparse.Namespace) -> int:
    if not args.offline:
        print("Each agent and judge gets one tiny real job, which may cost a few cents.", file=sys.stderr)
    statuses = Counter[str]()
    with closing(check_up(args.repo, args.config, offline=args.offline)) as rows:
        for subject, diagnosis in rows:
            statuses[diagnosis.status] += 1
            print(printable(f"{diagnosis.status:<5} {subject}: {diagnosis.text}").replace("\n", "\n      "), flush=True)
    print(f"\n{counted(statuses['FAIL'], 'failure')}, {counted(statuses['warn'], 'warning')}.")
    return 1 if statuses["FAIL"] else 0
