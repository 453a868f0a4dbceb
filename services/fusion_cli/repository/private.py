"""What a run takes from this machine besides commits: `gate.include` and `gate.home`. And warnings about secrets."""

import hmac
import os
import secrets
from collections.abc import Iterable, Iterator
from pathlib import Path

import msgspec
from msgspec.structs import replace

from fusion_cli.repository.repository import Repository
from fusion_contracts import limits
from fusion_contracts.artifacts.trees import Private, PrivateArchive, PrivateFile
from fusion_contracts.errors import BadInput
from fusion_contracts.names import digest_of
from fusion_contracts.settings.config import Config
from fusion_contracts.settings.gate import GateSettings
from fusion_runtime.system.files import fusion_home, replacing
from fusion_runtime.system.locks import locked
from fusion_workspace.git.paths import folders_of, is_plain, joined, parents, shown, split
from fusion_workspace.project.secrets import looks_secret

_LIST = ".worktreeinclude"
_MOST = f"{limits.PRIVATE_FILES} files and {limits.PRIVATE_BYTES // limits.MIB} MiB"


def pack_private(gate: GateSettings, repository: Repository, scratch: Path) -> tuple[Private | None, dict[str, Path]]:
    """The files as they are now, and the archive to upload by its digest. Warnings go to the repository's."""
    included, home = _included(gate, repository), dict(_at_home(gate, repository.warnings))
    if gate.include is None and _too_much([*included.values()]):
        repository.warnings.append(f"{_LIST} names more than {_MOST}, so none is included. Choose with `gate.include`.")
        included = {}
    if _too_much([*included.values(), *home.values()]):
        raise BadInput(f"`gate.include` and `gate.home` may name {_MOST} at most. Let `setup` make the rest.")
    if not (included or home):
        return None, {}
    archive = PrivateArchive(_read(included, "include"), _read(home, "home"))
    data = msgspec.json.encode(replace(archive, salt=_salt(msgspec.json.encode(archive))))
    with replacing(scratch / "private.json", 0o600) as file:
        file.write(data)
    return Private(digest_of(data), tuple(included), tuple(home)), {digest_of(data): scratch / "private.json"}


def settings_warnings(config: Config, server: str | None = None) -> Iterator[str]:
    gate = config.gate
    public = "every judge and the receipt"
    tables = {f"gate.checks.{name}": (check.vars, public, "`env`") for name, check in gate.named_checks().items()}
    for name, service in gate.services.items():
        tables[f"gate.services.{name}"] = service.vars, public, "a check's `env` or a file in `gate.include`"
    for kind, players in (("agents", config.agents), ("judges", config.judges)) if not server else ():
        tables |= {f"{kind}.{name}": (player.vars, "the receipt", "`env`") for name, player in players.items()}
    for table, (variables, readers, better) in tables.items():
        for name in (name for name, value in variables.items() if looks_secret(name, value)):
            yield (
                f"{name} in {table}.vars looks like a password or token, and `vars` reach {readers}. "
                f"Keep its value out of the file, and name it in {better}."
            )
    if not server and (unset := [name for name in gate.check_env() if name not in os.environ]):
        yield f"a check's `env` names {', '.join(unset)}, not set here. Export it if the check needs it."
    if fixed := [name for name, service in gate.services.items() if not service.port]:
        yield f"the service `{fixed[0]}` has no `port`, so agents work one at a time. Set one to let them work at once."


def _included(gate: GateSettings, repository: Repository) -> dict[str, Path]:
    """The files that the patterns name and git ignores."""
    root, git = repository.root, repository.git
    patterns = gate.include
    if patterns is None and (root / _LIST).is_file():
        patterns = (root / _LIST).read_text(encoding="utf-8-sig", errors="surrogateescape").splitlines()
    if not patterns:
        return {}
    excludes = [f"--exclude={'/' + line[2:] if line.startswith('./') else line}" for line in map(str.strip, patterns)]
    named = split(git.run("ls-files", "-z", "--others", "--ignored", *excludes))
    answer = git.run("check-ignore", "-z", "--stdin", stdin=joined(f"./{path}" for path in named), ok=(0, 1))
    ignored = sorted(path.removeprefix("./") for path in split(answer))
    ignored = _besides_installs(root, ignored, patterns)
    files = {path: root / path for path in ignored if is_plain(path) and (root / path).is_file()}
    if gate.include:
        from fusion_workspace.git.capturing.stamps import discarding

        repository.warnings.extend(
            f"`gate.include` names {pattern!r}, and this clone has no such file that git ignores."
            for pattern in gate.include
            if not pattern.startswith("!") and not any(map(discarding([pattern.removeprefix("./")]), files))
        )
    return files


def _besides_installs(root: Path, paths: list[str], patterns: Iterable[str]) -> list[str]:
    """`*.pem` also matches inside `.venv`, and half of one stops `setup`. Such a folder counts only if it is named."""
    from fusion_workspace.git.capturing.stamps import ToolFiles

    tools, named = ToolFiles(()), {part.strip() for line in patterns for part in line.split("/")}
    unnamed = (folder for folder in folders_of(paths) if folder.rpartition("/")[2] not in named)
    installs = {folder for folder in unnamed if tools.is_one(folder) or tools.is_tools_folder(root, folder)}
    return [path for path in paths if installs.isdisjoint(parents(path))]


def _at_home(gate: GateSettings, warnings: list[str]) -> Iterator[tuple[str, Path]]:
    home = Path.home() if gate.home else Path()
    for name in gate.home_paths():
        if not is_plain(name) or name == "~":
            raise BadInput(f'`gate.home` names {name!r}. Name a file or folder inside your home, such as ".npmrc".')
        inside = (Path(folder, file) for folder, _, files in os.walk(home / name) for file in files)
        found = sorted(path for path in (home / name, *inside) if path.is_file())
        if not found:
            warnings.append(f"`gate.home` names {name!r}, and your home has no such file.")
        yield from ((path.relative_to(home).as_posix(), path) for path in found)


def _too_much(files: list[Path]) -> bool:
    return len(files) > limits.PRIVATE_FILES or sum(path.stat().st_size for path in files) > limits.PRIVATE_BYTES


def _read(files: dict[str, Path], setting: str) -> dict[str, PrivateFile]:
    if odd := next((name for name in files if shown(name) != name or not name.isprintable()), None):
        raise BadInput(f"`gate.{setting}` takes in {shown(odd)!r}, whose name is not plain text. Rename it.")
    try:
        return {name: PrivateFile(path.read_bytes(), bool(path.stat().st_mode & 0o100)) for name, path in files.items()}
    except OSError as error:
        raise BadInput(f"{error.filename}: this file of `gate.{setting}` cannot be read ({error.strerror}).") from error


def _salt(content: bytes) -> str:
    """Unguessable, yet the same for the same files, so that a request that is sent again is the same request."""
    with locked(fusion_home() / "private.salt") as file:
        if not file.tell():
            file.write(secrets.token_bytes(32))
        file.seek(0)
        return hmac.new(file.read(), content, "sha256").hexdigest()
