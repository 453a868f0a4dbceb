"""What a person asks for, before it is a task: a sentence, a file, standard input or an issue."""

import os
import re
import sys
from pathlib import Path

from msgspec import Struct, field

from fusion_cli.inputs.task import FrontMatter, placed, split_front_matter, task_text
from fusion_contracts import limits
from fusion_contracts.api.drafts import WORDS_BYTES
from fusion_contracts.errors import BadInput
from fusion_contracts.text import clip, one_line, plain_newlines, printable
from fusion_runtime.system.text_files import text_of


class Words(Struct, frozen=True):
    name: str  # for messages
    text: str
    settings: FrontMatter = field(default_factory=FrontMatter)  # a file's; an issue gives only its address
    hidden: Path | None = None


def read_words(source: str) -> Words:
    settings, hidden, name = FrontMatter(), None, clip(one_line(source), 80)
    if source == "-":
        name = "standard input"
        text = text_of(sys.stdin.buffer, name)
    elif re.fullmatch(r"https?://\S+", source):
        from fusion_cli.inputs.issues import read_issue

        text = read_issue(source, os.environ)
        settings = FrontMatter(issue=text.rpartition("\n")[2])
    elif os.path.lexists(source) or re.fullmatch(r"\S*/\S*|(\S+|[./~].*)\.(md|markdown|txt)", source, re.IGNORECASE):
        with placed(path := Path(source)):  # a mistyped file's name is an error, and no request to pay for
            settings, hidden, text = split_front_matter(task_text(path), path)
    else:
        text = source
    text = printable(plain_newlines(text)).strip("\n").rstrip()
    if not text:
        raise BadInput(f"{name or 'the request'} is empty. Say what should change.")
    if len(text.encode()) > WORDS_BYTES:
        raise BadInput(f"{name}: a request may have {WORDS_BYTES / limits.MIB:g} MiB at most. Shorten it.")
    return Words(name, text, settings, hidden)
