"""Whatever one thing goes wrong, a run that has one right entry ends ready with it.

The seed draws the cast, and where and when the fault strikes. `SEEDS=20` tries more of them.
"""

import os
import random
import sys
from pathlib import Path

import pytest

from support import scripted
from support.project import BROKEN, FIXED, Project, selected_authors, writes

RUNNER = """\
import pathlib, runpy, sys
cases = ""
for path in sorted(pathlib.Path("tests").glob("test_*.py")):
    try:
        runpy.run_path(str(path))
        fault = ""
    except AssertionError:
        fault = "<failure/>"
    cases += f'<testcase classname="suite" name="{path.stem}" file="{path}">{fault}</testcase>'
pathlib.Path("unit.xml").write_text(f"<testsuite>{cases}</testsuite>")
sys.exit("<failure/>" in cases)
"""
FILES = {
    "calc.py": BROKEN,
    "tests/run.py": RUNNER,
    "tests/test_add.py": "from calc import add\n\nassert add(2, 3) == 5\n",
    "tests/test_zero.py": "from calc import add\n\nassert add(2, 0) == 2\n",
    ".gitignore": "__pycache__/\nunit.xml\n",
}
RIGHT = FIXED + "# right\n"
WRONG = [BROKEN + "# idle\n", "def add(a, b):\n    return 5\n", FIXED + "# unsound\n"]
FAIR = "rules['fail'] = {'C2': '# unsound'}\n"


def flake(project, draw, board):
    """It strikes the right entry: at its first gate, or at QA."""
    strike = (
        f"if '# right' in open('calc.py').read():\n    {board.call('fault')}    assert count != {draw.randint(1, 2)}\n"
    )
    project.commit({"tests/test_moody.py": Path(scripted.__file__).read_text() + strike})
    project.config["gate"]["checks"]["unit"]["network"] = "host"
    return "flaky"


def oversized_rival(project, draw, board):
    bulk = draw.choice(
        [
            "write('out.txt', ''.join(f'debug line {n}\\n' for n in range(60_000)))",
            "write('min.js', 'x' * 3_000_000)",
            "for n in range(1500):\n    write(f'made/{n:0120}.txt', f'{n}\\n')",
        ]
    )
    project.agent("bulky", bulk)
    project.config["tournament"]["candidates"].append("bulky")


def judge_down_once(project, draw, board):
    stage, how = draw.choice(["pass1", "qa"]), draw.choice(["sys.exit(1)", "os.abort()", "print('503'); sys.exit()"])
    strike = f"if packet['stage'] == {stage!r}:\n    {board.call('fault')}    if count == 1:\n        {how}\n"
    project.judge("judge0", FAIR + strike)


def crashed_agent(project, draw, board):
    work = draw.choice(["", writes({"calc.py": "def add(a,"})])
    project.agent("crasher", work + draw.choice(["os.abort()", "sys.exit(2)", "os.kill(os.getpid(), 9)"]))
    project.config["tournament"]["candidates"].append("crasher")


def red_test(project, draw, board):
    project.commit({f"tests/test_{draw.choice('abz')}_legacy{n}.py": "assert 0\n" for n in range(draw.randint(1, 3))})
    return "excused"


@pytest.mark.parametrize("seed", range(int(os.environ.get("SEEDS", "2"))))
@pytest.mark.parametrize("fault", [flake, oversized_rival, judge_down_once, crashed_agent, red_test])
def test_the_right_entry_is_selected(tmp_path, switchboard, fault, seed):
    draw, project = random.Random(f"{fault.__name__} {seed}"), Project(tmp_path, FILES)
    project.config["gate"]["checks"]["unit"] |= {"run": f"{sys.executable} -S tests/run.py", "junit": "unit.xml"}
    project.agent("right", writes({"calc.py": RIGHT}))
    for number, source in enumerate(draw.sample(WRONG, draw.randint(0, 2))):
        project.agent(f"wrong{number}", writes({"calc.py": source}))
    for number in range(draw.choice([1, 1, 2, 3])):
        project.judge(f"judge{number}", FAIR)
    project.tournament(candidates=list(project.config["agents"]), jury=list(project.config["judges"]))
    notice = fault(project, draw, switchboard)
    draw.shuffle(project.config["tournament"]["candidates"])

    view = project.run()
    assert (view["state"], selected_authors(view)) == ("ready", ["right"])
    assert notice in (None, *(each["kind"] for each in view["notices"]))
    assert fault not in (flake, judge_down_once) or switchboard.calls["fault"] > 1, "the fault never struck"
    if seed == 0:
        project.fusion("export", "last", tmp_path / "receipt")
        assert project.fusion("verify", tmp_path / "receipt").stdout.startswith("VERIFIED")
