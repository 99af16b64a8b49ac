"""Commands for the gateway."""

import click

from memhost.cli.commands.common import (
    STORE,
    WHOLE_STORE,
    main,
    runs,
)


@main.command()
@click.option("--bind", metavar="HOST:PORT", help="Where to listen.  [default: 127.0.0.1:8420]")
@click.option("--certfile", metavar="FILE", help="Serve TLS with this certificate, in PEM.")
@click.option("--keyfile", metavar="FILE", help="The certificate's key.")
@runs("serve.serve", WHOLE_STORE)
def serve() -> None:
    """Serve the store's workspaces over HTTP, until SIGTERM or Ctrl-C."""


@main.command()
@click.option("--worker", "worker_id", metavar="ID", help="Whose turns and writes they are.")
@runs("mcp.mcp")
def mcp() -> None:
    """Serve the workspace's tools over MCP, on standard input and output."""


@main.group()
def token() -> None:
    """Manage the gateway's tokens. This needs the store itself."""


@token.command("create")
@click.option("--runtime", required=True, metavar="ID", help="The Runtime that it speaks for.")
@click.option(
    "-w",
    "--workspace",
    "workspaces",
    metavar="ID",
    multiple=True,
    default=["default"],
    show_default=True,
    help="A workspace, or a prefix such as 'team-*'. Repeatable.",
)
@click.option(
    "--allow",
    default="observe,read,write",
    show_default=True,
    help="Any of observe, read, write, maintain, admin and metrics.",
)
@click.option(
    "--worker", "workers", multiple=True, metavar="ID", help="Only this Worker. Repeatable."
)
@click.option("--expires", metavar="SPAN", help="Such as 12h or 30d.  [default: never]")
@runs("tokens.create", STORE)
def create_token() -> None:
    """Make a token, and print it alone. It cannot be shown again."""


@token.command("list")
@runs("tokens.list_tokens", WHOLE_STORE)
def list_tokens() -> None:
    """List the tokens, without their secrets."""


@token.command("revoke")
@click.argument("which", metavar="ID_OR_TOKEN")
@runs("tokens.revoke", WHOLE_STORE)
def revoke_token() -> None:
    """Revoke a token. A running gateway refuses it from its next request."""
