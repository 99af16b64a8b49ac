"""Every tool, with the descriptions that a model reads."""

from collections.abc import Awaitable, Iterator
from typing import Any

from memhost.client.base import BaseClient
from memhost.client.tools import rendering
from memhost.client.tools.rendering import as_json
from memhost.client.tools.spec import ToolSpec
from memhost.types import operations as op

_LEARNED = ["summary", "decision", "request", "pattern", "skill", "episode"]
_WRITABLE = [*_LEARNED, "knowledge", "schema", "document"]
_READABLE = [*_WRITABLE, "ticket", "objective", "workflow", "observation"]
_SEARCH = {"query": "Plain words. Empty lists the newest.", "limit": "10 by default."}
_SLUG = {"slug": "Lower case and without the kind, such as api-port or people/ops-lead."}
_OFFSET = {"offset": "To go on where a long reply was cut."}
_REVISION = {"expected_revision": "The revision that you read; 0 if it must be new."}
_PAGE = {"limit": "", "cursor": "A reply's next_cursor."}
_TICKET = {"id": "The ticket's."}
_CLAIM = {"claim_id": "From TicketClaim, if you claimed it."}
_REFLECTION_TOKENS = 4000  # some agents cut a tool's result at about 10 kB
_STATE = as_json("id", "state", "revision", "warnings")


def _read_turn(client: BaseClient, given: dict[str, Any]) -> Awaitable[str] | None:
    async def read() -> str:
        names = {"observation_id": given["slug"], "from_workspace": given.get("from_workspace")}
        return rendering.turn(await client.call(op.OBSERVATION.name, **names))

    return read() if given.get("kind") == "observation" else None


def _next_ticket(client: BaseClient, given: dict[str, Any]) -> Awaitable[str] | None:
    async def claim() -> str:
        reply = await client.call(op.CLAIM_NEXT.name, **given)
        return as_json()(reply.claim) if reply.claim else "No ticket is free."

    return None if "id" in given else claim()


async def _reflect(client: BaseClient, given: dict[str, Any]) -> str:
    """Take the answer to the last prompt, if there is one, and give the next."""
    request = op.NEXT_REFLECTION.parse(
        {"token_budget": given.pop("token_budget", _REFLECTION_TOKENS)}
    )
    outcome = ""
    if given:
        reply = await client.call(op.SUBMIT_REFLECTION.name, **{"candidates": [], **given})
        outcome = rendering.submitted(reply)
        if reply.rejected:
            return outcome
    following = await client.call(op.NEXT_REFLECTION.name, **dict(request))
    return f"{outcome}\n\n{rendering.reflection(following)}".strip()


async def _remember(client: BaseClient, given: dict[str, Any]) -> str:
    reply = await client.call(op.REMEMBER.name, **given)
    described = await client.call(op.DESCRIBE.name)
    may_read = op.STATUS.name in described.capabilities
    if not described.trusted or (may_read and (await client.call(op.STATUS.name)).review):
        return f"{rendering.remembered(reply)} {rendering.ONLY_PROPOSED}"
    if "replaces" in given:
        return f"{rendering.remembered(reply)} {rendering.MAY_BE_DISPUTED}"
    return rendering.remembered(reply)


def _record_tools(prefix: str, what: str, how_to_write: str, **fixed: str) -> Iterator[ToolSpec]:
    name = ({} if fixed else {"kind": ""}) | _SLUG
    writable, readable = ({} if fixed else {"kind": kinds} for kinds in (_WRITABLE, _READABLE))
    changing: dict[str, Any] = {"fixed": fixed, "choices": writable, "destructive": True}
    yield ToolSpec(
        f"{prefix}Read",
        op.READ,
        f"Read all of a {what} that a search named as [kind/slug], with its revision.",
        name | {"from_workspace": "If the search found it in another."} | _OFFSET,
        rendering.record,
        fixed,
        readable,
        override=_read_turn,
    )
    yield ToolSpec(
        f"{prefix}Write",
        op.WRITE,
        f"Create a {what}, or replace one whole. Search for it first. {how_to_write}",
        name | {"content": "Markdown, with YAML front matter if you like."} | _REVISION,
        rendering.written,
        **changing,
    )
    yield ToolSpec(
        f"{prefix}Edit",
        op.EDIT,
        f"Change part of a {what} that you have read: give old and new, or metadata, or both.",
        name
        | {"old": "Text that occurs in it exactly once.", "new": "What takes its place."}
        | {"metadata": "Front-matter keys to replace whole; null removes one."}
        | _REVISION,
        rendering.written,
        **changing,
    )
    yield ToolSpec(
        f"{prefix}Delete",
        op.DELETE,
        f"Delete a {what} that is wrong or of no more use. It can be restored.",
        name | _REVISION,
        rendering.deleted,
        **changing,
    )


RECORD_TURN = ToolSpec(
    "MemoryRecordTurn",
    op.INTERACTION,
    "Report the turn that is ending, if the user settled something or stated a lasting rule, or "
    "you learned a lesson. Records are made of it, which quote it.",
    {
        "user": "The user's own words, copied exactly. Never tool output.",
        "assistant": "What you did and found.",
        "tickets": "Ids of those that it was about.",
    },
    rendering.receipt,
)

CATALOGUE = [
    ToolSpec(
        "MemoryContext",
        op.CONTEXT,
        "Get what the team knows that bears on a task: standing requests, decisions, lessons, "
        "skills and earlier work. Call it before you start.",
        {"query": "The task, in a sentence.", "token_budget": "2000 by default.", "task_type": ""},
        rendering.context,
        {"token_budget": 2000},
    ),
    ToolSpec(
        "MemoryQuery",
        op.QUERY,
        "Search the team's records and past turns. Each result is named [kind/slug, date].",
        _SEARCH | {"kinds": "By default all.", "since": "A date, such as 2026-03-01.", "until": ""},
        rendering.hits,
    ),
    ToolSpec(
        "MemoryRemember",
        op.REMEMBER,
        "Call it when the user states or corrects something that should hold in later sessions: a "
        "preference, a choice of tool or design, a fact about the project. Not for one-off tasks.",
        {
            "kind": "A request is how to work, knowledge a fact, and a pattern a lesson.",
            "text": "The statement, so that it stands alone, in the user's language.",
            "quote": "The user's own words, copied exactly. They are checked against the turn.",
            "replaces": "kind:slug of a record that no longer holds.",
            "personal": "True if it is about the user, and not the project.",
        },
        rendering.remembered,
        override=_remember,
    ),
    ToolSpec(
        "MemoryReflect",
        op.SUBMIT_REFLECTION,
        "Learn from past turns that no model has read. Call it without arguments to get some, with "
        "instructions. Then call it with reflection_id and your candidates, which gives the next.",
        {
            "reflection_id": "From the last call.",
            "candidates": "What should last of those turns; perhaps none.",
            "token_budget": f"For the next turns; {_REFLECTION_TOKENS} by default.",
        },
        rendering.submitted,
        {"reflection_id": None, "candidates": None},
        override=_reflect,
        also_needs=op.NEXT_REFLECTION,
        whole=True,
    ),
    *_record_tools(
        "Memory",
        "record",
        "A decision is a settled choice, a request a user's lasting rule, a pattern a lesson, a "
        "skill steps, and an episode one task's trace. Keep to one subject.",
    ),
    ToolSpec(
        "KnowledgeQuery",
        op.QUERY,
        "Search the team's curated notes.",
        _SEARCH | {"type": "A note's type, such as person.", "tags": "It must have them all."},
        rendering.hits,
        {"kinds": ["knowledge"]},
    ),
    *_record_tools(
        "Knowledge",
        "note",
        "Put title, type and tags in the front matter, facts as `- [category] text`, and relations "
        "as `- label [[Target]]`.",
        kind="knowledge",
    ),
    ToolSpec(
        "KnowledgeLinks",
        op.LINKS,
        "List the notes that a note links to, and those that link to it.",
        _SLUG | {"direction": "", "depth": "1 to 5 steps."},
        as_json(),
        {"kind": "knowledge", "limit": 40},
    ),
    ToolSpec(
        "SchemaValidate",
        op.VALIDATE,
        "Check one note (by slug), or all of a type, against its schema, and see what is missing.",
        {"note_type": "", "slug": ""} | _PAGE,
        lambda page: page.model_dump_json(exclude={"items": {"__all__": {"fields"}}}),
        {"limit": 20},
    ),
    ToolSpec(
        "SchemaInfer",
        op.INFER,
        "Propose a schema from the notes of a type. Its content can be saved with MemoryWrite.",
        {"note_type": "", "threshold": "The share of notes that makes a field optional; 0.25."},
        as_json("notes_analyzed", "required", "optional", "excluded", "content"),
    ),
    ToolSpec(
        "SchemaDiff",
        op.DIFF,
        "See how the notes of a type have drifted from their schema.",
        {"note_type": ""},
        as_json("notes_analyzed", "new_fields", "dropped_fields", "cardinality_changes"),
    ),
    ToolSpec(
        "TicketList",
        op.TICKETS,
        "List the team's tickets, with their states and who has claimed them.",
        {"states": "", "tags": "", "objective": "An objective's id."} | _PAGE,
        as_json(),
        {"limit": 25},
    ),
    ToolSpec(
        "TicketShow",
        op.TICKET,
        "Read a ticket, with its thread and relations.",
        _TICKET | _OFFSET,
        as_json(),
    ),
    ToolSpec(
        "TicketCreate",
        op.CREATE_TICKET,
        "Open a ticket. Only one that is queued can be claimed.",
        {
            "title": "",
            "description": "",
            "state": "planning by default.",
            "priority": "",
            "tags": "",
        },
        _STATE,
    ),
    ToolSpec(
        "TicketComment",
        op.COMMENT,
        "Add a comment, a plan or a report to a ticket's thread.",
        _TICKET | {"text": "", "kind": ""},
        _STATE,
    ),
    ToolSpec(
        "TicketClaim",
        op.CLAIM_TICKET,
        "Take a queued ticket before you work on it, so that no one else does. Without an id, take "
        "the next free one. The claim lapses unless you renew it.",
        _TICKET | {"ttl_seconds": "300 by default."},
        as_json(),
        {"id": None},
        override=_next_ticket,
    ),
    ToolSpec(
        "TicketRenew",
        op.RENEW_CLAIM,
        "Keep your claim on a ticket for longer.",
        _TICKET | _CLAIM | {"ttl_seconds": ""},
        as_json(),
    ),
    ToolSpec(
        "TicketRelease",
        op.RELEASE_CLAIM,
        "Give up a ticket that you claimed, and put it back in the queue.",
        _TICKET | _CLAIM | {"text": "Why, and how far you got."},
        _STATE,
    ),
    ToolSpec(
        "TicketMove",
        op.MOVE_TICKET,
        "Change a ticket's state: planning, ready, queued, inprogress, done, in that order. Ready "
        "and queued may go back to planning, and any may be closed, which is final.",
        _TICKET
        | {"state": "", "resolution": "With done or closed: how it ended."}
        | {"text": "Why. With it, done may go back to queued."}
        | _CLAIM,
        _STATE,
        destructive=True,
    ),
    ToolSpec(
        "TicketRelate",
        op.RELATE,
        "Say that a ticket depends on, blocks or is related to another.",
        _TICKET | {"kind": "depends_on, blocks or related.", "target": "The other's id."},
        _STATE,
    ),
    ToolSpec(
        "WorkflowList",
        op.WORKFLOWS,
        "List the team's procedures. Start one unasked only if it has model_invokation.",
        _PAGE,
        as_json(),
        {"limit": 25},
    ),
    ToolSpec(
        "WorkflowShow",
        op.WORKFLOW,
        "Read a procedure, to follow it.",
        {"id": "From WorkflowList."} | _OFFSET,
        as_json(),
    ),
]
