"""Judges' probes as scripts for an integrator. Each runs in a copy of the checkout, and so leaves nothing in it."""

import posixpath
import re
from collections.abc import Iterable, Mapping
from shlex import quote

from fusion_agents.program.preset import Session
from fusion_contracts.artifacts.inquiries import Probe

_SCRIPT = """\
copy=$(mktemp -d "${{TMPDIR:-/tmp}}/probe.XXXXXX") || exit 125
trap 'cd /; chmod -R u+rwx "$copy"; rm -rf "$copy"' EXIT
trap 'exit 125' HUP INT TERM
{prepare} || exit 125
unset {variables}
CI=true sh -c {run} </dev/null
"""


def write_scripts(session: Session, probes: Mapping[str, Probe], start: str, own: Iterable[str]) -> str:
    """Write NAME.sh for each, and return their folder. They start in `start`, without the agent's `own` variables."""
    variables = " ".join(name for name in own if re.fullmatch(r"(?a)(?!(PATH|HOME)$)[A-Za-z_]\w*", name))
    for name, probe in probes.items():
        steps = [f'cp -RPp {quote(str(session.checkout))} "$copy/checkout"', 'cd "$copy/checkout"']
        for number, (path, text) in enumerate(probe.files.items()):
            stored, target = session.write(f"probes/{name}/{number}", text), f"./{posixpath.join(start, path)}"
            folder, file = quote(posixpath.dirname(target)), quote(target)
            steps += [f"mkdir -p {folder}", f"rm -rf {file}", f"cp {quote(stored)} {file}", f"chmod +x {file}"]
        steps.append(f"cd {quote(f'./{start}')}")
        script = _SCRIPT.format(prepare=" &&\n".join(steps), variables=variables, run=quote(probe.run))
        session.write(f"probes/{name}.sh", script)
    return str(session.folder / "probes")
