"""`memhost token --url`, `invite`, `join` and `push`, against real gateways."""

import shlex
import stat
import sys

import pytest
import trustme

from tests.builders import PAUSED
from tests.cli.commands import EXAMPLES, as_json, memhost
from tests.gateways import gateway_in_a_thread
from tests.interop.hooks.conversations import Conversation


@pytest.fixture
def server(tmp_path):
    return ("--data", str(tmp_path / "server"))


@pytest.fixture
def url(server):
    with gateway_in_a_thread(server[1]) as (url, _):
        yield url


def invitation(*arguments):
    return shlex.split(memhost("invite", *arguments).stdout)[1:]


def test_an_admin_manages_tokens_and_invites_through_the_gateway(place, monkeypatch, tmp_path):
    allowed = ("--allow", "observe,read,write,tokens", *place.flags)
    admin = memhost("token", "create", "--runtime", "team", "-w", "*", *allowed).stdout.strip()
    with gateway_in_a_thread(**place.options) as (url, _):
        through, laptop = ("--url", url, "--token", admin), ("--data", str(tmp_path / "laptop"))
        made = as_json("token", "create", "--runtime", "team/ci", *through)
        memhost("token", "revoke", made["token_id"], *through)
        join = invitation("Ann Lee", "-w", "shop", *through)
        assert as_json("token", "list", *through)["items"][-1]["invited_until"]
        assert f"Joined shop at {url} as Ann Lee." in memhost(*join, *laptop).stdout
        assert "used" in memhost(*join, *laptop, status=1).stderr
        memhost("remember", "Never deploy on Fridays.", "-w", "shop", "--url", url, *laptop)
        assert "'tokens'" in memhost("invite", "Bo", "--url", url, *laptop, status=1).stderr
        listed = as_json("token", "list", *through)["items"]
        assert [(t["runtime_id"], t.get("author"), bool(t["revoked_at"])) for t in listed] == [
            ("team", None, False),
            ("team/ci", None, True),
            ("team", "Ann Lee", False),
        ]
        monkeypatch.setenv("MEMHOST_URL", url)
        monkeypatch.setenv("MEMHOST_TOKEN", admin)
        on_the_store = memhost("token", "list", env={"MEMHOST_DATA": str(tmp_path / "empty")})
        assert "No tokens" in on_the_store.stdout
        assert "give --url" in on_the_store.stderr


def test_a_saved_token_is_private_and_serves_only_its_own_url(server, url, data, tmp_path):
    for workspace in ("default", "shop"):
        joined = as_json(*invitation("Ann", "-w", workspace, "--public-url", url, *server))
    [file] = data.glob("gateways/*/*")
    assert str(file) == joined["file"]
    assert sys.platform == "win32" or stat.S_IMODE(file.stat().st_mode) == 0o600
    for workspace in ("default", "shop"):
        memhost("remember", "Never deploy on Fridays.", "-w", workspace, "--url", f"{url}/")
    config = tmp_path / "memhost.toml"
    config.write_text(f'[workspaces]\n"sh*" = {{ url = "{url}" }}\n')
    assert "fridays" in memhost("list", "-w", "shop", "--config", str(config)).stdout
    assert "No records" in memhost("list", "--config", str(config)).stdout
    session = Conversation(tmp_path, "one").say("Hello.")
    assert "Never deploy" in session.context("SessionStart", "--url", url, "-w", "shop")
    assert session.hook("Stop", "--url", url, "-w", "shop").output == ""
    assert as_json("status", "-w", "shop", *server)["observations"] == 1
    wiring = memhost("setup", "codex", "--url", url).output
    assert ("MEMHOST_TOKEN" in wiring, "--data" in wiring) == (False, True)
    for other in (
        f"{url}/other",
        url.replace("http", "https"),
        url.replace("127.0.0.1", "localhost"),
    ):
        assert "needs a token" in memhost("list", "--url", other, status=1).stderr
    assert "unauthenticated" in memhost("list", "--url", url, "--token", "x", status=1).stderr
    file.write_text("[")
    assert "is damaged" in memhost("list", "--url", url, status=1).stderr


def test_a_join_that_cannot_save_does_not_use_up_the_code(server, url, tmp_path):
    join = invitation("Ann", "--public-url", url, *server)
    (tmp_path / "file").touch()
    assert "cannot be used" in memhost(*join, "--data", str(tmp_path / "file"), status=1).stderr
    assert "certificate" in memhost(*join, "--ca", "MIIB", status=2).stderr
    memhost(*join)


def test_the_command_carries_a_private_authority_but_not_its_key(server, tmp_path):
    authority, both, own = trustme.CA(), tmp_path / "ca.pem", tmp_path / "own.pem"
    both.write_bytes(authority.private_key_pem.bytes() + authority.cert_pem.bytes())
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(own)
    config = PAUSED | {"gateway": {"certfile": str(own), "keyfile": str(own)}}
    with gateway_in_a_thread(server[1], config) as (url, _):
        join = invitation("Ann", "--public-url", url, "--ca-file", str(both), *server)
        assert join[-1] == "".join(authority.cert_pem.bytes().decode().splitlines()[1:-1])
        assert "not trusted" in memhost(*join[:-2], status=1).stderr
        memhost(*join)
        memhost("remember", "Never deploy on Fridays.", "--url", url)
        assert "Never deploy" in Conversation(tmp_path, "one").context("SessionStart", "--url", url)


@pytest.mark.parametrize(
    ("flags", "warning"),
    [
        ((), "http://127.0.0.1:8420 works only on this machine"),
        (("--public-url", "http://memory.example"), "is plain HTTP"),
        (("--public-url", "https://memory.example"), ""),
    ],
)
def test_invite_warns_of_a_url_that_will_not_do(flags, warning):
    lines = memhost("invite", "Ann", *flags).stderr.splitlines()
    assert [warning in line for line in lines if line.startswith("memhost:")] == [True] * bool(
        warning
    )
    assert "invited until" in memhost("token", "list").stdout


def test_an_invited_teammate_pushes_what_their_laptop_has_learned(place, tmp_path, monkeypatch):
    as_me = ("--author", "ann.lee")
    memhost("ingest", EXAMPLES, *as_me)
    memhost("remember", "I prefer short answers.", "--personal", *as_me)
    memhost("ticket", "create", "Tidy up")
    local = as_json("list")
    with gateway_in_a_thread(**place.options) as (url, admin):
        memhost(*invitation("Ann", "-w", "shop", "--public-url", url, *place.flags))
        assert "--url" in memhost("push", status=2).stderr
        monkeypatch.setenv("MEMHOST_URL", url)
        assert "--from takes one of: default" in memhost("push", "-w", "shop", status=1).stderr
        push = ("push", "-w", "shop", "--from", "default", *as_me)
        assert "9 turns, with" in memhost(*push, "--dry-run").stdout
        assert "Not sent: 9 turns and" in memhost(*push, "--records-only", "--dry-run").stdout
        first = as_json(*push)["items"]
        assert {one["outcome"] for one in first} == {"created"}
        assert "short answers" in memhost("context", "answers", "-w", "shop").stdout
        assert "pnpm shop" in memhost("context", "format the dates", "-w", "shop").stdout
        assert "Ann" in memhost("why", "redis", "-w", "shop").stdout
        again = memhost(*push).stdout
        assert f"0 new records, {len(first)} already known\n  0 new turns, 9 already known" in again
        unnamed = memhost(*push[:-1], "someone", status=1).stdout
        assert "Not pushed 9 turns: said by ann.lee; if that is you" in unnamed
        memhost("ingest", EXAMPLES, "--data", tmp_path / "older")
        from_older = memhost(*push, "--data", tmp_path / "older", "--url", url).stdout
        assert "0 new turns, 9 already known" in from_older
        whole = as_json("push", "-w", "other", "--from", "default", "--token", admin)["items"]
        assert {one["outcome"] for one in whole} == {"created"}
    monkeypatch.delenv("MEMHOST_URL")
    assert as_json("list") == local
