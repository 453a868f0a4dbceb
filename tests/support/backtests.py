"""What the tests of `fusion backtest` share."""

import json
import sys

DRAFTS = """
if os.environ["FUSION_ROLE"] == "drafter":
    report.update(title="Mend calc", criteria=["calc is right."])
    sys.exit()
"""
ADDS = "from calc import add\nassert add(2, 3) == 5\n"
DOUBLE = "def double(n):\n    return 2 * n\n"
DOUBLES = "from calc import double\nassert double(4) == 8\n"
EACH_FILE = {
    "run": f'for test in tests/*.py; do {sys.executable} -S "$test" || exit; done',
    "vars": {"PYTHONPATH": "."},
}


def commit(project, files):
    project.commit(files)
    return project.git("rev-parse", "HEAD")


def arguments(project, *args):
    return ["backtest", "--config", project.write_config(), "--json", *args]


def backtest(project, *args, status=0):
    return json.loads(project.fusion(*arguments(project, *args), status=status).stdout)


def solved(report):
    return {row["name"]: row["solved"] for row in report["strategies"]}
