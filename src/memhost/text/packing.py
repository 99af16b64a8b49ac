"""Pack recalled items into a token budget. It is pure, so a client can repack a context."""

from collections import Counter, defaultdict, deque
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from memhost.text.echo import CLOSING, OPENING, label
from memhost.text.tags import escape_tags
from memhost.text.terms import words
from memhost.text.token_count import estimate_tokens
from memhost.text.truncate import one_line
from memhost.types.observations import seq_in
from memhost.types.recall import ContextItem, ContextLayer, MemoryContext, RetrievalStats, TaskType

CountTokens = Callable[[str], int]

LAYERS: tuple[ContextLayer, ...] = (
    "summary", "requests", "semantic", "procedural", "episodic", "recent"
)  # fmt: skip
WEIGHTS: dict[TaskType, tuple[int, ...]] = {
    "exploration": (2, 2, 5, 1, 3, 1),
    "implementation": (1, 3, 4, 4, 2, 1),
    "debugging": (1, 2, 3, 2, 6, 1),
    "review": (1, 5, 5, 1, 2, 1),
    "refactoring": (1, 3, 6, 2, 2, 1),
}
_AT_THE_START = (2, 6, 1, 1, 1, 8)
_REMARKS, _REMARKS_WEIGHT = "remarks", 3
"""Remarks are packed as a layer and shown as a kind of their own."""
MAX_UNREAD = 1000
_HEADINGS = {
    "summary": "Summary",
    "request": "Standing requests",
    "decision": "Decisions",
    "pattern": "Lessons",
    "skill": "Skills",
    "knowledge": "Knowledge",
    _REMARKS: "Users said (each may have been a one-off)",
    "episode": "Earlier work",
    "observation": "Related turns",
}
SHORTEST_CUT = 24
"""In characters. A shorter cut of a text would say nothing."""
_MIN_FOR_ONE = 90
_MAX_CHARACTERS_A_TOKEN = 8
_DIFFERENT_SHARE = 0.2
_NEGATIONS = frozenset({"no", "not", "never", "t", "without", "ない", "ませ"})


@dataclass
class _Line:
    item: ContextItem
    shown: str
    """The item's text, possibly truncated."""
    rendered: str
    tokens: int


def pack(
    candidates: Sequence[ContextItem],
    workspace_id: str,
    budget: int,
    task_type: TaskType,
    count: CountTokens = estimate_tokens,
    *,
    at_start: bool = False,
    unread: int = 0,
) -> MemoryContext:
    """Pack candidates, given best first, into a context. Other workspaces' items are labelled.

    `at_start` favours standing records. With `unread`, a line asks for a reflection, if it fits.
    """
    numbers = (*(_AT_THE_START if at_start else WEIGHTS[task_type]), _REMARKS_WEIGHT)
    weights = dict(zip((*LAYERS, _REMARKS), numbers, strict=True))
    queues = {layer: deque(c for c in candidates if _layer(c) == layer) for layer in weights}
    weights = {layer: weight for layer, weight in weights.items() if queues[layer]}
    packer = _Packer(workspace_id, budget, count, unread)
    # First each layer gets one item: within its share, or failing that in what the others left.
    room = packer.room
    shares = {layer: room * weight // sum(weights.values()) for layer, weight in weights.items()}
    for layer, share in [*shares.items(), *dict.fromkeys(shares, room).items()]:
        fitting = (item for item in queues[layer] if packer.add(item, min(share, packer.room)))
        if not packer.used[layer] and (first := next(fitting, None)):
            queues[layer].remove(first)
    packer.lengthen(shares)
    packer.lengthen(dict.fromkeys(shares, room))
    # Then serve the layer furthest under its share, so that unused shares pass to the others.
    while waiting := [layer for layer in weights if queues[layer]]:
        layer = min(waiting, key=lambda layer: packer.used[layer] / weights[layer])
        packer.add(queues[layer].popleft())
    # A tokenizer may count the whole as more than its lines.
    while count(text := packer.render(candidates)) > budget and packer.lines:
        packer.lines.pop()

    def shown(*layers: str) -> list[ContextItem]:
        lines = (line for line in packer.in_order(candidates) if _layer(line.item) in layers)
        return [line.item.model_copy(update={"text": line.shown}) for line in lines]

    summaries = shown("summary")
    return MemoryContext(
        text=text,
        estimated_tokens=count(text) if text else 0,
        token_budget=budget,
        task_type=task_type,
        summary=next(iter(summaries), None),
        standing_requests=shown("requests"),
        applicable_patterns=summaries[1:] + shown("semantic", "recent"),
        suggested_skills=shown("procedural"),
        relevant_episodes=shown("episodic"),
        remarks=shown(_REMARKS),
        unread=unread if packer.notice else 0,
        retrieval_stats=RetrievalStats(
            candidates=Counter(item.layer for item in candidates),
            included=Counter(line.item.layer for line in packer.lines),
            shortened=sum(line.shown != line.item.text for line in packer.lines),
            duplicates=len(packer.duplicates),
        ),
    )


def refit(
    known: MemoryContext, workspace_id: str, budget: int, count: CountTokens, *, at_start: bool
) -> MemoryContext:
    """Pack a context again with another budget or token counter."""
    fitted = pack(
        known.items,
        workspace_id,
        budget,
        known.task_type,
        count,
        at_start=at_start,
        unread=known.unread,
    )
    return fitted.model_copy(update={"left_out": known.left_out, "warnings": known.warnings})


def _layer(item: ContextItem) -> str:
    return _REMARKS if item.is_remark else item.layer


def _section(item: ContextItem) -> str:
    return _REMARKS if item.is_remark else item.kind


def _headings_of(item: ContextItem) -> list[str]:
    """Return an item's headings. Remarks share a date, as labels would double their size."""
    heading = f"## {_HEADINGS[_section(item)]}"
    return [heading, f"{item.at.date()}:"] if item.is_remark else [heading]


def _notice(unread: int) -> str:
    number = f"{unread:,}{'+' * (unread >= MAX_UNREAD)}"
    return f"{number} past turns are unread. When you have a moment, call MemoryReflect on them."


class DistinctTexts:
    """A set of texts that rejects near-duplicates."""

    def __init__(self) -> None:
        self._texts: list[tuple[list[str], frozenset[str]]] = []
        self._with_key = defaultdict[str, list[int]](list)

    def __len__(self) -> int:
        return len(self._texts)

    def add(self, text: str) -> bool:
        """Add the text and return True, unless it nearly equals an earlier one."""
        in_order = words(text) or [text]
        terms = frozenset(in_order)
        # Texts that are nearly equal share one of their longest words, so few need comparing.
        longest = sorted(terms, key=lambda word: (-len(word), word))
        keys = longest[: int(_DIFFERENT_SHARE * len(terms)) + 1]
        for number in {number for key in keys for number in self._with_key[key]}:
            their_order, theirs = self._texts[number]
            if _nearly_equal(terms, theirs) and not _two_are_swapped(in_order, their_order):
                return False
        for key in keys:
            self._with_key[key].append(len(self._texts))
        self._texts.append((in_order, terms))
        return True


def _nearly_equal(one: frozenset[str], other: frozenset[str]) -> bool:
    """Return whether few words differ, and none of those is a number or a negation."""
    shared = len(one & other)
    either = len(one) + len(other) - shared
    return either - shared <= _DIFFERENT_SHARE * either and not any(
        word in _NEGATIONS or not word.isalpha() or "不" in word for word in one ^ other
    )


def _two_are_swapped(one: list[str], other: list[str]) -> bool:
    """Detect swapped words, as in "tabs, not spaces" and "spaces, not tabs"."""
    changes = [pair for pair in zip(one, other, strict=False) if pair[0] != pair[1]]
    return len(changes) == 2 and changes[0] == changes[1][::-1]


class _Packer:
    def __init__(self, workspace_id: str, budget: int, count: CountTokens, unread: int) -> None:
        self.lines: list[_Line] = []
        self.room = budget - count(f"{OPENING}\n{CLOSING}")
        self.notice: list[str] = []
        if unread and (cost := count(f"{_notice(unread)}\n")) <= self.room // 4:
            self.notice, self.room = [_notice(unread)], self.room - cost
        self.used = Counter[str]()
        self.duplicates: set[int] = set()
        self._workspace_id, self._count = workspace_id, count
        self._max_item_tokens = max(budget // 3, _MIN_FOR_ONE)
        self._headings: set[str] = set()
        self._distinct = DistinctTexts()

    def add(self, item: ContextItem, share: int | None = None) -> bool:
        """Add the item if it fits. With a `share`, cut it short to leave room for other layers."""
        headings = _headings_of(item)
        heading = sum(self._count(f"{one}\n") for one in headings if one not in self._headings)
        room = (self.room if share is None else share) - heading
        # Avoid cutting a remark: it is short already, and a part may change its meaning.
        line = self._cut(item, self._max_item_tokens if share is None or item.is_remark else 0)
        if line.tokens > room and len(item.text) < 2 * SHORTEST_CUT and not item.is_remark:
            line = self._cut(item, room)  # whole, it may cost less than with an ellipsis
        if line.tokens > room:
            return False
        if not self._distinct.add(item.text):
            self.duplicates.add(id(item))
            return False
        self.lines.append(line)
        self._headings.update(headings)
        self._charge(item, heading + line.tokens)
        return True

    def lengthen(self, shares: Mapping[str, int]) -> None:
        """Extend truncated lines, shortest first, so that as many as possible are whole."""
        for at, line in sorted(enumerate(self.lines), key=lambda pair: len(pair[1].item.text)):
            spare = min(self.room, shares[_layer(line.item)] - self.used[_layer(line.item)])
            if line.shown != line.item.text and spare > 0:
                longer = self._cut(line.item, min(self._max_item_tokens, line.tokens + spare))
                if len(longer.shown) >= len(line.shown) and longer.tokens - line.tokens <= spare:
                    self.lines[at] = longer
                    self._charge(line.item, longer.tokens - line.tokens)

    def _charge(self, item: ContextItem, tokens: int) -> None:
        self.room -= tokens
        self.used[_layer(item)] += tokens

    def _cut(self, item: ContextItem, tokens: int) -> _Line:
        """Render the item within `tokens`, or else as short as possible."""
        origin = "" if item.workspace_id == self._workspace_id else f"@{item.workspace_id}"
        name = label(item.kind, item.slug + origin, item.at.date().isoformat())
        opening = ">" if item.is_remark else f"- {name}"
        length = max(SHORTEST_CUT, min(len(item.text), tokens * _MAX_CHARACTERS_A_TOKEN))
        while True:
            shown = one_line(item.text, length)
            rendered = f"{opening} {escape_tags(shown)}"
            cost = self._count(f"{rendered}\n")
            if cost <= tokens or length == SHORTEST_CUT:
                return _Line(item, shown, rendered, cost)
            length = max(SHORTEST_CUT, length * max(tokens, 0) // cost - 1)

    def in_order(self, candidates: Sequence[ContextItem]) -> list[_Line]:
        ranks = {id(item): rank for rank, item in enumerate(candidates)}
        return sorted(self.lines, key=lambda line: ranks[id(line.item)])

    def render(self, candidates: Sequence[ContextItem]) -> str:
        lines, body, seen = self.in_order(candidates), list[str](), set[str]()
        for name in _HEADINGS:
            section = [line for line in lines if _section(line.item) == name]
            if name == _REMARKS:  # in order of time, so that a change of mind reads as one
                section.sort(
                    key=lambda line: (line.item.at.date(), line.item.at, seq_in(line.item.slug))
                )
            for line in section:
                headings = [one for one in _headings_of(line.item) if one not in seen]
                seen.update(headings)
                body += [*headings, line.rendered]
        body += self.notice
        return "\n".join([OPENING, *body, CLOSING]) if body else ""
