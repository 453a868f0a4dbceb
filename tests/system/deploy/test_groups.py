"""Each service starts by itself, with only the libraries of its dependency group."""

import subprocess
import sys
import tomllib
from importlib import metadata
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from fusion_runtime.cluster.permissions import SERVICES
from fusion_runtime.process.start import package_of

GROUPS = tomllib.loads((Path(__file__).parents[3] / "pyproject.toml").read_text())["dependency-groups"]
# A module that is None in sys.modules cannot be imported.
STARTS_WITHOUT = """
import importlib, pkgutil, runpy, sys

package, *absent = sys.argv[1:]
sys.modules.update(dict.fromkeys(absent))
for module in pkgutil.walk_packages(importlib.import_module(package).__path__, package + "."):
    if not module.name.endswith("__main__"):
        importlib.import_module(module.name)
sys.argv[1:] = []
runpy.run_module(package, run_name="__main__")
"""


def listed(group):
    for item in GROUPS[group]:
        if isinstance(item, str):
            yield Requirement(item)
        else:
            yield from listed(item["include-group"])


def installed_by(group):
    seen, waiting = set(), list(listed(group))
    while waiting:
        requirement = waiting.pop()
        name = canonicalize_name(requirement.name)
        for extra in {"", *requirement.extras}:
            if (name, extra) not in seen:
                seen.add((name, extra))
                needs = map(Requirement, metadata.requires(name) or [])
                waiting += [need for need in needs if not need.marker or need.marker.evaluate({"extra": extra})]
    return {name for name, _ in seen}


@pytest.fixture(scope="module")
def providers():
    return {module: set(map(canonicalize_name, names)) for module, names in metadata.packages_distributions().items()}


@pytest.mark.parametrize("service", SERVICES)
def test_a_service_gets_as_far_as_its_settings_without_the_cli_or_other_groups(service, providers, tmp_path):
    present = installed_by(service) | {"fusion-tournament"}
    absent = [module for module, names in providers.items() if not names & present]
    command = [sys.executable, "-c", STARTS_WITHOUT, package_of(service), "fusion_cli", *absent]
    done = subprocess.run(command, env={"HOME": str(tmp_path)}, capture_output=True, text=True)
    assert done.returncode == 2, done.stderr
    assert ("--config" if service == "lead" else "FUSION_NATS_URL") in done.stderr


def test_the_gate_has_no_model_sdk_and_no_web_framework():
    unwanted = {"anthropic", "botocore", "google-genai", "openai", "pydantic-ai-slim", "fastapi", "starlette"}
    assert not installed_by("gate") & unwanted
