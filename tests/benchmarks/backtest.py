"""`fusion backtest` on a real history: what finding costs, and whether the real fix and an idle agent score rightly.

    python tests/benchmarks/backtest.py REPOSITORY

REPOSITORY is a clone of r1chardj0n3s/parse or of micromatch/picomatch, or of another project that needs only pytest or
mocha. It is not changed.
"""

import argparse
import json
import os
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from benchmarks.corpus import print_table
from fusion_cli.backtest.commits import Commits
from fusion_cli.repository.git import users_git
from fusion_contracts.settings.gate import DEFAULT_PROTECTED, GateSettings
from fusion_gate.patterns import matcher
from support.project import CLI, Project

PYTEST = f"PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 {sys.executable} -m pytest -q -o addopts= --junitxml=unit.xml"
PYTHON = {"checks": {"unit": {"run": PYTEST, "junit": "unit.xml"}}}
MOCHA = 'NODE_PATH="$HOME/node_modules" ~/node_modules/.bin/mocha --reporter xunit --reporter-option output=unit.xml'
NODE = {
    "setup": "cd && npm install --silent --no-audit --prefix . mocha@10.8.2 fill-range@7.1.1",
    "setup_inputs": ["package-lock.json"],
    "checks": {"unit": {"run": MOCHA, "junit": "unit.xml"}},
}
REAL = """
import subprocess
if os.environ["FUSION_ROLE"] == "drafter":
    report.update(title="Make the change", criteria=["It is made."])
else:
    base = subprocess.check_output(["git", "rev-parse", "HEAD"], text=True).strip()
    unlocked = json.loads(re.search(r'"unlock": (.*),', brief["contract"])[1])
    locked = [path for path in json.loads(Path(FIXES, f"{base}.json").read_text()) if f"/{path}" not in unlocked]
    subprocess.run(["git", "apply", *(f"--exclude={path}" for path in locked), f"{FIXES}/{base}"], check=True)
"""


def finding(project, repository, count):
    """The tasks among the latest commits, found with nothing kept, and a row of the table."""
    command = [*CLI, "backtest", "--commits", str(count), "--estimate", "--json", "--config", project.write_config()]
    env = project.env | {"FUSION_HOME": str(project.folder / f"home-{count}")}
    began = time.monotonic()
    with subprocess.Popen(command, cwd=repository, env=env, stdout=subprocess.PIPE) as process:
        tasks = [task["commit"] for task in json.load(process.stdout)["tasks"]]
        usage = os.wait4(process.pid, 0)[2]
    return tasks, (count, len(tasks), f"{time.monotonic() - began:.0f} s", f"{usage.ru_maxrss / 1024:.0f} MiB")


def write_fixes(repository, tasks, folder):
    """Each commit as a patch that is named for its parent, with the paths that an entry must leave unless unlocked."""
    git = users_git(repository)
    commits = Commits(git, GateSettings())
    for commit in commits.named(tasks):
        paths = commits.edits(commit.parent, commit.id)
        locked = [path for path in paths if commits.is_test(commit, path) or matcher(DEFAULT_PROTECTED)(path)]
        (folder / commit.parent).write_bytes(git.run("diff", "--binary", "--no-renames", commit.parent, commit.id))
        (folder / f"{commit.parent}.json").write_text(json.dumps(locked))


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("repository", metavar="REPOSITORY", type=Path)
    source = parser.parse_args().repository.resolve()
    with TemporaryDirectory() as folder:
        project, repository, fixes = Project(folder), Path(folder, "clone"), Path(folder, "fixes")
        project.git("clone", "-q", source, repository)
        fixes.mkdir()
        project.agent("real", f"FIXES = {str(fixes)!r}\n{REAL}", read=[str(fixes)])
        project.agent("idle", "")
        project.judge("fair")
        project.tournament(candidates=["real", "idle"], jury=["fair"])
        project.config["gate"] = NODE if (repository / "package.json").exists() else PYTHON
        (_, ten), (tasks, hundred) = (finding(project, repository, count) for count in (10, 100))
        print_table(("Commits", "Tasks", "Time", "Peak memory"), ten, hundred)

        write_fixes(repository, tasks, fixes)
        project.env["FUSION_HOME"], project.patience = str(project.folder / "home-100"), 3600
        done = project.fusion("backtest", *tasks, "--repo", repository, "--config", project.config_file, "--json")
        report = json.loads(done.stdout)
        print_table(
            ("Strategy", "Solved", "Of"), *((it["name"], it["solved"], it["of"]) for it in report["strategies"])
        )
        for skip in report["skipped"]:
            print(f"{skip['commit'][:10]} has no result: {skip['reason']}")


if __name__ == "__main__":
    main()
