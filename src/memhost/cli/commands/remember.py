"""`memhost remember`: writes down one rule, decision or fact."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Literal, cast

import click

from memhost.cli.options import AUTHOR, async_command, choice
from memhost.cli.output import ask, can_ask, echo_aside, printable_line, quoted, warn
from memhost.cli.root import main

if TYPE_CHECKING:
    from memhost.cli.invocation import Invocation
    from memhost.cli.person import Person
    from memhost.types.records import Kind, Record, WrittenRecord

Resolution = Literal["replace", "both", "propose"]

_KINDS: list[Kind] = ["request", "decision", "pattern", "knowledge", "skill"]
_HITS = 50


def _text(context: click.Context, _argument: click.Parameter, words: Sequence[str]) -> str:
    if context.resilient_parsing:
        return ""
    try:
        text = sys.stdin.buffer.read().decode("utf-8-sig") if words == ("-",) else " ".join(words)
    except UnicodeDecodeError:
        raise click.BadParameter("standard input is not UTF-8 text") from None
    if not text.strip():
        raise click.BadParameter("it is blank")
    return text


@main.command()
@click.argument("text", nargs=-1, required=True, callback=_text)
@click.option("-k", "--kind", type=choice([*_KINDS]), help="By default, inferred from TEXT.")
@click.option(
    "--personal/--team", default=None, help="Whose it is. By default, inferred from TEXT."
)
@click.option("--pin", is_flag=True, help="Pin it too.")
@click.option(
    "--replace/--keep-both",
    default=None,
    help="What to do if it contradicts a record.  [default: ask, or else propose it]",
)
@AUTHOR
@async_command()
async def remember(
    cmd: Invocation,
    text: str,
    kind: Kind | None,
    personal: bool | None,
    pin: bool,
    replace: bool | None,
    author: str | None,
) -> None:
    """Write down a rule, a decision or a fact.

    Quote a TEXT that mentions an option, such as "Run pytest with -k". `-` reads it from standard
    input. What is already known is not written again.
    """
    from memhost.cli.person import is_set, name_of, open_person
    from memhost.notes.authority import PROTECTION_KEYS

    async with open_person(cmd, author) as person:
        text = _redacted(person, text)
        is_personal = _is_personal(person, text, personal)
        twins, rivals = await _compare(person, text, is_personal)
        # Only a flag makes the team's record of a personal one, or the other way round.
        own = [twin for twin in twins if twin.personal]
        twins = [twin for twin in twins if personal in (None, twin.personal)]
        resolution = _resolve(person, rivals, replace) if rivals else "both"
        replaced = rivals if resolution == "replace" else []
        takes_effect = resolution != "propose" and await person.is_in_charge(*replaced)
        values: dict[str, Any] = {"pinned": True} if pin else {}
        if takes_effect:
            values |= {key: True for key in PROTECTION_KEYS for r in replaced if is_set(r, key)}
        elif resolution != "both":
            names = [f"{rival.kind}:{rival.slug}" for rival in rivals]
            values |= {"proposal": "dispute", "would_replace": names}

        twin = twins[0] if twins else None
        if twin and (twin.status == "open" or not takes_effect):
            done, record = "Already remembered as", twin
            unset = {key: True for key in values if not is_set(twin, key)}
            if takes_effect and unset:
                record = await person.client.edit(twin.kind, twin.slug, metadata=unset)
        else:
            twin = twin or (own[0] if own and takes_effect else None)
            kind = kind or (twin.kind if twin else _kind_of(text, is_personal))
            slug = twin.slug if twin and twin.kind == kind else None
            # Without `maintain`, one's own proposal can be withdrawn but not put in force.
            withdraws = twin and twin.status == "proposed" and not person.may("inbox.approve")
            values |= {"personal": True} if is_personal else {}
            done = "Remembered"
            record = await _write(person, kind, None if withdraws else slug, text, values)
            if twin and withdraws:
                await person.client.delete(twin.kind, twin.slug, expected_revision=twin.revision)

        notes = []
        for old in replaced if takes_effect and record.status == "open" else ():
            change = {"status": "replaced", "replaced_by": f"{record.kind}:{record.slug}"}
            await person.client.edit(
                old.kind, old.slug, metadata=change, expected_revision=old.revision
            )
            notes.append(f"It replaces {name_of(old)}: {printable_line(old.title, 100)}")
        if record.personal:
            how = "" if personal else " To give it to everyone, repeat it with --team."
            notes.append(f"It is personal to {printable_line(record.author or 'you', 200)}.{how}")
        if pin and not is_set(record, "pinned"):
            warn(["it was not pinned, because your change is only a proposal"])
        person.report(done, record, *notes)


def _is_personal(person: Person, text: str, flag: bool | None) -> bool:
    from memhost.engines.rules.language import find_statements
    from memhost.interop.authors import knows_people
    from memhost.types.diagnostics import Code, MemhostError

    if flag and not person.described.author:
        message = "--personal needs your name: give --author, or set git's user.name"
        if not knows_people(person.described):
            message = "the gateway knows no personal records; upgrade it"
        raise MemhostError(Code.INVALID_REQUEST, message)
    if flag is None and person.described.author:
        return {found.personal for found in find_statements(text, "user")} == {True}
    return bool(flag)


def _redacted(person: Person, text: str) -> str:
    """Redact first, because a secret that has become part of a slug is no longer recognised."""
    from memhost.notes.front_matter import normalize
    from memhost.redaction.fields import redaction_warnings
    from memhost.types.base import clean

    redacted = person.redactor.redact(clean(normalize(text)))
    warn(redaction_warnings(redacted.count))
    return redacted.text.strip()


def _kind_of(text: str, personal: bool) -> Kind:
    from memhost.engines.rules.language import find_statements
    from memhost.engines.rules.text_checks import MAX_STATEMENT

    if len(text) > MAX_STATEMENT:
        return "knowledge"
    # With the label, the rules tell an order from a fact even if the sentence has no other cue.
    found = find_statements(text, "user") or find_statements(f"Remember: {text}", "user")
    kind = found[0].kind if found else "decision"
    return "knowledge" if personal and kind == "decision" else kind


async def _compare(person: Person, text: str, personal: bool) -> tuple[list[Record], list[Record]]:
    """Return the records that say the same, those in force first, and those that contradict it.

    Only the team's records can contradict the team's, and only the person's their own.
    """
    from memhost.cli.record_names import proposals
    from memhost.engines.rules.language import Comparison
    from memhost.engines.rules.text_checks import MAX_STATEMENT, compare_short
    from memhost.notes.front_matter import parse_note

    def compared(other: str) -> Comparison:
        if other.casefold().rstrip(".。").split() == text.casefold().rstrip(".。").split():
            return Comparison.REPEATS
        return compare_short(text, other)

    client, me = person.client, (person.described.runtime_id, person.described.author)
    twins, rivals = list["Record"](), list["Record"]()
    if not person.may("memory.read"):
        return twins, rivals
    hits = await client.query(text[:MAX_STATEMENT], kinds=_KINDS, inherit=False, limit=_HITS)
    near = [(cast("Kind", h.kind), h.slug, h.excerpt) for h in hits.items if h.status == "open"]
    own = [item for item in await proposals(client) if (item.runtime_id, item.author) == me]
    for kind, slug, excerpt in near + [(item.kind, item.slug, item.text.strip()) for item in own]:
        if "…" in excerpt or compared(excerpt) is not Comparison.UNRELATED:
            record = await client.read(kind, slug)
            if record.personal and record.author != person.described.author:
                continue  # a caller without a name is shown everyone's
            comparison = compared(parse_note(record.content).body.strip())
            if comparison is Comparison.REPEATS:
                twins.append(record)
            elif record.personal == personal and comparison is Comparison.CONTRADICTS:
                rivals += [record] if record.status == "open" else []
    return twins, rivals


def _resolve(person: Person, rivals: list[Record], replace: bool | None) -> Resolution:
    from memhost.cli.person import is_set, name_of
    from memhost.notes.front_matter import parse_note
    from memhost.types.diagnostics import Code, MemhostError

    if replace:
        return "replace"
    for rival in rivals:
        marks = ", which is locked" if is_set(rival, "locked") else ""
        echo_aside(f"That contradicts {name_of(rival)}{marks}:")
        echo_aside(quoted(parse_note(rival.content).body))
    if replace is False:
        return "both"
    if can_ask():
        question = "[r]eplace it, keep [b]oth, [p]ropose the change in the inbox, or [q]uit?"
        answer = ask(question, ["replace", "both", "propose", "quit"])
        if answer == "quit":
            raise MemhostError(Code.INVALID_REQUEST, "nothing was changed")
    else:
        answer = "propose"
    if answer == "propose" and not person.may("inbox.list"):
        message = "this gateway has no inbox; give --replace or --keep-both"
        raise MemhostError(Code.INVALID_REQUEST, message)
    return cast(Resolution, answer)


async def _write(
    person: Person, kind: Kind, slug: str | None, text: str, values: dict[str, Any]
) -> WrittenRecord:
    """Write over the person's own record `slug`, or else under the first name that is free."""
    from memhost.cli.record_names import look_up
    from memhost.engines.rules.language import topic_words
    from memhost.engines.rules.naming import slug_for, title_for
    from memhost.notes.front_matter import Note
    from memhost.notes.slugs import slugify
    from memhost.types.diagnostics import Code, MemhostError

    content = Note({"title": title_for(text)} | values, f"{text}\n").render()
    if slug:
        return await person.client.write(kind, slug, content)
    base = slug_for(kind, text[:1000], topic_words(text[:1000]))
    if "personal" in values:
        base = f"{slugify([person.described.author or ''], 20) or 'personal'}-{base}"
    number = 0
    while True:
        number += 1
        slug = f"{base}-{number}" if number > 1 else base
        # A forgotten record keeps its name, so that it can be brought back.
        if person.may("memory.why") and await look_up(person.unbound, kind, slug):
            continue
        try:
            return await person.client.write(kind, slug, content, expected_revision=0)
        except MemhostError as error:
            if error.code != Code.REVISION_CONFLICT:
                raise
