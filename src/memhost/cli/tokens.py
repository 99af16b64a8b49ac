"""`memhost token`."""

import re
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta

import click

from memhost.cli.invocation import Invocation
from memhost.cli.terminal import moment, print_json, say, table
from memhost.types.base import Page
from memhost.types.tokens import Token

_UNITS = {"s": "seconds", "m": "minutes", "h": "hours", "d": "days"}


async def create(
    run: Invocation,
    runtime: str,
    workspaces: Sequence[str],
    allow: str,
    workers: Sequence[str],
    expires: str | None,
) -> None:
    permissions = allow.lower().replace(",", " ").split()
    expires_at = None if expires is None else _expiry(expires)
    async with run.local_host() as host:
        secret, token = await host.tokens.create(
            runtime, workspaces, permissions, workers=workers, expires_at=expires_at
        )
    if run.as_json:
        print_json({"token": secret, **token.model_dump()})
    else:
        click.echo(secret)
        click.echo(f"Created {token.token_id}. The token is not stored, so keep it now.", err=True)


def _expiry(text: str) -> datetime:
    if span := re.fullmatch(r"([0-9]{1,6})([smhd])", text.strip().lower()):
        return datetime.now(UTC) + timedelta(**{_UNITS[span[2]]: int(span[1])})
    raise click.BadParameter("give a span such as 90s, 15m, 12h or 30d", param_hint="--expires")


async def list_tokens(run: Invocation) -> None:
    async with run.local_host() as host:
        run.report(Page(items=await host.tokens.list()), _print_tokens)


def _print_tokens(tokens: Page[Token]) -> None:
    if not tokens.items:
        say("No tokens. `memhost token create --runtime ID -w WORKSPACE` makes one.")
        return
    table(
        ["id", "runtime", "workspaces", "permissions", "workers", "state"],
        [
            (
                token.token_id,
                token.runtime_id,
                ",".join(token.workspaces),
                ",".join(sorted(token.permissions)),
                ",".join(token.workers) or "any",
                _state(token),
            )
            for token in tokens.items
        ],
    )


def _state(token: Token) -> str:
    if token.revoked_at:
        return f"revoked {moment(token.revoked_at)}"
    if token.expires_at is None:
        return "active"
    state = "active until" if token.expires_at > datetime.now(UTC) else "expired"
    return f"{state} {moment(token.expires_at)}"


async def revoke(run: Invocation, which: str) -> None:
    async with run.local_host() as host:
        run.report(await host.tokens.revoke(which), lambda token: say(f"Revoked {token.token_id}."))
