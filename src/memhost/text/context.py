"""Fitting recalled items into a token budget. It is pure, so a client can do it again."""

from collections import Counter, defaultdict, deque
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from memhost.model.recall import ContextItem, ContextLayer, MemoryContext, RetrievalStats, TaskType
from memhost.text.recalled import CLOSING, OPENING, defuse, label
from memhost.text.terms import words
from memhost.text.tokens import estimate_tokens
from memhost.text.truncate import one_line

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
SHORTEST_CUT = 24
"""Characters. Any less of a text would say nothing."""
_LEAST_FOR_ONE = 90
_MOST_CHARACTERS_A_TOKEN = 8
_DIFFERENT_SHARE = 0.2
_NEGATIONS = frozenset({"no", "not", "never", "t", "without", "ない", "ませ"})


@dataclass
class _Line:
    item: ContextItem
    shown: str
    """Its text, perhaps cut."""
    rendered: str
    tokens: int


def pack(
    candidates: Sequence[ContextItem],
    workspace_id: str,
    budget: int,
    task_type: TaskType,
    count: CountTokens = estimate_tokens,
) -> MemoryContext:
    """Candidates come best first. Those of other workspaces are labelled with theirs."""
    queues = {layer: deque(c for c in candidates if c.layer == layer) for layer in LAYERS}
    weights = {name: w for name, w in zip(LAYERS, WEIGHTS[task_type], strict=True) if queues[name]}
    page = _Page(workspace_id, budget, count)
    # First each layer gets one item: within its share, or failing that in what the others left.
    room = page.room
    shares = {layer: room * weight // sum(weights.values()) for layer, weight in weights.items()}
    for layer, share in [*shares.items(), *dict.fromkeys(shares, room).items()]:
        fitting = (item for item in queues[layer] if page.add(item, min(share, page.room)))
        if not page.used[layer] and (first := next(fitting, None)):
            queues[layer].remove(first)
    page.lengthen(shares)
    page.lengthen(dict.fromkeys(shares, room))
    # Then whichever is furthest under its share goes next, so an unused share passes on.
    while waiting := [layer for layer in weights if queues[layer]]:
        layer = min(waiting, key=lambda layer: page.used[layer] / weights[layer])
        page.add(queues[layer].popleft())
    # A tokenizer may count the whole as more than its lines.
    while count(text := page.render(candidates)) > budget and page.lines:
        page.lines.pop()

    def shown(*layers: ContextLayer) -> list[ContextItem]:
        lines = (line for line in page.in_order(candidates) if line.item.layer in layers)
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
        retrieval_stats=RetrievalStats(
            candidates=Counter(item.layer for item in candidates),
            included=Counter(line.item.layer for line in page.lines),
            shortened=sum(line.shown != line.item.text for line in page.lines),
            duplicates=len(page.duplicates),
        ),
    )


class Said:
    """Texts, without those that say the same as an earlier one."""

    def __init__(self) -> None:
        self._texts: list[tuple[list[str], frozenset[str]]] = []
        self._with_key = defaultdict[str, list[int]](list)

    def __len__(self) -> int:
        return len(self._texts)

    def add(self, text: str) -> bool:
        """Whether it is news."""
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
    """Another number or a negation is no small difference."""
    shared = len(one & other)
    either = len(one) + len(other) - shared
    return either - shared <= _DIFFERENT_SHARE * either and not any(
        word in _NEGATIONS or not word.isalpha() or "不" in word for word in one ^ other
    )


def _two_are_swapped(one: list[str], other: list[str]) -> bool:
    """As in "tabs, not spaces" and "spaces, not tabs"."""
    changes = [pair for pair in zip(one, other, strict=False) if pair[0] != pair[1]]
    return len(changes) == 2 and changes[0] == changes[1][::-1]


class _Page:
    def __init__(self, workspace_id: str, budget: int, count: CountTokens) -> None:
        self.lines: list[_Line] = []
        self.room = budget - count(f"{OPENING}\n{CLOSING}")
        self.used = Counter[ContextLayer]()
        self.duplicates: set[int] = set()
        self._workspace_id, self._count = workspace_id, count
        self._most_for_one = max(budget // 3, _LEAST_FOR_ONE)
        self._kinds: set[str] = set()
        self._said = Said()

    def add(self, item: ContextItem, share: int | None = None) -> bool:
        """Within a share it starts as short as it can be, to leave room for the other layers."""
        heading = 0 if item.kind in self._kinds else self._count(f"## {_HEADINGS[item.kind]}\n")
        room = (self.room if share is None else share) - heading
        line = self._cut(item, self._most_for_one if share is None else 0)
        if line.tokens > room and len(item.text) < 2 * SHORTEST_CUT:
            line = self._cut(item, room)  # whole, it may cost less than with an ellipsis
        if line.tokens > room:
            return False
        if not self._said.add(item.text):
            self.duplicates.add(id(item))
            return False
        self.lines.append(line)
        self._kinds.add(item.kind)
        self._charge(item, heading + line.tokens)
        return True

    def lengthen(self, shares: Mapping[ContextLayer, int]) -> None:
        """The shortest first, so that as many as can be are whole."""
        for at, line in sorted(enumerate(self.lines), key=lambda pair: len(pair[1].item.text)):
            spare = min(self.room, shares[line.item.layer] - self.used[line.item.layer])
            if line.shown != line.item.text and spare > 0:
                longer = self._cut(line.item, min(self._most_for_one, line.tokens + spare))
                if len(longer.shown) >= len(line.shown) and longer.tokens - line.tokens <= spare:
                    self.lines[at] = longer
                    self._charge(line.item, longer.tokens - line.tokens)

    def _charge(self, item: ContextItem, tokens: int) -> None:
        self.room -= tokens
        self.used[item.layer] += tokens

    def _cut(self, item: ContextItem, tokens: int) -> _Line:
        """Within that many tokens, or else as short as it can be."""
        origin = "" if item.workspace_id == self._workspace_id else f"@{item.workspace_id}"
        name = label(item.kind, item.slug + origin, item.at.date().isoformat())
        length = max(SHORTEST_CUT, min(len(item.text), tokens * _MOST_CHARACTERS_A_TOKEN))
        while True:
            shown = one_line(item.text, length)
            rendered = f"- {name} {defuse(shown)}"
            cost = self._count(f"{rendered}\n")
            if cost <= tokens or length == SHORTEST_CUT:
                return _Line(item, shown, rendered, cost)
            length = max(SHORTEST_CUT, length * max(tokens, 0) // cost - 1)

    def in_order(self, candidates: Sequence[ContextItem]) -> list[_Line]:
        ranks = {id(item): rank for rank, item in enumerate(candidates)}
        return sorted(self.lines, key=lambda line: ranks[id(line.item)])

    def render(self, candidates: Sequence[ContextItem]) -> str:
        lines, body = self.in_order(candidates), []
        for kind, heading in _HEADINGS.items():
            if section := [line.rendered for line in lines if line.item.kind == kind]:
                body += [f"## {heading}", *section]
        return "\n".join([OPENING, *body, CLOSING]) if body else ""
