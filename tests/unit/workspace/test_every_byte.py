"""From the tree that an agent leaves to the commit that ships. Agents and judges are scripted."""

import os
import stat
import subprocess

import pytest

from support.project import FILES, FIXED, Project, writes
from support.sandboxes import ISOLATING, environ_for

BASE = FILES | {
    "deleted": "x\n",
    "before-rename": "moved\n",
    "loses-its-bit": "#!/bin/sh\n",
    "becomes-a-link": "x\n",
    "becomes-a-folder": "x\n",
    "crlf.txt": b"one\r\ntwo\r\n",
}
WRITTEN = {
    "calc.py": FIXED.encode(),
    "binary.bin": bytes(range(256)) * 3,
    "crlf.txt": b"one\r\n2\r\n",
    "latin-1.txt": "caf\xe9\n".encode("latin-1"),
    "naïve 名前.txt": b"x\n",
    os.fsdecode(b"not-utf8-\xe9\xff"): b"x\n",
    "a b/[x]*?.txt": b"glob\n",
    ':(top)"quoted"\\\tname\nbreak': b"x\n",
    "-dash": b"x\n",
    "empty": b"",
    "no-final-newline": b"end",
    "becomes-a-folder/inside": b"x\n",
    "run.sh": b"#!/bin/sh\n",
}
BEFORE = """
for path in ("deleted", "becomes-a-link", "becomes-a-folder"):
    os.remove(path)
os.rename("before-rename", "after-rename")
os.symlink("calc.py", "becomes-a-link")
os.symlink("../nowhere", "dangling")
os.chmod("loses-its-bit", 0o644)
"""
AFTER = """
import subprocess
os.chmod("run.sh", 0o755)
subprocess.run("git switch -qc mine && git add calc.py empty && git commit -qm mine", shell=True, check=True)
"""


def on_disk(folder):
    paths = [path for path in folder.rglob("*") if path.relative_to(folder).parts[0] != ".git"]
    links = {path: ("link", path.readlink()) for path in paths if path.is_symlink()}
    files = {path: (path.stat().st_mode & stat.S_IXUSR, path.read_bytes()) for path in paths if path.is_file()}
    return {str(path.relative_to(folder)): content for path, content in (files | links).items()}


def shipped(project, agent, *args):
    project.agent("maker", agent)
    project.judge("fair")
    project.tournament(candidates=["maker"], jury=["fair"])
    view = project.run(*args)
    project.fusion("ship", "last", "--approve", view["selected"]["commit"], "--to", "merge")
    return view


@pytest.mark.parametrize("isolation", ISOLATING)
def test_every_kind_of_change_ships_as_it_was_made_and_as_a_patch_or_ref_too(tmp_path, isolation):
    project = Project(tmp_path, BASE)
    project.env |= {"PATH": environ_for(isolation)["PATH"], "FUSION_SANDBOX": isolation}
    (project.repo / "loses-its-bit").chmod(0o755)
    project.commit({})
    agent = BEFORE + writes(WRITTEN) + AFTER
    project.git("clone", "-q", ".", "../by-hand")
    project.agent("by-hand", agent)
    brief = {"FUSION_BRIEF": str(tmp_path / "brief"), "FUSION_REPORT": os.devnull}
    (tmp_path / "brief").write_text("{}")
    command = project.config["agents"].pop("by-hand")["command"]
    subprocess.run(command, cwd=tmp_path / "by-hand", env=project.env | brief, check=True)

    view = shipped(project, agent)

    assert on_disk(project.repo) == on_disk(tmp_path / "by-hand")
    assert project.git("log", "--format=%H %P %s", "-1") == f"{view['selected']['commit']} {view['base']} Adding works"
    patch = tmp_path / "again.patch"
    patch.write_bytes(subprocess.check_output(["git", "diff", "--binary", "HEAD^"], cwd=project.repo))
    project.git("switch", "-qc", "behind", "HEAD^")
    [entry] = project.run("--patch", patch, "--ref", "main")["entries"]
    assert (entry["tree"], sorted(entry["authors"])) == (view["entries"][0]["tree"], ["again", "main", "maker"])


def test_attributes_convert_what_the_agent_wrote_and_nothing_else(tmp_path):
    project = Project(tmp_path, FILES | {"legacy.txt": b"kept\r\n", "edit.bat": "a\n"})
    (project.repo / ".gitattributes").write_text("*.txt text\n*.bat text eol=crlf\n")
    project.git("add", ".gitattributes")
    project.git("commit", "-qm", "Attributes")
    agent = "assert Path('edit.bat').read_bytes() == b'a\\r\\n'\n"
    project.agent("maker", agent + writes({"calc.py": FIXED, "edit.bat": "a\r\nb\r\n", "new.txt": "c\r\nd\r\n"}))
    project.judge("fair")
    project.tournament(candidates=["maker"], jury=["fair"])
    view = project.run()
    project.fusion("ship", "last", "--approve", view["selected"]["commit"])
    branch = f"fusion/{view['run']}"
    assert project.git("diff", "--name-only", "main", branch).split() == ["calc.py", "edit.bat", "new.txt"]
    assert [project.git("show", f"{branch}:{name}") for name in ("edit.bat", "new.txt")] == ["a\nb", "c\nd"]


def test_ignored_files_setup_output_and_droppings_stay_out(tmp_path):
    project = Project(tmp_path, FILES | {".gitignore": "*.log\n__pycache__/\n", "version": "1\n"})
    project.config["gate"] |= {"setup": "echo built > generated; echo 2 > version", "discard": ["notes/**"]}
    litter = dict.fromkeys(["debug.log", ".aider.chat.history.md", ".aider.tags/cache", "notes/plan.md"], "x")
    more = "os.symlink('/usr/lib', 'node_modules'); os.system('git worktree add -q aside')"
    view = shipped(project, writes({"calc.py": FIXED, **litter}) + more)
    assert "maker: left out, as a git repository of its own: aside" in view["warnings"]
    assert project.git("diff", "--name-only", "HEAD^") == "calc.py"


def test_checkouts_have_submodules_lfs_files_and_the_nearest_tag_and_no_history(tmp_path):
    library, project = Project(tmp_path / "library", {"lib.txt": "from the submodule\n"}), Project(tmp_path / "main")
    project.git("lfs", "install", "--local")
    project.git("lfs", "track", "*.big")
    project.git("-c", "protocol.file.allow=always", "submodule", "add", "-q", str(library.repo), "vendor")
    project.commit({"data.big": "the large file\n"})
    project.git("tag", "v1.2")
    project.git("branch", "other")
    project.commit({"later": ""})
    present = "grep -q 'from the sub' vendor/lib.txt && grep -q 'the large file' data.big && git describe | grep v1.2"
    project.config["gate"]["checks"]["present"] = present
    alone = 'test "$(git rev-list --all | wc -l) $(git branch --list other)" = "1 "'
    shipped(project, f"assert not os.system({f'{present} && {alone}'!r})\n" + writes({"calc.py": FIXED}))
    assert project.git("diff", "--name-only", "HEAD^") == "calc.py"
