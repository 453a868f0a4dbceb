"""What this machine lends to a command: its system, its toolchains and a few variables."""

import contextlib
import os
import shutil
import stat
import sys
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from itertools import pairwise
from pathlib import Path
from typing import TYPE_CHECKING

from fusion_runtime.system.files import with_folders
from fusion_runtime.worker.sandbox import Command
from fusion_workspace.sandbox.machine.managers import VARIABLES, Managers
from fusion_workspace.sandbox.machine.toolchains import Toolchains, interpreter_of
from fusion_workspace.sandbox.machine.view import View
from fusion_workspace.sandbox.temp import SHARED

if TYPE_CHECKING:
    from fusion_workspace.sandbox.network.egress import Egress

_SYSTEM = ("/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/etc", "/nix/store", "/gnu/store", "/snap")
# Links out of /etc, and what runtimes read to size their thread pools and heaps.
_SYSTEM_EXTRAS = ("/etc/resolv.conf", "/etc/localtime", "/etc/ssl/certs", "/var/lib/ca-certificates")
_HARDWARE = ("/sys/devices/system", "/sys/fs/cgroup")
_SEARCHED_FOR_SECRETS = ("/etc", "/etc/ssh", "/etc/ssl", "/etc/pki/tls", "/etc/security")
_SERVICE_SETTINGS = "/etc/fusion"

# Toolchains that look for themselves under HOME, which a command does not share with the user.
_ROOTS = {
    "PYENV_ROOT": ".pyenv",
    "RBENV_ROOT": ".rbenv",
    "RUSTUP_HOME": ".rustup",
    "VOLTA_HOME": ".volta",
    "ASDF_DATA_DIR": ".asdf",
    "MISE_DATA_DIR": ".local/share/mise",
    "ASDF_DIR": None,
    "NVM_DIR": None,
    "JAVA_HOME": None,
    "GOROOT": None,
    "DOTNET_ROOT": None,
}
_PLAIN = ("LANG", "LANGUAGE", "LC_ALL", "LC_CTYPE", "TZ", "PYENV_VERSION", "RBENV_VERSION", "RUSTUP_TOOLCHAIN")
_PROXIES = ("HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY")
PROXY_VARIABLES = (*_PROXIES, *(name.lower() for name in _PROXIES))
_CA_VARIABLES = """
    SSL_CERT_FILE SSL_CERT_DIR REQUESTS_CA_BUNDLE CURL_CA_BUNDLE NODE_EXTRA_CA_CERTS GIT_SSL_CAINFO PIP_CERT
    CARGO_HTTP_CAINFO AWS_CA_BUNDLE NIX_SSL_CERT_FILE
""".split()  # noqa: SIM905
MACHINE_VARIABLES = (*_ROOTS, *_PLAIN, *PROXY_VARIABLES, *_CA_VARIABLES, *VARIABLES, "UV_PYTHON_INSTALL_DIR")


class Host:
    def __init__(self, environ: Mapping[str, str], hidden: Sequence[Path]) -> None:
        self.environ = dict(environ)
        self._hidden = list(hidden)
        self._home = Path(os.path.realpath(environ.get("HOME") or os.path.expanduser("~")))  # noqa: PTH111

    def view(self, command: Command) -> View:
        view = self._shared.copy()
        for path in (command.cwd, command.home, *command.write):
            view.allow(path, "write")
        for path in command.read:
            view.allow(self._home.joinpath(*path.parts[1:]) if path.parts[:1] == ("~",) else path)
        if command.network == "host" or command.exits:
            for name in _CA_VARIABLES:
                for value in filter(None, self.environ.get(name, "").split(os.pathsep)):
                    view.allow(Path(value))
        self._add_named_files(view, command.argv)
        return view

    def variables(self, command: Command, temp: Path, egress: "Egress | None" = None) -> dict[str, str]:
        passed: tuple[str, ...] = _PLAIN
        if command.network == "host" or command.exits:
            passed += (*PROXY_VARIABLES, *_CA_VARIABLES)
        path = (*command.path, command.home / ".local" / "bin", *self._path)
        given = {
            "LANG": "C.UTF-8",
            "TERM": "dumb",
            **{name: self.environ[name] for name in passed if name in self.environ},
            **{name: str(root) for name, root in self._roots.items()},
            **dict(self._managers.variables(command)),
            "PATH": os.pathsep.join(map(str, path)),
            "HOME": str(command.home),
            "TMPDIR": str(temp),
            # The JVM reads neither HOME nor TMPDIR.
            "JAVA_TOOL_OPTIONS": f'-Duser.home="{command.home}" -Djava.io.tmpdir="{temp}"',
            **command.env,
        }
        return egress.variables(given) if egress else given

    @contextlib.contextmanager
    def egress(self, command: Command) -> "Iterator[Egress | None]":
        """The proxy through which the command gets out, if it has exits."""
        if not command.exits or command.network != "loopback":
            yield None
            return
        from fusion_workspace.sandbox.network.egress import Egress

        with Egress(command.exits, self.environ) as egress:
            yield egress

    def furnish(self, home: Path) -> Path:
        """Create a command's home, and return the folder for its temporary files."""
        home.mkdir(mode=0o700, parents=True, exist_ok=True)
        self._managers.furnish(home)
        # An earlier command may have left anything here, so no link is followed and no file is written over.
        with contextlib.suppress(OSError):
            (home / "tmp").mkdir()
        for site in self._user_sites:
            path = site.relative_to(self._home) / "user-packages.pth"
            with contextlib.suppress(OSError), with_folders(home, path).open("x") as file:
                file.write(f"{site}\n")
        return home / "tmp"

    @cached_property
    def _user_sites(self) -> list[Path]:
        """What `pip install --user` installed."""
        return _matches(self._home, ".local/lib/python3*/site-packages")

    @cached_property
    def _roots(self) -> dict[str, Path]:
        named = {name: self.environ.get(name) or (usual and self._home / usual) for name, usual in _ROOTS.items()}
        if (data := self.environ.get("XDG_DATA_HOME")) and "MISE_DATA_DIR" not in self.environ:
            named["MISE_DATA_DIR"] = Path(data, "mise")
        return {name: Path(root) for name, root in named.items() if root and os.access(root, os.X_OK)}

    @cached_property
    def _managers(self) -> Managers:
        return Managers(self.environ, self._home, self._roots)

    @cached_property
    def _path(self) -> list[Path]:
        folders = [Path(folder) for folder in self.environ.get("PATH", os.defpath).split(os.pathsep)]
        folders = [each for folder in dict.fromkeys(folders) for each in (folder, *self._managers.behind(folder))]
        # uv looks for its Pythons under HOME, and then on PATH.
        pythons = self.environ.get("UV_PYTHON_INSTALL_DIR") or self._home / ".local/share/uv/python"
        folders += _matches(Path(pythons), "*/bin")
        return [folder for folder in dict.fromkeys(folders) if folder.is_absolute() and os.access(folder, os.X_OK)]

    @cached_property
    def _shared(self) -> View:
        view = View()
        for path in (*self._hidden, Path(_SERVICE_SETTINGS), SHARED, *_private_settings()):
            view.hide(path)
        for name in (*_SYSTEM, *_SYSTEM_EXTRAS, *_HARDWARE):
            view.allow(Path(name))
        toolchains = Toolchains(view, self._home)
        for root in (*self._roots.values(), *self._user_sites, *self._managers.readable()):
            toolchains.add_root(root)
        for folder in self._path:
            # The system's own folders hold hundreds of links, which lead nowhere else.
            if str(folder) not in ("/usr/bin", "/usr/sbin", "/bin", "/sbin"):
                toolchains.add_folder(folder)
        toolchains.add_program(Path(sys.executable))
        return view

    def _add_named_files(self, view: View, argv: Sequence[str]) -> None:
        """Add the program with its install, and each file that an argument names by its absolute path."""
        toolchains = Toolchains(view, self._home)
        program = argv[0] if "/" in argv[0] else shutil.which(argv[0], path=os.pathsep.join(map(str, self._path)))
        # What follows -c is a shell's text, which may come from someone who must not choose what is readable.
        named = [word for before, word in pairwise(argv) if before != "-c"]
        for word in (program or "", *named):
            real = view.follow(Path(word)) if word.startswith("/") and "\0" not in word else None
            if real is None or not real.is_file() or view.access(real) == "write":
                continue
            if os.access(real, os.X_OK) or "node_modules" in real.parts:
                toolchains.add_program(Path(word))
                if interpreter := interpreter_of(real):
                    toolchains.add_program(interpreter)
            view.allow(real)


def _matches(folder: Path, pattern: str) -> list[Path]:
    try:
        return sorted(folder.glob(pattern))
    except OSError:
        return []


def _private_settings() -> Iterator[Path]:
    """Files under /etc that this user may read and others may not. For root, those are the machine's secrets."""
    for folder in _SEARCHED_FOR_SECRETS:
        with contextlib.suppress(OSError), os.scandir(folder) as entries:
            for entry in entries:
                if not entry.stat(follow_symlinks=False).st_mode & stat.S_IROTH and os.access(entry, os.R_OK):
                    yield Path(entry.path)
