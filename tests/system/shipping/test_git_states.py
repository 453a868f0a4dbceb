"""What is reported as shipped lasts, and nothing else is published with it."""

import pytest

REBASE = ("-c", "sequence.editor=sed -i s/^pick/edit/", "rebase", "-i", "--root")


def ship(project, to, *args, status=0):
    return project.fusion("ship", "last", "--approve", project.commit_id, "--to", to, *args, status=status)


@pytest.mark.parametrize(("begin", "end"), [(REBASE, "rebase --abort"), (("bisect", "start"), "bisect reset")])
def test_merge_waits_for_an_operation_in_another_worktree(project, begin, end):
    other = str(project.folder / "other")
    project.git("switch", "-qc", "side")
    project.git("worktree", "add", "-q", other, "main")
    project.git("-C", other, *begin)
    assert f"`git {end}`" in ship(project, "merge", status=2).stderr
    project.git("-C", other, *end.split())
    ship(project, "merge")
    assert project.git("rev-parse", "main") == project.commit_id


@pytest.mark.parametrize(("command", "options"), [("merge", ["--no-commit", "--no-ff"]), ("cherry-pick", [])])
def test_merge_waits_for_a_merge_or_a_cherry_pick(project, command, options):
    project.git("switch", "-qc", "side")
    project.git("commit", "-qm", "Empty, so that picking it stops", "--allow-empty")
    project.git("switch", "-q", "main")
    project.git("-c", f"alias.begin=!git {command} {' '.join(options)} side; true", "begin")
    assert f"`git {command} --abort`" in ship(project, "merge", status=2).stderr
    project.git(command, "--abort")
    ship(project, "merge")
    assert project.git("rev-parse", "main") == project.commit_id


def test_unpushed_commits_stay_here_until_the_person_pushes_them(project, remote):
    project.git("-C", str(remote(project)), "update-ref", "-d", "refs/heads/main")
    said = project.fusion("ship", "last", "--to", "push", status=2).stderr  # before anyone is asked to approve
    assert "unpushed commit" in said and project.git("ls-remote", "origin") == ""
    project.git(*said.split("`")[1].split()[1:])
    ship(project, "push")
    assert project.commit_id in project.git("ls-remote", "origin")


def test_a_clone_that_signs_every_commit_never_gets_an_unsigned_one_in_the_persons_name(project):
    for name, value in {"commit.gpgSign": "yes", "gpg.format": "ssh", "user.signingKey": project.folder / "no"}.items():
        project.git("config", name, str(value))
    assert "commit.gpgSign" in ship(project, "merge", "--signoff", status=2).stderr
