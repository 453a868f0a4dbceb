"""What tox installs for a project's tests, whichever environment it runs."""

import configparser
import posixpath
import re

from fusion_cli.init.survey import Survey, table

_TOP = re.compile(r"\{(toxinidir|tox_root)\}(/|\{/\})")
_FILE = re.compile(r"(?:-r|--requirement)[ =]*(\S+)")
_NAMED = re.compile(r"\w[\w.-]*(\[[\w, -]*\])? *([<>=~!;][^{:]*)?")  # without a factor or a substitution


def packages(survey: Survey) -> list[str]:
    return [line for line in _setting(survey, "deps") if _NAMED.fullmatch(line)]


def requirement_files(survey: Survey) -> list[str]:
    named = (_FILE.fullmatch(_TOP.sub("", line)) for line in _setting(survey, "deps"))
    return [path for match in named if match and (path := posixpath.normpath(match[1])) in survey.paths]


def extras(survey: Survey) -> list[str]:
    lines = (line for line in _setting(survey, "extras") if re.fullmatch(r"[\w., -]+", line))
    return [name for line in lines for name in line.replace(",", " ").split()]


def _setting(survey: Survey, key: str) -> list[str]:
    own = table(survey.data("pyproject.toml"), "tool", "tox")
    ini = configparser.ConfigParser(interpolation=None, strict=False, inline_comment_prefixes=("#",))
    try:
        ini.read_string(survey.text("tox.ini") or str(own.get("legacy_tox_ini", "")))
    except configparser.Error:
        return []
    listed = table(survey.data("tox.toml") or own, "env_run_base").get(key)
    lines = listed if isinstance(listed, list) else ini.get("testenv", key, fallback="").splitlines()
    return [line.strip() for line in lines if isinstance(line, str)]
