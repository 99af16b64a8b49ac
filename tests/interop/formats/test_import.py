import json
import sys

import pytest

from tests.builders import bytes_in, made_up_key
from tests.cli.commands import as_json, memhost
from tests.gateways import gateway_in_a_thread
from tests.interop.formats.trees import YOI, contents, note, plant


def read(kind, slug, *flags):
    return as_json("show", kind, slug, *flags)


def names(*flags):
    return sorted(f"{head['kind']}/{head['slug']}" for head in as_json("list", *flags)["items"])


def test_a_yoi_project_comes_whole_and_once_and_is_not_changed(tmp_path, place):
    plant(project := tmp_path / "shop", {f".yoi/{name}": text for name, text in YOI.items()})
    before, flags = contents(project), place.flags
    assert sum(as_json("import", str(project), "--dry-run", *flags)["created"].values()) == 10
    assert place.workspaces() == []
    assert as_json("import", str(project), *flags)["staged"] == 3
    memhost("call", "pipeline.run", *flags)
    last = as_json("audit", "--action", "consolidation", *flags)["items"][0]
    assert (last["reason"], last["invalid"]) == ("no_valid_staging_entries", 2)
    assert "request/keep-logs-short" in names(*flags)

    lease = read("decision", "lease", *flags)
    assert (lease["created_at"], lease["claimed_at"]) == (
        "2026-01-02T03:04:05Z",
        "2026-02-03T04:05:06Z",
    )
    assert lease["sources"][0]["segments"] == [{"segment_id": "seg-1", "range": [1, 4]}]
    ticket = read("ticket", "0abc", *flags)["content"]
    assert all(part in ticket for part in ("Add a cache", "Looks right", "Shipped", "0XYZ"))

    again = as_json("import", str(project / ".yoi"), *flags)
    assert (again["created"], again["unchanged"], again["staged"]) == ({}, 10, 0)
    assert contents(project) == before


def test_a_loki_store_keeps_only_the_order_of_actions_and_no_path_or_secret(tmp_path, data):
    episode = {
        "id": "ep-1",
        "timestamp": "2026-03-21T20:38:40Z",
        "agent": "builder",
        "context": {"goal": f"Read /home/{'user'}/shop/plan.md with {made_up_key()}"},
        "action_log": [{"t": 4711, "action": "edit", "target": "a.py"}, {"t": 1, "action": "test"}],
    }
    files = {
        "episodic/2026-03-21/task-1.json": json.dumps(episode),
        "episodic/task-2.json": "{",
        "semantic/patterns.json": json.dumps({"patterns": [{"id": "p1", "pattern": "Pin it"}, 7]}),
        "semantic/anti-patterns.json": json.dumps({"anti_patterns": [{"what_fails": "Sleeps"}]}),
        "skills/ship.json": json.dumps({"name": "Ship", "steps": ["Tag", "Push"]}),
    }
    summary = as_json("import", plant(tmp_path / ".loki" / "memory", files), status=1)
    assert summary["created"] == {"episode": 1, "pattern": 2, "skill": 1}
    assert ["line 1" in p["message"] or "item 2" in p["message"] for p in summary["problems"]] == [
        True
    ] * 2
    record = read("episode", "ep-1")
    assert "1. edit · a.py\n2. test" in record["content"]
    assert (record["claimed_at"], record["sources"][0]["worker_id"]) == (
        episode["timestamp"],
        "builder",
    )
    assert not any(part in bytes_in(data) for part in (b"4711", b"/home/", b"Zq7Zq7"))


CLEAN = note("type: Person\ntags: [ops]\ncreated: 2026-03-01\n", "- [role] On call\n")


@pytest.mark.parametrize(
    "saved",
    [CLEAN.replace("\n", "\r\n"), f"\ufeff{CLEAN}", f"\n\n{CLEAN}"],
    ids=["crlf", "bom", "blank lines"],
)
def test_a_note_as_people_save_it_reads_as_the_clean_one(tmp_path, saved):
    memhost("import", plant(tmp_path / "a", {"My Note.md": CLEAN}), "-w", "a")
    memhost("import", plant(tmp_path / "b", {"My Note.MD": saved}), "-w", "b")
    clean, other = (read("knowledge", "my-note", "-w", name) for name in "ab")
    assert (clean["title"], clean["created_at"]) == ("My Note", "2026-03-01T00:00:00Z")
    assert all(clean[key] == other[key] for key in ("content", "created_at", "facts"))


def test_each_file_that_cannot_be_taken_is_named_and_the_rest_come(tmp_path):
    files = {
        "long.md": "An ordinary sentence. " * 7000,
        "Same name.md": "one",
        "same-name.md": note("sources: [a book]\ncreated: last spring\n"),
        "empty.md": "",
        "schema/Person.md": note(
            "type: schema\nentity: Person\nschema: {role: string}\nsettings: {validation: strict}\n"
        ),
        "person.md": note("type: person\npermalink: people/First\n"),
        ".obsidian/hidden.md": "no",
        "broken.md": note("title: a: b\n"),
        "huge.md": "x" * 300_000,
        "wide.md": "text".encode("utf-16"),
        "laughs.md": note(
            "a0: &a0 [x, x, x]\n"
            + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}, *a{n}]\n" for n in range(15))
        ),
    }
    result = memhost("import", plant(tmp_path / "vault", files), status=1)
    for name, cause in [
        ("broken.md", "line 2"),
        ("huge.md", "at most 200,000"),
        ("wide.md", "not UTF-8"),
        ("laughs.md", "aliases"),
        ("person.md", "`role` is missing"),
        ("same-name.md", "`created` is not a date"),
    ]:
        assert any(name in line and cause in line for line in result.stderr.splitlines()), name
    slugs = ["empty", "long", "people/first", "same-name", "same-name-1"]
    assert names() == [*(f"knowledge/{slug}" for slug in slugs), "schema/schema/person"]
    assert read("knowledge", "long")["content"] == files["long.md"]
    assert read("knowledge", "same-name-1")["metadata"]["original_sources"] == ["a book"]


def test_a_changed_file_updates_its_record_unless_that_was_changed_or_erased_here(tmp_path):
    vault = plant(tmp_path / "v", {"a.md": "one", "b.md": "one more", "c.md": "plum-heron"})
    memhost("import", vault)
    memhost("call", "memory.write", '{"kind": "knowledge", "slug": "b", "content": "mine"}')
    memhost("erase", "--text", "plum-heron", "--yes")
    assert as_json("import", vault)["unchanged"] == 3
    plant(tmp_path / "v", {"a.md": "two", "b.md": "two"})
    summary = as_json("import", vault, status=1)
    assert (summary["updated"], "--replace" in summary["problems"][0]["message"]) == (1, True)
    assert read("knowledge", "b")["content"] == "mine"
    assert "heron" not in read("knowledge", "c")["content"]
    assert "it repeats knowledge/a" in memhost("import", vault, "--replace").stderr


def test_a_path_with_nothing_to_import_says_so(tmp_path):
    assert "no such file" in memhost("import", str(tmp_path / "absent"), status=1).stderr
    assert "no Markdown notes" in memhost("import", str(tmp_path), status=1).stderr


def test_through_a_gateway_it_needs_admin_and_sends_no_path(tmp_path, data):
    project = plant(tmp_path / "shop" / ".yoi", YOI)
    narrow = memhost("token", "create", "--runtime", "ci").stdout.strip()
    with gateway_in_a_thread(data_dir=data) as (url, token):
        assert (
            "admin" in memhost("import", project, "--url", url, "--token", narrow, status=1).stderr
        )
        assert as_json("import", project, "--url", url, "--token", token)["staged"] == 3
        assert (
            as_json("export", str(tmp_path / "out"), "--url", url, "--token", narrow)["records"]
            == 11
        )
    assert tmp_path.name.encode() not in bytes_in(data)


def test_digits_in_a_notes_times_are_a_date_and_no_unix_time(tmp_path):
    times = {"day": "20240301", "minute": "202403010930", "year": "2024"}
    plant(vault := tmp_path / "v", {f"{n}.md": note(f"created: {t}\n") for n, t in times.items()})
    [warning] = [w for w in as_json("import", str(vault))["warnings"] if "date" in w["message"]]
    assert warning["path"].endswith("year.md")
    assert read("knowledge", "day")["created_at"] == "2024-03-01T00:00:00Z"
    assert read("knowledge", "minute")["created_at"] == "2024-03-01T09:30:00Z"


def test_a_link_to_a_file_outside_is_named_and_not_taken(tmp_path):
    plant(
        tmp_path, {"private": "Mine.", "p/a.md": "A.", "p/.yoi/tickets/T/item.md": note("a: b\n")}
    )
    (tmp_path / "p/inner.md").symlink_to("a.md")
    for name in ("outer.md", ".yoi/tickets/T/resolution.md"):
        (tmp_path / "p" / name).symlink_to(tmp_path / "private")
    for flags in ([], ["--notes"]):
        [problem] = as_json("import", str(tmp_path / "p"), *flags, status=1)["problems"]
        assert "leads out" in problem["message"]
    assert names() == ["knowledge/a", "knowledge/inner"]


@pytest.mark.skipif(sys.platform != "linux", reason="other systems allow no such name")
def test_names_that_are_not_utf_8_and_lone_carriage_returns(tmp_path):
    files = {
        "caf\udce9.md": "A.",
        "b\udce9.md": note("a: b: c\n"),
        "mac.md": "---\rtitle: M\r---\r",
    }
    vault = plant(tmp_path / "v", files)
    assert as_json("import", vault, status=1)["created"] == {"knowledge": 2}
    assert as_json("lint", vault, status=1)["errors"] == 1
    assert read("knowledge", "mac")["title"] == "M"


def test_a_namesake_from_another_folder_is_not_silent(tmp_path):
    memhost("import", plant(tmp_path / "a", {"readme.md": "One."}))
    other = plant(tmp_path / "b", {"readme.md": "Two."})
    for flags in (["--dry-run"], []):
        assert "wholly different" in as_json("import", other, *flags)["warnings"][0]["message"]


BLOCK = "<private>Quillon resigns</private>"
COMMENTED = "# <private>\nleaver: Quillon\n# </private>\n"
STAGED = {"source": {"segment_id": "s", "range": [1, 2]}, "requests": [{"intent": f"Go {BLOCK}"}]}


@pytest.mark.parametrize(
    "files",
    [
        {
            "a.md": note(f"title: A {BLOCK}\npermalink: a {BLOCK}\n", f"{BLOCK} Marigold\n"),
            "b.md": note(f"title: B\nrevision: 2\n{COMMENTED}"),
        },
        {
            ".yoi/workspace.toml": '# <private>\nleaver = "Quillon"\n# </private>\n',
            ".yoi/knowledge/rota.md": note(f"description: Rota\n{COMMENTED}", "Marigold\n"),
            ".yoi/tickets/0A/item.md": note("title: Rota\nstate: done\n", BLOCK),
            ".yoi/tickets/0A/thread.md": f"<!-- event: comment author: qa -->\n\n{BLOCK}\n",
            ".yoi/memory/_staging/a.json": json.dumps(STAGED),
        },
        {
            ".loki/memory/episodic/a.json": json.dumps({"id": f"a {BLOCK}", "goal": f"Go {BLOCK}"}),
            ".loki/memory/skills/b.json": json.dumps({"name": "Marigold", "steps": [BLOCK]}),
        },
    ],
    ids=["markdown", "yoi", "loki"],
)
def test_no_import_stores_a_private_block(tmp_path, data, files):
    as_json("import", plant(tmp_path / "shop", files))
    assert b"Marigold" in bytes_in(data)
    assert b"quillon" not in bytes_in(data).lower()
