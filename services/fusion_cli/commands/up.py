import argparse
from pathlib import Path

from fusion_contracts.errors import BadInput
from fusion_contracts.names import ROLES
from fusion_runtime.bus import LEASE
from fusion_runtime.cluster.permissions import SERVICES
from fusion_runtime.process import flags

EXAMPLE = "fusion up --port 8080 --scale judge=3"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--config", metavar="FILE", type=Path, default="fusion.toml", help="agents and judges (default: %(default)s)")
    add("--port", metavar="N", type=flags.port, default=8080, help="the lead's, or 0 for any (default: %(default)s)")
    scale, slots = flags.for_role(SERVICES, flags.whole(0, 64)), flags.for_role(ROLES, flags.slots)
    add("--scale", metavar="ROLE=N", type=scale, action="append", default=[], help="processes of a service")
    add("--slots", metavar="ROLE=N", type=slots, action="append", default=[], help="jobs at once in each of them")
    add("--lease", metavar="SECONDS", type=flags.lease, default=LEASE, help="how long a dead worker holds a job")


async def run(args: argparse.Namespace) -> None:
    from fusion_cli.local.up import Plan, up
    from fusion_lead.config import read_config

    scale = dict(args.scale)
    if scale.get("lead") == 0:
        raise BadInput("--scale lead=0 would leave nothing to submit to; give 1 or more")
    await up(Plan(read_config(args.config), args.config, args.port, scale, dict(args.slots), args.lease))
