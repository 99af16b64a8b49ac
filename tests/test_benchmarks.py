"""The scripts in benchmarks/ do the work that they name, and compute their figures correctly.

Nothing here depends on speed. Where a figure is checked, its parts are scripted.
"""

import math
import re
import subprocess
import sys
from argparse import Namespace
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from functools import partial
from importlib import import_module
from pathlib import Path
from types import SimpleNamespace

import apsw
import pytest

import memhost
from memhost.bench import load
from tests import postgres
from tests.builders import PAUSED
from tests.cli.commands import EXAMPLES

BENCHMARKS = Path(__file__).parents[1] / "benchmarks"
TURNS = 16


@pytest.fixture
def script(monkeypatch):
    monkeypatch.syspath_prepend(BENCHMARKS)
    return import_module


@pytest.fixture
def measured(script, tmp_path):
    """Run one measure of targets.py, and return memhost's figure and the baseline's by name."""
    targets = script("targets")

    async def measure(name, database_url=None, turns=TURNS):
        bench = targets.Bench(load.turn_texts(turns), tmp_path, database_url, seconds=0.5, crowd=16)
        figures = {label: pair async for label, *pair in targets.MEASURES[name](bench)}
        assert all(0 < figure < math.inf for pair in figures.values() for figure in pair)
        return figures

    return measure


def rows(file, query):
    with closing(apsw.Connection(str(file))) as database:
        return database.execute(query).fetchall()


async def statuses(scratch, workspace_id="bench"):
    """Return the workspace's status from each data folder that a measure left."""
    found = []
    for file in scratch.glob(f"*/workspaces/{workspace_id}.db"):
        async with memhost.open_host(file.parents[1], config=PAUSED) as host:
            found.append(await host.client(workspace_id).status())
    return found


async def test_ingest_sets_one_rate_beside_three_baselines_that_each_store_their_turns(
    measured, tmp_path
):
    figures = await measured("ingest")
    assert list(figures) == [
        "against bare batched SQL",
        "against a transaction per call",
        "against a lock file",
    ]
    assert len({ours for ours, _ in figures.values()}) == 1
    [status] = await statuses(tmp_path)
    assert status.observations == status.pending == TURNS + 1  # the first turn is not timed
    for name, turns in {"limit-64.db": TURNS, "limit-1.db": TURNS // 4}.items():
        [file] = tmp_path.glob(f"*/{name}")
        for table in ("observations", "audit", "search"):
            assert rows(file, f"SELECT count(*) FROM {table}") == [(turns,)]
    [audit] = tmp_path.glob("*/audit")
    assert audit.read_text() == "push 0\npush 1\n"
    entries = [file.read_text() for file in sorted(tmp_path.glob("*/entries/*"))]
    assert entries == ["\n".join(turn) for turn in load.turn_texts(2)]


@pytest.mark.parametrize(
    ("name", "label", "timed_turns"),
    [
        ("crowd", "1,000 Workers, 64", [TURNS, TURNS]),
        ("alone", "against a bare transaction", [TURNS // 8]),
        ("busy", "against undisturbed", [TURNS // 2, TURNS // 2]),
    ],
)
async def test_a_measure_of_ingest_stores_every_turn_and_extracts_none(
    measured, tmp_path, name, label, timed_turns
):
    assert list(await measured(name)) == [label]
    stored = [(status.observations, status.pending) for status in await statuses(tmp_path)]
    assert stored == [(turns + 1, turns + 1) for turns in timed_turns]


async def test_the_drained_rates_leave_no_backlog_and_share_one_baseline(measured, tmp_path):
    figures = await measured("drained")
    assert list(figures) == ["an episode from each turn", "from one turn in ten"]
    assert len({baseline for _, baseline in figures.values()}) == 1
    left = await statuses(tmp_path)
    assert [(s.observations, s.pending, s.staged) for s in left] == [(TURNS // 2 + 1, 0, 0)] * 2
    assert sorted(status.records["episode"] for status in left) == [1, TURNS // 2]


async def test_the_neighbour_is_measured_beside_a_whole_flood(measured, tmp_path):
    # More than its 64 pushers take at once, or the flood could end before the first probe.
    assert list(await measured("neighbour", turns=80)) == ["beside a flood, and alone"]
    [flooded], [quiet] = await statuses(tmp_path, "flooded"), await statuses(tmp_path, "quiet")
    assert flooded.observations == 80
    assert quiet.observations >= 3  # one untimed, and at least one in each half


@pytest.mark.slow
async def test_the_lease_figures_include_a_fairness_of_at_most_one(measured):
    figures = await measured("lease")
    assert list(figures) == [
        "grants a second, 1,000 and 8",
        "fairness, 1,000 and 8",
        "ingest p99 in ms, 1,000 and none",
    ]
    many, few = figures["fairness, 1,000 and 8"]
    assert (1 / 16 <= many <= 1, 1 / 8 <= few <= 1) == (True, True)


@pytest.mark.slow
async def test_the_gateway_measure_removes_its_data(measured, tmp_path):
    assert list(await measured("gateway")) == ["against an empty route"]
    assert list(tmp_path.iterdir()) == []


async def test_the_postgresql_measure_needs_a_server_and_leaves_nothing_in_it(
    measured, database_url
):
    assert await measured("postgres") == {}
    assert list(await measured("postgres", database_url)) == ["against advisory locks"]
    assert postgres.sql(database_url, "SELECT name FROM memhost.workspaces") == []
    baselines = "SELECT nspname FROM pg_namespace WHERE nspname LIKE 'baseline%'"
    assert postgres.sql(database_url, baselines) == []


async def test_the_running_rules_are_compared_with_paused_ones(measured, tmp_path):
    assert list(await measured("running")) == ["against bare batched SQL", "p99, against paused"]
    left = await statuses(tmp_path)
    assert [status.observations for status in left] == [TURNS // 2 + 1] * 2
    assert max(status.pending for status in left) == TURNS // 2 + 1


async def test_each_stores_lease_is_compared_with_its_own_baseline(script, measured, monkeypatch):
    found = {"memhost, SQLite": [10, 0, 0.9], "lock file": [20, 0, 0.5]}
    monkeypatch.setattr(script("locks"), "one_run", lambda *_: found)
    assert await measured("other_locks") == {
        "SQLite, against the lock file": [10, 20],
        "SQLite, fairness": [0.9, 1],
    }


@pytest.mark.slow
async def test_the_contenders_of_both_gateways_are_counted(script, host, database_url, tmp_path):
    grants = await script("locks").grants_to_each([host] * 3, 0.2)
    assert (len(grants), max(grants) - min(grants) <= 1) == (3, True)
    targets = script("targets")
    bench = targets.Bench([], tmp_path, database_url, seconds=0.2)
    assert [label async for label, *_ in targets.two_gateways(bench)] == ["32 and 32", "8 and 56"]
    assert postgres.sql(database_url, "SELECT name FROM memhost.workspaces") == []


@pytest.mark.slow
async def test_another_commit_is_measured_with_its_own_source(script, tmp_path):
    targets = script("targets")
    source = script("commits").unpack("HEAD", tmp_path)
    with (source / "memhost" / "__init__.py").open("a") as package:
        package.write(f"open({str(tmp_path / 'imports')!r}, 'a').write('+')")
    bench = targets.Bench(load.turn_texts(TURNS), tmp_path, None, 0.3, other_source=source)
    assert len([figures async for figures in targets.commit(bench)]) == 3
    assert (tmp_path / "imports").read_text() == "++++"  # three measures, and one's gateway
    with pytest.raises(SystemExit, match="not a commit"):
        script("commits").unpack("--absent", tmp_path)


@pytest.mark.slow
async def test_an_ask_is_timed_beside_as_many_pushes(measured, tmp_path):
    assert list(await measured("ask", turns=200)) == ["an ask, against a push"]
    assert [status.observations for status in await statuses(tmp_path)] == [5]


def test_every_measure_but_the_one_that_installs_mem0_has_a_test(script):
    tested = ["ingest", "crowd", "alone", "busy", "drained", "neighbour", "lease", "gateway"]
    tested += ["postgres", "running", "other_locks", "two_gateways", "commit", "ask"]
    assert script("targets").MEASURES.keys() == {*tested, "mem0"}


async def test_a_target_reports_the_median_and_range_of_each_runs_own_ratio(
    script, monkeypatch, capsys
):
    targets, runs = script("targets"), iter([(10, 5), (40, 20), (90, 10)])

    async def scripted(bench):
        """Turns a second."""
        yield f"of {len(bench.turns)} turns", *next(runs)

    monkeypatch.setitem(targets.MEASURES, "scripted", scripted)
    await targets.main(Namespace(only=["scripted"], runs=3, observations=2, seconds=1), None)
    assert " ".join(capsys.readouterr().out.split()) == (
        "scripted: Turns a second. of 2 turns 40.00 10.00 2.00 times (2.00 to 9.00)"
    )


# locks.py


def take_turns(contender):
    """Let three threads take the lock four times each, and return how many held it each time."""
    holders, seen = [], []

    def contend(number):
        with contender() as (acquire, release):
            for _ in range(4):
                acquire()
                holders.append(number)
                subprocess.run(["true"], check=True)  # lets the other threads run
                seen.append(len(holders))
                holders.remove(number)
                release()

    with ThreadPoolExecutor(3) as threads:
        list(threads.map(contend, range(3)))
    return seen


GRANTS = [(action, token) for token in range(1, 13) for action in ("acquire", "release")]


def test_the_lock_file_admits_one_at_a_time_and_audits_each(script, tmp_path):
    assert take_turns(partial(script("locks").lock_file, tmp_path / "lock")) == [1] * 12
    assert (tmp_path / "lock").read_text().split() == [action for action, _ in GRANTS]


def test_the_sqlite_row_admits_one_at_a_time_with_rising_tokens(script, tmp_path):
    locks, file = script("locks"), tmp_path / "lease.db"
    rows(file, f"PRAGMA journal_mode = WAL; {locks.TABLES}")
    assert take_turns(partial(locks.sqlite_row, file)) == [1] * 12
    assert rows(file, "SELECT action, token FROM audit ORDER BY rowid") == GRANTS


def test_the_advisory_lock_admits_one_at_a_time_with_rising_tokens(script, database_url):
    locks = script("locks")
    with locks.scratch_schema(database_url, locks.TABLES) as connect:
        assert take_turns(partial(locks.advisory_lock, connect)) == [1] * 12
        with connect() as connection:
            audit = connection.execute("SELECT action, token FROM audit ORDER BY token, action")
            assert audit.fetchall() == GRANTS


def test_a_grant_after_the_end_counts_for_the_longest_wait_and_not_for_the_rate(
    script, monkeypatch, clock
):
    locks, waits = script("locks"), iter([1, 1, 1, 5])
    monkeypatch.setattr(locks, "time", SimpleNamespace(perf_counter=clock))

    @contextmanager
    def scripted():
        yield lambda: clock.advance(next(waits)), lambda: None

    assert locks.contend(scripted, 1, 4) == [3 / 4, 5000, 1]


@pytest.mark.slow
def test_every_lock_is_measured(script, database_url):
    figures = script("locks").one_run(database_url, 2, 0.3)
    assert list(figures) == [
        *("memhost, SQLite", "lock file", "SQLite row"),
        *("memhost, PostgreSQL", "advisory lock"),
    ]
    for rate, longest_wait, fairness in figures.values():
        assert longest_wait > 0
        assert 1 / 2 <= fairness <= 1 if rate else fairness == 0


# erase.py


@pytest.mark.slow
async def test_the_erase_removes_as_many_records_as_were_asked_for(script, tmp_path, capsys):
    await script("erase").main(tmp_path, 20, ["sqlite"], ["text"])
    printed = capsys.readouterr().out
    assert re.findall(r"(\d+) records", printed) == ["2", "20"]
    assert re.search(r"longest push \S+ s, or \S+ s from outside", printed)


# scale.py


@pytest.fixture
def scale(script, monkeypatch):
    scale = script("scale")
    monkeypatch.setattr(scale, "RUNS", 1)
    monkeypatch.setattr(scale, "TEXTS", scale.TEXTS[:4])
    monkeypatch.setattr(scale.learn, "__defaults__", (2,))
    return scale


def compared(printed):
    return re.findall(r"^  (\D+?) +\S+ and +\S+ µs each, \S+ times$", printed, re.M)


async def test_observations_are_filled_to_the_size_that_is_printed(scale, host, capsys):
    await scale.observations(host, 250)
    printed = capsys.readouterr().out
    assert re.findall(r"(\d+) observations: [1-9]\d* MB", printed) == ["0", "250"]
    assert compared(printed) == ["ingest", "extraction and consolidation"]
    sizes = [(await host.client(name).status()).observations for name in ("small", "large")]
    assert sizes == [4 + 2, 250 + 4 + 2]  # each measure adds its own turns


async def test_each_turn_that_is_learned_from_adds_a_record(scale, host, capsys):
    await scale.records(host, 500)
    assert compared(capsys.readouterr().out) == [
        "extraction and consolidation",
        "tidying all records",
        "ingest",
    ]
    for name, each in {"small": 1, "large": 3}.items():
        status = await host.client(name).status()
        assert status.records == {"episode": each, "decision": each, "summary": 1}


async def test_comments_are_measured_at_two_sizes(scale, host, capsys):
    await scale.comments(host, 10)
    assert "1 and 10 comments" in capsys.readouterr().out
    tickets = [await host.client(name).ticket("t") for name in await host.workspaces()]
    assert sorted(len(ticket.thread) - 1 for ticket in tickets) == [1, 1, 1, 10, 10, 10]


async def test_similar_statements_are_learned_at_two_sizes(scale, host, capsys, monkeypatch):
    monkeypatch.setattr(scale, "SIMILAR", {"requests": scale.SIMILAR["requests"]})
    await scale.similar(host, 20)
    assert re.fullmatch(r"  requests .* s of CPU, \S+ times\n", capsys.readouterr().out)
    made = [(await host.client(name).status()).records for name in await host.workspaces()]
    assert sorted(records["request"] for records in made) == [2, 10, 20]


async def test_each_of_many_workspaces_gets_one_turn(scale, host, capsys):
    await scale.workspaces(host, 3)
    assert re.fullmatch(
        r"  3 in turn, \d+ ms each: [1-9]\d* MB, [1-9]\d* open files\n", capsys.readouterr().out
    )
    stored = {n: (await host.client(n).status()).observations for n in await host.workspaces()}
    assert stored == {"team-0": 1, "team-1": 1, "team-2": 1}


async def test_sizes_are_compared_by_the_median_of_each_runs_own_ratio(scale, monkeypatch, capsys):
    async def scripted(seconds):
        return next(seconds) / 1e6

    monkeypatch.setattr(scale, "RUNS", 3)
    await scale.compare("ingest", scripted, iter([10, 20, 40]), iter([30, 100, 80]))
    assert " ".join(capsys.readouterr().out.split()) == "ingest 20 and 80 µs each, 3.00 times"


# The checks against sample data


async def test_a_record_of_another_kind_counts_against_precision_and_recall(script):
    extraction = script("extraction")
    labels = {
        "We decided to keep sessions in Redis.": "decision",
        "Never push directly to main.": "pattern",
        "Hello": "request",
        "Thanks": None,
    }
    cases = [{"role": "user", "text": text, "keep": keep} for text, keep in labels.items()]
    results = await extraction.learn(cases)
    assert [kinds for _, kinds in results] == [{"decision"}, {"request"}, set(), set()]
    assert extraction.precision_and_recall(results) == (1 / 2, 1 / 3)


@pytest.mark.slow
def test_the_transcript_check_fails_for_stored_text_that_should_be_absent():
    command = [sys.executable, BENCHMARKS / "transcripts.py", EXAMPLES, "--query", "port"]
    ended = subprocess.run(
        [*command, "--absent", "9090"], capture_output=True, text=True, check=False
    )
    verdicts = [line.split()[0] for line in ended.stdout.splitlines()]
    assert (ended.returncode, verdicts) == (1, ["ok", "ok", "ok", "FAILED", "ok"])
