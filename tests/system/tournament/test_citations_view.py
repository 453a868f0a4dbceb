"""A scripted integrator searches all that it can reach for a loser's code."""

import pytest

from support.project import FIXED, writes
from support.sandboxes import ISOLATING, environ_for

DONOR = FIXED + "QUOTED_BY_THE_JURY = 1\nLEFT_UNQUOTED = 2\n"
SEARCH = """
import subprocess
texts = [sys.stdin.buffer.read(), json.dumps([brief, dict(os.environ)]).encode()]
for top in (os.getcwd(), os.environ["HOME"], os.path.dirname(os.environ["FUSION_BRIEF"]), state):
    for folder, _, names in os.walk(top):
        for name in names:
            try:
                texts.append(Path(folder, name).read_bytes())
            except OSError:
                pass
texts.append(subprocess.check_output(["git", "cat-file", "--batch-all-objects", "--batch"]))
for digest in set(re.findall(rb"[0-9a-f]{64}", b"".join(texts))):
    for bucket in ("trees", "packets", "briefs", "evidence"):
        stored = f"{state}/store/v1/{bucket}/sha256/{digest.decode()}"
        texts.append(subprocess.run(["cat", stored], capture_output=True).stdout)
found = [word for word in ("QUOTED_BY", "LEFT_UNQUOTED") if any(word.encode() in text for text in texts)]
call(url + "+".join(found))
"""


@pytest.mark.parametrize("isolation", ISOLATING)
def test_a_citations_integrator_finds_only_what_the_jury_quoted(project, switchboard, isolation):
    project.env |= {"PATH": environ_for(isolation)["PATH"], "FUSION_SANDBOX": isolation}
    project.config["gate"]["checks"]["shows"] = "cat calc.py"
    project.agent("winner", writes({"calc.py": FIXED}))
    project.agent("donor", writes({"calc.py": DONOR}))
    for view in ("citations", "full"):
        project.agent(view, f"state, url = {str(project.home)!r}, {switchboard.url(view + '/')!r}\n{SEARCH}")
    project.judge("fair", "rules['cite'] = ['QUOTED_BY']")
    seats = [{"agent": view, "view": view} for view in ("citations", "full")]
    project.tournament(candidates=["winner", "donor"], jury=["fair"], integrators=seats)
    view = project.run()
    assert switchboard.calls == {"citations/QUOTED_BY": 2, "full/QUOTED_BY+LEFT_UNQUOTED": 2}, "the repair too"
    assert any("view" in note for note in view["integration"]["notes"])
