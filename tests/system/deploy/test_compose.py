"""The Compose file, as the real `docker-compose config` reads it. Agents and judges are scripted."""

import json
import os
import re
import subprocess
from dataclasses import replace
from pathlib import Path

from pathspec import PathSpec

from support import containers, scenes
from support.project import selected_authors
from support.tools import conda_tool

ROOT = Path(__file__).parents[3]


def container_of(name, service):
    mounts = {}
    for volume in service.get("volumes", ()):
        target = Path(volume["target"])
        is_file = volume["type"] == "bind"
        mounts |= (
            {str(target.parent): {target.name: Path(volume["source"]).read_text()}} if is_file else {str(target): {}}
        )
    image, entrypoint = service.get("image", ""), service.get("entrypoint")
    return containers.Container(name, image, service["command"], service["environment"], mounts, entrypoint=entrypoint)


def test_git_ignores_the_files_that_hold_its_secrets():
    files = [".env", *re.findall(r"path: (\.env\S+),", (ROOT / "docker-compose.yml").read_text())]
    ignored = PathSpec.from_lines("gitignore", (ROOT / ".gitignore").read_text().splitlines())
    assert len(files) == 5 and all(map(ignored.match_file, files))


def test_what_it_starts_runs_a_tournament_with_two_judge_replicas(tmp_path):
    project, secrets = scenes.contest(tmp_path), tmp_path / "env"
    assert [subprocess.run([ROOT / "deploy/make-env.sh", secrets]).returncode for _ in range(2)] == [0, 2]
    env = {"PATH": os.defpath, "HOME": str(tmp_path), "FUSION_OPERATOR_CONFIG": str(project.write_config())}
    command = [conda_tool("docker-compose", "docker-compose"), "--env-file", secrets, "config", "--format", "json"]
    services = json.loads(subprocess.check_output(command, cwd=ROOT, env=env))["services"]
    assert not {"container_name", "ports"} & set(services["judge"]), "either would stop `--scale judge=N`"

    found = {name: container_of(name, service) for name, service in services.items() if name != "jaeger"}
    containers.check_who_holds_what(found.values())
    with containers.started(
        [*found.values(), replace(found["judge"], host="judge-2")], tmp_path / "containers"
    ) as lead:
        project.env |= lead
        view = project.run()
    assert (selected_authors(view), bool(view["trace_id"])) == (["merger"], True)
