import copy
import shutil

import pytest

from support.github import TOKEN, GitHub, GitLab
from support.project import FIXED, Project, writes


@pytest.fixture(scope="session")
def finished(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("finished"))
    forges = ("GITHUB_", "GH_", "GITLAB_", "CI_API_")
    project.env = {name: value for name, value in project.env.items() if not name.startswith(forges)}
    project.agent("good", writes({"calc.py": FIXED, "new.txt": "new\n"}))
    project.judge("fair")
    project.tournament(candidates=["good"], jury=["fair"])
    view = project.run()
    project.commit_id, project.branch = view["selected"]["commit"], f"fusion/{view['run']}"
    return project


@pytest.fixture
def project(finished, tmp_path):
    """A copy of a project with a ready run."""
    project = copy.copy(finished)
    project.folder = shutil.copytree(finished.folder, tmp_path / "copy")
    project.repo, project.home = project.folder / "repo", project.folder / "fusion-home"
    project.env = finished.env | {"FUSION_HOME": str(project.home)}
    return project


@pytest.fixture
def remote():
    def add(project):
        bare = project.folder / "team" / "calc.git"
        project.git("clone", "-q", "--bare", ".", str(bare))
        project.git("remote", "add", "origin", str(bare))
        return bare

    return add


@pytest.fixture
def github(remote):
    servers = []

    def serve(project):
        servers.append(GitHub(remote(project)))
        project.env |= {"GITHUB_API_URL": servers[-1].url, "GITHUB_TOKEN": TOKEN, "NO_PROXY": "127.0.0.1"}
        return servers[-1]

    yield serve
    for server in servers:
        server.close()


@pytest.fixture
def gitlab(remote):
    servers = []

    def serve(project, address="git@git.example.invalid:org/team/calc.git"):
        """git reads `address` as the bare repository, and reaches no other host."""
        servers.append(GitLab(remote(project)))
        project.git("remote", "set-url", "origin", address)
        project.git("config", f"url.{servers[-1].bare}.insteadOf", address)
        project.env |= {"GITLAB_HOST": servers[-1].url, "GITLAB_TOKEN": TOKEN, "NO_PROXY": "127.0.0.1"}
        return servers[-1]

    yield serve
    for server in servers:
        server.close()
