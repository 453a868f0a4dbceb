"""`fusion demo`, here and as a user would install it."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from support.project import Project, entry_by

ROOT = Path(__file__).parents[3]
PROBE = """
from refunds import Payment, RefundError
def refused(cents):
    try:
        Payment(500).refund(cents)
    except RefundError as error:
        return str(error)
    return ""
print([Payment(500).refund(200) == 200, refused(501) != "", "500" in refused(501), refused(-1) != ""])
"""


def test_the_demos_final_is_better_than_every_candidate(project):
    done = project.fusion("demo", "--json")
    view = json.loads(done.stdout)
    assert "scripted" in done.stderr
    candidates = [entry for entry in view["entries"] if entry["role"] == "candidate"]
    assert sorted(entry["gate"]["status"] for entry in candidates) == ["failed", "passed", "passed"]
    assert (view["juries"][0]["tally"], len(view["grafts"]), len(view["entries"])) == ("2-1", 1, 5)
    assert view["selected"]["entry"] == entry_by(view, "careful")["id"]
    [probe] = view["juries"][1]["probes"]
    printed = {entry: one["output"] for one in probe["outputs"] for entry in one["labels"]}
    assert printed[entry_by(view, "careful")["id"]] == "RefundError\n"
    assert printed[entry_by(view, "careless")["id"]] == "the balance is 600\n"

    def merits(entry):
        folder = shutil.copytree(view["origin"]["path"], project.folder / entry)
        subprocess.run(["git", "apply"], input=project.fusion("diff", "last", entry).stdout.encode(), cwd=folder)
        return subprocess.check_output([sys.executable, "-c", PROBE], cwd=folder).count(b"True")

    assert merits(view["selected"]["entry"]) == 4 > max(merits(entry["id"]) for entry in candidates)


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_it_runs_outside_the_checkout_when_installed(tmp_path, source):
    """Only Fusion itself is installed. Its dependencies are those of the tests' environment."""
    copy = Project(tmp_path / "source", {name: (ROOT / name).read_bytes() for name in ("pyproject.toml", "README.md")})
    for folder in ("contracts", "services"):
        shutil.copytree(ROOT / folder, copy.repo / folder, ignore=shutil.ignore_patterns("__pycache__"))
    copy.commit({})
    pip, offline = [sys.executable, "-m", "pip", "-q"], ["--no-deps", "--no-build-isolation", "--no-index"]
    wanted = f"git+{copy.repo.as_uri()}"
    if source == "wheel":
        subprocess.run([*pip, "wheel", *offline, "-w", tmp_path, copy.repo], check=True)
        [wanted] = tmp_path.glob("*.whl")
    subprocess.run([*pip, "install", *offline, "--target", tmp_path / "site", wanted], check=True)
    shutil.rmtree(copy.repo)

    # Without `site`, the editable install's path file is not read.
    path = f"{tmp_path / 'site'}:{Path(pytest.__file__).parents[1]}"
    for command in (["demo"], ["export", "last", "export"], ["init", "--repo", Project(tmp_path / "other").repo]):
        argv = [sys.executable, "-S", tmp_path / "site/bin/fusion", *command]
        done = subprocess.run(argv, cwd=tmp_path, env=copy.env | {"PYTHONPATH": path}, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
    assert "READY" in (tmp_path / "export/verdict.log").read_text()
