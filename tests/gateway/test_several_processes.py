"""`memhost serve --processes`, with real processes, signals and sockets."""

import json
import os
import signal
import socket
import ssl
import subprocess
import sys
from collections import Counter
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import httpx
import pytest
import trio
import trustme
from prometheus_client import CollectorRegistry, Gauge, Histogram, generate_latest
from prometheus_client import Counter as CounterMetric
from prometheus_client.parser import text_string_to_metric_families

import memhost
from memhost.client.paging import every
from memhost.gateway.metrics import Snapshot, add_up
from memhost.gateway.processes.handoff import HandoffListener, hand_over
from memhost.gateway.processes.parent import serve_in_processes
from memhost.host.configuration import StoreLocation, load_config
from tests.builders import PAUSED
from tests.cli import commands
from tests.gateways import ALL

SERVE = [sys.executable, "-m", "memhost", "serve", "--json", "--bind", "127.0.0.1:0"]
PUSHED = "memhost_acknowledgement_seconds_count"


async def until(condition):
    with trio.fail_after(90):
        while not condition():  # noqa: ASYNC110 (another process gives no event to wait for)
            await trio.sleep(0.02)


def samples_in(text):
    """The value of each sample's name, summed over its labels."""
    values = Counter()
    for family in text_string_to_metric_families(text):
        for sample in family.samples:
            values[sample.name] += sample.value
    return values


@dataclass
class Server:
    parent: trio.Process
    url: str
    token: str
    log: Path
    tls: ssl.SSLContext

    def lines(self):
        whole = self.log.read_text().split("\n")[:-1]
        return [json.loads(line) for line in whole if not line.startswith("memhost: ")]

    def pids(self, name="process"):
        """Of every process that has been ready, in order."""
        ready = [line for line in self.lines() if line["event"].endswith(" is ready")]
        return [line["pid"] for line in ready if line["event"].startswith(name)]

    async def request(self, method, path, **options):
        """Send one request on a connection of its own."""
        headers = {"Authorization": f"Bearer {self.token}"}
        async with httpx.AsyncClient(headers=headers, verify=self.tls, timeout=60) as http:
            return (await http.request(method, self.url + path, **options)).raise_for_status()

    async def push(self, times):
        for _ in range(times):
            async with memhost.open_host(url=self.url, token=self.token) as host:
                await (await host.spawn(take_turns, 1, workspace_id="acme")).wait()

    async def metrics(self):
        return samples_in((await self.request("GET", "/metrics")).text)

    async def everything_ends(self):
        """Return the parent's status, and what else was printed. Children hold the pipe too."""
        with trio.fail_after(90):
            printed = b"".join([chunk async for chunk in self.parent.stdout])
            return await self.parent.wait(), printed


async def take_turns(ctx, count):
    for number in range(count):
        async with ctx.turn() as turn:
            turn.user(f"{ctx.session_id} {number}")
        await turn.receipt()


@pytest.fixture
def serving(tmp_path, data):
    @asynccontextmanager
    async def start(*flags, config="", place=None):
        options = place.options if place else {"data_dir": data}
        async with memhost.open_host(**options, config=PAUSED) as host:
            token, _ = await host.tokens.create("ci", ["*"], ALL)
        (file := tmp_path / "memhost.toml").write_text(f"gateway.processes = 2\n{config}")
        with (log := tmp_path / "log").open("wb") as errors:
            parent = await trio.lowlevel.open_process(
                [*SERVE, "--config", file, *(place.flags if place else []), *flags],
                stdout=subprocess.PIPE,
                stderr=errors,
                process_group=0,
            )
        server = Server(parent, "", token, log, ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT))
        async with parent.stdout:
            try:
                server.url = json.loads(await parent.stdout.receive_some())["url"]
                yield server
            finally:
                parent.terminate()
                with trio.CancelScope(shield=True):
                    await server.everything_ends()

    return start


@pytest.mark.slow
async def test_connections_are_dealt_out_and_metrics_outlive_a_killed_process(serving, place):
    async with serving(place=place, config="pipeline.paused = true") as server:
        first, second = server.pids()

        def answered_by():
            return Counter(x["pid"] for x in server.lines() if x.get("route") == "token.describe")

        for _ in range(20):
            await server.request("POST", "/v1/token.describe")
        await until(lambda: answered_by().total() == 20)
        assert answered_by().keys() == {first, second}

        await server.push(5)
        for _ in range(2):
            before = await server.metrics()
            assert before[PUSHED] == before["memhost_observations_total"] == 5
            assert before["memhost_open_workspaces"] == 1

        os.kill(first, signal.SIGKILL)
        await until(lambda: any("killed by signal 9" in x["event"] for x in server.lines()))
        await server.push(2)
        await until(lambda: len(server.pids()) == 3)
        await server.push(3)
        after = await server.metrics()
        assert after[PUSHED] == after["memhost_observations_total"] == 10
        assert after["memhost_process_restarts_total"] == 1
        assert after["memhost_batch_size_sum"] >= before["memhost_batch_size_sum"] + 5

        server.parent.terminate()
        assert await server.everything_ends() == (0, b"")


@pytest.mark.slow
async def test_ctrl_c_under_load_keeps_every_acknowledged_write(serving, place):
    acknowledged = []

    async def write(server, name):
        with suppress(httpx.TransportError):
            while True:
                slug = f"{name}-{len(acknowledged)}"
                body = {"kind": "knowledge", "slug": slug, "content": "The cache is warm."}
                await server.request("POST", "/v1/workspaces/acme/memory.write", json=body)
                acknowledged.append(slug)

    async with serving(place=place) as server, trio.open_nursery() as nursery:
        for number in range(8):
            nursery.start_soon(write, server, f"writer-{number}")
        await until(lambda: len(acknowledged) >= 40)
        os.killpg(server.parent.pid, signal.SIGINT)
        assert await server.everything_ends() == (0, b"")
    assert {line["level"] for line in server.lines()} == {"info"}
    async with memhost.open_host(**place.options, config=PAUSED) as host:
        stored = {record.slug for record in await every(host.client("acme").list)}
    assert stored >= set(acknowledged)


@pytest.mark.slow
@pytest.mark.parametrize("how", ["SIGTERM to all", "SIGKILL to the parent"])
async def test_requests_in_flight_finish_and_no_process_is_left(serving, how):
    async with serving(config="gateway.drain_seconds = 60\ngateway.body_seconds = 60") as server:
        port = httpx.URL(server.url).port
        head = (
            f"POST /v1/token.describe HTTP/1.1\r\nHost: a\r\nAuthorization: Bearer {server.token}"
            "\r\nContent-Length: 2\r\nExpect: 100-continue\r\n\r\n"
        )
        streams = [await trio.open_tcp_stream("127.0.0.1", port) for _ in range(2)]
        for stream in streams:
            await stream.send_all(head.encode())
            assert (await stream.receive_some()).startswith(b"HTTP/1.1 100")
        if how == "SIGTERM to all":  # as systemd does
            for pid in (server.parent.pid, *server.pids()):
                os.kill(pid, signal.SIGTERM)
        else:
            server.parent.kill()

        def refuses():
            with socket.socket() as probe:
                return probe.connect_ex(("127.0.0.1", port)) != 0

        await until(refuses)
        for stream in streams:
            async with stream:
                await stream.send_all(b"{}")
                assert (await stream.receive_some()).startswith(b"HTTP/1.1 200")
        status, _ = await server.everything_ends()
        assert status == (0 if how == "SIGTERM to all" else -signal.SIGKILL)


@pytest.mark.slow
async def test_a_frozen_process_keeps_its_counters_and_cannot_block_the_stop(serving):
    limits = "gateway.drain_seconds = 0\nhost.shutdown_seconds = 0\nstore.lock_seconds = 2"
    async with serving(config=limits) as server:
        await server.push(2)
        assert (await server.metrics())[PUSHED] == 2
        frozen, scraped = server.pids()[0], []
        os.kill(frozen, signal.SIGSTOP)

        async def scrape(scope):
            scraped.append(await server.metrics())
            scope.cancel()

        async with trio.open_nursery() as nursery:  # the frozen one may be offered one of these
            nursery.start_soon(scrape, nursery.cancel_scope)
            nursery.start_soon(scrape, nursery.cancel_scope)
        assert scraped[0][PUSHED] == 2
        assert scraped[0]["memhost_processes"] < 2
        server.parent.terminate()
        status, printed = await server.everything_ends()
        assert (status, json.loads(printed)["code"]) == (1, "gateway_unavailable")
        assert "did not stop within 2 seconds" in server.log.read_text()


@pytest.mark.slow
async def test_a_process_that_keeps_ending_is_given_up_alone_and_the_last_ends_all(serving):
    async def kill_until_given_up(name):
        killed = set()

        def given_up():
            for pid in set(server.pids(name)) - killed:
                killed.add(pid)
                os.kill(pid, signal.SIGKILL)
            return f"{name} was given up after 3 restarts" in server.log.read_text()

        await until(given_up)

    async with serving() as server:
        await kill_until_given_up("process 1")
        for _ in range(2):
            assert (await server.metrics())["memhost_process_restarts_total"] >= 3
        await kill_until_given_up("process 2")
        status, printed = await server.everything_ends()
        assert status == 1
        assert "every process kept ending" in json.loads(printed)["message"]


@pytest.mark.slow
async def test_every_process_serves_tls_the_console_and_mcp(serving, tmp_path):
    authority = trustme.CA()
    issued = authority.issue_cert("127.0.0.1")
    issued.private_key_and_cert_chain_pem.write_to_path(pem := tmp_path / "both.pem")
    async with serving("--certfile", pem) as server:
        authority.configure_trust(server.tls)
        assert server.url.startswith("https://")
        call = {"jsonrpc": "2.0", "id": 1, "method": "tools/list"}
        accept = {"Accept": "application/json, text/event-stream"}
        for _ in range(2):
            assert "<html" in (await server.request("GET", "/console")).text
        for _ in range(2):
            reply = await server.request("POST", "/mcp", json=call, headers=accept)
            assert reply.json()["result"]["tools"]


@pytest.mark.slow
@pytest.mark.parametrize("fault", ["port", "certificate", "pattern", "folder", "database"])
def test_a_fault_at_start_is_told_once(tmp_path, fault):
    (file := tmp_path / "memhost.toml").write_text('redaction.patterns = ["("]')
    with socket.create_server(("127.0.0.1", 0)) as taken:
        flags, words = {
            "port": (["--bind", f"127.0.0.1:{taken.getsockname()[1]}"], "already in use"),
            "certificate": (["--certfile", file], "TLS needs a `certfile`"),
            "pattern": (["--config", file], "invalid_configuration"),
            "folder": (["--data", file], "store_unavailable"),
            "database": (["--database-url", f"postgresql:///a?host={tmp_path}"], "PostgreSQL"),
        }[fault]
        command = [*SERVE, "--processes", "2", *flags]
        ended = subprocess.run(command, capture_output=True, text=True, check=False)
    [line] = ended.stderr.splitlines()
    assert ended.returncode == 1
    assert words in line


@pytest.mark.parametrize("number", ["0", "-1", "8420", "two"])
def test_a_bad_number_of_processes_is_refused(number):
    result = commands.memhost("serve", "--processes", number, status=2)
    assert "--processes" in result.stderr
    with pytest.raises(memhost.MemhostError, match=r"gateway\.processes"):
        load_config({"gateway": {"processes": number}})


async def test_a_stop_during_the_start_is_clean_and_frees_the_port(data):
    config = load_config({"gateway": {"processes": 2, "bind": "127.0.0.1:0"}})
    stopping = trio.Event()
    stopping.set()
    async with trio.open_nursery() as nursery:
        location = StoreLocation.of(data, None)
        url = await nursery.start(serve_in_processes, config, location, stopping)
    with pytest.raises(OSError, match="failed"):
        await trio.open_tcp_stream("127.0.0.1", httpx.URL(url).port)


async def test_a_system_that_cannot_pass_connections_is_refused(data, monkeypatch):
    monkeypatch.delattr(socket, "SCM_RIGHTS")
    config = load_config({"gateway": {"processes": 2, "bind": "127.0.0.1:0"}})
    with pytest.raises(memhost.MemhostError, match="set `processes` to 1"):
        await serve_in_processes(config, StoreLocation.of(data, None), trio.Event())


async def test_a_connection_that_one_child_never_took_can_go_to_another():
    client, accepted = (trio.SocketStream(end) for end in trio.socket.socketpair())
    (to_dying, dying), (to_living, living) = socket.socketpair(), socket.socketpair()

    async def die_with_the_offer_unread():
        await trio.lowlevel.wait_readable(dying)
        dying.close()

    async def echo():
        async with HandoffListener(living) as listener, await listener.accept() as stream:
            await stream.send_all(await stream.receive_some())

    async with client, accepted, trio.open_nursery() as nursery:
        await client.send_all(b"hello")
        nursery.start_soon(die_with_the_offer_unread)
        nursery.start_soon(echo)
        with trio.socket.from_stdlib_socket(to_dying) as end, pytest.raises(ConnectionError):
            await hand_over(end, accepted)
        with trio.socket.from_stdlib_socket(to_living) as end:
            assert await hand_over(end, accepted)
        assert await client.receive_some() == b"hello"


def test_any_metric_is_added_up_and_only_gauges_end_with_their_process():
    def process(label, amount, workspaces):
        registry = CollectorRegistry()
        CounterMetric("calls", "", ["by"], registry=registry).labels(label).inc(amount)
        Gauge("depth", "", registry=registry).set(amount)
        Histogram("size", "", buckets=[2], registry=registry).observe(amount)
        return Snapshot(list(registry.collect()), frozenset(workspaces))

    ended, one, two = process("a", 1, "z"), process("a", 2, "xy"), process("b", 4, "y")
    total = add_up([one, two, ended.without_gauges()])
    lines = set(generate_latest(total).decode().splitlines())
    assert lines >= {'calls_total{by="a"} 3.0', 'calls_total{by="b"} 4.0', "depth 6.0"}
    assert lines >= {'size_bucket{le="2.0"} 2.0', 'size_bucket{le="+Inf"} 3.0', "size_sum 7.0"}
    assert total.open_workspaces == {"x", "y"}
    created = [
        samples_in(generate_latest(snapshot).decode())["size_created"]
        for snapshot in (total, ended, one, two)
    ]
    assert created[0] == min(created[1:])
