"""Finds the record that a person means by a slug, by `kind/slug` or by a few words.

Words choose a record without a question only if it alone has all of them in its name or title. A
search is never trusted further, because the command may go on to change the record.
"""

import re
from collections.abc import Sequence
from typing import NamedTuple, cast

import snowballstemmer

from memhost.cli.options import KINDS
from memhost.cli.output import ask, can_ask, echo_aside, printable_line
from memhost.client.paging import every
from memhost.client.workspace_client import WorkspaceClient
from memhost.notes.slugs import slug_problem
from memhost.text.folding import compose
from memhost.text.terms import content_words, search_words
from memhost.types.diagnostics import Code, MemhostError
from memhost.types.inbox import InboxItem
from memhost.types.provenance import Why
from memhost.types.records import Kind

ALL_KINDS = cast(list[Kind], KINDS)

_HITS = 50
_CHOICES = 9
_WITH_KIND = re.compile(rf"({'|'.join(KINDS)})[ /:](\S+)", re.IGNORECASE)
_SYMBOLIC = re.compile(r"\w[#+]+")  # C# is not C++
_ARTICLES = {"a", "an", "the"}


class Choice(NamedTuple):
    kind: Kind
    slug: str
    title: str
    state: str = "open"
    """The record's status, or why it is in the inbox."""

    @property
    def name(self) -> str:
        return f"{self.kind}/{self.slug}"


async def look_up(client: WorkspaceClient, kind: Kind, slug: str) -> Why | None:
    """Return the record of this name, even a deleted one. This does not count as a read of it."""
    try:
        return await client.why(kind, slug)
    except MemhostError as error:
        if error.code != Code.NOT_FOUND:
            raise
    return None


async def find_record(
    client: WorkspaceClient, words: str, *, searcher: WorkspaceClient, deleted: bool = False
) -> Choice:
    """Return the record that the words name, or else the one that `searcher` finds by them."""
    found = [await look_up(client, kind, slug) for kind, slug in _names_in(words)]
    heads = [one.record for one in found if one]
    heads = [head for head in heads if head.deleted == deleted] or heads
    if heads:
        return _choose(words, [Choice(h.kind, h.slug, h.title, h.status) for h in heads], sure=True)
    if deleted:
        heads = await every(searcher.list, deleted=True)
        listed = [Choice(head.kind, head.slug, head.title) for head in heads]
        return _by_words(words, _sharing_a_word(words, listed), "forgotten record")
    hits = (await searcher.query(words, kinds=ALL_KINDS, inherit=False, limit=_HITS)).items
    choices = [Choice(cast(Kind, h.kind), h.slug, h.title, h.status or "open") for h in hits]
    proposed = [Choice(i.kind, i.slug, i.title, "proposed") for i in await proposals(searcher)]
    return _by_words(words, choices + _sharing_a_word(words, proposed), "record")


def find_item(items: Sequence[InboxItem], words: str) -> InboxItem:
    """Return the item of the inbox that the words mean."""
    by_choice = {Choice(item.kind, item.slug, item.title, item.reason): item for item in items}
    names = _names_in(words)
    if named := [choice for choice in by_choice if (choice.kind, choice.slug) in names]:
        return by_choice[_choose(words, named, sure=True)]
    near = _sharing_a_word(words, list(by_choice))
    return by_choice[_by_words(words, near, "item in the inbox")]


async def proposals(client: WorkspaceClient) -> list[InboxItem]:
    """Return the proposals, which no search finds. An older gateway has none."""
    if "inbox.list" not in (await client.describe()).capabilities:
        return []
    return [item for item in await every(client.inbox) if item.reason != "stale"]


def _names_in(words: str) -> list[tuple[Kind, str]]:
    """Return the names that the text may be."""
    text = compose(words).lower()
    if with_kind := _WITH_KIND.fullmatch(text):
        return [(cast(Kind, with_kind[1]), with_kind[2])]
    return [] if slug_problem(text) else [(kind, text) for kind in ALL_KINDS]


def _terms(text: str) -> set[str]:
    words = [word for word in search_words(text) if word not in _ARTICLES]
    return {*snowballstemmer.stemmer("english").stemWords(words), *_SYMBOLIC.findall(text.lower())}


def _sharing_a_word(words: str, choices: list[Choice]) -> list[Choice]:
    """Return the choices that have any of the words, those with the most first."""
    wanted = _terms(" ".join(content_words(words)) or words)
    shared = {choice: len(wanted & _terms(f"{choice.slug} {choice.title}")) for choice in choices}
    return sorted(filter(shared.get, choices), key=lambda choice: -shared[choice])


def _by_words(words: str, choices: list[Choice], what: str) -> Choice:
    if not choices:
        raise MemhostError(Code.NOT_FOUND, f"no {what} matches '{printable_line(words, 80)}'")
    wanted = _terms(words)
    whole = [one for one in choices if wanted and wanted <= _terms(f"{one.name} {one.title}")]
    # A rule's words are also in the rule that it replaced, and in the episode that stated it.
    whole = [one for one in whole if one.state != "replaced" and one.kind != "episode"] or whole
    # A full name that is wrong, as in a script, must not fall on another record.
    sure = bool(whole) and not _WITH_KIND.fullmatch(words)
    return _choose(words, whole or choices, sure=sure)


def _choose(words: str, choices: list[Choice], *, sure: bool) -> Choice:
    if sure and len(choices) == 1:
        return choices[0]
    lines = [_describe(choice) for choice in choices[:_CHOICES]]
    more = [f"  and {len(choices) - _CHOICES:,} more"] if len(choices) > _CHOICES else []
    quoted = f"'{printable_line(words, 80)}'"
    problem = f"several records match {quoted}" if sure else f"nothing matches {quoted} exactly"
    if not can_ask():
        listed = "\n".join([*(f"  {line}" for line in lines), *more])
        code = Code.INVALID_REQUEST if sure else Code.NOT_FOUND
        raise MemhostError(code, f"{problem}; if you mean one of these, give its name:\n{listed}")
    numbered = [f"  {number}  {line}" for number, line in enumerate(lines, 1)]
    echo_aside("\n".join([f"{problem[0].upper()}{problem[1:]}:", *numbered, *more]))
    numbers = [str(number) for number in range(1, len(lines) + 1)]
    answer = ask("Which one? Its number, or [q]uit", [*numbers, "quit"])
    if answer == "quit":
        raise MemhostError(Code.INVALID_REQUEST, "none was chosen, so nothing was changed")
    return choices[int(answer) - 1]


def _describe(choice: Choice) -> str:
    state = "" if choice.state == "open" else f" ({choice.state})"
    return f"{choice.name}{state}  {printable_line(choice.title, 100)}"
