"""Which values are secrets, and keeping them out of everything that is stored."""

import json
import re
from base64 import b64encode
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from urllib.parse import quote, unquote

REDACTED = "[redacted]"

_SHORTEST = 8  # a shorter value turns up in honest work by chance
_FRAGMENT = 20  # so much of a secret's start or end, left where a log was cut, goes too
_SECRET_WORD = r"(KEY|TOKEN|SECRET|PASS(WORD|WD|PHRASE)|CREDENTIALS?|AUTH(ORIZATION|(?!OR))|COOKIE|_(PAT|PASS|PWD?)$)"
_PLAIN = re.compile(r"[A-Za-z_-]+|[\d.]+")
_URL = re.compile(r"[a-z][a-z0-9+.-]*://(?:([^/@\s]*)@)?[^\s?]*(?:\?(\S*))?", re.IGNORECASE)
_PATH = re.compile(r"(~|\.\.?)?(/[\w.@ -]+)+/?")
_SCHEME = re.compile(r"^(bearer|basic|token) +", re.IGNORECASE)
_RANDOM = re.compile(r"(?=[A-Za-z]*\d)(?=\d*[A-Za-z])[A-Za-z\d]{20,}")
_SHORTEST_NAMED, _SHORTEST_UNNAMED = 6, 10
_COMMON = """
    localhost 127.0.0.1 0.0.0.0 development production staging testing default enabled disabled password postgres
    secret changeme example verbose warning public private required
""".split()  # noqa: SIM905
_NUMBER = re.compile(r"\d{1,7}|\d+(\.\d+){1,2}")
_SETTING = re.compile(
    r"""([\w.-]{1,99})["']?\s{0,9}(?:=(?!=*$)|:(?=[\s"']))\s*(?:"((?:\\.|[^"\\])*)"|'([^']*)'|([^\s{[].*?)?(?=\s#|$|[{[]))"""
)
_SPELLED_OUT = (re.compile(r"\b(password)\s+(\S+)$"), re.compile(r"<(\w+)>([^<]+)</"))  # .netrc and XML
_WORD = re.compile(r"[\w+/-]{20,}")
_HARMLESS = re.compile(r"[A-Za-z]+|[\d.:]+|(\w+://)?(localhost|127\.0\.0\.1)(:\d+)?(/[\w/]*)?|[~.]{0,2}/[\w./-]*")
_DOTTED = re.compile(r"(?=.*[a-z])(?=.*[A-Z])(?=.*\d[A-Za-z]+\d)[\w+=-]+(\.[\w+=-]+)+")  # a token, unlike a host
_CREDENTIAL = re.compile(
    r"PRIVATE KEY-----[^-]{1,20000}|^(export )?[A-Z][A-Z0-9_]*=.{1,4000}|://[^/@\s:]{1,99}:[^/@\s]{1,999}@"
    rf"|(?i:{_SECRET_WORD.replace('$', '')})[\"']?\s{{0,9}}[=:>].{{1,4000}}",
    re.MULTILINE,
)
_OPAQUE = re.compile(r"(?=.*[\d!#$%^&*+-])[^\s.:/(){}\[\]]+")


def secrets_of(name: str, value: str) -> list[str]:
    """The parts of a variable's or header's value that must not be stored: none, for a plain value."""
    value = _SCHEME.sub("", value.strip())
    if urls := list(_URL.finditer(value)):
        return [secret for url in urls for secret in _in_url(url[1] or "", url[2] or "")]
    if _PATH.fullmatch(value) and not _RANDOM.search(value):
        return []
    name = name.upper().replace("-", "_")
    # ACME_TOKEN holds a secret whatever it looks like; TOKEN_LIMIT and AUTH_MODE may hold a number or a word.
    named = re.search(_SECRET_WORD + ("$" if _PLAIN.fullmatch(value) else ""), name)
    opaque = _RANDOM.search(value) and not _PATH.fullmatch(value)
    return [value] if len(value) >= _SHORTEST and (named or opaque) else []


def is_common(value: str) -> bool:
    """Whether a value turns up in honest output too often to be hidden."""
    return len(value) < _SHORTEST_NAMED or value.lower() in _COMMON or bool(_NUMBER.fullmatch(value))


def looks_secret(name: str, value: str) -> bool:
    return bool(secrets_of(name, value) or _passwords(name, value))


def is_token(name: str, value: str) -> bool:
    """Whether a typed value holds a credential, and not just plain words or a reference to a variable."""
    parts = secrets_of(name, value)
    return any(not (is_common(part) or _PLAIN.fullmatch(part) or re.search(r"\$\{\w+\}", part)) for part in parts)


def _passwords(name: str, value: str) -> list[str]:
    """As `secrets_of`, but short ones too: a person chose them."""
    named = re.search(_SECRET_WORD + "$", name.upper().replace("-", "_")) and not _PATH.fullmatch(value)
    found = [value] if named else [(url[1] or "").partition(":")[2] for url in _URL.finditer(value)]
    return [form for one in found if not is_common(one) and "${" not in one for form in (one, unquote(one))]


def in_variable(name: str, value: str) -> list[str]:
    """What to hide of a variable that was declared secret."""
    whole = [part.strip() for part in (value, *value.splitlines()) if not is_common(part.strip())]
    return [*whole, *secrets_of(name, value), *_passwords(name, value)]


def in_file(text: str) -> tuple[list[str], list[str]]:
    """What a private file holds: secrets, and then lesser things that honest work may repeat, such as a host's name."""
    found: list[str] = []
    lesser: list[str] = []
    for line in map(str.strip, text.splitlines()):
        pairs = [(match[1], next(filter(None, match.groups()[1:]), "").strip()) for match in _SETTING.finditer(line)]
        pairs += [(name, value) for pattern in _SPELLED_OUT for name, value in pattern.findall(line)]
        if not pairs and not line.startswith(("#", ";", "//", "-----")):
            pairs = [("", line)]
        pairs += [(name, part) for name, value in pairs if "\\" in value for part in _unescaped(value)]
        for name, value in [*pairs, *(("", word) for word in _WORD.findall(line) if _RANDOM.search(word))]:
            if "${" in value:
                continue
            found += [*secrets_of(name, value), *_passwords(name, value)]
            if len(value) >= _SHORTEST_UNNAMED and not _HARMLESS.fullmatch(value):
                (found if _OPAQUE.fullmatch(value) or _DOTTED.fullmatch(value) else lesser).append(value)
    return [value for value in found if not is_common(value)], lesser


def settings_in(text: str) -> str:
    """The parts of a large file that can hold a credential: variables, secrets by name, log-ins and private keys."""
    return "\n".join(re.sub("^://", "url://", found[0]) for found in _CREDENTIAL.finditer(text))


def _unescaped(value: str) -> list[str]:
    """A quoted value's lines as a program reads them, such as those of a key in JSON."""
    with suppress(ValueError):
        value = json.loads(f'"{value}"')
    return [line.strip() for line in value.replace("\\n", "\n").splitlines() if not line.startswith("-----")]


def _in_url(user_info: str, query: str) -> list[str]:
    user, colon, password = user_info.partition(":")
    pairs = [pair.partition("=") for pair in query.split("&")]
    found = [*secrets_of("PASSWORD", password), *secrets_of("user" if colon else "TOKEN", user)]
    return found + [secret for name, _, value in pairs for secret in secrets_of(name, value)]


def named_secrets(values: Iterable[tuple[str, str]]) -> dict[str, str]:
    return {secret: name for name, value in values for secret in secrets_of(name, value)}


class Secrets:
    """Secret values, each with the name by which a message may speak of it."""

    def __init__(self, names: Mapping[str, str]) -> None:
        self.values = list(names)
        self._names = {form: name for value, name in names.items() for form in _forms(value)}

    def add(self, name: str, *values: str) -> None:
        """Hides these too, such as a token that was issued during the job."""
        self.values += values
        self._names |= {form: name for value in values for form in _forms(value) if form}

    def found_in(self, *texts: str) -> str | None:
        return next((name for form, name in self._names.items() if any(form in text for text in texts)), None)

    def forms(self) -> list[str]:
        return list(self._names)

    def leaked(self, texts: Iterable[str], public: Callable[[str], bool]) -> str | None:
        """The name of a secret in the texts. A value that the agent could have read elsewhere is not a leak."""
        whole = "\n".join(texts)
        return next((name for form, name in self._names.items() if form in whole and not public(form)), None)

    def redact(self, text: str) -> str:
        for form in sorted(self._names, key=len, reverse=True):
            text = text.replace(form, REDACTED)
        for value in self.values:
            if value[:_FRAGMENT] in text or value[-_FRAGMENT:] in text:
                for size in range(min(len(value) - 1, 256), _FRAGMENT - 1, -1):
                    text = text.replace(value[:size], REDACTED).replace(value[-size:], REDACTED)
        return text


def _forms(value: str) -> set[str]:
    """The value as it is, and as JSON, a URL or base64 would spell it."""
    data = value.encode(errors="surrogateescape")
    whole_groups = data[: len(data) // 3 * 3]  # the rest depends on what follows
    return {value, json.dumps(value)[1:-1], quote(data, safe=""), b64encode(whole_groups).decode()}
