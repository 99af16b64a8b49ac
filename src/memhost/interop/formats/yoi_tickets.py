"""A `.yoi` ticket's files, as one record's content and back."""

import json
from pathlib import Path

from memhost.interop.formats.reader import json_of, leads_out, text_of, unreadable
from memhost.notes.front_matter import Note, as_text
from memhost.notes.tickets import TicketNote, parse_thread, render_thread
from memhost.types.diagnostics import MemhostError

_RELATIONS = "artifacts/relations.json"


def content_of(folder: Path, item: Note) -> str:
    def text(name: str) -> str | None:
        try:
            if leads_out(folder / name, folder):
                raise unreadable("it is a link that leads out of the folder; copy the file in")
            return text_of(folder / name) if (folder / name).exists() else None
        except MemhostError as error:
            raise unreadable(f"{name}: {error.message}") from None

    events = parse_thread(text("thread.md") or "")
    relations = _relations(folder / _RELATIONS) if (text(_RELATIONS) or "").strip() else ()
    return TicketNote(
        item.front_matter, item.body, events, text("resolution.md"), relations
    ).render()


def _relations(path: Path) -> tuple[dict[str, str], ...]:
    try:
        document = json_of(path)
        listed = document["relations"] if isinstance(document, dict) else document
        return tuple(
            {"kind": one["kind"], "target": one["target"]}
            | {key: as_text(value) for key, value in one.items() if key != "ticket_id"}
            for one in listed
        )
    except MemhostError as error:
        raise unreadable(f"{_RELATIONS}: {error.message}") from None
    except (TypeError, LookupError, RecursionError):
        raise unreadable(
            f"{_RELATIONS}: each of its `relations` needs `kind` and `target`"
        ) from None


def files_beside_the_item(ticket_id: str, ticket: TicketNote) -> dict[str, str]:
    files = {"thread.md": render_thread(ticket.events)}
    if ticket.resolution is not None:
        files["resolution.md"] = ticket.resolution
    if relations := [{"ticket_id": ticket_id} | as_text(one) for one in ticket.relations]:
        document = {"version": 1, "relations": relations}
        files[_RELATIONS] = json.dumps(document, ensure_ascii=False, indent=2) + "\n"
    return files
