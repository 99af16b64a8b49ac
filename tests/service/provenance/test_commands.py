"""`memhost why`, `undo` and `erase`."""

import io
import shutil
from contextlib import closing

import apsw
import pytest

from memhost import connect
from memhost.cli.output import confirm
from tests.builders import PAUSED, bytes_in, observation
from tests.cli.commands import EXAMPLES, as_json, memhost
from tests.gateways import gateway_process

CODE = "plum-heron-4471"


def test_why_names_the_quote_worker_turn_and_run_and_what_was_replaced():
    memhost("ingest", EXAMPLES)
    shown = memhost("why", "decision", "api-port-9090").stdout
    assert "Replaced  decision api-port-8080" in shown
    assert "port is 9090.\n    Runtime local; user; deploy, turn t1, at 3-10," in shown
    [source] = as_json("why", "decision", "api-port-9090")["sources"]
    assert f"session {source['session_id']}; {source['run_id']}" in shown
    assert "not_found" in memhost("why", "decision", "nothing", status=1).stderr


def test_nothing_is_undone_or_erased_unasked():
    memhost("ingest", EXAMPLES)
    before = as_json("list")
    for command in (["undo", "--worker", "backend"], ["erase", "--text", "redis"]):
        refused = memhost(*command, status=1, input="y\n")
        assert "keep-sessions-redis" in refused.stdout
        assert "--yes" in refused.stderr
        assert memhost(*command, "--dry-run").stdout == refused.stdout
        memhost(*command, "--run", "run_1", status=2)
    memhost("erase", "--text", "redis", "--runtime", "local", status=2)
    assert as_json("list") == before
    undone = memhost("undo", "--worker", "backend", "--yes").stdout
    assert "4 sources restored" in memhost(*undone.split("`")[1].split()[1:], "--yes").stdout


@pytest.mark.parametrize(("typed", "agreed"), [("y\n", True), ("\n", False), ("", False)])
def test_at_a_terminal_only_yes_goes_ahead(typed, agreed, monkeypatch):
    class Terminal(io.StringIO):
        def isatty(self):
            return True

    monkeypatch.setattr("sys.stdin", Terminal(typed))
    assert confirm("Erase this for good?") is agreed


def test_stored_text_cannot_command_the_terminal_or_forge_a_line():
    name = "rogue\x1b]0;x\x07\nEvidence"
    with connect("default", config=PAUSED) as memory:
        text = "Remember: the bell is \x1b[2J\x9b loud."
        memory.push(observation(text, workspace_id="default", worker_id=name))
        memory.run_pipeline()
        [record] = memory.list(kinds=["decision"]).items
    shown = memhost("why", "decision", record.slug, color=True).stdout
    shown += memhost("undo", "--worker", name, "--yes", color=True).stdout
    assert [part for part in ("\x1b[2J", "\x1b]", "\x07", "\x9b") if part in shown] == []
    assert shown.count("\nEvidence") == 1


@pytest.mark.parametrize(
    ("which", "word"), [(["--text", "Redis"], b"redis"), (["--worker", "review"], b"alembic")]
)
def test_the_same_transcripts_do_not_bring_it_back_under_any_name(which, word, data, tmp_path):
    memhost("ingest", EXAMPLES)
    assert "Verified" in memhost("erase", *which, "--yes").stdout
    copies = shutil.copytree(EXAMPLES, tmp_path / "copies", copy_function=shutil.copy)
    for file in list(copies.iterdir()):
        file.rename(file.with_stem(f"{file.stem}-again"))
    memhost("ingest", EXAMPLES, str(copies))
    assert word not in bytes_in(data).lower()


def test_no_file_keeps_a_trace_while_a_gateway_has_the_folder_open(data, tmp_path):
    token = as_json("token", "create", "--runtime", "local", "-w", "acme")["token"]
    with (
        gateway_process(data, tmp_path / "log") as (_, url),
        connect("acme", url=url, token=token) as memory,
    ):
        memory.push(observation(f"Remember: the door code is {CODE}."))
        memory.write("knowledge", "door", f"Say {CODE}.")
        memory.edit("knowledge", "door", old=CODE, new="please")
        assert memory.query("heron").items
        assert b"heron" in (data / "workspaces" / "acme.db-wal").read_bytes()
        erased = memhost("erase", "-w", "acme", "--text", "-", "--yes", input=f"{CODE}\n")
        assert b"heron" not in bytes_in(data) + erased.stdout_bytes
        memory.write("knowledge", "window", "Say nothing.")
        assert [hit.slug for hit in memory.query("say").items] == ["window", "door"]
    assert b"heron" not in bytes_in(data) + (tmp_path / "log").read_bytes()


def test_a_reader_that_pins_the_log_is_reported_and_a_second_erase_finishes(data, tmp_path):
    with connect("default", config=PAUSED) as memory:
        memory.write("knowledge", "door", f"Say {CODE}.")
    # Paused, or a background read could pin the log during the second erase.
    config = tmp_path / "impatient.toml"
    config.write_text("store.lock_seconds = 0.05\npipeline.paused = true")
    command = ["erase", "--text", CODE, "--yes", "--config", str(config)]
    with closing(apsw.Connection(str(data / "workspaces" / "default.db"))) as reader:
        reader.execute("BEGIN; SELECT count(*) FROM records").fetchall()
        assert "write-ahead log" in memhost(*command, status=1).stdout
        reader.execute("COMMIT")
        assert "Verified" in memhost(*command).stdout
        assert b"heron" not in bytes_in(data)


def test_the_preview_shows_the_words_that_match():
    with connect("default", config=PAUSED) as memory:
        memory.write("knowledge", "team", "Anna and ANNA's friend Johanna. 私は田中央子です")
        memory.push(observation("Savannah, then Savannah", workspace_id="default"))

    def words(*options):
        shown = memhost("erase", *options, status=1).stdout
        return shown.partition("these words:")[2].partition("Out of reach")[0].split()

    assert words("--text", "anna") == ["Savannah", "Anna", "ANNA", "Johanna"]
    assert words("--text", "anna", "--whole-words") == ["Anna", "ANNA"]
    assert words("--text", "中央") == ["は田中央子で"]
    memhost("erase", "--worker", "coder", "--whole-words", status=2)
    erased = memhost("erase", "--text", "anna", "--whole-words", "--yes").stdout
    assert ("Verified" in erased, "anna" in erased.lower()) == (True, False)
    assert words("--text", "anna") == ["Savannah", "Johanna"]
