"""`fusion ui`: the review page for local runs."""

import argparse
import secrets
import sys

from fusion_cli.client import add_server, connect, local_user
from fusion_runtime.process import flags

EXAMPLE = """\
fusion ui
fusion ui last --port 8400"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("run", metavar="RUN", nargs="?", help="link straight to this run: an id, a prefix or `last`")
    add("--port", type=flags.port, default=0, metavar="N", help="the port on 127.0.0.1 (default: a free one)")
    add_server(parser)


async def run(args: argparse.Namespace) -> None:
    if args.server:
        async with connect(args.server) as client:
            page = f"runs/{await client.resolve(args.run)}" if args.run else ""
        print(f"{args.server.rstrip('/')}/{page}")
        print("That lead serves its own review page. Sign in there with your token.", file=sys.stderr)
        return

    import uvicorn

    from fusion_cli.local.embedded import local_lead
    from fusion_cli.runs.children import child_starter
    from fusion_lead.api.app import local_app
    from fusion_runtime.process.health import listener

    async with local_lead() as lead:
        page = f"&next=/runs/{await lead.resolve(args.run)}" if args.run else ""
        token = secrets.token_urlsafe(24)
        # An access log would hold the token.
        config = uvicorn.Config(
            local_app(lead, token, local_user(), child_starter(lead)),
            access_log=False,
            log_level="warning",
            lifespan="off",
            proxy_headers=False,
            timeout_graceful_shutdown=2,
        )
        with listener("127.0.0.1", args.port) as where:
            print(f"http://127.0.0.1:{where.getsockname()[1]}/sign-in?token={token}{page}", flush=True)
            warning = "Whoever has it can approve, and start follow-ups, as you. Ctrl-C stops the page, and no run."
            print(f"Open this link to review runs. {warning}", file=sys.stderr)
            await uvicorn.Server(config).serve([where])
