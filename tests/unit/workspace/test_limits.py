"""Past a stated limit comes a refusal that names it. The large files here are sparse."""

import os

import pytest

from fusion_contracts import limits
from support.agent_bench import AgentBench, shell
from support.project import TASK


@pytest.mark.parametrize(
    ("script", "said"),
    [
        ("truncate -s 257M model.bin", "hold 257 MiB, and the limit is 256 MiB. The largest is model.bin"),
        ("mkdir out; cd out; seq 10001 | xargs touch", "10,001 files, and the limit is 10,000. 10,001 are in out/"),
    ],
)
def test_an_entry_that_is_too_large(tmp_path, script, said):
    result = AgentBench(tmp_path).candidate(shell(script))
    assert (result.status, result.snapshot) == ("failed", None)
    assert said in result.reason


def test_a_task_or_patch_that_is_too_large(project):
    project.judge("fair")
    project.tournament(jury=["fair"])
    patch = project.folder / "huge.patch"
    patch.touch()
    os.truncate(patch, limits.PATCH_BYTES + 1)

    def refusal():
        return project.fusion(*project.run_args("--patch", patch), status=2).stderr

    assert "64 MiB at most" in refusal()
    project.task.write_text(TASK + "- More.\n" * limits.CRITERIA)
    assert str(limits.CRITERIA) in refusal()
    project.task.write_text(TASK + "x" * limits.TASK_BYTES)
    assert "1 MiB" in refusal()
