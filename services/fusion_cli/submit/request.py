"""From the files that a person names to a request, with every mistake in them found before anything is sent."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from fusion_cli.client import Client, local_user
from fusion_cli.repository.git import has_folder
from fusion_cli.repository.private import pack_private
from fusion_cli.repository.repository import Repository
from fusion_cli.submit.uploads import upload, upload_base
from fusion_contracts import limits
from fusion_contracts.api.requests import GivenEntry, Options, Origin, RunRequest
from fusion_contracts.api.views import RunView
from fusion_contracts.artifacts.contract import Task
from fusion_contracts.errors import BadInput
from fusion_contracts.names import digest_of
from fusion_contracts.settings.config import Config, Tournament
from fusion_contracts.settings.gate import GateSettings
from fusion_contracts.text import clip, one_line
from fusion_runtime.system.files import digest_of_file, fusion_home, walk

_DROPPINGS = {".git", "__pycache__", ".pytest_cache", ".DS_Store"}
_AS_WRITTEN = Options()


class Prepared(Struct):
    request: RunRequest
    repository: Repository
    trees: dict[str, Path]  # the files to upload, by digest
    hidden: dict[str, Path]

    def amend(self, **fields: Any) -> None:
        self.request = replace(self.request, **fields)

    async def send(self, client: Client) -> RunRequest:
        """Send as little as will do, and return the request that names it."""
        base = await upload_base(self.request.base, self.trees, self.repository, self.request.project, client)
        await upload("hidden", self.hidden, client)
        return replace(self.request, base=base)

    async def submit(self, client: Client, key: str | None = None) -> RunView:
        return await client.submit(await self.send(client), by=local_user(self.request.origin.path), key=key)


def prepare(
    task: Task,
    hidden: Path | None,
    config: Config,
    repository: Repository,
    scratch: Path,
    *,
    patches: Sequence[Path] = (),
    refs: Sequence[str] = (),
    options: Options = _AS_WRITTEN,
    config_file: Path | None = None,
    task_file: Path | None = None,
    **fields: Any,
) -> Prepared:
    """`fields` go into the request as they are."""
    check_dir(config.gate, repository, "HEAD")
    trees, tests = {}, {}
    contents = [(path.stem, _read_patch(path)) for path in patches]
    contents += [(ref, repository.ref_patch(ref)) for ref in refs]
    given = []
    for number, (author, patch) in enumerate(contents):
        given.append(GivenEntry(clip(one_line(author), 200), digest_of(patch)))
        trees[given[-1].patch] = path = scratch / f"{number}.patch"
        path.write_bytes(patch)
    hidden_digest = None
    if hidden:
        _refuse_committed(hidden, repository, config.gate.history)
        hidden_digest = _pack_hidden(hidden, scratch / "hidden.tar")
        tests[hidden_digest] = scratch / "hidden.tar"
    base, files = repository.pack_base(fusion_home() / "cache", config.gate.history)
    private, archive = pack_private(config.gate, repository, scratch)
    request = RunRequest(
        task=task if options.escalate is None else replace(task, escalate=options.escalate),
        base=replace(base, private=private),
        gate=config.gate,
        tournament=None if config.tournament == Tournament() else config.tournament,
        budget=config.budget,
        hidden=hidden_digest,
        given=given,
        candidates=options.agents,
        origin=Origin(
            storable(repository.root),
            repository.branch,
            storable(hidden),
            storable(config_file),
            storable(task_file),
            [name for path in patches if (name := storable(path))],
            [ref for ref in refs if ref.isprintable() and len(ref) <= 1000],
            options=options,
        ),
        **fields,
    )
    return Prepared(request, repository, trees | files | archive, tests)


def check_dir(gate: GateSettings, repository: Repository, base: str) -> None:
    if gate.dir and not has_folder(repository.git, repository.head, gate.with_defaults().dir):
        raise BadInput(f"`gate.dir` is {gate.dir!r}, and {base} has no such folder. Name it from the top.")


def storable(path: Path | None) -> str | None:
    name = str(path.resolve()) if path else ""
    return name if name and name.isprintable() and len(name) <= 1000 else None


def _read_patch(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            patch = file.read(limits.PATCH_BYTES + 1)
    except OSError as error:
        raise BadInput(f"{path}: this patch cannot be read ({error.strerror}). Give --patch a diff file.") from error
    if len(patch) > limits.PATCH_BYTES:
        raise BadInput(
            f"{path}: a patch may have {limits.PATCH_BYTES // limits.MIB} MiB at most. Take large files out."
        )
    return patch


def _refuse_committed(hidden: Path, repository: Repository, history: int) -> None:
    if not (folder := hidden.resolve()).is_relative_to(repository.root):
        return
    git, path = repository.git.using(GIT_LITERAL_PATHSPECS="1"), str(folder.relative_to(repository.root))
    if git.run("ls-tree", "HEAD", "--", path):
        raise BadInput(f"{hidden}: these hidden tests are committed, so agents would see them. Move them out of HEAD.")
    if history:
        held = repository.history(history)
        touching = git.line("rev-list", "--full-history", "HEAD", "--", path).split()
        if held.commits.difference(held.shallow).intersection(touching):
            raise BadInput(
                f"{hidden}: these hidden tests were once committed, so agents would see them. Lower `gate.history`."
            )


def _pack_hidden(folder: Path, archive: Path) -> str:
    """A tar whose digest depends on names, content and the executable bit alone."""
    import tarfile

    try:
        files = {path: path.stat() for path in sorted(_files(folder))}
        if not files:
            raise BadInput(f"{folder}: there are no hidden tests in it. Add them, or remove `hidden` from the task.")
        if sum(status.st_size for status in files.values()) > limits.HIDDEN_BYTES or len(files) > limits.ENTRY_FILES:
            most = f"{limits.HIDDEN_BYTES // limits.MIB} MiB in {limits.ENTRY_FILES:,} files"
            raise BadInput(f"{folder}: hidden tests may have {most} at most. Keep only the tests in this folder.")
        with tarfile.open(archive, "w", format=tarfile.GNU_FORMAT) as tar:
            for path, status in files.items():
                member = tarfile.TarInfo(path.relative_to(folder).as_posix())
                member.size, member.mode = status.st_size, 0o755 if status.st_mode & 0o100 else 0o644
                with path.open("rb") as file:
                    tar.addfile(member, file)
    except OSError as error:
        raise BadInput(f"{error.filename or folder}: this hidden test cannot be read ({error.strerror}).") from error
    return digest_of_file(archive)


def _files(folder: Path) -> Iterator[Path]:
    for _, item in walk(folder, into=lambda path: Path(path).name not in _DROPPINGS):
        if item.name in _DROPPINGS or item.is_dir(follow_symlinks=False):
            continue
        if not item.is_file():
            raise BadInput(f"{item.path}: hidden tests must be files and folders. Replace this with a copy.")
        yield Path(item.path)
