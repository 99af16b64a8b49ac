"""`memhost serve` and its Runtimes, each in a process of its own."""

import json
import re
import signal
import subprocess
import sys
from contextlib import suppress
from functools import partial
from pathlib import Path

import httpx
import pytest
import trio
import trustme

import memhost
from memhost.client.paging import every
from tests.builders import PAUSED, column, observation, until, until_waiting
from tests.gateways import gateway_process, token_for

ROOT = Path(__file__).parents[2]


@pytest.fixture
def log(tmp_path):
    return tmp_path / "gateway.log"


@pytest.mark.slow
def test_a_runtime_runs_the_main_job_and_leaves_nothing_on_its_machine(data, log, tmp_path):
    home, work = tmp_path / "home", tmp_path / "work"
    home.mkdir(), work.mkdir()
    with gateway_process(data, log) as (gateway, url):
        environment = {"HOME": str(home), "MEMHOST_TOKEN": token_for(data, "-w", "shop")}

        def run(*words, status=0):
            command = [sys.executable, "-m", "memhost", *words, "-w", "shop", "--url", url]
            ended = subprocess.run(
                command, cwd=work, env=environment, capture_output=True, text=True, check=False
            )
            assert ended.returncode == status, ended.stderr
            return ended.stdout + ended.stderr

        transcripts = ROOT / "examples" / "transcripts"
        assert "decision api-port-8080  (replaced by api-port-9090)" in run("ingest", transcripts)
        assert "0 new observations" in run("ingest", transcripts)
        assert "the API port is 9090" in run("context", "port")
        assert re.search(r"ci-1 +backend +\S+ \S+ +2 +4 +0 +0", run("workers"))

        revoke = ["token", "revoke", environment["MEMHOST_TOKEN"], "--data", data]
        subprocess.run([sys.executable, "-m", "memhost", *revoke], check=True, capture_output=True)
        assert "unauthenticated" in run("list", status=1)
        gateway.send_signal(signal.SIGTERM)
        assert gateway.wait(30) == 0
    assert [*home.iterdir(), *work.iterdir()] == []
    assert {json.loads(line)["level"] for line in log.read_text().splitlines()} == {"info"}


async def until_it_stops_listening(url):
    with suppress(OSError):
        while True:
            async with await trio.open_tcp_stream("127.0.0.1", httpx.URL(url).port):
                await trio.sleep(0.02)


@pytest.mark.slow
async def test_sigterm_lets_a_request_finish_but_ends_each_wait_for_the_lease(data, log):
    lease, statuses = {"ttl_seconds": 600, "wait_seconds": 600}, []
    waits = {
        "staging.acquire": lease,
        "staging.hand_off": {"acquire": lease | {"request_id": "r"}},
        "pipeline.run": {"wait_seconds": 600},
    }
    begun, stopped = trio.Event(), trio.Event()

    async def post(operation, **content):
        statuses.append((await http.post(operation, **content)).status_code)

    async def slow_body():
        yield b"{"
        begun.set()
        await stopped.wait()
        yield b"}"

    with gateway_process(data, log) as (gateway, url):
        bearer = {"Authorization": f"Bearer {token_for(data, '-w', 'acme', '--allow', 'maintain')}"}
        async with (
            memhost.open_host(data, config=PAUSED) as local,
            httpx.AsyncClient(
                base_url=f"{url}/v1/workspaces/acme", headers=bearer, timeout=60
            ) as http,
            trio.open_nursery() as slow,
        ):
            await local.client("acme").acquire(600)
            await local.client("acme").push(observation("We decided to use Redis for sessions."))
            async with trio.open_nursery() as tasks:
                for operation, request in waits.items():
                    tasks.start_soon(partial(post, operation, json=request))
                await until_waiting(local)
                await until(lambda: column(local, "SELECT id FROM staging"))
                slow.start_soon(partial(post, "workspace.describe", content=slow_body()))
                await begun.wait()
                await http.post("workspace.describe")  # by now the gateway has the slow one too
                gateway.send_signal(signal.SIGTERM)
            await until_it_stops_listening(url)
            stopped.set()
        assert (statuses, gateway.wait(30)) == ([503, 503, 503, 200], 0)


@pytest.mark.slow
@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGTERM])
async def test_with_the_gateway_restarted_mid_load_every_turn_is_stored_once(data, log, how):
    under_way, stopped = trio.Event(), trio.Event()

    async def member(ctx):
        for number in range(30):
            async with ctx.turn() as turn:
                turn.user(f"{ctx.worker_id} {number}")
            await turn.receipt()
            if number == 5:
                under_way.set()
            if number == 28:  # however late the signal comes, a turn is left for after it
                await stopped.wait()

    with gateway_process(data, log) as (first, url):
        async with memhost.open_host(url=url, token=token_for(data)) as host:
            team = [
                await host.spawn(member, workspace_id="default", restart="temporary")
                for _ in range(20)
            ]
            await under_way.wait()
            first.send_signal(how)
            await trio.to_thread.run_sync(first.wait)
            assert any(worker.running for worker in team)
            stopped.set()
            with gateway_process(data, log, port=url.rpartition(":")[2]):
                for worker in team:
                    await worker.wait()
                said = [
                    o.excerpts[0].text for o in await every(host.client("default").observations)
                ]
    assert len(said) == len(set(said)) == 600


async def test_serve_takes_a_certificate_and_its_key_as_flags(data, log, tmp_path):
    authority = trustme.CA()
    issued = authority.issue_cert("127.0.0.1")
    authority.cert_pem.write_to_path(ca := str(tmp_path / "ca.pem"))
    issued.cert_chain_pems[0].write_to_path(certificate := str(tmp_path / "certificate.pem"))
    issued.private_key_pem.write_to_path(key := str(tmp_path / "key.pem"))
    with gateway_process(data, log, "--certfile", certificate, "--keyfile", key) as (_, url):
        assert url.startswith("https://")
        config = {"remote": {"ca_file": ca}}
        async with memhost.open_host(url=url, token=token_for(data), config=config) as host:
            assert (await host.client("default").status()).workspace_id == "default"
