"""A run and its follow-ups share one pull or merge request, and a colleague's commits there are never lost."""

import json
import re
import subprocess

import pytest


def ship(project, run, status=0):
    return project.fusion("ship", run["run"], "--approve", run["selected"]["commit"], "--to", "pr", status=status)


def rebased(project, run):
    project.commit({f"{len(list(project.repo.iterdir()))}.txt": "meanwhile\n"})
    project.git("push", "-q", "origin", "main")
    return json.loads(project.fusion("rebase", run["run"], "--repo", project.repo, "--json").stdout)


def tip(project, branch):
    return project.git("ls-remote", "origin", branch).partition("\t")[0]


@pytest.mark.parametrize(("forge", "text"), [("github", "body"), ("gitlab", "description")])
def test_a_descendant_updates_the_open_request_and_a_merged_one_gets_a_successor(project, request, forge, text):
    server, parent = request.getfixturevalue(forge)(project), project.show()
    ship(project, parent)
    server.pulls[0][text] = "Closes #7\r\n\r\n" + server.pulls[0][text].replace("\n", "\r\n") + "\r\nThanks!"
    child = rebased(project, parent)
    grandchild = rebased(project, child)
    assert "Updated the open" in ship(project, grandchild).stderr
    [pull] = server.pulls
    assert tip(project, project.branch) == grandchild["selected"]["commit"]
    assert pull[text].startswith(f"Closes #7\r\n\r\nFusion run `{grandchild['run']}`")
    assert (pull[text].endswith("\r\nThanks!"), pull[text].count("### Receipt")) == (True, 1)
    assert ship(project, grandchild).stdout.startswith("Shipped already")
    assert f"replaced by run {grandchild['run']}" in ship(project, parent, status=2).stderr

    server.end(merged=True)
    child = rebased(project, grandchild)
    assert "/1 is merged, so this is a new" in ship(project, child).stderr
    assert (len(server.pulls), tip(project, f"fusion/{child['run']}")) == (2, child["selected"]["commit"])
    assert tip(project, project.branch) == grandchild["selected"]["commit"]


def test_a_colleagues_commit_stops_the_update_and_the_advice_keeps_it(project, github):
    server, parent = github(project), project.show()
    ship(project, parent)
    project.git("switch", "-q", "--detach", project.branch)
    project.commit({"theirs.txt": "theirs\n"})
    project.git("push", "-q", "origin", f"HEAD:{project.branch}")
    project.git("switch", "-q", "main")
    child, before = rebased(project, parent), (tip(project, project.branch), dict(server.pulls[0]))

    said = ship(project, child, status=2).stderr
    assert (tip(project, project.branch), *server.pulls) == before
    advice = re.search("`(git fetch .*?)`", said)[1]
    subprocess.run(advice, shell=True, cwd=project.repo, env=project.env, check=True)
    ship(project, child)
    [pull], head = server.pulls, tip(project, project.branch)
    assert project.git("rev-parse", f"{head}^") == child["selected"]["commit"]
    assert (project.git("show", f"{head}:theirs.txt"), child["run"] in pull["body"]) == ("theirs", True)


@pytest.mark.parametrize("forge", ["github", "gitlab"])
def test_a_closed_request_is_left_closed_and_the_advice_opens_another(project, request, forge):
    server, parent = request.getfixturevalue(forge)(project), project.show()
    ship(project, parent)
    server.end(merged=False)
    advice = re.search("/1 is closed. Reopen it there.*`fusion (.*)`", ship(project, parent).stderr)[1]
    assert len(server.pulls) == 1
    child = json.loads(project.fusion(*advice.split(), "--json").stdout)
    assert "/1 is closed, so this is a new" in ship(project, child).stderr
    assert (len(server.pulls), tip(project, f"fusion/{child['run']}")) == (2, child["selected"]["commit"])
