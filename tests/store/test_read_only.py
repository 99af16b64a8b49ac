"""Reading a data folder that the reader may not write to. Each reader is a process of its own."""

import json
import os
import shutil
import subprocess
import sys
import tarfile
from contextlib import closing, contextmanager
from pathlib import Path

import apsw
import pytest

import memhost
from tests.builders import PAUSED, learn, observation

# Root ignores file modes unless it gives up that capability.
_DROP = ["setpriv", "--bounding-set=-dac_override", "--inh-caps=-dac_override"]
UNPRIVILEGED = _DROP if os.geteuid() == 0 else []
READER = """
import sys, time
from pathlib import Path
from memhost.store.sqlite.store import SqliteStore
from memhost.types.diagnostics import MemhostError
from memhost.types.settings import StoreSettings

store = SqliteStore(Path(sys.argv[1]), time.time, StoreSettings())
while sys.stdin.readline():
    try:
        with store.snapshot("acme") as tx:
            print(tx.value("SELECT title FROM records WHERE kind = 'request'"), flush=True)
            sys.stdin.readline()
        print("ok", flush=True)
    except MemhostError as error:
        print(error.code, flush=True)
"""


@pytest.fixture(autouse=True)
def _needs_file_modes():
    if UNPRIVILEGED and (not shutil.which("setpriv") or subprocess.call([*_DROP, "true"])):
        pytest.skip("root cannot give up its right to write here")


@pytest.fixture
async def file(data):
    async with memhost.open_host(data, config=PAUSED) as host:
        await learn(host.client("acme"), "Never deploy on Fridays.")
        await host.client("acme").push(observation("Leaves a backlog"))
    return data / "workspaces" / "acme.db"


@contextmanager
def read_only(data):
    modes = {path: path.stat().st_mode for path in [data, *data.rglob("*")]}
    for path, mode in modes.items():
        path.chmod(mode & ~0o222)
    try:
        yield
    finally:
        for path, mode in modes.items():
            path.chmod(mode)


def run(data, *arguments, stdin=""):
    command = [*UNPRIVILEGED, sys.executable, "-m", "memhost", *arguments]
    with read_only(data):
        return subprocess.run(
            [*command, "--data", data, "-w", "acme"], input=stdin, capture_output=True, text=True
        )


@contextmanager
def reader(data):
    """Yield a function that begins a read or ends it, in turn, and returns what it printed."""
    command = [*UNPRIVILEGED, sys.executable, "-c", READER, data]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:

        def step():
            with read_only(data):
                process.stdin.write(b"\n")
                process.stdin.flush()
                return process.stdout.readline().decode().strip()

        yield step


def retitle(connection, title):
    connection.execute("UPDATE records SET title = ?", (title,))


async def test_a_query_and_a_hook_answer_quietly_and_a_write_names_the_cause(data, file):
    event = {"hook_event_name": "SessionStart", "session_id": "s", "source": "startup"}
    hook = run(data, "hook", "--deadline", "60", stdin=json.dumps(event))
    for done in (run(data, "query", "deploy"), hook):
        assert (done.returncode, done.stderr) == (0, "")
        assert "Fridays" in done.stdout
    transcript = data.parent / "chat.jsonl"
    transcript.write_text(json.dumps({"role": "user", "content": "Always lint."}) + "\n")
    refused = run(data, "ingest", transcript)
    assert refused.returncode == 1
    assert "data folder is read-only" in refused.stderr
    assert "tried again" not in refused.stderr


async def test_a_reader_sees_what_is_committed_whichever_side_files_there_are(data, file):
    with reader(data) as step:
        assert "Fridays" in step()
        with closing(apsw.Connection(str(file))) as writer:
            retitle(writer, "during a read")
        assert [step(), step(), step()] == ["ok", "during a read", "ok"]

        Path(f"{file}-shm").unlink()
        assert [step(), step()] == ["during a read", "ok"]

        with closing(apsw.Connection(str(file))) as writer:
            retitle(writer, "committed")
            writer.execute("BEGIN")
            retitle(writer, "not committed")
            assert [step(), step()] == ["committed", "ok"]


async def test_a_read_of_a_file_that_is_rewritten_meanwhile_is_one_to_retry(data, file):
    with reader(data) as step:
        step()
        with closing(apsw.Connection(str(file))) as writer:
            retitle(writer, "rewritten")
            writer.wal_checkpoint()
        assert [step(), step(), step()] == ["store_unavailable", "rewritten", "ok"]


def test_an_older_store_answers_from_a_copy(tmp_path):
    with tarfile.open(Path(__file__).parents[1] / "released/488b894/sqlite.store.tar.gz") as tar:
        tar.extractall(tmp_path / "old", filter="data")
    [control] = (tmp_path / "old").rglob("control.db")
    done = run(control.parent, "query", "port")
    assert (done.returncode, done.stderr) == (0, "")
    assert "9090" in done.stdout
