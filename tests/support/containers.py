"""Runs a deployment's containers as local processes, with their own commands, variables and mounted files.

Only what a container runtime would provide is replaced: the image's program, mount points, host names and ports.
"""

import os
import re
import sys
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path

from fusion_cli.local.servers import free_port
from support.project import CLI, until
from support.servers import minio_program, nats_program, process, status_of

_LISTENED_ON = r"^(0\.0\.0\.0:)?(4222|8222|8080|9000)$"


@dataclass
class Container:
    host: str
    image: str
    args: list[str]
    env: dict[str, str]
    mounts: dict[str, dict[str, str]] = field(default_factory=dict)  # by folder, its files
    pod: dict | None = None  # the spec that it came from
    entrypoint: list[str] | None = None  # in place of the image's

    @property
    def package(self):
        """The package that it starts, if it is one of the five services."""
        return self.entrypoint and self.entrypoint[-1]


def command_of(container):
    if not container.entrypoint:
        return program_of(container.image)
    assert container.entrypoint[:3] == ["tini", "--", "/opt/fusion/bin/python"]
    return [sys.executable, *container.entrypoint[3:]]


def program_of(image):
    if image.startswith("nats:"):
        return [nats_program()]
    return [minio_program()] if "silo" in image else CLI


@contextmanager
def started(containers, folder, in_pod=None):
    """The lead's address and token, once every service is ready. `in_pod` runs Fusion's containers as pods."""
    ports = {}

    def port(host, number):
        return str(ports.setdefault((host, number), free_port()))

    def on_loopback(text, container):
        text = re.sub(r"(?<=://)([\w.-]+):(\d+)", lambda found: f"127.0.0.1:{port(*found.groups())}", text)
        text = re.sub(
            _LISTENED_ON,
            lambda found: (found[1] or "") + port(container.host, found[2]),
            text,
        )
        return text.replace("0.0.0.0", "127.0.0.1")

    def local(text, container):
        mounted = any(Path(text).is_relative_to(mount) for mount in container.mounts)
        return f"{folder / container.host}{text}" if mounted else on_loopback(text, container)

    with ExitStack() as stack:
        running = {}
        for each in containers:
            if in_pod and program_of(each.image) == CLI:
                args = [on_loopback(word, each) for word in each.args]
                env = {name: on_loopback(value, each) for name, value in each.env.items()}
                running[each.host] = stack.enter_context(in_pod(replace(each, args=args, env=env), folder / each.host))
                continue
            each.mounts.setdefault("/var/lib/fusion", {})
            for mount, files in each.mounts.items():
                Path(local(mount, each)).mkdir(parents=True, exist_ok=True)
                for name, text in files.items():
                    # Debian's NATS is older than the image's, and lacks this one setting.
                    Path(local(mount, each), name).write_text(text.replace("sync_interval: always", ""))
            env = {"HOME": "/var/lib/fusion", "FUSION_HOME": "/var/lib/fusion", **each.env}
            argv = [*command_of(each), *(local(word, each) for word in each.args)]
            env = {"PATH": os.environ["PATH"]} | {name: local(value, each) for name, value in env.items()}
            running[each.host] = stack.enter_context(process(folder / each.host, argv, env))

        def logs():
            return "\n".join(path.read_text() for path in folder.glob("*/*.log"))

        def ready(host):
            assert not any(one.poll() for one in running.values()), logs()
            return status_of(f"http://127.0.0.1:{port(host, '8080')}/readyz") == 200

        services = [each for each in containers if each.package]
        until(lambda: all(ready(each.host) for each in services))
        assert [running[each.host].wait(60) for each in containers if each.args[0] == "provision"] == [0], logs()
        [lead] = [each for each in services if each.package == "fusion_lead"]
        yield {"FUSION_SERVER": f"http://127.0.0.1:{port(lead.host, '8080')}", "FUSION_TOKEN": lead.env["FUSION_TOKEN"]}


def check_who_holds_what(containers):
    services = [each for each in containers if each.package]
    for key in ("FUSION_SEAL_KEY", "FUSION_SIGNING_KEY", "FUSION_TOKEN"):
        assert [each.package for each in containers if key in each.env] == ["fusion_lead"]
    for key in ("FUSION_NATS_PASSWORD", "FUSION_S3_SECRET_KEY"):
        assert len({each.env[key] for each in services}) == len({each.package for each in services}) == 5
