"""Merge requests, on a stand-in for GitLab, and which host a token goes to."""

from contextlib import closing

import pytest

from fusion_cli.forges import gitlab_api
from fusion_cli.shipping.apis.gitlab import GitLab, on_gitlab
from fusion_contracts.errors import BadInput
from support import github as stand_ins

CORP = {"GITLAB_HOST": "git.example.invalid"}


def ship(project, *args, status=0):
    return project.fusion("ship", "last", "--approve", project.commit_id, "--to", "pr", *args, status=status)


def test_one_merge_request_is_opened_in_a_subgroup_and_a_forks_is_not_taken_for_it(project, gitlab):
    server = gitlab(project)
    fork = {"iid": 1, "web_url": "x", "state": "opened", "source_project_id": 8, "source_branch": project.branch}
    server.pulls.append(fork)
    assert "400 for org/team/calc: target_branch does not exist" in ship(project, "--target", "no", status=2).stderr
    assert ship(project).stdout.endswith(f"is in the merge request {server.url}/org/team/calc/-/merge_requests/2\n")
    assert ship(project).stdout.startswith("Shipped already")
    [_, ours] = server.pulls
    assert (ours["source_branch"], ours["target_branch"], ours["title"]) == (project.branch, "main", "Adding works")
    assert project.commit_id in ours["description"]
    assert project.git("ls-remote", "origin", project.branch).startswith(project.commit_id)


def test_a_token_does_not_follow_a_redirect_to_another_server(project, gitlab):
    server = gitlab(project)
    with closing(stand_ins.GitLab(server.bare)) as other:
        server.moved_to = other.url
        assert "401 Unauthorized. Check GITLAB_TOKEN" in ship(project, status=2).stderr
    assert (server.tokens, other.tokens) == ([f"Bearer {stand_ins.TOKEN}"], [None])
    assert project.git("ls-remote", "origin", project.branch) == ""


@pytest.mark.parametrize(
    ("address", "environ", "api"),
    [
        ("git@gitlab.com:a/b/c.git", {}, "https://gitlab.com"),
        (
            "https://oauth2:secret@GitLab.com/a/b/c/",
            {"GITHUB_API_URL": "https://example.invalid"},
            "https://gitlab.com",
        ),
        ("ssh://git@altssh.gitlab.com:443/a/b/c.git", {}, "https://gitlab.com"),
        ("work:a/b/c", CORP, "https://git.example.invalid"),
        ("https://x.invalid/lab/a/b/c.git", {"CI_API_V4_URL": "https://x.invalid/lab/api/v4"}, "https://x.invalid/lab"),
    ],
)
def test_the_project_and_its_server_are_found_from_the_remote(address, environ, api):
    assert on_gitlab(address, environ)
    assert GitLab(address, environ | {"GITLAB_TOKEN": "t"}).repository == "a/b/c"
    assert gitlab_api(environ).url == f"{api}/api/v4"


def test_a_remote_cannot_draw_a_token_that_is_for_another_host():
    token = {"GITLAB_TOKEN": "t"}
    assert not on_gitlab("https://gitlab.example.invalid/a/b.git", token)
    assert not on_gitlab("https://gitlab.com@example.invalid/a/b.git", token)
    assert not on_gitlab("git@github.com:a/b.git", token | CORP)
    with pytest.raises(BadInput, match=r"GITLAB_TOKEN is for git\.example\.invalid"):
        GitLab("git@gitlab.com:a/b.git", token | CORP)
    with pytest.raises(BadInput, match=r"needs a token of gitlab\.com"):
        GitLab("git@gitlab.com:a/b.git", {"GITHUB_TOKEN": "t"})
    with pytest.raises(BadInput, match="must start with https://"):
        gitlab_api({"GITLAB_HOST": "http://git.example.invalid"})
