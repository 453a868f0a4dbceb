import argparse
import shutil
from pathlib import Path
from tempfile import TemporaryDirectory

from fusion_cli import client, outcome
from fusion_contracts.errors import BadInput
from fusion_runtime.store.folder import FolderStore
from fusion_workspace.git.process import Git, clean_environment
from fusion_workspace.git.workspace import Workspace

EXAMPLE = """\
fusion checkout last /tmp/try
fusion checkout last /tmp/other --entry codex"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    client.add_run(parser)
    parser.add_argument("folder", metavar="DIR", type=Path, help="a new or empty folder")
    parser.add_argument("--entry", metavar="ENTRY", help="an entry's id, commit or author (default: the selected one)")


async def run(args: argparse.Namespace) -> None:
    folder: Path = args.folder.absolute()
    existed = folder.exists()
    if existed and (not folder.is_dir() or any(folder.iterdir())):
        raise BadInput(f"{args.folder}: something is there already. Name a new or empty folder.")
    with TemporaryDirectory(prefix="fusion-checkout-") as scratch:
        store = FolderStore(Path(scratch, "store"))
        async with client.connect(args.server) as lead:
            name = await lead.resolve(args.run)
            trees = await lead.trees(name, args.entry)
            for digest in (trees.snapshot.pack, *trees.base.artifacts().values()):
                store.put("trees", await lead.pack(name, digest))
        try:
            Workspace(store, Path(scratch, "cache"), trees.base, Path(scratch)).checkout(folder, trees.snapshot)
        except BaseException:
            shutil.rmtree(folder / ".git" if existed else folder, ignore_errors=True)
            raise
    # What the person commits there is theirs, and not Fusion's.
    Git(folder, clean_environment()).run("config", "--file", ".git/config", "--remove-section", "user")
    outcome.print_text(
        f"Entry {trees.entry} of run {name} is in {args.folder}, as commit {trees.snapshot.commit[:12]} on the base.\n"
        "`git show` there prints its change. What you run there runs with no sandbox."
    )
