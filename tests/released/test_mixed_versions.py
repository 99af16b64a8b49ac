"""A release's Runtime works with today's gateway, and today's Runtime with a release's gateway."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import httpx
import pytest
import trio

import memhost
from tests.cli import commands
from tests.failures import fails
from tests.gateways import gateway_in_a_thread, gateway_process
from tests.interop.hooks.conversations import Conversation
from tests.released import contend
from tests.released.test_stored_data import RELEASES

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module", params=RELEASES, ids=lambda path: path.name)
def source(request, tmp_path_factory):
    """The release's package, from the repository's history."""
    folder, commit = tmp_path_factory.mktemp("release"), request.param.name
    command = ["git", "-C", Path(__file__).parents[2], "archive", f"{commit}:src"]
    archive = shutil.which("git") and subprocess.run(command, capture_output=True).stdout
    if not archive:
        pytest.skip(f"this checkout's history lacks {commit}")
    subprocess.run(["tar", "-x", "-C", folder], input=archive, check=True)
    return folder


@pytest.fixture(autouse=True)
def _processes_run_the_release(source, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(source))


def python(*arguments):
    return subprocess.check_output([sys.executable, *arguments], text=True).strip()


def test_a_released_runtime_works_with_this_gateway(source, data):
    with gateway_in_a_thread(data) as (url, token):
        printed = json.loads(python("-P", contend.__file__, url, token))
    assert printed == {"source": str(source / "memhost/__init__.py"), "tokens": [1, 2, 3, 4, 5, 6]}


LISTS = """
import sys, memhost
with memhost.connect("acme", url=sys.argv[1], token=sys.argv[2]) as memory:
    memory.write("request", "rule", "---\\nproposal: review\\n---\\nAlways lint.")
    print(memory.list().items[0].status, memory.why("request", "rule").record.status)
    print(*memory.describe().permissions)
"""


def test_a_released_runtime_can_read_proposals_and_permissions(data):
    with gateway_in_a_thread(data) as (url, token):
        statuses, permissions = python("-P", "-c", LISTS, url, token).splitlines()
    assert (statuses, permissions) == (
        "resolved resolved",
        "admin maintain metrics observe read write",
    )


def test_a_released_runtime_works_with_a_token_that_manages_tokens(data):
    allowed = ("--allow", "read,write,tokens", "-w", "acme", "--runtime", "team")
    token = commands.memhost("token", "create", *allowed).stdout.strip()
    with gateway_in_a_thread(data) as (url, _):
        assert python("-P", "-c", LISTS, url, token).splitlines()[-1] == "read write"


async def write_untrusted(url, token):
    async with memhost.open_host(url=url, token=token) as host:
        with fails("unsupported_operation", "upgrade it"):
            await host.client("acme", trusted=False).write("request", "rule", "Always lint.")


def test_this_runtime_works_with_a_released_gateway(data, tmp_path):
    flags = ["--runtime", "ci", "-w", "acme", "--allow", "observe,read,maintain"]
    token = python("-m", "memhost", "token", "create", *flags)
    config = tmp_path / "memhost.toml"
    config.write_text("[pipeline]\npaused = true\n")
    with gateway_process(data, tmp_path / "log", "--config", config) as (_, url):
        assert trio.run(contend.contend, url, token) == [1, 2, 3, 4, 5, 6]
        trio.run(write_untrusted, url, token)
        newer = f"{url}/v1/workspaces/acme/staging.hand_off"
        assert httpx.post(newer, headers={"Authorization": f"Bearer {token}"}).status_code == 404


def test_a_named_persons_hooks_and_commands_work_with_a_released_gateway(data, tmp_path):
    token = python("-m", "memhost", "token", "create", "--runtime", "ci")
    with gateway_process(data, tmp_path / "log") as (_, url):
        as_ana = ("--url", url, "--token", token, "--author", "Ana")
        commands.memhost("remember", "Never deploy on Fridays.", *as_ana)
        assert "Pinned" in commands.memhost("pin", "fridays", *as_ana).stdout
        refused = commands.memhost("remember", "Always deploy on Fridays.", *as_ana, status=1)
        assert "--replace" in refused.stderr
        session = Conversation(tmp_path, "one").say("Hello.")
        assert "Never deploy" in session.context("SessionStart", *as_ana)
        assert session.hook("Stop", *as_ana).output == ""
        assert "upgrade it" in commands.memhost("token", "list", *as_ana[:4], status=1).stderr
