import argparse
import os
from pathlib import Path

from fusion_cli.local import flags
from fusion_contracts.errors import BadInput
from fusion_runtime import telemetry
from fusion_runtime.cluster import permissions
from fusion_runtime.telemetry import logs

EXAMPLE = """\
export FUSION_NATS_URL=nats://nats:4222 FUSION_NATS_PASSWORD_FILE=nats-password
export FUSION_S3_URL=http://minio:9000 FUSION_S3_SECRET_KEY_FILE=s3-secret
fusion serve judge --pool large --slots 16 --host 0.0.0.0 --port 8081"""

_LEVELS = ("debug", "info", "warning", "error")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    usual = ", ".join(f"{role} {count}" for role, count in flags.SLOTS.items())
    config = os.environ.get("FUSION_CONFIG") or None
    add = parser.add_argument
    add("role", metavar="ROLE", choices=permissions.SERVICES, help=", ".join(permissions.SERVICES))
    add("--config", metavar="FILE", type=Path, default=config, help="the lead's fusion.toml (default: $FUSION_CONFIG)")
    add("--host", metavar="ADDRESS", default="127.0.0.1", help="where to listen (default: %(default)s)")
    add("--port", metavar="N", type=flags.port, help="the lead's API (default: 8080), or a worker's health and metrics")
    add("--metrics-port", metavar="N", type=flags.port, help="where the lead also serves /metrics, with no token")
    add("--pool", metavar="NAME", type=flags.pool, action="append", help="a worker's queue; repeat it for several")
    add("--slots", metavar="N", type=flags.slots, help=f"jobs at once for each pool (default: {usual})")


async def run(args: argparse.Namespace) -> int:
    level = os.environ.get("FUSION_LOG_LEVEL", "").lower() or "info"
    if level not in _LEVELS:
        raise BadInput(f"FUSION_LOG_LEVEL is {level!r}. Set it to one of {', '.join(_LEVELS)}.")
    logs.setup(args.role, level)
    telemetry.setup(args.role)
    try:
        await (_lead(args) if args.role == "lead" else _worker(args))
    finally:
        telemetry.shutdown()
    return 0


async def _lead(args: argparse.Namespace) -> None:
    if args.pool or args.slots:
        raise BadInput("--pool and --slots are for workers; the lead takes neither")
    if args.config is None:
        raise BadInput("the lead needs its agents and judges: give --config FILE, or set FUSION_CONFIG")
    from fusion_cli.inputs.config import read_config
    from fusion_cli.local.lead import serve_lead

    port = 8080 if args.port is None else args.port
    await serve_lead(read_config(args.config), os.environ, host=args.host, port=port, metrics_port=args.metrics_port)


async def _worker(args: argparse.Namespace) -> None:
    if args.metrics_port is not None:
        raise BadInput("--metrics-port is for the lead; a worker serves /metrics on its --port")
    from fusion_cli.local.worker import serve_worker

    pools, slots = args.pool or ["default"], args.slots or flags.SLOTS[args.role]
    await serve_worker(args.role, os.environ, pools=pools, slots=slots, host=args.host, port=args.port)
