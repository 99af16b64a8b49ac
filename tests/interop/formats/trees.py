"""Small stores, written for these tests."""

import json

TIMES = "created_at: 2026-01-02T03:04:05Z\nupdated_at: 2026-02-03T04:05:06Z\n"
SOURCE = {"segment_id": "seg-1", "range": [1, 4]}
INVOKED = "model_invokation: true\nuser_invocable: true\n"


def note(front_matter, body="Text.\n"):
    return f"---\n{front_matter}---\n{body}"


def decision(more="status: open\n", body="Use a lease.\n", sources=(SOURCE,)):
    return note(f"{TIMES}sources: {json.dumps(sources)}\n{more}", body)


YOI = {
    "workspace.toml": 'workspace_id = "w-1"\ndisplay_name = "Shop"\n',
    "memory/summary.md": note("updated_at: 2026-02-01T00:00:00Z\n", "A shop.\n"),
    "memory/decisions/lease.md": decision(),
    "memory/decisions/file-lock.md": decision("status: replaced\nreplaced_by: lease\n", "Lock.\n"),
    "memory/requests/language.md": decision("", "日本語で書く。\n"),
    "knowledge/greeting.md": note(
        f"{TIMES}kind: policy\ndescription: Greet briefly\n{INVOKED}last_sources: []\n"
    ),
    "workflow/release.md": note(f"description: Release\n{INVOKED}requires: []\n"),
    "objectives/0OBJ/item.md": note(
        f"title: Speed\nstate: active\n{TIMES}linked_tickets: [0ABC]\n"
    ),
    "tickets/0ABC/item.md": note(f"title: Cache\nstate: done\n{TIMES}", "Add a cache.\n"),
    "tickets/0ABC/thread.md": "<!-- event: comment author: qa -->\n\nLooks right.\n",
    "tickets/0ABC/resolution.md": "Shipped.\n",
    "tickets/0ABC/artifacts/report.md": "All green.\n",
    "tickets/0ABC/artifacts/relations.json": '[{"kind": "depends_on", "target": "0XYZ"}]',
    "memory/_staging/a.json": json.dumps(
        {"source": SOURCE, "requests": [{"intent": "Keep logs short"}]}
    ),
    "memory/_staging/b.json": json.dumps({"source": {"session_id": "s", "range": [0, 1]}}),
    "memory/_staging/c.json": '{"source": {"segm',
    "memory/_logs/x.jsonl": "{}\n",
}


def plant(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return str(folder)


def contents(folder):
    return {str(p.relative_to(folder)): p.read_bytes() for p in folder.rglob("*") if p.is_file()}
