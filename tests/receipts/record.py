"""Records what this release stores, for every later one to open: `python tests/receipts/record.py NAME`.

The archive has a FUSION_HOME with a ready run and a run under way, their repository, an export, and what `show` said.
Its keys were made for it, and its agents and judges are scripted. Add one when a format changes, and replace none.
"""

import json
import sys
import tarfile
from pathlib import Path
from tempfile import TemporaryDirectory

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from support import scenes
from support.project import until

KEPT = ("fusion-home/keys", "fusion-home/runs", "fusion-home/store", "base.bundle", "export", "shown.json")


def anonymous(member):
    return member.replace(uid=0, gid=0, uname="", gname="", deep=False)


def record(folder, archive):
    project = scenes.contest(folder, lambda name: "os.environ.get('GO_ON') or os.system('sleep 600')\n")
    project.config["gate"]["checks"]["unit"]["run"] = "python3 -S tests/check.py"
    for player in (*project.config["agents"].values(), *project.config["judges"].values()):
        player |= {"command": ["python3", "-IS", "-c", Path(player["command"][-1]).read_text()]}
    for agent in project.config["agents"].values():
        agent["env"] = ["GO_ON"]
    project.env |= {"GO_ON": "1", "LOGNAME": "test", "USER": "test"}
    ready = project.run()
    project.fusion("export", "last", folder / "export")
    del project.env["GO_ON"]
    with project.start(*project.run_args()) as process:
        until(lambda: (view := project.show())["state"] == "running" and view["progress"]["gated"] == 2)
        process.terminate()
    (folder / "shown.json").write_text(json.dumps({"ready": ready, "sealed": project.show()}))
    project.git("bundle", "create", "-q", str(folder / "base.bundle"), "main")
    with tarfile.open(archive, "x:xz") as tar:
        for name in KEPT:
            tar.add(folder / name, name, filter=anonymous)


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        record(Path(scratch), Path(__file__).with_name("recorded") / f"{sys.argv[1]}.tar.xz")
