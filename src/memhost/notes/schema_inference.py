"""Count how notes use their fields, to infer a schema or measure drift from one."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from memhost.notes.front_matter import Note
from memhost.notes.picoschema import Schema, can_declare
from memhost.text.truncate import one_line
from memhost.types.schemas import Drift, FieldSource, Frequency, Inference

REQUIRED_FROM, NEW_FROM, DROPPED_BELOW = 0.95, 0.25, 0.10
_SAMPLES = 5


class Target(NamedTuple):
    record_id: int
    type: str


class Usage(NamedTuple):
    notes: int
    frequencies: list[Frequency]
    """Most common first."""


@dataclass
class _FieldCounts:
    notes: int = 0
    repeating: int = 0
    samples: list[str] = field(default_factory=list)
    target_types: Counter[str] = field(default_factory=Counter)

    def add(self, values: list[str]) -> None:
        self.notes += 1
        self.repeating += len(values) > 1
        if len(self.samples) < _SAMPLES:
            self.samples = list(dict.fromkeys(self.samples + values))[:_SAMPLES]


def survey(notes: Iterable[Note], resolve: Callable[[str], Target | None]) -> Usage:
    counts: dict[tuple[FieldSource, str], _FieldCounts] = defaultdict(_FieldCounts)
    total = 0
    for note in notes:
        total += 1
        values: dict[tuple[FieldSource, str], list[str]] = defaultdict(list)
        for fact in note.facts:
            values["fact", fact.category].append(fact.content)
        # Two spellings of one target count as one relation.
        distinct = {(r.type, resolve(r.target) or r.target): r.target for r in note.relations}
        for (label, target), written in distinct.items():
            values["relation", label].append(written)
            if isinstance(target, Target):
                counts["relation", label].target_types[target.type] += 1
        for key, found in values.items():
            counts[key].add(found)
    frequencies = [
        Frequency(
            name=name,
            source=source,
            count=field_counts.notes,
            share=field_counts.notes / total,
            is_array=2 * field_counts.repeating > field_counts.notes,
            samples=[one_line(sample, 200) for sample in field_counts.samples],
            target_type=next((name for name, _ in field_counts.target_types.most_common(1)), None),
        )
        for (source, name), field_counts in counts.items()
    ]
    return Usage(total, sorted(frequencies, key=lambda one: -one.count))


def infer(note_type: str, usage: Usage, threshold: float) -> Inference:
    by_name: dict[str, Frequency] = {}
    for one in usage.frequencies:  # a schema has a name once, as a fact or as a relation
        by_name.setdefault(one.name, one)
    common = [one for one in by_name.values() if one.share >= min(threshold, REQUIRED_FROM)]
    kept = [one for one in common if can_declare(one.name)]
    front_matter = {
        "title": note_type,
        "type": "schema",
        "entity": note_type,
        "version": 1,
        "schema": {_key(one): _declarable_type(one) for one in kept},
        "settings": {"validation": "warn"},
    }
    return Inference(
        note_type=note_type,
        notes_analyzed=usage.notes,
        required=sorted(one.name for one in kept if one.share >= REQUIRED_FROM),
        optional=sorted(one.name for one in kept if one.share < REQUIRED_FROM),
        excluded=sorted(by_name.keys() - {one.name for one in kept}),
        arrays=sorted(one.name for one in kept if one.is_array),
        suggested_schema={_key(one): _type(one) for one in kept},
        frequencies=usage.frequencies,
        content=Note(front_matter, f"\n# {note_type}\n").render() if kept else None,
    )


def _key(one: Frequency) -> str:
    return one.name + "?" * (one.share < REQUIRED_FROM) + "(array)" * one.is_array


def _type(one: Frequency) -> str:
    target = one.target_type or "note"
    return "string" if one.source == "fact" else target[0].upper() + target[1:]


def _declarable_type(one: Frequency) -> str:
    """Return a type that parses back: a relation needs a capital letter, which 人物 lacks."""
    name = _type(one)
    return name if one.source == "fact" or name[0].isupper() else f"Note, {name}"


def diff(schema: Schema, usage: Usage) -> Drift:
    fields = [one for one in schema.fields if one.source != "front_matter" and usage.notes]
    declared = {(one.source, one.name): one for one in fields}
    seen = {(one.source, one.name): one for one in usage.frequencies}
    unseen = [Frequency(source=key[0], name=key[1]) for key in declared if key not in seen]
    new, dropped, changed = set[str](), set[str](), set[str]()
    for one in (frequencies := usage.frequencies + unseen):
        if (declaration := declared.get((one.source, one.name))) is None:
            if one.share >= NEW_FROM:
                new.add(one.name)
            continue
        if one.share < DROPPED_BELOW:
            dropped.add(one.name)
        if one.count and one.is_array != declaration.is_array:
            changed.add(one.name)
    return Drift(
        schema_entity=schema.entity,
        notes_analyzed=usage.notes,
        new_fields=sorted(new),
        dropped_fields=sorted(dropped),
        cardinality_changes=sorted(changed),
        frequencies=frequencies,
    )
