"""`recall.context`: the summary, the standing requests and what bears on the task, in a budget."""

from collections.abc import Iterator
from itertools import islice, zip_longest
from typing import NamedTuple

from memhost.model.observations import StoredObservation
from memhost.model.recall import ContextRequest, MemoryContext
from memhost.model.records import SUMMARY_SLUG
from memhost.notes.body import as_prose
from memhost.service import query, summary
from memhost.service.call import Call
from memhost.service.observations import seq_of
from memhost.service.shelf import Shelf, Shelved
from memhost.store.transaction import Transaction, marks
from memhost.text.recalled import CLOSING, OPENING, defuse, label
from memhost.text.terms import snippet
from memhost.text.tokens import estimate_tokens
from memhost.text.truncate import one_line

_CANDIDATES = 20
_LATEST = 10
_REQUESTS = 100
_EPISODES = 5
_TURNS = 5
_SMALLEST_SHARE = 90
_LARGEST_SHARE = 500
_SHORTEST_TEXT = 24
_HEADINGS = {
    "summary": "Summary",
    "request": "Standing requests",
    "decision": "Decisions",
    "pattern": "Lessons",
    "skill": "Skills",
    "knowledge": "Knowledge",
    "episode": "Earlier work",
    "observation": "Related turns",
}


class Item(NamedTuple):
    heading: str
    label: str
    text: str
    name: tuple[str, str] | None = None
    """Of a record."""


def context(call: Call, request: ContextRequest) -> MemoryContext:
    layers = _layers(call.tx, request.query.strip())
    text = _pack(layers, request.token_budget)
    call.reads.extend({i.name for layer in layers for i in layer if i.name and i.label in text})
    return MemoryContext(
        text=text,
        estimated_tokens=estimate_tokens(text),
        token_budget=request.token_budget,
        task_type=request.task_type,
    )


def _layers(tx: Transaction, task: str) -> list[list[Item]]:
    """Each layer's items, best first. Replaced records are never among them."""
    shelf = Shelf(tx)
    written = shelf.find("summary", SUMMARY_SLUG)

    def matching(*kinds: str) -> list[Shelved]:
        found = query.find_records(tx, task, kinds, _CANDIDATES)
        return [record for match, _ in found if (record := _current(shelf, match))]

    layers = [
        [written] if written and not written.deleted and written.note.body.strip() else [],
        matching("decision", "request", "pattern", "skill", "knowledge"),
        shelf.latest("request", _REQUESTS),
        shelf.latest("decision", _LATEST),
        matching("episode")[:_EPISODES],
        shelf.latest("pattern", _LATEST),
    ]
    return [[_item(record, task) for record in layer] for layer in layers] + [[*_turns(tx, task)]]


def _current(shelf: Shelf, record: Shelved | None) -> Shelved | None:
    """Whoever asks about what was replaced needs what replaced it."""
    while record and record.status == "replaced":
        record = shelf.replacement(record)
    return record if record and not record.deleted else None


def _item(record: Shelved, task: str) -> Item:
    text = as_prose(record.note.body) or record.title
    if record.kind in ("skill", "knowledge"):
        text = f"{record.title}: {snippet(text, task, 1500)}"
    return Item(
        _HEADINGS.get(record.kind, "Knowledge"),
        summary.label_of(record),
        text,
        (record.kind, record.slug),
    )


def _turns(tx: Transaction, task: str) -> Iterator[Item]:
    """Turns that no record speaks for. Those that one does may be out of date."""
    found = [observation for observation, _ in query.find_observations(tx, task, _CANDIDATES)]
    ids = [observation.observation_id for observation in found]
    cited = tx.column(
        f"SELECT observation_id FROM sources WHERE observation_id IN ({marks(ids)})", *ids
    )
    unspoken = (o for o in found if o.observation_id not in cited and not _is_muted(tx, o))
    for observation in islice(unspoken, _TURNS):
        role, passage = query.best_passage(observation, task)
        # Tool output is no one's word, and may be addressed to whichever model reads it.
        if role != "tool":
            name = label("observation", observation.observation_id, _date(observation))
            text = f"{role}: {snippet(passage, task, query.EXCERPT_CHARACTERS)}"
            yield Item(_HEADINGS["observation"], name, text)


def _is_muted(tx: Transaction, o: StoredObservation) -> bool:
    select = "SELECT 1 FROM muted WHERE runtime_id = ? AND worker_id = ? AND last_seq >= ?"
    return bool(tx.value(select, o.runtime_id, o.worker_id, seq_of(o)))


def _date(observation: StoredObservation) -> str:
    return observation.claimed_at.date().isoformat()


def _pack(layers: list[list[Item]], budget: int) -> str:
    """The layers take turns, so none starves another and an unused share passes on."""
    room = budget - estimate_tokens(f"{OPENING}\n{CLOSING}")
    share = min(max(budget // 3, _SMALLEST_SHARE), _LARGEST_SHARE)
    sections: dict[str, list[str]] = {heading: [] for heading in _HEADINGS.values()}
    seen = set()
    for item in (item for rank in zip_longest(*layers) for item in rank if item):
        if item.text in seen:
            continue
        lines = sections[item.heading]
        heading_cost = 0 if lines else estimate_tokens(f"## {item.heading}\n")
        if line := _line(item, share, room - heading_cost):
            seen.add(item.text)
            lines.append(line)
            room -= heading_cost + estimate_tokens(f"{line}\n")
    body = [f"## {heading}\n" + "\n".join(lines) for heading, lines in sections.items() if lines]
    return "\n".join([OPENING, *body, CLOSING]) if body else ""


def _line(item: Item, share: int, room: int) -> str | None:
    """The item on one line, cut to its share of the budget; None if that does not fit."""
    length = min(len(item.text) + 1, share * 4)
    while True:
        line = f"- {item.label} {defuse(one_line(item.text, length))}"
        cost = estimate_tokens(f"{line}\n")
        if cost <= share or length <= _SHORTEST_TEXT:
            return line if cost <= room else None
        length = length * 4 // 5
