"""The likely causes of a failure on the base: what a person's shell has and the sandbox lacks."""

import os
import posixpath
import re
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path

from msgspec import Struct

from fusion_cli.repository.repository import Repository
from fusion_contracts.settings.gate import GateSettings
from fusion_gate.patterns import matcher
from fusion_runtime.system.error_lines import is_error
from fusion_workspace.git.paths import split

_REFUSED = re.compile(
    r"connection refused|ECONNREFUSED|Connect call failed|(could not|couldn't|can't|failed to) connect to"
    r"|Is the server running|internalConnectMultiple",
    re.IGNORECASE,
)
_NO_HOST = re.compile(
    r"\bENOTFOUND|EAI_AGAIN|failure in name resolution|Name or service not known|Network is unreachable|no such host"
    r"|could not (resolve|translate) host",
    re.IGNORECASE,
)
_REGISTRY = re.compile(
    r"\bE40[134]\b|ENEEDAUTH|FETCH_40[134]|\b40[13]\b.*(Unauthori[sz]ed|Forbidden|Client Error)|status code:? 40[13]"
    r"|(HTTP|error):? 40[13]\b|No matching distribution|not found in the package registry|could not read Username"
    r"|terminal prompts disabled|Permission denied \(publickey|authentication (required|failed)|Authorization error"
    r"|no token found|User for \S+:|YN0041",
    re.IGNORECASE,
)
_MISSING = re.compile(
    r"no such file|ENOENT|EACCES|permission denied|not ?found|not exist|cannot (find|open|stat)|can't open"
    r"|No module named|cannot import name|failed to (load|resolve|open)|could not (find|open|read)|missing",
    re.IGNORECASE,
)
_LOGINS = """
    .npmrc .yarnrc.yml .netrc .config/pip/pip.conf .pip/pip.conf .config/uv/uv.toml .config/pypoetry/auth.toml
    .cargo/config.toml .cargo/credentials.toml .config/go/env .m2/settings.xml .gradle/gradle.properties
""".split()  # noqa: SIM905
_MADE_AGAIN = re.compile(r"(^|/)(\.?venv|node_modules|__pycache__|\.\w+_cache|[^/]*\.egg-info|junit[^/]*\.xml)(/|$)")
_PATH = re.compile(r"(?<![\w.>/:-])(<user>|<home>|~)?(/[^\s'\"`:,;()]+)")
_LENT = ("/usr/", "/bin/", "/sbin/", "/lib", "/etc/", "/proc/", "/dev/", "/sys/")
_TOOLCHAIN = re.compile(r"/(lib/python[\d.]+|node_modules|toolchains|bin)/")  # named in passing, as by a traceback
_SHOWN = 3


class Causes(Struct, frozen=True, dict=True):
    repository: Repository
    gate: GateSettings

    def of(self, log: str, *, in_setup: bool) -> list[str]:
        """Each cause that a log suggests, with the setting that mends it."""
        missing = "\n".join(line for line in log.splitlines() if _MISSING.search(line) and "warn" not in line.lower())
        errors = "\n".join(line for line in log.splitlines() if is_error(line))
        found = [*self._ignored(missing, errors)][:_SHOWN] + [*self._outside(missing, in_setup)][:_SHOWN]
        if in_setup and _REGISTRY.search(log):
            found.append(self._registry())
        if not in_setup and _REFUSED.search(log):
            found.append(
                "a connection was refused. A check may not reach this machine's servers: "
                "start the one that it needs under `[gate.services.NAME]`, with `run` and `ready`."
            )
        elif not in_setup and _NO_HOST.search(log):
            found.append(
                "it needs another host, and checks have no network. Start that server under `[gate.services.NAME]`, "
                'or give the check `network = "host"`.'
            )
        table = "`gate.env`" if in_setup else "the check's `env`"
        unset = re.findall(r"KeyError: '(\w+)'|\b([A-Z]\w+)\W* (?:is not set|must be set|parameter not set)", log)
        names = [name for name in dict.fromkeys(map("".join, unset)) if name in os.environ]
        return found + [f"{name} is set in your shell, and not in the sandbox. Name it in {table}." for name in names]

    def _ignored(self, missing: str, errors: str) -> Iterator[str]:
        for path in self._left_out:
            name = posixpath.basename(path.rstrip("/"))
            stem, suffix = posixpath.splitext(name)
            word = re.escape(name) + ("/" if path.endswith("/") else r"(?![\w-])")
            if suffix in (".py", ".js", ".ts", ".json") or path.endswith("/"):  # as an import names it
                word += rf"|(?<=['\"./]){re.escape(stem)}['\"]"
            variables = self._variables(path) if ".env" in name else []
            if re.search(rf"(?<![\w-])({word})", missing) or set(variables) & set(re.findall(r"\w+", errors)):
                yield f"it needs {path}, which git ignores, so no checkout has it. Add it to `gate.include`."

    def _variables(self, path: str) -> list[str]:
        """The names, and never the values, that a file of variables sets."""
        file = self.repository.root / path
        text = file.read_text(errors="replace") if file.is_file() and os.access(file, os.R_OK) else ""
        return re.findall(r"^(?:export )?(\w{3,}) *=", text, re.MULTILINE)

    @cached_property
    def _left_out(self) -> list[str]:
        listing = self.repository.git.run("ls-files", "-z", "-o", "--ignored", "--exclude-standard", "--directory")
        included = matcher(self.gate.include or [])
        return [path for path in split(listing) if not _MADE_AGAIN.search(path) and not included(path)]

    def _outside(self, missing: str, in_setup: bool) -> Iterator[str]:
        for place, rest in dict.fromkeys(_PATH.findall(missing)):
            path = rest.rstrip(".")
            if not os.path.exists(f"{Path.home()}{path}" if place else path) or not path.strip("/"):  # noqa: PTH110
                continue
            if _TOOLCHAIN.search(path):
                continue
            if place == "<home>" and in_setup:
                yield f"it needs ~{path}, and has a home of its own. Add `{path[1:]}` to `gate.home`."
            elif place == "<home>":
                yield f"it needs ~{path}, and has a home of its own. Add it to `gate.read`, and give its full path."
            elif place or not path.startswith(_LENT):
                needed = f"~{path}" if place else path
                yield f"it needs {needed}, which is outside the sandbox. Add it to `gate.read`."

    def _registry(self) -> str:
        files = [name for name in _LOGINS if os.path.exists(Path.home() / name) and name not in self.gate.home]  # noqa: PTH110
        yours = f" (you have {', '.join(files)})" if files else ""
        return (
            "a private registry, whose address or login `setup` lacks. "
            f"Name the file that holds them in `gate.home`{yours}, or their variables in `gate.env`."
        )
