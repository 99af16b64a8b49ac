"""What was said once is stored once, however its lines are copied, resumed or read again."""

import json
from datetime import timedelta
from pathlib import Path

import pytest
import trio

import memhost
from memhost.client.paging import every
from memhost.interop.transcripts import json_lines
from memhost.interop.transcripts.ingest import Options, Source, ingest_paths
from memhost.service.admin import retention
from memhost.service.ingest import bookmarks
from memhost.types.observations import Bookmark
from memhost.types.operations import OPERATIONS
from tests.builders import DAY, PAUSED, body, observation, records
from tests.gateways import gateway_in_a_thread
from tests.interop.transcripts.sessions import EPOCH, Claude, Codex

RELEASED = Path(__file__).parent / "488b894"


async def ingest(host, *paths, **options):
    reports = await ingest_paths(host, "acme", paths, options=Options(**options))
    assert [report.problems for report in reports if report.problems] == []
    return sum(report.stored for report in reports)


async def said(client):
    return [e.text for o in await every(client.observations) for e in o.excerpts]


FORKS = {
    "claude branch": (Claude, lambda one: one.fork()),
    "claude copy": (Claude, lambda one: one.fork(marked=False)),
    "claude sdk": (Claude, lambda one: one.fork(new_ids=True)),
    "codex": (Codex, lambda one: one.fork(one.second + 3600)),
    "older codex": (lambda: Codex(turn_ids=False), lambda one: one.fork(one.second + 3600)),
}


@pytest.mark.parametrize("order", ["012", "102", "210", "together"])
@pytest.mark.parametrize("kind", FORKS)
async def test_forks_add_only_their_own_turns(host, client, tmp_path, kind, order):
    if kind == "claude sdk" and order in ("210", "together"):
        order = "120"  # each copy names only its parent, so the middle one must come first
    new, fork = FORKS[kind]
    parent = new().user("Again").assistant("A1").user("Again").assistant("A2")
    child = fork(parent).user("Child").assistant("A3")
    grandchild = fork(child).user("Again").assistant("A4")
    parent.user("Later")
    files = [one.save(tmp_path / "in") for one in (parent, child, grandchild)]
    for some in [files] if order == "together" else [[files[int(n)]] for n in order]:
        await ingest(host, *some)
    expected = ["A1", "A2", "A3", "A4", "Again", "Again", "Again", "Child", "Later"]
    assert sorted(await said(client)) == expected


@pytest.mark.parametrize("kind", ["claude copy", "codex"])
async def test_retention_packs_bookmarks_and_nothing_comes_back(place, tmp_path, monkeypatch, kind):
    monkeypatch.setattr(retention, "_BATCH", 3)
    new, fork = FORKS[kind]
    parent = new().user("The code is plum-heron").assistant("A1").user("Again").assistant("A2")
    config = PAUSED | {"retention": {"observation_days": 1, "idempotency_days": 1}}
    async with memhost.open_host(**place.options, config=config, clock=place.clock) as host:
        client = host.client("acme")
        await ingest(host, parent.save(tmp_path))
        labelled = Bookmark(transcript_id="log", fingerprints=["a"], label="1f")
        await client.push_batch([], bookmark=labelled)
        await client.run_pipeline()
        place.clock.advance(2 * DAY)
        await client.run_pipeline()
        with place.store() as store, store.snapshot("acme") as tx:
            assert tx.column("SELECT label FROM bookmarks") == ["1f"]
        await client.erase(text="plum-heron")
        child = fork(parent).user("Child")
        await ingest(host, parent.user("Later").save(tmp_path), child.save(tmp_path))
        assert sorted(await said(client)) == ["Child", "Later"]
        assert await client.bookmark("log", ["a", "b"]) == labelled


async def test_past_their_limit_the_oldest_bookmarks_are_forgotten(place, monkeypatch):
    monkeypatch.setattr(bookmarks, "_BUCKETS", 1)
    config = PAUSED | {"retention": {"observation_days": 1, "bookmarks": 3}}
    names, note = list("1234567"), {"kind": "knowledge", "slug": "ports", "content": "Use 9090."}
    async with memhost.open_host(**place.options, config=config, clock=place.clock) as host:
        client = host.client("acme")
        await client.import_records([note])
        await client.delete("knowledge", "ports")
        for name in names:
            step = Bookmark(transcript_id="steps", fingerprints=[name])
            await client.push_batch([observation(name)], bookmark=step)
            chat = Bookmark(transcript_id=name, fingerprints=["e"], label="1f")
            await client.push_batch([], bookmark=chat)
        place.clock.advance(2 * DAY)
        await client.run_pipeline()
        steps = await client.call(
            "observation.bookmarks", transcript_id="steps", fingerprints=names
        )
        assert steps.fingerprints == list("567")
        chats = [name for name in names if (await client.bookmark(name, ["e"])).fingerprints]
        assert chats == list("4567")
        await client.import_records([note])
        assert not await records(client), "an import still knows what was deleted"


@pytest.mark.parametrize("new", [Claude, Codex])
async def test_unrelated_sessions_that_say_the_same_are_both_kept(host, client, tmp_path, new):
    await ingest(host, *[new().user("Never deploy on Fridays.").save(tmp_path) for _ in "ab"])
    assert await said(client) == ["Never deploy on Fridays."] * 2


@pytest.mark.parametrize("turn_ids", [True, False])
async def test_a_fork_without_its_parent_does_not_revive_a_decision(
    host, client, tmp_path, turn_ids
):
    old = Codex(turn_ids=turn_ids).user("We decided to use port 8080 for the API.")
    for session in (Codex(3600).user("We decided to use port 9090 for the API."), old.fork(7200)):
        await ingest(host, session.save(tmp_path))
        await client.run_pipeline()
    current = [body(record) for record in await records(client) if record.status == "open"]
    assert len(current) == 1
    assert "9090" in current[0]


@pytest.mark.parametrize("name", ["claude.jsonl", "codex.jsonl", "chat.json"])
async def test_what_a_release_ingested_is_not_doubled(host, client, tmp_path, name):
    for saved in json.loads((RELEASED / "bookmarks.json").read_text())[name]:
        await client.push_batch([], bookmark=Bookmark(**saved))
    await ingest(host, RELEASED / name)
    overlooked = ["Never force-push.", "Always use pnpm."] if name == "claude.jsonl" else []
    assert await said(client) == overlooked
    if name.endswith("l"):
        later = (Claude() if name == "claude.jsonl" else Codex()).user("And now this.")
        new_lines = later.text().splitlines(keepends=True)[name == "codex.jsonl" :]
        (tmp_path / name).write_text((RELEASED / name).read_text() + "".join(new_lines))
        await ingest(host, tmp_path / name)
        assert await said(client) == [*overlooked, "And now this."]


def busy_claude():
    session = Claude().user("Go").assistant("Done.").user("Go").call("Bash", {"command": "ls"})
    context = "<memhost-context>\n- [request/a, 2026-03-01] Never deploy on a Friday evening.\n"
    session.add("attachment", attachment={"content": [context + "</memhost-context>"]})
    session.result("/srv/shop/a.py").assistant("Done.").user("Thanks")
    return session.assistant("Never deploy on a Friday evening. Bye.")


def busy_codex():
    session = Codex().user("Go").assistant("Done.").fork(600).user("Go")
    session.script('text(await tools.exec_command({cmd:"ls /srv/shop/a"}))').printed("a.py")
    return session.assistant("Done.").user("Thanks")


@pytest.mark.parametrize("session", [busy_claude(), busy_codex()], ids=["claude", "codex"])
@pytest.mark.parametrize("step", [83, 400])
async def test_reading_on_from_checkpoints_gives_what_one_read_does(host, tmp_path, session, step):
    async def log(workspace):
        turns = await every(host.client(workspace).observations)
        parts = [(o.turn_id, p) for o in turns for p in (*o.excerpts, *o.tools)]
        return sorted(parts, key=repr)

    data, source = session.text().encode(), Source(tmp_path / "a.jsonl")
    for size in [*range(step, len(data), step), len(data)]:
        source.path.write_bytes(data[:size])
        await ingest_paths(host, "acme", [source])
    assert source.checkpoint.offset == len(data)
    await ingest_paths(host, "whole", [source.path])
    assert await log("acme") == await log("whole")
    assert await ingest(host, source.path) == 0


async def test_a_resumed_read_parses_only_a_few_old_lines(host, client, tmp_path, monkeypatch):
    session = Claude()
    for number in range(200):
        session.user(f"Part {number}").call("Read", {"path": "a"}).result("text").assistant("Read.")
    await ingest(host, source := Source(session.save(tmp_path)))
    parsed, parse = [], json_lines.parse
    monkeypatch.setattr(json_lines, "parse", lambda *line: parsed.append(line) or parse(*line))
    session.user("The last").assistant("Read.").save(tmp_path)
    assert (await ingest(host, source), len(parsed)) == (1, 5)
    assert (await said(client))[-2:] == ["The last", "Read."]
    assert "Part" not in json.dumps(vars(source.checkpoint))


async def test_a_checkpoint_is_dropped_if_the_file_or_the_workspace_changed(host, client, tmp_path):
    await ingest(host, source := Source(Claude().user("One").save(tmp_path, "a")))
    Claude().user("Two").user("Three").save(tmp_path, "a")
    await ingest(host, source)
    assert await said(client) == ["One", "Two", "Three"]
    await client.delete_workspace()
    await ingest(host, source)
    assert await said(client) == ["Two", "Three"]


@pytest.mark.parametrize("new", [Claude, Codex])
async def test_a_final_reply_that_the_file_lacks_is_stored_once(host, client, tmp_path, new):
    session = new().user("Go").assistant("Done.").user("Wait").assistant("Yes.").user("More")
    await ingest(host, Source(session.save(tmp_path), final_reply="Yes."))
    source = Source(session.save(tmp_path), final_reply="Done.\n")
    for _ in range(2):
        await ingest(host, source)
        assert await said(client) == ["Go", "Done.", "Wait", "Yes.", "More", "Done."]
    session.assistant("Done.").save(tmp_path)
    assert [await ingest(host, one) for one in (source, source, source.path)] == [0, 0, 0]


@pytest.mark.parametrize("tear", ["\n", "", "\0" * 50, "\0" * 50 + "\n"], ids=repr)
async def test_a_torn_line_is_passed_over_and_reported_once(host, client, tmp_path, tear):
    lines = Claude().user("One").assistant("Lost").user("Two").text().splitlines(keepends=True)
    (source := Source(tmp_path / "a.jsonl")).path.write_text(
        "".join([lines[0], lines[1][:-20], tear, lines[2]])
    )
    reports = [(await ingest_paths(host, "acme", [source]))[0] for _ in range(2)]
    assert [[problem[:7] for problem in r.problems] for r in reports] == [["line 2:"], []]
    assert await said(client) == ["One", "Two"]


async def test_a_rollout_with_a_torn_header_goes_by_its_file_name(host, client, tmp_path):
    source = Source((session := Codex().user("One")).save(tmp_path))
    for expected in (1, 0):
        source.path.write_text(session.text()[:30] + "\n" + session.text().partition("\n")[2])
        [report] = await ingest_paths(host, "acme", [source])
        assert len(report.problems) == expected
        session.user("Two")
    assert await said(client) == ["One", "Two"]


@pytest.mark.parametrize("name", ["session.jsonl", "chat.jsonl"])
async def test_since_and_a_dry_run_leave_the_rest_for_later(host, client, tmp_path, name):
    session = Claude().user("Old").assistant("A").user("New")
    if name == "chat.jsonl":
        session.lines = [one["message"] | {"timestamp": one["timestamp"]} for one in session.lines]
    (file := tmp_path / name).write_text(session.text())
    assert await ingest(host, file, dry_run=True) == 2
    assert await host.workspaces() == []
    await ingest(host, file, since=EPOCH + timedelta(seconds=10))
    assert await said(client) == ["New"]
    await ingest(host, file)
    assert await said(client) == ["New", "Old", "A"]


def test_an_older_gateway_still_gets_only_what_is_new(data, tmp_path, monkeypatch):
    newer = OPERATIONS["observation.bookmarks"]
    monkeypatch.delitem(OPERATIONS, newer.name)
    monkeypatch.setattr("memhost.client.base.op.find_operation", lambda name: newer)
    session = Claude().user("One")

    async def main(url, token):
        async with memhost.open_host(url=url, token=token) as host:
            await ingest(host, session.save(tmp_path))
            await ingest(host, session.user("Two").save(tmp_path))
            assert await said(host.client("acme")) == ["One", "Two"]

    with gateway_in_a_thread(data_dir=data, config=PAUSED) as address:
        trio.run(main, *address)


def delegating(kind):
    """Return a Codex session, and the sub-agent that sends it a message of this kind."""
    parent = Codex().user("Find the heron")
    child = Codex(5, parent_thread_id=parent.id).assistant("In the attic")
    text = f"Message Type: {kind}\nTask name: /root\nSender: /root/finder\nPayload:\nIn the attic"
    parent.item("agent_message", author="/root/finder", content=[{"text": text}])
    return parent.assistant("Found it").user("Thanks"), child


@pytest.mark.parametrize("order", [1, -1])
async def test_a_codex_sub_agents_answer_is_stored_once(host, client, tmp_path, order):
    for session in delegating("FINAL_ANSWER")[::order]:
        await ingest(host, session.save(tmp_path))
    assert sorted(await said(client)) == ["Find the heron", "Found it", "In the attic", "Thanks"]


async def test_a_parent_that_was_stored_with_that_answer_adds_nothing(host, client, tmp_path):
    path = delegating("MESSAGE")[0].save(tmp_path)
    await ingest(host, path)
    assert "In the attic" in await said(client)
    path.write_text(path.read_text().replace("MESSAGE", "FINAL_ANSWER"))
    assert await ingest(host, path) == 0
