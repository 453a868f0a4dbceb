import argparse
import json
import os
import sys
from pathlib import Path

from fusion_contracts.names import ROLES
from fusion_contracts.settings.config import Config
from fusion_runtime.bus import LEASE
from fusion_runtime.cluster import permissions
from fusion_runtime.cluster.endpoints import NatsEndpoint, S3Endpoint, bucket_prefix, required
from fusion_runtime.process import flags

EXAMPLE = """\
fusion provision --print nats > accounts.conf
FUSION_NATS_URL=nats://nats:4222 FUSION_S3_URL=http://minio:9000 fusion provision --config fusion.toml --replicas 3"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    config = os.environ.get("FUSION_CONFIG") or None
    add("--config", metavar="FILE", type=Path, default=config, help="make a queue for each pool that it names")
    pool = flags.for_role(ROLES, flags.pool)
    add("--pool", metavar="ROLE=NAME", type=pool, action="append", default=[], help="make a queue for one more pool")
    add("--replicas", metavar="N", type=flags.whole(1, 5), help="copies of each stream (default: 1, or as it is)")
    add("--lease", metavar="SECONDS", type=flags.lease, default=LEASE, help="how long a dead worker holds a job")
    add("--s3-users", action="store_true", help="also create each service's MinIO user and policy")
    add("--wait", metavar="SECONDS", type=flags.whole(0, 86400), default=120, help="how long to wait for the servers")
    only_print = "only print the NATS accounts, or a service's S3 policy"
    add("--print", metavar="nats|SERVICE", choices=("nats", *permissions.SERVICES), help=only_print)


async def run(args: argparse.Namespace) -> None:
    if args.print == "nats":
        print(permissions.nats_accounts(), end="")
        return
    if args.print:
        print(json.dumps(permissions.s3_policy(args.print, bucket_prefix(os.environ)), indent=2))
        return

    from fusion_lead.config import read_config
    from fusion_runtime.process.provision import provision

    config = read_config(args.config) if args.config else Config()
    pools = config.pools()
    for role, pool in args.pool:
        pools[role].add(pool)
    nats = NatsEndpoint.read(os.environ, permissions.PROVISIONER)
    s3 = S3Endpoint.read(os.environ, permissions.PROVISIONER)
    users = {
        service: required(os.environ, permissions.s3_secret_variable(service), f"the {service}'s secret key for MinIO")
        for service in (permissions.SERVICES if args.s3_users else ())
    }
    await provision(nats, s3, pools, users=users, replicas=args.replicas, lease=args.lease, wait=args.wait)
    queues = "; ".join(f"{role}: {', '.join(sorted(pools[role]))}" for role in ROLES)
    print(f"Provisioned the streams, the buckets{' and the users' if users else ''}. Pools: {queues}.", file=sys.stderr)
