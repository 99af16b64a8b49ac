import json
import os
from itertools import count

from hypothesis import given, settings
from hypothesis import strategies as st

import memhost as library
from memhost.interop.formats import markdown
from memhost.interop.formats.writer import export_markdown
from memhost.notes.front_matter import Note
from memhost.notes.slugs import slug_problem
from tests.builders import PAUSED
from tests.cli.commands import EXAMPLES, as_json, memhost
from tests.interop.formats.trees import YOI, contents, plant

AWKWARD = [
    "Cache: when to flush",
    "no",
    "2026-03-01",
    "#ops",
    "---\nrule\n---\n",
    "-->",
    "\n<!-- memhost\n{}\n-->\n",
]
TEXTS = st.sampled_from(AWKWARD) | st.text(
    st.characters(exclude_categories=["Cs", "Cc"]), max_size=30
)
SEGMENTS = st.sampled_from(
    ["a", "a.md", "...", ".git", "con", "node_modules", "設計" * 30, "é", "x."]
)
SLUGS = (
    st.lists(SEGMENTS, min_size=1, max_size=3).map("/".join).filter(lambda s: not slug_problem(s))
)


def test_any_records_come_back_the_same(tmp_path, data):
    numbers = count()

    @settings(max_examples=25)
    @given(
        st.dictionaries(
            st.tuples(st.sampled_from(["knowledge", "skill"]), SLUGS),
            st.tuples(TEXTS, TEXTS, TEXTS),
            min_size=1,
            max_size=5,
        )
    )
    def holds(records):
        folder = tmp_path / str(next(numbers)) / "out"
        given = [
            {
                "kind": kind,
                "slug": slug,
                "content": Note({"title": title}, text).render(),
                "sources": [{"quote": quote}],
            }
            for (kind, slug), (title, text, quote) in records.items()
        ]
        assert {item.outcome for item in memory.import_records(given).items} == {"created"}
        before = memory.export_records().items
        export_markdown(folder, before)
        memory.delete_workspace()
        memory.import_records([record for file in markdown.read(folder) for record in file.records])
        assert sorted(memory.export_records().items, key=repr) == sorted(before, key=repr)
        assert os.listdir(folder.parent) == ["out"]  # noqa: PTH208
        memory.delete_workspace()

    with library.connect(data_dir=data, config=PAUSED) as memory:
        holds()


def test_titles_that_yaml_would_misread_come_back_as_the_same_strings(tmp_path):
    with library.connect("a") as memory:
        for number, title in enumerate(AWKWARD[:4]):
            memory.write(
                "knowledge", f"n{number}", "---\n---\n---\nA body that starts with a rule\n---\n"
            )
            memory.edit("knowledge", f"n{number}", metadata={"title": title})
    memhost("export", str(tmp_path / "out"), "-w", "a")
    (broken := tmp_path / "out/knowledge/n0.md").write_text(
        text := broken.read_text().replace("'", "")
    )
    assert "n0.md: the front matter" in memhost("import", str(tmp_path / "out"), status=1).stderr
    assert broken.read_text() == text
    assert [head["title"] for head in as_json("list")["items"]] == AWKWARD[1:4]
    memhost("export", str(tmp_path / "out"), "-w", "a")
    memhost("import", str(tmp_path / "out"))
    record = as_json("show", "knowledge", "n0")
    assert record["title"] == AWKWARD[0]
    assert record["content"].endswith("\n---\n---\nA body that starts with a rule\n---\n")


def test_a_second_export_changes_only_what_changed_and_only_its_own_files(tmp_path):
    memhost("ingest", EXAMPLES)
    first = as_json("export", out := plant(tmp_path / "out", {"decision/mine.md": "Not yours"}))
    memhost("import", out, "-w", "copy")
    memhost("export", str(tmp_path / "copy"), "-w", "copy")
    assert contents(tmp_path / "copy").items() > {
        i for i in contents(tmp_path / "out").items() if "mine" not in i[0]
    }
    memhost("call", "memory.delete", '{"kind": "decision", "slug": "api-port-8080"}')
    memhost("call", "memory.write", '{"kind": "decision", "slug": "mine", "content": "Clash"}')
    second = as_json("export", out, status=1)
    assert (second["records"], second["written"], second["removed"]) == (first["records"] - 1, 0, 1)
    assert (tmp_path / "out/decision/mine.md").read_text() == "Not yours"
    assert "no records" in memhost("export", out, "-w", "typo", status=1).stderr


def test_no_link_leads_an_export_out_of_its_folder(tmp_path):
    memhost("call", "memory.write", '{"kind": "skill", "slug": "a/b", "content": "x"}')
    (tmp_path / "out/skill").mkdir(parents=True)
    (tmp_path / "elsewhere").mkdir()
    (tmp_path / "out/skill/a").symlink_to(tmp_path / "elsewhere")
    assert "leads out" in memhost("export", str(tmp_path / "out"), status=1).stderr
    assert contents(tmp_path / "elsewhere") == {}


def test_the_yoi_layout_passes_its_own_lint_and_imports_back(tmp_path):
    def held(workspace):
        with library.connect(workspace) as memory:
            return {(r.kind, r.slug): r.content for r in memory.export_records().items}

    memhost(
        "import", plant(tmp_path / ".yoi", {n: t for n, t in YOI.items() if "staging" not in n})
    )
    memhost("export", str(tmp_path / "out"), "--format", "yoi")
    memhost("import", str(tmp_path / "out"), "-w", "back")
    assert held("back") == held("default")

    memhost("ingest", EXAMPLES)
    memhost("call", "memory.write", json.dumps({"kind": "skill", "slug": "設計/a", "content": "x"}))
    assert "--yes" in memhost("export", str(tmp_path / "out"), "--format", "yoi", status=1).stderr
    memhost("export", str(tmp_path / "out"), "--format", "yoi", "--yes")
    report = as_json("lint", str(tmp_path / "out"))
    assert (report["errors"], report["records"]) == (0, len(held("default")))
