"""`memhost backup`, `restore` and `doctor`."""

import json
import stat

import pytest

from memhost import connect
from tests.builders import PAUSED, observation
from tests.cli.commands import EXAMPLES, as_json, memhost
from tests.gateways import gateway_in_a_thread


@pytest.mark.slow
def test_everything_moves_to_postgres_with_two_commands(database_url, tmp_path, monkeypatch):
    for name in ("shop", "blog"):
        memhost("ingest", EXAMPLES, "-w", name)
    memhost("token", "create", "--runtime", "ci")
    before = [as_json("list", "-w", "shop"), as_json("token", "list")]
    saved = memhost("backup", "--all", folder := str(tmp_path / "all")).stdout.splitlines()
    assert [line.partition(",")[0] for line in saved] == [
        "Saved blog: 9 observations",
        "Saved shop: 9 observations",
        "Saved 1 token.",
    ]
    monkeypatch.setenv("MEMHOST_DATABASE_URL", database_url)
    assert as_json("list", "-w", "shop")["items"] == []
    memhost("restore", folder)
    assert [as_json("list", "-w", "shop"), as_json("token", "list")] == before
    assert as_json("doctor")["workspaces"] == ["blog", "shop"]


def test_nothing_is_replaced_unasked(tmp_path):
    memhost("ingest", EXAMPLES)
    (file := tmp_path / "notes.md").write_text("Mine")
    assert "--yes replaces it" in memhost("backup", str(file), status=1).stderr
    assert file.read_text() == "Mine"
    memhost("backup", str(file), "--yes")
    assert stat.S_IMODE(file.stat().st_mode) == 0o600
    assert "pass --yes" in memhost("restore", str(file), status=1).stderr
    assert as_json("restore", str(file), "--yes")["workspace_id"] == "default"
    assert as_json("restore", str(file), "-w", "copy")["workspace_id"] == "copy"


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["backup", "out.gz", "-w", "absent"], "nothing has been written"),
        (["backup", "no/such/folder/out.gz"], "No such file"),
        (["backup", "new/"], "nothing has been written"),
        (["backup", "--all", "nightly", "--data", "typo"], "nothing to back up"),
        (["restore", "absent.gz"], "No such file"),
        (["restore", "."], "holds no"),
        (["restore", f"{EXAMPLES}/deploy.jsonl"], "not a file that `memhost backup` wrote"),
        (["doctor", "-w", "absent"], "nothing has been written"),
    ],
)
def test_a_mistake_is_named_and_leaves_no_file(words, cause, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert cause in memhost(*words, status=1).stderr
    assert list(tmp_path.iterdir()) == []


def test_doctor_does_not_pass_a_data_folder_that_is_not_there(data):
    assert "no data folder" in memhost("doctor", status=1).stdout
    assert not data.exists()


def test_a_backup_goes_where_it_is_told_but_never_over_the_store(data, tmp_path):
    with connect("default", config=PAUSED) as memory:
        memory.push(observation("Hello", workspace_id="default"))
    memhost("backup", f"{tmp_path}/new/")
    assert (tmp_path / "new" / "default.jsonl.gz").is_file()
    assert "-w" in memhost("backup", "--all", str(tmp_path), "-w", "default", status=2).stderr
    for name in ("control.db", "workspaces/default.db", "workspaces/default.db-wal"):
        assert "a store's own" in memhost("backup", str(data / name), "--yes", status=1).stderr
    assert as_json("doctor")["findings"] == []


def test_a_reused_folder_brings_no_deleted_workspace_back(tmp_path):
    for name in ("kept", "gone"):
        with connect(name, config=PAUSED) as memory:
            memory.write("skill", "a", "Text.")
    memhost("backup", "--all", folder := str(tmp_path / "all"))
    memhost("call", "workspace.delete", "-w", "gone")
    assert "gone.jsonl.gz.deleted" in memhost("backup", "--all", folder, "--yes").stderr
    memhost("restore", folder, "--yes")
    assert as_json("doctor")["workspaces"] == ["kept"]
    assert as_json("restore", f"{folder}/gone.jsonl.gz.deleted")["workspace_id"] == "gone"


def test_doctor_names_the_damaged_workspace_and_backup_saves_the_others(data, tmp_path):
    memhost("ingest", EXAMPLES, "-w", "good")
    assert memhost("doctor").stdout.endswith("1 workspace: all is well.\n")
    (data / "workspaces" / "bad.db").write_bytes(b"not a database " * 500)
    printed = memhost("doctor", status=1).stdout
    assert "error: integrity in bad: workspaces/bad.db is damaged" in printed
    assert "`memhost restore`" in printed
    partly = memhost("backup", "--all", str(tmp_path / "all"), status=1)
    assert ("Saved good" in partly.stdout, "bad: store_unreadable" in partly.stderr) == (True, True)


def test_doctors_advice_mends_a_damaged_control_file(data, tmp_path):
    (config := tmp_path / "paused.toml").write_text("[pipeline]\npaused = true")
    pushed = json.dumps(observation("We chose NATS.", workspace_id="default"))
    memhost("call", "observation.push", pushed, "--config", str(config))
    (data / "control.db").write_bytes(b"not a database " * 500)
    assert "move control.db* out" in memhost("doctor", status=1).stdout
    (data / "control.db").unlink()
    assert "Repaired default." in memhost("doctor", "--repair").stdout
    memhost("status")  # any host takes up a backlog that is marked
    assert len(as_json("list", "-k", "decision")["items"]) == 1


def test_doctor_reports_stuck_work_without_taking_it_up_and_repairs_an_index(place):
    with connect("acme", **place.options, config=PAUSED) as memory:
        memory.push(observation("A plover"))
    with place.tampering() as tx:
        tx.execute("UPDATE pending SET received_at = received_at - 3600")
        tx.execute("DELETE FROM search_index WHERE rowid = 1")

    def checks(*flags, status):
        found = as_json("doctor", *place.flags, *flags, status=status)["findings"]
        return [finding["check"] for finding in found if finding["workspace_id"]]

    assert checks(status=1) == ["index", "work"]
    assert checks("--repair", status=0) == ["work"]


def test_doctor_explains_a_bad_configuration_and_a_risky_server(database_url, tmp_path):
    (config := tmp_path / "memhost.toml").write_text("[pipeline]\npasued = true")
    assert "pasued: unknown field" in memhost("doctor", "--config", str(config), status=1).stdout
    config.write_text('[gateway]\ncertfile = "absent.pem"')
    assert "`certfile`" in memhost("doctor", "--config", str(config), status=1).stdout
    assert "has fsync off" in memhost("doctor", "--database-url", database_url).stdout
    absent = memhost("doctor", "--database-url", f"{database_url}_absent", status=1).stdout
    assert "does not exist\n  To do: create it" in absent


def test_all_three_work_through_a_gateway(tmp_path):
    with gateway_in_a_thread(tmp_path / "served") as (url, token):
        remote, file = ["--url", url, "--token", token], str(tmp_path / "default.gz")
        memhost("ingest", EXAMPLES, *remote)
        memhost("backup", file, *remote)
        memhost("restore", file, "-w", "copy", *remote)
        assert as_json("doctor", "-w", "copy", *remote)["findings"] == []
        assert as_json("list", "-w", "copy", *remote) == as_json("list", *remote)
        assert "nothing has been" in memhost("doctor", "-w", "absent", *remote, status=1).stderr
        memhost("backup", "--all", str(tmp_path / "all"), *remote, status=2)


def test_a_full_workspace_says_why_it_waits_and_is_pruned_after_a_preview(tmp_path):
    with connect("default", config=PAUSED) as memory:
        for number in range(4):
            memory.write("knowledge", "notes", f"Draft {number}. " * 100)
    (config := tmp_path / "small.toml").write_text("[limits]\nrecord_bytes = 3000")
    small = ("--config", str(config))
    ingested = memhost("ingest", EXAMPLES, *small, status=1)
    assert "become records once there is room" in ingested.stderr
    assert "records are at their quota" in memhost("status", *small).stdout
    assert "memhost prune -w default" in memhost("doctor", *small, status=1).stdout
    assert "still full" in memhost("prune", *small).stdout
    unasked = memhost("prune", "--keep", "1", *small, status=1)
    assert "Would free 2.7 kB in 3 revisions of 1 record." in unasked.stdout
    assert "--yes" in unasked.stderr
    assert "Freed 2.7 kB" in memhost("prune", "knowledge", "notes", "--keep", "1", "-y").stdout
    assert "all is well" in memhost("doctor", *small).stdout
