"""The templates, and the policy that lets a browser run our style and script and nothing else."""

import hashlib
import operator
import re
import time
from base64 import b64encode
from functools import cache
from importlib.resources import files
from urllib.parse import quote

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup, escape

from fusion_contracts import limits
from fusion_contracts.text import clip, counted, printable
from fusion_lead.views.words import findings, inbox, wording

_STATIC = files("fusion_lead.review") / "static"
_STYLE = "".join((_STATIC / name).read_text(encoding="utf-8") for name in ("base.css", "run.css", "stats.css"))
_SCRIPT = "".join((_STATIC / name).read_text(encoding="utf-8") for name in ("review.js", "forms.js"))

# The blocks of the scripts that are written from right to left.
_RIGHT_TO_LEFT = "\u0590-\u08ff\ufb1d-\ufdff\ufe70-\ufefc\U00010800-\U00010fff\U0001e800-\U0001efff"
_PHRASE = re.compile(f"[{_RIGHT_TO_LEFT}]+(?:[ \u200c\u200d][{_RIGHT_TO_LEFT}]+)*")


def render(template: str, **values: object) -> str:
    return _environment().get_template(template).render(values)


def render_file(source: str, **values: object) -> str:
    """Another package's template, which extends `layout.html`, as one file that loads nothing."""
    return _environment().from_string(source).render(values, policy=policy(served=False))


def compile_templates() -> None:
    """Compile them all now, so that a server's first reader does not wait."""
    for name in _environment().list_templates():
        _environment().get_template(name)


@cache
def policy(*, served: bool) -> str:
    """The content security policy. A file may reach nothing; a served page, its own origin."""
    own = "'self'" if served else "'none'"
    rules = [
        "default-src 'none'",
        f"style-src {_hash(_STYLE)}",
        f"script-src {_hash(_SCRIPT)}",
        "img-src data:",
        f"connect-src {own}",
        f"form-action {own}",
        "base-uri 'none'",
    ]
    return "; ".join([*rules, "frame-ancestors 'none'"] if served else rules)


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("fusion_lead.review"),
        autoescape=True,
        finalize=_as_text,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    environment.globals.update(
        words=wording, inbox=inbox, findings=findings, counted=counted, style=Markup(_STYLE), script=Markup(_SCRIPT)
    )
    environment.filters.update(
        clip=clip,
        cut=_cut,
        quoted=quote,
        prose=_prose,
        utc=_utc,
        thousands="{:,}".format,
        capital=_capital,
        in_order=_in_order,
    )
    environment.tests["holding"] = operator.contains
    return environment


def _as_text(value: object) -> object:
    """The value with its control codes spelled out: some can make code read as other code."""
    return printable(value.replace("\r\n", "\n")) if type(value) is str else value


def _cut(text: str, size: int = limits.QUOTE_CHARS, file: str = "run.json") -> str:
    """Text that the page has nowhere in full, so a cut says where the rest is."""
    rest = len(text) - size
    return text if rest <= 0 else f"{text[:size]}… [{rest:,} more characters are in the export's {file}]"


def _prose(text: str) -> Markup:
    """Text with what it has in backticks set as code. The backticks stay, unseen, so a copy is exact."""
    escaped = str(escape(_as_text(str(text))))
    code = Markup('<code class="quoted"><i>`</i>{}<i>`</i></code>')
    return Markup(re.sub(r"`([^`\n]{1,200})`", lambda quoted: code.format(_in_order(Markup(quoted[1]))), escaped))


def _in_order(code: str) -> Markup:
    """Code in which a right-to-left phrase reads as it should, and moves no digit, bracket or operator."""
    return Markup(_PHRASE.sub(r"<bdi>\g<0></bdi>", str(escape(_as_text(code)))))


def _utc(at: float) -> str:
    return time.strftime("%Y-%m-%d %H:%M UTC", time.gmtime(at))


def _capital(text: str) -> str:
    """A sentence's first letter, unless it may begin an id or a path."""
    word = text.partition(" ")[0]
    return text[:1].upper() + text[1:] if word.isalpha() else text


def _hash(text: str) -> str:
    return f"'sha256-{b64encode(hashlib.sha256(text.encode()).digest()).decode()}'"
