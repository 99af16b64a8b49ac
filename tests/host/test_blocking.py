import inspect
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import memhost
from tests.builders import observation
from tests.failures import fails


def test_it_has_every_method_of_the_async_client():
    methods = inspect.getmembers(memhost.WorkspaceClient, inspect.iscoroutinefunction)
    assert {name for name, _ in methods if name[0] != "_"} <= set(dir(memhost.BlockingClient))


def test_what_one_connection_hears_the_next_one_knows(data):
    with memhost.connect("acme", data_dir=data) as memory:
        with memory.turn() as turn:
            turn.user("We decided to keep sessions in Redis.")
        assert turn.receipt().status == "queued"
        with fails("not_found"):
            memory.read("skill", "none")
    with fails("host_closed"):
        memory.status()
    with memhost.connect("acme", data_dir=data) as memory:
        assert [hit.kind for hit in memory.query("redis", kinds=["decision"]).items] == ["decision"]


def test_many_threads_share_one_connection():
    with memhost.connect("acme") as memory, ThreadPoolExecutor(8) as threads:
        list(threads.map(memory.push, [observation("Hello") for _ in range(50)]))
        assert memory.call("workspace.status").observations == 50


async def test_inside_trio_it_points_to_the_async_way():
    with fails("invalid_request", "open_host"):
        memhost.connect()


def test_a_bad_argument_is_a_diagnostic():
    with fails("invalid_request"):
        memhost.connect("Not An Id")


def test_a_script_that_never_closes_it_exits_quietly_and_loses_nothing():
    script = "import memhost; memory = memhost.connect(); memory.write('skill', 'a', 'text')"
    ended = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, timeout=60, check=True
    )
    assert ended.stderr == b""
    with memhost.connect() as memory:
        assert memory.read("skill", "a").content == "text"
