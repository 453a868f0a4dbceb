import argparse
from importlib import import_module

from fusion_runtime.cluster.permissions import SERVICES
from fusion_runtime.process import start

EXAMPLE = """\
export FUSION_NATS_URL=nats://nats:4222 FUSION_NATS_PASSWORD_FILE=nats-password
export FUSION_S3_URL=http://minio:9000 FUSION_S3_SECRET_KEY_FILE=s3-secret
fusion serve judge --pool large --slots 16 --host 0.0.0.0 --port 8081"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("role", metavar="ROLE", choices=SERVICES, help=", ".join(SERVICES))
    start.add_arguments(parser)


async def run(args: argparse.Namespace) -> None:
    service = import_module(f"{start.package_of(args.role)}.__main__")
    await start.run(service.serve, args)
