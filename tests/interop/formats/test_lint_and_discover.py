import json
from datetime import datetime

import pytest

from memhost.notes.slugs import clusters
from memhost.types.base import digest
from tests.cli.commands import as_json, memhost
from tests.interop.formats.trees import INVOKED, SOURCE, TIMES, YOI, contents, decision, note, plant

CLEAN = {name: text for name, text in YOI.items() if "staging" not in name}


def replaced(by):
    return decision(f"status: replaced\nreplaced_by: {by}\n")


@pytest.mark.parametrize(
    ("files", "severity", "saying"),
    [
        ({"Bad_Name": decision()}, "error", "a slug is"),
        ({"a": "No front matter"}, "error", "front matter is missing"),
        ({"a": note("a: b: c\n")}, "error", "cannot be read"),
        ({"a": decision("")}, "error", "missing: status"),
        ({"a": decision("status: maybe\n")}, "error", "`status` is one of"),
        ({"a": decision(body="x" * 8001, sources=[SOURCE] * 2)}, "error", "may have 8,000"),
        ({"a": replaced("absent")}, "error", "names no decision"),
        ({"a": replaced("a")}, "error", "itself"),
        ({"a": replaced("bbbb"), "bbbb": replaced("a")}, "error", "cycle"),
        ({"a": decision(body="x" * 1500)}, "warning", "at most one source"),
        ({"a": decision(sources=[SOURCE] * 11)}, "warning", "more than 10"),
        ({"leash": decision(), "please": decision()}, "warning", "lease, leash, please"),
    ],
)
def test_each_rule_of_a_yoi_tree(tmp_path, files, severity, saying):
    plant(
        tmp_path / ".yoi",
        CLEAN | {f"memory/decisions/{name}.md": text for name, text in files.items()},
    )
    findings = as_json("lint", str(tmp_path), status=int(severity == "error"))["findings"]
    assert findings
    assert all(f["severity"] == severity and saying in f["message"] for f in findings), findings


def test_the_root_is_the_nearest_with_memory_and_lint_changes_nothing(tmp_path):
    long = note(f"{TIMES}kind: k\ndescription: {'x' * 1025}\n{INVOKED}last_sources: []\n")
    plant(tmp_path / "shop/.yoi", CLEAN | {"knowledge/long.md": long})
    for worktree in ("shop/.worktree/child", "orphan"):
        plant(tmp_path / worktree / ".yoi", {"workflow/release.md": YOI["workflow/release.md"]})
    before = contents(tmp_path)
    assert (
        "1024 characters"
        in memhost("lint", str(tmp_path / "shop/.worktree/child"), status=1).stdout
    )
    assert "no memory root" in memhost("lint", str(tmp_path / "orphan"), status=1).stderr
    assert contents(tmp_path) == before


def test_notes_are_checked_against_their_schemas_in_place_and_in_a_workspace(tmp_path):
    schema = (
        "type: schema\nentity: Person\nschema: {role: string}\nsettings: {validation: strict}\n"
    )
    vault = plant(
        tmp_path / "vault", {"Person.md": note(schema), "first.md": note("type: person\n")}
    )
    assert "first.md: error: Person: `role`" in memhost("lint", vault, status=1).stdout
    memhost("lint")
    memhost("import", vault)
    assert "knowledge/first: error" in memhost("lint", status=1).stdout


def test_similar_slugs_are_found_among_many_whichever_end_differs():
    others = [digest(str(n)).hex() for n in range(1, 900)]
    alike = [
        ["a-cache-policy", "cache-policy", "x-cache-policy"],
        ["deploy", "deploy-2", "deploys"],
    ]
    assert clusters([*others, *alike[0], *alike[1], "pair", "pairs"]) == alike


def test_discovery_finds_nested_projects_to_a_depth_past_loops_and_imports_them(
    tmp_path, data, monkeypatch
):
    home = tmp_path / "home"
    plant(home / "git/shop/.yoi", YOI | {"memory/decisions/bad.md": note("a: b: c\n")})
    plant(home / "git/shop/vendor/shop/.loki/memory", {"skills/a.json": '{"name": "Lease it"}'})
    plant(home / "git/shop/child/.yoi", {"workflow/release.md": YOI["workflow/release.md"]})
    plant(home / "src/a/b/c/d/deep", {".obsidian/app.json": "{}", "a.md": "x"})
    (home / "git/shop/loop").symlink_to(home / "git")
    monkeypatch.setenv("HOME", str(home))
    outer, inner = as_json("discover")["projects"]
    assert (outer["layers"]["semantic"], outer["staging"]) == (
        {"valid": 9, "invalid": 1},
        {"valid": 1, "invalid": 2},
    )
    assert (inner["formats"], inner["workspace_id"][:5]) == (["loki"], "shop-")
    assert len(as_json("discover", str(home / "src"), "--depth", "5")["projects"]) == 1
    saved = json.loads((data / "discovered.json").read_text())
    assert (len(saved["projects"]), datetime.fromisoformat(saved["discovered_at"]).tzname()) == (
        3,
        "UTC",
    )

    assert "bad.md" in memhost("discover", "--import", status=1).stderr
    found = as_json("query", "lease", "--across", "*")["items"]
    assert {hit["workspace_id"] for hit in found} == {"shop", inner["workspace_id"]}
