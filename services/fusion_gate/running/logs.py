"""Makes a command's output fit to be evidence: no secret, no path of this machine, and not too long."""

import re
from pathlib import Path

from fusion_contracts.artifacts.inquiries import MIDDLE_CUT
from fusion_contracts.text import printable
from fusion_runtime.worker.sandbox import SHORT_HOME, Outcome
from fusion_workspace.project.setup import redact
from fusion_workspace.project.workdir import Workdir
from fusion_workspace.sandbox.temp import short_name

LOG_CHARS = 16_000

_ESCAPES = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]|\r(?=\n)")


class Logs:
    def __init__(self, workdir: Workdir) -> None:
        self._gate, self._environ, self._private = workdir.contract.gate, workdir.context.environ, workdir.private
        checkout, home = workdir.checkout, workdir.home
        places = {checkout: "<checkout>", checkout.parent: "<job>", checkout.parent.parent: "<job>"}
        for name in (home, SHORT_HOME):
            places |= {name: "<home>", name / "tmp": "<tmp>"}
        places[short_name(home / "tmp")] = "<tmp>"
        if len((user := Path(self._environ.get("HOME", "/"))).parts) > 1:
            places[user] = "<user>"  # where toolchains are installed
        self._words = {str(form): word for place, word in places.items() for form in (place, place.resolve())}

    def neutral(self, text: str) -> str:
        plain = _ESCAPES.sub("", text).encode(errors="replace")
        redacted = redact(plain, self._gate, self._environ).decode(errors="replace")
        redacted = self._private.hidden.redact(redacted)
        if present := sorted((place for place in self._words if place in redacted), key=len, reverse=True):
            places = rf"(?<![\w.-])({'|'.join(map(re.escape, present))})(?![\w-])"
            redacted = re.sub(places, lambda place: self._words[place[0]], redacted)
        return printable(redacted)

    def of(self, outcome: Outcome, chars: int = LOG_CHARS) -> str:
        """A command's log. Of a long one, the start and more of the end, where runners sum up."""
        text = self.neutral(outcome.stdout.decode(errors="replace"))
        if len(text) <= chars:
            return text
        head = chars // 4
        return text[:head] + MIDDLE_CUT + text[head + len(MIDDLE_CUT) - chars :]
