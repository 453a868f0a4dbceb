"""A service's start: its flags, its logs and telemetry, and its exit status."""

import argparse
import asyncio
import gc
import os
import sys
from collections.abc import Awaitable, Callable
from pathlib import Path

from fusion_contracts.errors import BadInput, FusionError
from fusion_contracts.text import printable
from fusion_runtime import telemetry
from fusion_runtime.process import flags
from fusion_runtime.telemetry import logs

Serve = Callable[[argparse.Namespace], Awaitable[None]]

_LEVELS = ("debug", "info", "warning", "error")


def package_of(service: str) -> str:
    return f"fusion_{service.replace('-', '_')}"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    usual = ", ".join(f"{role} {count}" for role, count in flags.SLOTS.items())
    config = os.environ.get("FUSION_CONFIG") or None
    add = parser.add_argument
    add("--config", metavar="FILE", type=Path, default=config, help="the lead's fusion.toml (default: $FUSION_CONFIG)")
    add("--host", metavar="ADDRESS", default="127.0.0.1", help="where to listen (default: %(default)s)")
    add("--port", metavar="N", type=flags.port, help="the lead's API (default: 8080), or a worker's health and metrics")
    add("--metrics-port", metavar="N", type=flags.port, help="where the lead also serves /metrics, with no token")
    add("--pool", metavar="NAME", type=flags.pool, action="append", help="a worker's queue; repeat it for several")
    add("--slots", metavar="N", type=flags.slots, help=f"jobs at once for each pool (default: {usual})")


async def run(serve: Serve, args: argparse.Namespace) -> None:
    level = os.environ.get("FUSION_LOG_LEVEL", "").lower() or "info"
    if level not in _LEVELS:
        raise BadInput(f"FUSION_LOG_LEVEL is {level!r}. Set it to one of {', '.join(_LEVELS)}.")
    logs.setup(args.role, level)
    telemetry.setup(args.role)
    try:
        await serve(args)
    finally:
        telemetry.shutdown()


def main(service: str, serve: Serve) -> int:
    """The whole of `python -m fusion_ROLE`."""
    gc.set_threshold(50_000)
    parser = argparse.ArgumentParser(f"python -m {package_of(service)}", allow_abbrev=False)
    parser.set_defaults(role=service)
    add_arguments(parser)
    try:
        asyncio.run(run(serve, parser.parse_args()))
    except (FusionError, OSError) as error:
        print(f"fusion: {printable(str(error))}", file=sys.stderr)
        return 2 if isinstance(error, BadInput) else 3
    except KeyboardInterrupt:
        return 130
    return 0
