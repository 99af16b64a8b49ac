"""`memhost join`: exchanges an invitation for a token, and saves that."""

from __future__ import annotations

import os
import re
from contextlib import aclosing
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import click

from memhost.cli.options import AGENTS, STORE, YES, async_command, choice
from memhost.cli.output import can_ask, echo, print_json, warn
from memhost.cli.root import main

if TYPE_CHECKING:
    from memhost.cli.invocation import Invocation


@main.command()
@click.argument("gateway", metavar="URL")
@click.argument("code")
@click.option("--ca", metavar="TEXT", help="A private authority, as `memhost invite` printed it.")
@click.option("--ca-file", metavar="FILE", help="A private authority, in PEM.")
@click.option(
    "--agent",
    type=choice(AGENTS),
    help="The agent to connect.  [default: the repository's, or else one that is installed]",
)
@YES
@async_command(STORE)
async def join(
    cmd: Invocation,
    gateway: str,
    code: str,
    ca: str | None,
    ca_file: str | None,
    agent: str | None,
    yes: bool,
) -> int:
    """Join a team's gateway, with the command that `memhost invite` printed.

    In a repository, it goes on to connect your agent, as `memhost setup --write` does.
    """
    from memhost.cli.setting_up import SettingUp, likely_agent
    from memhost.cli.setup_offers import Answers

    joined = await accept_invitation(cmd, gateway, code, ca, ca_file)
    if cmd.as_json:
        return 0
    agent = agent or likely_agent()
    later = joined.spelled("setup", agent or "claude-code", "--write")
    if not agent or not (yes or can_ask()):
        echo(f"In your repository, {later} connects your agent.")
        return 0
    echo(f"The code is used up. If you stop here, {later} does the rest.\n")
    return await SettingUp(joined, agent, Answers(yes)).write()


async def accept_invitation(
    cmd: Invocation, url: str, code: str, ca: str | None, ca_file: str | None
) -> Invocation:
    """Get and save the token, and say so. Return `cmd` with the team's URL and workspace."""
    from tempfile import TemporaryDirectory

    from memhost.cli import invitations
    from memhost.host.configuration import load_config
    from memhost.host.remote.http import HttpClient
    from memhost.host.remote.tokens import RemoteTokens
    from memhost.host.routing import Endpoint, check_url
    from memhost.host.saved_tokens import SavedTokens, is_same_gateway

    url, remote = check_url(url.strip().rstrip("/")), load_config(cmd.config).remote
    if not re.fullmatch(r"mh_join_[A-Za-z0-9_-]+", code):
        raise click.BadParameter("an invitation's code starts with mh_join_", param_hint="CODE")
    saved = SavedTokens(cmd.store.folder, url)
    packed = invitations.pack_authority(ca_file) if ca_file else ca
    authority = invitations.unpack_authority(packed) if packed else None
    saved.require_writable()
    warn(invitations.plain_http_warnings(url))
    # The authority is saved only once the gateway has accepted the code.
    with TemporaryDirectory() as folder:
        trusted = remote.ca_file or saved.ca_file()
        if authority:
            trusted = str(Path(folder, "ca.pem"))
            Path(trusted).write_text(authority)
        async with aclosing(HttpClient(Endpoint(url, code, trusted), remote)) as http:
            issued = await RemoteTokens(http).accept()
    token = issued.token
    saved.save(issued.secret, token.workspaces, authority)
    workspace_id = token.workspaces[0]
    if not is_same_gateway(os.environ.get("MEMHOST_URL") or url, url):
        warn(["MEMHOST_URL names another gateway, which commands without --url go on using"])
    elif os.environ.get("MEMHOST_TOKEN"):
        warn(["MEMHOST_TOKEN is set, and is used in place of the new token until you unset it"])
    if cmd.as_json:
        where = {"url": url, "workspace_id": workspace_id, "file": str(saved.path)}
        print_json(where | token.model_dump())
    else:
        echo(f"Joined {workspace_id} at {url} as {token.author}.")
        echo(f"Your token is in {saved.path}, and is sent only to that URL.")
    return replace(cmd, url=url, workspace=workspace_id)
