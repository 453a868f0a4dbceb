"""Records what this release stores, for every later one to open: `python tests/stored/record.py NAME`.

The archive has a FUSION_HOME with five runs, their repository, an export of each ended run, and what `show` said.
Its keys were made for it, and its agents and judges are scripted. Add one when a format changes, and replace none.
"""

import json
import sys
import tarfile
from pathlib import Path
from tempfile import TemporaryDirectory

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from support import scenes
from support.project import until, writes

KEPT = ("fusion-home/keys", "fusion-home/runs", "fusion-home/store", "base.bundle", "exports", "shown.json")
MENDS = writes({"guard.py": scenes.GUARD + "# merged\n"}) + (
    "if 'repair' in brief['context_payload']:\n    write('mended.py', '# mended\\n')\ndispose()\n"
)


def anonymous(member):
    return member.replace(uid=0, gid=0, uname="", gname="", deep=False)


def cast(folder):
    """Every player is inline, so that the recorded settings name no file. One waits while its GO_ variable is unset."""
    project = scenes.contest(folder, lambda name: f"os.environ.get('GO_{name}') or os.system('sleep 600')\n")
    project.agent("mender", MENDS)
    project.judge("exacting", "rules['need'] = {'C2': '# mended'}")
    project.judge("garbled", "print('I would rather not say.')\nsys.exit()")
    project.config["gate"]["checks"]["unit"]["run"] = "python3 -S tests/check.py"
    for player in (*project.config["agents"].values(), *project.config["judges"].values()):
        player |= {"command": ["python3", "-IS", "-c", Path(player["command"][-1]).read_text()]}
    for agent in project.config["agents"].values():
        agent["env"] = ["GO_candidates", "GO_integrator"]
    project.env |= {"GO_candidates": "1", "GO_integrator": "1", "LOGNAME": "test", "USER": "test"}
    return project


def killed(project, player, **progress):
    def reached():
        view = project.show()
        return view["state"] == "running" and progress.items() <= view["progress"].items()

    del project.env[f"GO_{player}"]
    with project.start(*project.run_args()) as process:
        until(reached)
        process.kill()
    project.env[f"GO_{player}"] = "1"
    return project.show()


def record(folder, archive):
    project = cast(folder)
    usual = dict(project.config["tournament"])

    def ended(status, **seats):
        project.config["tournament"] = dict(usual)
        project.tournament(**seats)
        return project.run(status=status)

    # QA fails the final and both candidates before the repair, so the repair is the sixth round.
    ready = ended(0, integrators=["mender"], qa="exacting")
    project.fusion("ship", "last", "--approve", ready["selected"]["commit"])
    shown = {
        "shipped": project.show(),
        "rejected": ended(1, candidates=["mistaken"], integrate="never"),
        "inconclusive": ended(3, jury=["terse", "garbled", "garbled"]),
    }
    for name, view in shown.items():
        project.fusion("export", view["run"], folder / "exports" / name)
    project.config["tournament"] = usual
    shown["killed in pass 1"] = killed(project, "candidates", stage="pass1", gated=2, waiting={})
    shown["killed in pass 2"] = killed(project, "integrator", stage="pass2", gated=1, waiting={})
    (folder / "shown.json").write_text(json.dumps(shown))
    project.git("bundle", "create", "-q", str(folder / "base.bundle"), "main")
    with tarfile.open(archive, "x:xz") as tar:
        for name in KEPT:
            tar.add(folder / name, name, filter=anonymous)


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        record(Path(scratch), Path(__file__).with_name("recorded") / f"{sys.argv[1]}.tar.xz")
