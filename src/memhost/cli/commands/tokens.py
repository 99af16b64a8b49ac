"""`memhost token` and `invite`: manage a gateway's tokens, on its store or through it."""

from __future__ import annotations

import os
import re
import shlex
from collections.abc import AsyncIterator, Sequence
from contextlib import aclosing, asynccontextmanager
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from typing import TYPE_CHECKING

import click

from memhost.cli.options import STORE, WHOLE_STORE, async_command, is_given
from memhost.cli.output import echo, echo_aside, print_json, table, timestamp, warn
from memhost.cli.root import main

if TYPE_CHECKING:
    from memhost.cli.invocation import Invocation
    from memhost.host.remote.tokens import RemoteTokens
    from memhost.host.routing import Endpoint
    from memhost.host.tokens import Tokens
    from memhost.types.grants import Token

_UNITS = {"s": "seconds", "m": "minutes", "h": "hours", "d": "days"}
_TEAM_RUNTIME = "team"
_THROUGH = [
    click.option("--url", "gateway", metavar="URL", help="Ask this gateway, and not the store."),
    click.option("--token", metavar="TOKEN", help="A token with `tokens`.  [env: MEMHOST_TOKEN]"),
]
_ALLOW = click.option(
    "--allow",
    default="observe,read,write",
    show_default=True,
    callback=lambda _context, _option, names: names.lower().replace(",", " ").split(),
    help="Any of observe, read, write, tickets, maintain, admin, metrics and tokens.",
)
_UNTRUSTED = click.option(
    "--untrusted", is_flag=True, help="All that it says or writes is only proposed."
)


def _span(_context: click.Context, _option: click.Parameter, text: str | None) -> timedelta | None:
    if text is None:
        return None
    if span := re.fullmatch(r"([0-9]{1,6})([smhd])", text.strip().lower()):
        return timedelta(**{_UNITS[span[2]]: int(span[1])})
    raise click.BadParameter("give a span such as 90s, 15m, 12h or 30d")


def _after(span: timedelta | None) -> datetime | None:
    return None if span is None else datetime.now(UTC) + span


def _named_gateway(cmd: Invocation, url: str | None) -> Endpoint | None:
    """Only an option chooses a gateway: scripts run these on the store with MEMHOST_URL set."""
    from memhost.interop.setup.bindings import binding_at

    if url:
        return _gateway_of(replace(cmd, url=url), "*")
    if cmd.token:
        raise click.UsageError("--token needs --url; this command does not read MEMHOST_URL")
    if os.environ.get("MEMHOST_URL") and not cmd.has_store:
        warn(["this uses the store, not MEMHOST_URL; give --url to ask the gateway"])
    elif not is_given("data") and not cmd.database_url and (bound := binding_at()) and bound.url:
        warn([f"this uses the store; give --url {bound.url} to ask this repository's gateway"])
    return None


def _gateway_of(cmd: Invocation, workspace_id: str) -> Endpoint | None:
    from memhost.host.configuration import load_config
    from memhost.host.routing import Endpoint, choose

    backend = choose(cmd.backends(load_config(cmd.config)), workspace_id)
    return backend if isinstance(backend, Endpoint) else None


@asynccontextmanager
async def _tokens(
    cmd: Invocation, gateway: Endpoint | None
) -> AsyncIterator[Tokens | RemoteTokens]:
    if gateway is None:
        async with cmd.local_host() as host:
            yield host.tokens
        return
    from memhost.host.configuration import load_config
    from memhost.host.remote.http import HttpClient
    from memhost.host.remote.tokens import RemoteTokens

    async with aclosing(HttpClient(gateway, load_config(cmd.config).remote)) as http:
        yield RemoteTokens(http)


@main.group()
def token() -> None:
    """Manage the gateway's tokens, on its store or with --url."""


@token.command("create")
@click.option("--runtime", required=True, metavar="ID", help="The Runtime that the token is for.")
@click.option(
    "-w",
    "--workspace",
    "workspaces",
    metavar="ID",
    multiple=True,
    help="A workspace, or a prefix such as 'team-*'. Repeatable.  [default: the repository's]",
)
@_ALLOW
@click.option(
    "--worker", "workers", multiple=True, metavar="ID", help="Only this Worker. Repeatable."
)
@_UNTRUSTED
@click.option("--author", metavar="NAME", help="It speaks and reads only as this person.")
@click.option(
    "--expires", metavar="SPAN", callback=_span, help="Such as 12h or 30d.  [default: never]"
)
@async_command([*STORE, *_THROUGH])
async def create_token(
    cmd: Invocation,
    runtime: str,
    workspaces: Sequence[str],
    allow: Sequence[str],
    workers: Sequence[str],
    untrusted: bool,
    author: str | None,
    expires: timedelta | None,
    gateway: str | None,
) -> None:
    """Create a token, and print only the token. It cannot be shown again."""
    from memhost.types.tokens import token_request

    request = token_request(
        allow,
        runtime_id=runtime,
        workspaces=workspaces or [cmd.workspace],
        workers=workers,
        expires_at=_after(expires),
        trusted=not untrusted,
        author=author,
    )
    async with _tokens(cmd, _named_gateway(cmd, gateway)) as tokens:
        issued = await tokens.issue(request)
    if cmd.as_json:
        print_json({"token": issued.secret, **dict(issued.token)})
    else:
        click.echo(issued.secret)
        echo_aside(f"Created {issued.token.token_id}. The token is not stored, so keep it now.")


@token.command("list")
@async_command([*WHOLE_STORE, *_THROUGH])
async def list_tokens(cmd: Invocation, gateway: str | None) -> None:
    """List the tokens and invitations, without their secrets."""
    async with _tokens(cmd, _named_gateway(cmd, gateway)) as tokens:
        cmd.report_list(await tokens.list(), _print_tokens)


def _print_tokens(tokens: Sequence[Token]) -> None:
    rows = []
    for one in tokens:
        allowed = [*sorted(one.permissions), *["tokens"] * one.manages_tokens]
        workspaces, permissions = ",".join(one.workspaces), ",".join(allowed)
        workers = ",".join(one.workers) or "any"
        who = (workers, one.author or "any", "trusted" if one.trusted else "untrusted")
        state = _state(one) + (f", made by {one.created_by}" if one.created_by else "")
        rows.append((one.token_id, one.runtime_id, workspaces, permissions, *who, state))
    if_empty = "No tokens. `memhost token create --runtime ID -w WORKSPACE` makes one."
    headings = ["id", "runtime", "workspaces", "permissions", "workers", "author", "trust", "state"]
    table(headings, rows, if_empty)


def _state(token: Token) -> str:
    if token.revoked_at:
        return f"revoked {timestamp(token.revoked_at)}"
    if token.invited_until:
        state = "invited until" if token.invited_until > datetime.now(UTC) else "invitation expired"
        return f"{state} {timestamp(token.invited_until)}"
    if token.expires_at is None:
        return "active"
    state = "active until" if token.expires_at > datetime.now(UTC) else "expired"
    return f"{state} {timestamp(token.expires_at)}"


@token.command("revoke")
@click.argument("which", metavar="ID_OR_TOKEN")
@async_command([*WHOLE_STORE, *_THROUGH])
async def revoke_token(cmd: Invocation, which: str, gateway: str | None) -> None:
    """Revoke a token. A running gateway refuses it from its next request."""
    async with _tokens(cmd, _named_gateway(cmd, gateway)) as tokens:
        revoked = await tokens.revoke(which)
    cmd.report(revoked, lambda _: echo(f"Revoked {revoked.token_id}."))


@main.command()
@click.argument("name")
@click.option(
    "--public-url",
    metavar="URL",
    envvar="MEMHOST_PUBLIC_URL",
    help="Where they reach the gateway.  [env: MEMHOST_PUBLIC_URL; default: --url, or its bind]",
)
@click.option("--ca-file", metavar="FILE", help="A private authority to trust, put in the command.")
@click.option(
    "--also", multiple=True, metavar="ID", help="Another workspace, or a prefix. Repeatable."
)
@_ALLOW
@_UNTRUSTED
@click.option("--runtime", metavar="ID", help="Their Runtime.  [default: your token's, or team]")
@click.option(
    "--within",
    metavar="SPAN",
    default="3d",
    show_default=True,
    callback=_span,
    help="How soon the code must be used, at most 30d.",
)
@click.option(
    "--expires", metavar="SPAN", callback=_span, help="When their token ends.  [default: never]"
)
@async_command()
async def invite(
    cmd: Invocation,
    name: str,
    public_url: str | None,
    ca_file: str | None,
    also: Sequence[str],
    allow: Sequence[str],
    untrusted: bool,
    runtime: str | None,
    within: timedelta,
    expires: timedelta | None,
) -> None:
    """Print a command that gives a teammate a token in their NAME. It works once."""
    from memhost.cli import invitations
    from memhost.host.configuration import load_config
    from memhost.host.routing import check_url
    from memhost.host.tokens import Tokens
    from memhost.types.tokens import MAX_INVITATION_SECONDS, token_request

    if not (name := " ".join(name.split())):
        raise click.BadParameter("it is blank", param_hint="NAME")
    if not 0 < within.total_seconds() <= MAX_INVITATION_SECONDS:
        raise click.BadParameter("give a span from 1s to 30d", param_hint="--within")
    config, gateway = load_config(cmd.config), _gateway_of(cmd, cmd.workspace)
    own_url = gateway.url if gateway else invitations.served_url(config.gateway)
    url = check_url((public_url or own_url).strip().rstrip("/"))
    if gateway and url == gateway.url.rstrip("/"):
        ca_file = ca_file or gateway.ca_file
    trust = ["--ca", invitations.pack_authority(ca_file)] if ca_file else []
    async with _tokens(cmd, gateway) as tokens:
        if not runtime:
            runtime = (
                _TEAM_RUNTIME if isinstance(tokens, Tokens) else (await tokens.own()).runtime_id
            )
        request = token_request(
            allow,
            runtime_id=runtime,
            workspaces=(cmd.workspace, *also),
            author=name,
            trusted=not untrusted,
            expires_at=_after(expires),
            invitation_seconds=int(within.total_seconds()),
        )
        issued = await tokens.issue(request)
    command, made = shlex.join(["memhost", "join", url, issued.secret, *trust]), issued.token
    warn(invitations.url_warnings(url) + invitations.author_warnings(cmd.workspace))
    if cmd.as_json:
        print_json({"command": command, "url": url, "code": issued.secret} | made.model_dump())
        return
    assert made.invited_until
    until = timestamp(made.invited_until)
    echo_aside(f"Send this to {name} in private. It joins {cmd.workspace} once, until {until}:")
    click.echo(command)
    through = f" --url {shlex.quote(gateway.url)}" if gateway else ""
    echo_aside(f"`memhost token revoke {made.token_id}{through}` takes it back, also once used.")
