"""The tutorial's commands, as they are printed. The real `claude` program plays, before a scripted model."""

import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest
from markdown_it import MarkdownIt

from support.project import Project
from support.real_agents import model_for_claude
from support.terminal import on_a_terminal
from support.tools import pip_tool

ROOT = Path(__file__).parents[3]
INSTALL, *STEPS = [
    token for token in MarkdownIt().parse((ROOT / "docs/tutorial.md").read_text()) if token.type == "fence"
]
FIX = """
echo "_irregular('criterion', 'criteria')" >> inflection.py
sed -i '/^SINGULAR_TO_PLURAL/a\\    ("criterion", "criteria"),' test_inflection.py
"""


def follow_the_tutorial(project):
    """From after the install, with whichever `fusion` is on the project's PATH."""
    (Path(project.env["HOME"]) / ".gitconfig").write_text("[user]\nname = Test\nemail = test@example.invalid\n")
    project.repo = project.folder / "empty"
    project.repo.mkdir()
    screens = {}
    for block in STEPS:
        if block.info == "markdown":
            (project.repo / "task.md").write_text(block.content)
            continue
        for line in block.content.splitlines():
            screens[line] = enter(project, line)

    assert "450 tests" in screens["fusion doctor"]
    assert "READY" in screens["fusion run task.md --budget 5"]
    assert list(screens.values())[-1].strip() == "criterion"
    assert project.git("diff", "--name-only", "main~", "main").split() == ["inflection.py", "test_inflection.py"]


def enter(project, line):
    if line.startswith("cd "):
        project.repo /= line.removeprefix("cd ")
        return ""
    if line.startswith("fusion ui"):
        command = ["sh", "-c", f"exec {line}"]
        with subprocess.Popen(command, cwd=project.repo, env=project.env, stdout=subprocess.PIPE, text=True) as page:
            link = page.stdout.readline()
            page.terminate()
        assert "/runs/" in link
        return link
    typed = b"y\n" if line.startswith("fusion ship") else b""
    status, screen = on_a_terminal(project, line, program=["sh", "-c"], typed=typed)
    assert status == 0, f"$ {line}\n{screen}"
    return screen


def test_the_tutorial_ends_in_a_merged_fix(project):
    with model_for_claude(project, FIX):
        follow_the_tutorial(project)


def wheel_of(clone, folder):
    """Builds it, and checks that it has every file of the packages: templates, prompts and static files too."""
    subprocess.run([sys.executable, "-m", "pip", "wheel", "-q", "--no-deps", "-w", folder, clone.repo], check=True)
    [wheel] = folder.glob("*.whl")
    tracked = clone.git("ls-files", "contracts/fusion_contracts", "services").splitlines()
    with zipfile.ZipFile(wheel) as archive:
        packed = [name for name in archive.namelist() if ".dist-info/" not in name]
    assert sorted(packed) == sorted(path.partition("/")[2] for path in tracked)
    return wheel


@pytest.mark.opt_in
@pytest.mark.timeout(1200)
@pytest.mark.parametrize("source", ["wheel", "git"])
def test_the_tutorial_works_with_a_fresh_install(tmp_path, source):
    """pipx makes a virtual environment with the newest dependencies. The checkout's own is taken off PATH."""
    tracked = subprocess.check_output(["git", "ls-files", "-z"], cwd=ROOT, text=True).split("\0")[:-1]
    clone = Project(tmp_path / "source", {name: (ROOT / name).read_bytes() for name in tracked})
    wanted = wheel_of(clone, tmp_path) if source == "wheel" else f"git+{clone.repo.as_uri()}"
    project = Project(tmp_path / "newcomer")
    with model_for_claude(project, FIX):
        installed = Path(project.env["HOME"]) / ".local/bin"
        others = [folder for folder in project.env["PATH"].split(os.pathsep) if not folder.startswith(sys.prefix)]
        project.env["PATH"] = os.pathsep.join([str(installed), f"{sys.base_prefix}/bin", *others])
        (project.folder / "bin/pipx").symlink_to(pip_tool("pipx==1.21.8", "pipx"))
        enter(project, INSTALL.content.replace(" .", f" {wanted}"))
        shutil.rmtree(clone.repo)
        assert shutil.which("fusion", path=project.env["PATH"]) == str(installed / "fusion")
        follow_the_tutorial(project)
