"""Judges' probes as scripts for an integrator. A script only asks the worker, which runs the probe in another sandbox.

They talk through a named pipe and files, which takes no program but `sh` and no hole in the agent's network.
"""

import os
import re
import select
import threading
from collections.abc import Mapping
from contextlib import suppress
from shlex import quote
from typing import Self

from msgspec.structs import replace

from fusion_agents.program.preset import Session
from fusion_contracts.artifacts.inquiries import Probe
from fusion_workspace.project.probing import ProbeCopies
from fusion_workspace.project.workdir import Workdir

_NOT_RUN, _ENDED = 125, 124
_REQUEST = re.compile(rb"(\S+) (\w{1,32})")
_SCRIPT = """\
cd {folder} && ticket=$(mktemp XXXXXXXX) && echo {name} "${{ticket##*/}}" > asks || exit 125
until [ -s "$ticket.status" ]; do sleep 0.1; done
cat "$ticket.output"
status=$(cat "$ticket.status")
rm -f "$ticket" "$ticket.output" "$ticket.status"
exit "$status"
"""


class ProbeScripts:
    """NAME.sh in `folder` for each probe, and the thread that answers them in turn."""

    def __init__(self, session: Session, probes: Mapping[str, Probe], workdir: Workdir) -> None:
        self._probes, self._done = probes, threading.Event()
        self._copies = ProbeCopies(workdir, replace(workdir.context, stop=self._done))
        self.folder = session.folder / "probes"
        desk = self.folder / ".desk"
        desk.mkdir(parents=True)
        for name, probe in probes.items():
            session.write(f"probes/{name}.sh", _SCRIPT.format(folder=quote(str(desk)), name=quote(name)))
            for number, text in enumerate(probe.files.values()):
                session.write(f"probes/{name}/{number}", text)  # for the agent to read
        os.mkfifo(desk / "asks")
        # Both are opened now, since the agent may put links in their place.
        self._asks, self._desk = os.open(desk / "asks", os.O_RDWR | os.O_NONBLOCK), os.open(desk, os.O_RDONLY)
        self._thread = threading.Thread(target=self._serve, name="probes", daemon=True)

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._done.set()
        self._thread.join()
        os.close(self._asks)
        os.close(self._desk)

    def _serve(self) -> None:
        waiting = select.poll()
        waiting.register(self._asks, select.POLLIN)
        while not self._done.is_set():
            if waiting.poll(100):
                with suppress(OSError):
                    for line in os.read(self._asks, 1 << 16).splitlines():  # a short line is written whole
                        self._answer(line)

    def _answer(self, line: bytes) -> None:
        request = _REQUEST.fullmatch(line)
        if not request or self._done.is_set():
            return
        output, status = self._result(request[1].decode(errors="replace"))
        for suffix, content in ((b".output", output), (b".status", b"%d" % status)):
            made = os.open(request[2] + suffix, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o644, dir_fd=self._desk)
            with os.fdopen(made, "wb") as file:
                file.write(content)

    def _result(self, name: str) -> tuple[bytes, int]:
        if name not in self._probes:
            return b"The brief has no such probe.\n", _NOT_RUN
        try:
            outcome = self._copies.run(self._probes[name])
        except Exception as error:  # whatever it is, the script waits for an answer and the agent's work goes on
            return f"The probe was not run: {error}\n".encode(errors="replace"), _NOT_RUN
        if outcome.unstarted:
            return outcome.stdout + f"\nThe probe was not run: {outcome.unstarted}\n".encode(), _NOT_RUN
        if outcome.exit_code is None:
            return outcome.stdout + f"\nThe probe exceeded {outcome.exceeded}.\n".encode(), _ENDED
        return outcome.stdout, outcome.exit_code
