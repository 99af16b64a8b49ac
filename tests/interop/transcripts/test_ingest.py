import json
import shutil
from pathlib import Path

import pytest

import memhost
from memhost.client.paging import every
from memhost.interop.transcripts.bookmarks import fingerprints
from memhost.interop.transcripts.ingest import ingest_paths
from memhost.types.base import digest
from memhost.types.observations import Bookmark
from tests.builders import DAY, PAUSED, body, bytes_in, observation, records

EXAMPLES = Path(__file__).parents[3] / "examples" / "transcripts"
BACKEND = (EXAMPLES / "backend.jsonl").read_bytes()
LINES = BACKEND.splitlines(keepends=True)


@pytest.fixture
def folder(tmp_path):
    (folder := tmp_path / "transcripts").mkdir()
    return folder


async def ingest(host, *paths, workspace="acme"):
    reports = await ingest_paths(host, workspace, paths)
    await host.client(workspace).run_pipeline()
    return reports


async def stored(host, *paths):
    return sum(report.stored for report in await ingest(host, *paths))


async def knowledge(client):
    """Everything said, done and learned, however it was cut into observations."""
    log = await every(client.observations)
    return (
        [(o.turn_id, e.text) for o in log for e in o.excerpts],
        [tool for o in log for tool in o.tools],
        sorted((record.kind, body(record)) for record in await records(client)),
    )


async def clean_knowledge(host):
    await ingest(host, EXAMPLES / "backend.jsonl", workspace="clean")
    return await knowledge(host.client("clean"))


def chat(*texts):
    return json.dumps(
        [{"role": ["user", "assistant"][n % 2], "content": t} for n, t in enumerate(texts)]
    )


async def test_each_transcript_is_a_worker_and_no_host_path_is_kept(host, client, data):
    shares = []
    reports = await ingest_paths(host, "acme", [EXAMPLES], shares.append)
    assert [(r.worker_id, r.format, r.stored, r.problems) for r in reports] == [
        ("backend", "claude-code", 2, []),
        ("checkout", "openai", 2, []),
        ("deploy", "codex", 2, []),
        ("frontend", "openai", 1, []),
        ("review", "anthropic", 2, []),
    ]
    assert (shares == sorted(shares), shares[-1]) == (True, 1)
    assert b"/home/" not in bytes_in(data)
    assert b"auth/clock.py:12" in bytes_in(data)


async def test_a_moved_or_renamed_transcript_adds_nothing(host, folder):
    await ingest(host, EXAMPLES)
    shutil.copytree(EXAMPLES, folder, dirs_exist_ok=True, copy_function=shutil.copy)
    (folder / "backend.jsonl").rename(folder / "renamed.jsonl")
    (folder / "older-copy.jsonl").write_bytes(b"".join(LINES[:5]))
    assert await stored(host, EXAMPLES, folder) == 0


@pytest.mark.parametrize("step", [97, 700])
async def test_a_transcript_read_at_any_point_of_its_growth_gives_the_same(
    host, client, folder, step
):
    file = folder / "backend.jsonl"
    for size in [*range(step, len(BACKEND), step), len(BACKEND)]:
        file.write_bytes(BACKEND[:size])
        assert (await ingest(host, folder))[0].problems == []
    assert await knowledge(client) == await clean_knowledge(host)


async def test_how_far_it_was_read_outlives_retention(data, clock, folder):
    (folder / "backend.jsonl").write_bytes(b"".join(LINES[:-2]))
    (folder / "log.jsonl").write_text(json.dumps(observation("Hello")))
    async with memhost.open_host(data, config=PAUSED, clock=clock) as host:
        assert await stored(host, folder) == 2
        clock.advance(1000 * DAY)
        await host.client("acme").run_pipeline()
        assert (await host.client("acme").status()).observations == 0
        assert await stored(host, folder) == 0
        (folder / "backend.jsonl").write_bytes(BACKEND)
        assert await stored(host, folder) == 1


async def test_two_runs_that_open_alike_are_both_kept_and_both_can_grow(host, client, folder):
    for name in "ab":
        (folder / name).mkdir()
        (folder / name / "run.json").write_text(chat("Fix it", f"Fixed by {name}"))
    assert [await stored(host, folder) for _ in range(2)] == [2, 0]
    (folder / "b" / "run.json").write_text(chat("Fix it", "Fixed by b", "Thanks"))
    assert await stored(host, folder) == 1


async def test_a_shorter_fork_of_a_session_adds_what_is_its_own(host, client, folder):
    await ingest(host, EXAMPLES / "backend.jsonl")
    (folder / "fork.jsonl").write_bytes(LINES[0] + LINES[-2].replace(b"Thanks", b"Kafka"))
    assert await stored(host, folder) == 1
    assert (await every(client.observations))[-1].excerpts[0].text.startswith("Kafka")


async def test_a_last_message_that_grew_in_place_is_all_that_is_added(host, client, folder):
    for reply in ["Work", "Working on it."]:
        (folder / "run.json").write_text(chat("We chose NATS for jobs.", reply))
        await ingest(host, folder)
    assert [record.support for record in await records(client)] == [1]
    assert (await knowledge(client))[0][-1] == ("t1", "Working on it.")


async def test_a_very_long_turn_is_split_and_loses_no_step(host, client, folder):
    replies = [{"role": "assistant", "content": f"{n} " + "語" * 3000} for n in range(100)]
    (folder / "long.json").write_text(json.dumps([{"role": "user", "content": "Go"}, *replies]))
    [report] = await ingest(host, folder)
    assert (report.stored > 10, report.problems) == (True, [])
    assert (await knowledge(client))[0][1:] == [("t1", reply["content"]) for reply in replies]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("backend.jsonl", b"\xef\xbb\xbf" + BACKEND),
        ("backend.jsonl", BACKEND.replace(b"\n", b"\r\n")),
        ("backend.jsonl", b"\n" + BACKEND.replace(b"\n", b"\n \n")),
        ("backend.jsonl", BACKEND.replace(b"02T09", b"02 09").replace(b'Z"', b'+00:00"')),
        ("backend.JSONL", BACKEND.rstrip()),
        ("backend.json", BACKEND),
    ],
    ids=["bom", "crlf", "blank-lines", "dates", "upper-case", "other-suffix"],
)
async def test_a_file_as_people_save_it_is_the_same_transcript(host, client, folder, name, content):
    (folder / name).write_bytes(content)
    await ingest(host, folder)
    assert await knowledge(client) == await clean_knowledge(host)
    assert await stored(host, EXAMPLES / "backend.jsonl") == 0


async def test_a_broken_line_is_named_and_mending_it_adds_only_that_line(host, client, folder):
    (folder / "backend.jsonl").write_bytes(b"".join([LINES[0][:-30] + b"\n", *LINES[1:]]))
    [report] = await ingest(host, folder)
    assert (report.problems[0][:22], report.cut_short) == ("line 1: not valid JSON", False)
    (folder / "backend.jsonl").write_bytes(BACKEND)
    assert await stored(host, folder) == 1
    said, used, _ = await knowledge(client)
    clean_said, clean_used, _ = await clean_knowledge(host)
    assert (sorted(t for _, t in said), used) == (sorted(t for _, t in clean_said), clean_used)


async def test_a_chat_without_a_session_id_is_read_up_to_its_broken_line(host, client, folder):
    lines = [json.dumps({"role": "user", "content": text}) for text in ("One", "Two", "Three")]
    (folder / "chat.jsonl").write_text("\n".join([lines[0], "{oops", lines[2]]))
    [report] = await ingest(host, folder)
    assert (report.stored, report.cut_short) == (1, True)
    (folder / "chat.jsonl").write_text("\n".join(lines))
    assert await stored(host, folder) == 2


async def test_other_files_are_passed_over_and_broken_ones_stop_nothing(host, folder):
    files = {
        "README.md": b"# Notes",
        "package.json": b'{"name": "shop"}',
        "tsconfig.json": b'{\n// strict\n"strict": true}',
        "payment.json": b'{"idempotency_key": "a", "message": "paid"}',
        "empty.jsonl": b"",
        "cut.json": b'[\n{"role": "user",\n "content": "Hel',
        "deep.json": b"[" * 100_000,
        "latin.jsonl": b'{"role": "user", "content": "caf\xe9"}\n',
        "time.json": b'[{"role": "user", "content": "Hello", "timestamp": "01/02/2026"}]',
        "good.json": chat("Hello").encode(),
    }
    for name, content in files.items():
        (folder / name).write_bytes(content)
    reports = await ingest(host, folder, folder / "README.md", folder / "missing.json")
    assert {Path(r.path).name: r.problems[0][:26] for r in reports if r.problems} == {
        "cut.json": "line 3: not valid JSON: Un",
        "deep.json": "line 1: the JSON is nested",
        "latin.jsonl": "line 1: it is not UTF-8 te",
        "time.json": "message 1: the timestamp i",
        "README.md": "not a transcript in a know",
        "missing.json": "No such file or directory",
    }
    assert sum(report.stored for report in reports) == 1


async def test_observations_keep_their_worker_and_a_bad_one_fails_alone(host, client, folder):
    lines = [
        observation("One", runtime_id="ci", worker_id="a", workspace_id="elsewhere"),
        observation("Two", colour="red"),
        observation("x" * 9000),
        observation("Four", worker_id="b"),
    ]
    (file := folder / "log.jsonl").write_text("\n".join(map(json.dumps, lines)))
    [report] = await ingest(host, file)
    assert [problem[:7] for problem in report.problems] == ["line 2:", "line 3:"]
    assert [(o.runtime_id, o.worker_id) for o in await every(client.observations)] == [
        ("ci", "a"),
        ("local", "b"),
    ]
    del lines[1]["colour"], lines[2]
    file.write_text("\n".join(map(json.dumps, lines)))
    assert [await stored(host, file) for _ in range(2)] == [1, 0]


def plain_chat(folder, *texts, **fields):
    roles = ["user", "assistant"] * len(texts)
    messages = [{"role": role, "content": text} for role, text in zip(roles, texts, strict=False)]
    (folder / "chat.json").write_text(json.dumps({"messages": messages, **fields}))
    return folder / "chat.json"


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        ("2025-05-18T09:30:00+09:00", "2025-05-18T09:30:00+09:00"),
        ("2025-05-18", "2025-05-18T00:00:00+00:00"),
        (1747560600, "2025-05-18T09:30:00+00:00"),
    ],
)
async def test_a_chats_turns_are_dated_by_its_start(host, client, folder, written, meant):
    await ingest(host, plain_chat(folder, "Go", "Done", "Again", started_at=written))
    assert [o.observed_at.isoformat() for o in await every(client.observations)] == [meant] * 2


async def test_a_start_that_is_no_time_is_named(host, folder):
    [report] = await ingest(host, plain_chat(folder, "Go", started_at="last spring"))
    assert (report.stored, "`started_at`" in report.problems[0]) == (0, True)


async def test_a_message_that_a_release_took_for_output_is_not_read_again(host, client, folder):
    chat = plain_chat(folder, "Go", "```bash\ncat a\n```", "Too slow.\nUse bat.", "Done")
    # The points up to which 488b894 bookmarked this file.
    steps = [("user", "Go", None), ("assistant", "```bash\ncat a\n```", None)]
    steps += [("shell", "cat a", "Too slow.\nUse bat.", None), ("assistant", "Done", None)]
    read = Bookmark(transcript_id=digest("chat").hex(), fingerprints=fingerprints(steps)[-2:])
    await client.push_batch([], bookmark=read)
    assert await stored(host, chat) == 0
    assert await stored(host, plain_chat(folder, "Go", "Other", "Too slow.\nUse bat.")) == 2
