"""Sizes are checked first, and work on long text stays out of the writer, for every operation."""

import base64
import threading
from contextlib import AsyncExitStack
from random import Random

import httpx
import pytest
import trio

import memhost
from memhost.redaction.redactor import Redactor
from memhost.text.request_size import texts_in
from memhost.types.operations import OPERATIONS
from memhost.workspace.committer import Committer
from tests.builders import PAUSED, made_up_key, observation
from tests.contract.settings import contract, embedded, remote
from tests.contract.test_grants import REQUESTS
from tests.failures import fails
from tests.stores import Place

LIMITS = {"record_characters": 1000, "request_bytes": 200_000, "observation_bytes": 20_000}
CONFIG = PAUSED | {"limits": LIMITS}
OVER_A_RECORD, OVER_A_REQUEST, LONG = 70_000, 210_000, 10_000
REFUSALS = {"invalid_request", "lint_failed", "oversized_request", "oversized_observation"}
SEARCHES = ("memory.query", "recall.index", "recall.context", "recall.suggestions")
MAY_FILL_A_REQUEST = {
    # Cut to fit, or refused an item at a time.
    *(f"interaction.record {name}" for name in ("user", "assistant", "tools", "tickets")),
    *(f"episode.record {name}" for name in ("task", "outcome", "actions")),
    *(f"memory.{verb} records" for verb in ("import", "preview_import", "merge", "preview_merge")),
    *(f"memory.{verb} entries" for verb in ("import", "preview_import")),
    "observation.merge turns",
    # Only looked for.
    "runtime.report awaited",
    *(f"{search} query" for search in SEARCHES),
    *(f"{search} kinds" for search in (*SEARCHES[:2], "recall.timeline", "memory.list")),
    *(f"{search} metadata" for search in (*SEARCHES[:2], "recall.timeline")),
    "memory.edit old",
    "ticket.list states",
    # Bounded lists of names, and numbers.
    "objective.write link",
    "objective.write unlink",
    "workflow.write requires",
    "recall.context given",
    "staging.commit consumed",
}
"""Any other field must be refused at once if it is far longer than a record."""
EXAMPLES = {
    "slug": "a",
    "range": [0, 1],
    **observation("Hello"),
}


def resolved(schema, root):
    """The alternatives of a JSON schema, without null."""
    if "$ref" in schema:
        return resolved(root["$defs"][schema["$ref"].rpartition("/")[2]], root)
    if "anyOf" in schema:
        return [one for option in schema["anyOf"] for one in resolved(option, root)]
    return [] if schema.get("type") == "null" else [schema]


def smallest(schema, root):
    schema = resolved(schema, root)[0]
    if properties := schema.get("properties"):
        names = [*schema.get("required", ()), *properties.keys() & {"excerpts"}]
        return {name: EXAMPLES.get(name) or smallest(properties[name], root) for name in names}
    return schema.get("enum", [1 if schema.get("type") == "integer" else "a"])[0]


def fillings(schema, root, size):
    """Values in which one text, list or mapping at a time, however deep, has this size."""
    for option in resolved(schema, root):
        kind = option.get("type")
        if kind == "string" and "enum" not in option:
            yield "word " * (size // 5)
        elif kind == "array" and "items" in option:
            item = smallest(option["items"], root)
            item = "a" * 99 if item == "a" else item
            names = set(item) if isinstance(item, dict) else ()
            number = size // sum(len(text) + 1 for text in texts_in(item) if text not in names)
            yield [item] * min(number, option.get("maxItems", number) + 1)
            yield from ([one] for one in fillings(option["items"], root, size))
        elif "properties" in option:
            for name, part in option["properties"].items():
                yield from (
                    smallest(option, root) | {name: one} for one in fillings(part, root, size)
                )
        elif kind == "object":
            yield {f"key{number:096}": "a" for number in range(size // 100)}
            yield {"key": "word " * (size // 5)}


def requests(size):
    for name, operation in OPERATIONS.items():
        root = operation.request.model_json_schema()
        for field, schema in root.get("properties", {}).items():
            for value in fillings(schema, root, size):
                yield name, field, REQUESTS.get(name, {}) | {field: value}


class Work:
    """The longest text that was redacted, in the writer and anywhere, and the operations queued."""

    def __init__(self, monkeypatch):
        self.reset()
        writing, redact, commit, submit = (
            threading.local(),
            Redactor._find,
            Committer._commit,
            Committer.submit,
        )

        def redacting(redactor, text):
            self.redacted = max(self.redacted, len(text))
            self.in_the_writer += len(text) * getattr(writing, "now", False)
            return redact(redactor, text)

        def committing(committer, messages):
            writing.now = True
            try:
                return commit(committer, messages)
            finally:
                writing.now = False

        def submitting(committer, job):
            self.queued += [job.action] if job.action else []
            return submit(committer, job)

        monkeypatch.setattr(Redactor, "_find", redacting)
        monkeypatch.setattr(Committer, "_commit", committing)
        monkeypatch.setattr(Committer, "submit", submitting)

    def reset(self):
        self.redacted, self.in_the_writer, self.queued = 0, 0, []


async def sender(route, where, stack):
    """A function that performs an operation, and returns the code of its refusal or None."""
    if route == "http":
        headers = {"Authorization": f"Bearer {where['token']}"}
        http = httpx.AsyncClient(base_url=where["url"], headers=headers, trust_env=False)
        stack.push_async_callback(http.aclose)
    else:
        host = await stack.enter_async_context(memhost.open_host(**where, config=CONFIG))

    async def send(name, fields):
        if route == "http":
            within = "" if OPERATIONS[name].host_wide else "/workspaces/acme"
            reply = (await http.post(f"/v1{within}/{name}", json=fields)).json()
        else:
            try:
                reply = (await host.client("acme").call(name, **fields)).model_dump()
            except memhost.MemhostError as error:
                return error.code
        if name == "observation.batch" and reply.get("items"):
            reply = reply["items"][0]["diagnostic"] or {}
        return reply.get("code")

    return send


@pytest.mark.slow
@pytest.mark.parametrize(
    ("route", "size"),
    [
        ("embedded", OVER_A_RECORD),
        ("embedded", OVER_A_REQUEST),
        ("runtime", OVER_A_RECORD),
        ("runtime", OVER_A_REQUEST),
        ("http", OVER_A_RECORD),
    ],
)
def test_every_field_of_every_operation_is_measured_first(route, size, data, monkeypatch):
    work, codes, unchecked = Work(monkeypatch), {}, set()

    async def send_all(where):
        async with AsyncExitStack() as stack:
            send = await sender(route, where, stack)
            for name, field, fields in requests(size):
                work.reset()
                code = await send(name, fields)
                codes.setdefault((name, field), []).append(code)
                assert work.in_the_writer < LONG, (name, field)
                if code not in REFUSALS or work.redacted > LONG or work.queued:
                    unchecked.add(f"{name} {field}")

    setting = embedded if route == "embedded" else remote
    with setting(Place.in_folder(data), CONFIG) as where:
        trio.run(send_all, where)
    excused = MAY_FILL_A_REQUEST if size == OVER_A_RECORD else set()
    assert unchecked <= excused, ", ".join(unchecked - excused)
    expected = "lint_failed" if size == OVER_A_RECORD else "oversized_request"
    for field in [("ticket.comment", "text"), ("ticket.edit", "tags"), ("memory.edit", "new")]:
        assert codes[field][0] == expected
    assert "oversized_observation" in codes["observation.push", "excerpts"]


@contract(config=CONFIG)
async def test_text_that_fits_once_it_is_redacted_or_cut_is_accepted(world):
    client, picture = world.client, base64.b64encode(Random(0).randbytes(90_000)).decode()
    await client.create_ticket("Slow import", id="t")
    for text in (f"See {picture}", f"See <private>{'word ' * 20_000}</private>"):
        assert len((await client.comment_on_ticket("t", text)).thread[-1].text) < 30
    keys = " ".join([made_up_key()] * 25)
    assert (
        len((await client.call("objective.write", id="o", title="A", description=keys)).description)
        < 500
    )
    assert (await client.call("interaction.record", user="word " * 30_000)).status == "queued"
    with fails("lint_failed", "`text`"):
        await client.comment_on_ticket("t", "word " * 10_000)
    [entry] = (await client.audit(newest_first=True, limit=1)).items
    assert (entry.action, entry.reason) == ("ticket.comment", "lint_failed")


def private_key(indent):
    lines = base64.encodebytes(Random(0).randbytes(2400)).decode().splitlines()
    lines = ["-----BEGIN PRIVATE" + " KEY-----", *lines, "-----END PRIVATE" + " KEY-----"]
    return "".join(f"{indent}{line}\n" for line in lines)


@contract(config=CONFIG | {"redaction": {"patterns": ["CASE-[0-9]{60}"]}})
async def test_text_that_redaction_shrinks_many_times_over_is_accepted(world):
    path = "/home/ann/.cache/builds/2024/shop/packages/checkout/node_modules/left-pad/index.js\n"
    for number, text in enumerate(
        [private_key("    ") * 9, path * 40, f"{made_up_key()}\n" * 60, f"CASE-{7:060}\n" * 50]
    ):
        ticket = await world.client.create_ticket("Build fails", text, id=f"t{number}")
        assert len(ticket.description) < LIMITS["record_characters"] < len(text) / 2


async def test_a_log_that_shrinks_too_little_is_refused_from_samples(host, monkeypatch):
    work = Work(monkeypatch)
    with fails("lint_failed", "`description`"):
        log = f"ERROR the request failed, and will be sent again with {made_up_key()}\n" * 12_000
        await host.client("acme").create_ticket("Build fails", log)
    assert 0 < work.redacted <= 1000


def test_a_runtime_goes_by_the_limit_of_its_gateway(data):
    with (
        remote(Place.in_folder(data), PAUSED) as where,
        memhost.connect("acme", **where, config=CONFIG) as memory,
    ):
        assert len(memory.create_ticket("Long", "word " * 20_000).description) == 100_000


async def test_long_text_that_is_accepted_is_redacted_before_the_writer(host, monkeypatch):
    client, work = host.client("acme"), Work(monkeypatch)
    log = f"failed with {made_up_key()}\n" * 1000
    note = {"kind": "document", "slug": "log", "content": log}
    lease = await client.acquire(60)
    summary = {"kind": "summary", "slug": "summary", "content": log[:19_000]}
    for name, fields in {
        "memory.write": note,
        "memory.import": {"records": [note | {"kind": "ticket"}]},
        "episode.record": {"task": log},
        "staging.commit": {"lease_id": lease.lease_id, "changes": [summary]},
    }.items():
        work.reset()
        await client.call(name, **fields, idempotency_key=name)
        assert work.in_the_writer < LONG < work.redacted, name
