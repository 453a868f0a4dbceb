import argparse
from pathlib import Path
from tempfile import TemporaryDirectory

from fusion_cli import client, outcome
from fusion_contracts.errors import BadInput
from fusion_lead.receipt.signing import key_fingerprint
from fusion_lead.receipt.statement import PUBLIC_KEY

EXAMPLE = "fusion export last receipt && fusion verify receipt"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    client.add_run(parser)
    parser.add_argument("folder", metavar="DIR", type=Path, help="a folder that is new or empty")


async def run(args: argparse.Namespace) -> None:
    folder: Path = args.folder
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise BadInput(f"{folder} is in the way. Name a folder that is new or empty.")
    async with client.connect(args.server) as lead:
        name = await lead.resolve(args.run)
        files = await lead.export(name)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(dir=folder) as draft:  # a full disk leaves no half export behind
            for path, data in files.items():
                Path(draft, path).parent.mkdir(parents=True, exist_ok=True)
                Path(draft, path).write_bytes(data)
            for item in list(Path(draft).iterdir()):
                item.rename(folder / item.name)
    except OSError as error:
        raise BadInput(f"{folder} cannot be written: {error.strerror}.") from error
    outcome.print_text(f"Run {name} is exported to {folder}. Open review.html there to read it.")
    print(f"Signed by {key_fingerprint(files[PUBLIC_KEY]) or 'an unreadable key'}")
