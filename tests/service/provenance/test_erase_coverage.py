"""An erase covers every table, column and file. A new one fails here until it is accounted for."""

import re
from pathlib import Path

import pytest

import memhost
from memhost.store.sqlite.database import empty_database
from tests.builders import PAUSED, bytes_in, learn, observation, stage
from tests.cli import commands
from tests.cli.commands import as_json
from tests.interop.hooks.conversations import REDIS, Conversation
from tests.service.provenance.stories import on_both_stores

NO_USERS_TEXT = {
    "audit": "action status reason correlation_id run_id counts",
    "bookmarks": "key",
    "claim": "claim_id",
    "erased": "fingerprint",
    "erasing": "erase_id counts",
    "extracted": "session turn",
    "hosts": "host_id",
    "messages": "host_id kind ask_id reply_to",
    "workers": "host_id state",
    "lease": "lease_id request_id",
    "lease_waiters": "request_id",
    "muted": "run_id",
    "observations": "key digest observed_at",
    "packed_bookmarks": "digests",
    "readers": "key",
    "records": "kind status origin digest",
    "replies": "key digest",
    "retired_keys": "key digest",
    "revisions": "action run_id origin",
    "sources": "observation_id run_id withdrawn_by",
    "state": "engine parent vector_epoch",
    "ticket_claims": "claim_id",
    "vectors": "model",
}
"""Digests, and ids and states that memhost chooses."""
TESTED_ELSEWHERE = {"erasing": "job", "vectors": "vector"}
WRITTEN_BY_THE_STORY = {
    "facets": "name value",
    "links": "type target target_key",
    "messages": "content",
    "observations": "content",
    "records": "slug title replaced_by content owner_runtime owner_author",
    "remarks": "words source",
    "removals": "name scope successor source",
    "replies": "reply",
    "revisions": "content",
    "sources": "source",
    "staging": "entry",
    "ticket_mentions": "ticket",
    "unconfirmed": "candidate",
}
"""Structured columns. Every column that is listed nowhere is simply set to the text."""


def pairs(*listings):
    return {(t, c) for one in listings for t, columns in one.items() for c in columns.split()}


def columns_for_text():
    with empty_database("workspace", 0) as tx:
        select = """SELECT t.name, c.name
                    FROM pragma_table_list AS t, pragma_table_info(t.name) AS c
                    WHERE t.type = 'table' AND t.name NOT LIKE 'sqlite%'
                    AND c.type NOT IN ('INTEGER', 'REAL')"""
        return set(tx.rows(select)) - pairs(NO_USERS_TEXT, TESTED_ELSEWHERE)


def with_marlow(place, columns):
    with place.tampering() as tx:
        return {
            (table, column)
            for table, column in columns
            if "marlow" in repr(tx.column(f"SELECT {column} FROM {table}")).lower()
        }


async def tell_story(host, place):
    client = host.client("acme", worker_id="coder", permissions=list(memhost.Permission))
    await learn(
        client, "We chose Marlow for logs.", "the marlow box is slow on mondays, keep in mind"
    )
    await learn(client, "I replaced marlow-a with marlow-b in marlow-c.")
    note = "---\ntitle: Marlow\nmarlow: Marlow\n---\n- marlow [[Marlow]]"
    await client.write("skill", "own", "---\npersonal: true\nauthor: Marlow\nruntime: marlow\n---")
    await client.write("knowledge", "marlow", note, idempotency_key="once")
    await client.write("skill", "old", "---\nstatus: replaced\nreplaced_by: knowledge:marlow\n---")
    await client.claim_ticket((await client.create_ticket("Do it", state="queued")).id)
    await client.remember("request", "Ask Marlow.", "ask marlow")
    await stage(client, observation("Never page Marlow.", tickets=["marlow"]))
    await client.push(observation("Still pending"))
    changes = [{"worker_id": "coder", "event": "start", "session_id": "s1"}]
    await client.call("runtime.report", host_id="h", number=1, ttl_seconds=60, changes=changes)
    await client.send_message("coder", {"ask": "Marlow"})
    await client.send_message("coder", "Hello")
    with place.tampering() as tx:
        tx.insert("set_aside (seq, received_at)", [(1, 0)])
        tx.insert("bookmarks (key, label)", [(b"key", "")])
        tx.insert("muted (run_id, worker_id, last_seq)", [("run_9", "coder", 0)])
        columns = "key, runtime_id, calls, discovery_tokens, read_tokens, last_at"
        tx.insert(f"readers ({columns})", [(b"key", "local", 1, 1, 1, tx.now)])
    return host.client("acme")


@on_both_stores
async def test_text_is_erased_from_every_column(host, place):
    client, columns = await tell_story(host, place), columns_for_text()
    with place.tampering() as tx:
        for table, column in columns - pairs(WRITTEN_BY_THE_STORY):
            tx.execute(f"UPDATE {table} SET {column} = 'Marlow'")
    assert columns - with_marlow(place, columns) == set(), "have the story fill these"
    report = await client.erase(text="marlow")
    assert with_marlow(place, columns) == set(), "extend service/provenance/erasure"
    assert (report.verified, b"marlow" in place.everything().lower()) == (True, False)


@on_both_stores
async def test_a_worker_is_erased_from_every_column(host, place):
    client, columns = await tell_story(host, place), columns_for_text()
    with place.tampering() as tx:
        for table in (table for table, column in columns if column == "worker_id"):
            assert tx.rows(f"UPDATE {table} SET worker_id = 'coder' RETURNING 1")
    report = await host.client("acme", worker_id="coder", permissions=["admin"]).erase(
        worker_id="coder"
    )
    assert (report.verified, b"coder" in place.everything()) == (True, False)
    assert (await client.check()).findings == []


WRITES_FILES = {
    "host/atomic_files.py": "a draft of its caller's file, which it renames or removes",
    "interop/hooks/pending.py": "the hooks' notes, which an erase searches",
    "store/sqlite/files.py": "a new database, which an erase purges",
    "store/sqlite/errors.py": "a damaged file's size and time",
    "interop/repositories.py": "digests, and the names of workspaces",
    "interop/setup/bindings.py": "a repository's folder, and where its memory is",
    "interop/setup/merging.py": "an agent's settings",
    "host/saved_tokens.py": "a gateway's tokens and authority",
    "cli/commands/join.py": "an authority's certificate, in a temporary folder",
    "host/backups.py": "backups, which the report names",
    "interop/formats/writer.py": "exports, which the report names",
    "interop/sync/files.py": "the user's instruction files, which the next sync corrects",
    "cli/editing.py": "a draft, kept only if it could not be saved, and then named",
    "worker/filesystem.py": "a Worker's own files",
    "gateway/app.py": "a backup in transit, in a file without a name",
    "engines/llm/providers/command.py": "an empty working folder",
}


def test_every_module_that_writes_files_is_accounted_for():
    source = Path(memhost.__file__).parent
    writes = re.compile(
        r"""\.(write_text|write_bytes|touch)\(|\bopen\(.*"[wax]b?\+?"|O_CREAT|FileHandler\("""
        r"|Temporary(File|Directory)\(|mk[sd]temp\(|shutil\.copy|replace_file\(|draft_beside\("
    )
    found = {
        path.relative_to(source).as_posix()
        for path in source.rglob("*.py")
        if "bench" not in path.relative_to(source).as_posix() and writes.search(path.read_text())
    }
    assert found == set(WRITES_FILES)


def use_every_hook(folder, name, *options):
    folder.mkdir()
    Conversation(folder, name).say(REDIS).hook("Stop", *options)
    later = Conversation(folder, f"{name}-later")
    later.context("SessionStart", *options)
    later.hook("UserPromptSubmit", *options, prompt="Where are sessions kept?")


@pytest.mark.parametrize(
    "which", [["--text", "Márlow"], ["--text", "marlow", "--whole-words"], ["--session", "márlow"]]
)
def test_the_hooks_notes_are_erased_with_what_their_paths_show(data, tmp_path, which):
    use_every_hook(tmp_path / "one", "márlow")
    use_every_hook(tmp_path / "two", "other")
    notes = data / "hooks"
    assert as_json("erase", *which, "--dry-run")["counts"]["hook_notes"] == 2
    assert b"rlow" in bytes_in(notes)
    assert as_json("erase", *which, "--yes")["verified"]
    assert (b"rlow" in bytes_in(notes), b"other.jsonl" in bytes_in(notes)) == (False, True)


def test_a_deleted_workspace_leaves_no_file(data, tmp_path):
    use_every_hook(tmp_path / "one", "first", "-w", "acme")
    assert {path.suffix for path in data.glob("hooks/*/*")} == {".json", ".read", ".given", ".ran"}
    with memhost.connect("acme", config=PAUSED) as memory:
        memory.delete_workspace()
    assert {path.name for path in data.rglob("*")} == {"control.db", "hooks", "workspaces"}


def test_notes_that_cannot_be_read_are_reported(data, tmp_path):
    use_every_hook(tmp_path / "one", "first")
    [folder] = (data / "hooks").iterdir()
    (folder / "not-a-file.json").mkdir()
    assert "hooks' notes" in commands.memhost("erase", "--text", "redis", "--yes", status=1).stdout
