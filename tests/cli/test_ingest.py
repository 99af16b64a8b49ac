"""The options of `memhost ingest`, and what it says of the files that it does not read."""

import pytest

from tests.cli.commands import as_json, memhost
from tests.interop.transcripts.sessions import Claude, Codex

RULES = {
    "/gone/work/api": "Never touch the invoices table.",
    "/gone/hobby/api": "Never deploy on Fridays.",
    "C:\\code\\Shop": "Never push to main.",
}


@pytest.fixture
def sessions(tmp_path):
    for number, (folder, rule) in enumerate(RULES.items()):
        new = Codex if number else Claude
        new(number * 86_400, folder).user(rule).save(tmp_path / "sessions")
    (tmp_path / "sessions" / "notes.txt").write_text("Hello")
    (tmp_path / "sessions" / "README.md").write_text("# Sessions")
    return str(tmp_path / "sessions")


def rules_in(workspace_id):
    return sorted(
        one["title"] for one in as_json("list", "-w", workspace_id, "-k", "request")["items"]
    )


def test_skipped_files_are_named_and_mixed_repositories_are_pointed_out(sessions):
    warnings = memhost("ingest", sessions).stderr
    assert all(words in warnings for words in ("notes.txt: skipped", "README.md", "3 repositories"))
    assert len(as_json("ingest", sessions)["skipped"]) == 2


def test_each_repository_gets_its_own_workspace_and_keeps_it(sessions):
    first, again = (as_json("ingest", sessions, "--by-repository")["workspaces"] for _ in "ab")
    names = [one["workspace_id"] for one in first]
    assert [name[:4] for name in names] == ["api", "api-", "shop"]
    assert [len(rules_in(name)) for name in names] == [1, 1, 1]
    assert [len(one["learned"]) for one in first] == [1, 1, 1]
    assert [(one["workspace_id"], one["stored"]) for one in again] == [(n, 0) for n in names]


def test_a_dry_run_stores_nothing(sessions, data):
    output = memhost("ingest", sessions, "--dry-run", "--by-repository").stdout
    assert "Would read 1 transcript into workspace shop: 1 new observation" in output
    assert not data.exists()


def test_since(sessions):
    assert "2026-03-01" in memhost("ingest", sessions, "--since", "03/04/26", status=2).stderr
    assert as_json("ingest", sessions, "--since", "2026-03-04")["stored"] == 1
    assert as_json("ingest", sessions)["stored"] == 2


def test_a_workspace_that_hooks_already_use_stays_with_their_repository(tmp_path):
    ours, theirs = tmp_path / "a" / "web", "/gone/\ud800/web"
    (ours / ".claude").mkdir(parents=True)
    (ours / ".claude" / "settings.local.json").write_text('{"command": "memhost hook -w web"}')
    memhost("ingest", str(Claude().user("Hello").save(tmp_path)), "-w", "web")
    names = []
    for folder in (theirs, str(ours)):
        session = Claude(0, folder).user("Hello").save(tmp_path)
        names += as_json("ingest", str(session), "--by-repository")["workspaces"]
    assert [one["workspace_id"][:4] for one in names] == ["web-", "web"]
