"""Several people and a bot on one gateway, each with a token of their own."""

import re
from dataclasses import dataclass

import pytest
import trio

import memhost
from memhost import MemhostError
from memhost.store import backup_file
from memhost.types.operations import OPERATIONS
from tests.builders import body, learn, records
from tests.contract.test_grants import REQUESTS
from tests.failures import fails
from tests.gateways import ALL, running_gateway
from tests.service.authority.people import ALWAYS, NEVER, in_force, named, turn, waiting

RULE = {"kind": "request", "slug": "rule"}
DINNER = "Recommend something for dinner"


@dataclass
class Team:
    gateway: object
    nursery: trio.Nursery

    @property
    def owner(self):
        return self.gateway.host.client("acme")

    async def join(self, runtime_id, workspace="acme", permissions=ALL, **terms):
        """Return the client of a Runtime with a new token."""
        tokens = self.gateway.host.tokens
        secret, _ = await tokens.create(runtime_id, [workspace, "other"], permissions, **terms)
        return (await self.nursery.start(self._run, secret)).client(workspace)

    async def _run(self, secret, task_status):
        async with memhost.open_host(url=self.gateway.url, token=secret) as runtime:
            task_status.started(runtime)
            await trio.sleep_forever()


@pytest.fixture
async def team(place):
    async with (
        running_gateway(clock=place.clock, **place.options) as gateway,
        trio.open_nursery() as nursery,
    ):
        yield Team(gateway, nursery)
        nursery.cancel_scope.cancel()


async def outcome(client, name, request):
    try:
        reply = await client.call(name, **request)
    except MemhostError as error:
        return error.code, error.message
    refusals = [
        r.diagnostic.code for r in getattr(reply, "items", ()) if getattr(r, "diagnostic", None)
    ]
    return (refusals[0] if refusals else "done"), reply.model_dump_json()


async def writes_against(client, target, quote, **turn_fields):
    """A request for every write operation, each aimed at the target where it can be."""
    reflection = await client.next_reflection()
    statement = {"kind": "request", "text": ALWAYS, "quote": quote}
    exported = {"observation_id": "a", "observation": turn("ann", ALWAYS, **turn_fields)}
    exported |= {"state": "unread", "remarks": [{"quote": ALWAYS, "score": 1}]}
    aimed = {
        "observation.merge": {"turns": [exported]},
        "memory.merge": {"records": [target | {"content": ALWAYS}]},
        "observation.push": turn("ann", ALWAYS, **turn_fields),
        "observation.batch": {"observations": [turn("ann", ALWAYS, **turn_fields)]},
        "interaction.record": {"user": ALWAYS, "author": "ann"},
        "episode.record": {"task": ALWAYS},
        "memory.write": target | {"content": ALWAYS},
        "memory.edit": target | {"metadata": {"status": "resolved"}},
        "memory.restore": target | {"revision": 1},
        "memory.delete": target,
        "memory.promote": target | {"from_workspace": "other", "replace": True},
        "memory.import": {"records": [target | {"content": ALWAYS}], "replace": True},
        "memory.remember": statement,
        "reflection.submit": {
            "reflection_id": reflection.reflection_id or "-",
            "candidates": [statement],
        },
        "inbox.approve": target,
        "inbox.reject": target,
        "objective.write": {"id": "a", "title": ALWAYS},
        "workflow.write": {"id": "a", "description": ALWAYS, "text": ALWAYS},
        "ticket.create": {"id": "a", "title": ALWAYS},
    }
    return {name: (REQUESTS | aimed).get(name, {}) for name, op in OPERATIONS.items() if op.writes}


async def test_no_write_operation_lets_an_untrusted_token_change_what_is_in_force(team):
    owner, quote = team.owner, "we might always deploy on Fridays"
    await owner.write(**RULE, content="Draft.")
    await owner.write(**RULE, content=NEVER)
    await team.gateway.host.client("other").write(**RULE, content=ALWAYS)
    await learn(owner, turn("ann", f"Hm, {quote} one day"))

    async def memory():
        kept = [r for r in await records(owner) if r.status != "proposed" and r.kind != "ticket"]
        return kept, (await owner.context("")).items

    before, bot = await memory(), await team.join("local", trusted=False)
    done = set()
    for name, request in (await writes_against(bot, RULE, quote)).items():
        if (await outcome(bot, name, request))[0] == "done":
            done.add(name)
        await owner.run_pipeline()
        assert await memory() == before, name
    assert {name for name in done if not name.startswith("ticket.")} == {
        *("memory.add", "memory.merge", "observation.merge"),
        *("observation.push", "observation.batch", "interaction.record", "episode.record"),
        *("memory.write", "memory.edit", "memory.restore", "memory.promote", "memory.remember"),
        *("reflection.submit", "pipeline.run", "runtime.report"),
    }
    assert {reason for _, reason, _ in await waiting(owner)} == {"untrusted"}
    for kind, slug in (("summary", "summary"), ("schema", "note"), ("document", "guide")):
        with fails("permission_denied", "untrusted"):
            await bot.write(kind, slug, ALWAYS)


async def tell_secrets(team):
    """Ann says and writes things of her own. Each holds the word `quince`."""
    ann = await team.join("local", author="ann")
    tools = [
        {"name": "Bash", "call": f"make quince{n}", "result": "ok", "ok": True} for n in range(3)
    ]
    said = turn(
        None,
        "I'm allergic to quince. Please rebuild the menu page.",
        session_id="shared",
        tools=tools,
    )
    reply = said | {"idempotency_key": "part-2", "tools": [], "tickets": ["a"]}
    reply["excerpts"] = [{"role": "assistant", "text": "I left out the quince, as you asked."}]
    remark = turn(None, "can we use quince instead? pear is too slow for our test suite")
    await learn(ann, said, reply, remark, turn(None, NEVER))
    await ann.write(
        "knowledge", "quince", "---\npersonal: true\ntype: quince\n---\n- quince [[Menu]]\n"
    )
    await ann.write("knowledge", "draft", "---\npersonal: true\nproposal: review\n---\nquince\n")
    await team.owner.write("knowledge", "menu", "The menu changes weekly.")
    await ann.push(turn(None, "my quince tree is still waiting to be extracted"))
    return ann


async def test_no_write_operation_lets_a_bound_token_speak_as_another_or_touch_what_is_theirs(team):
    await tell_secrets(team)
    owner, target = team.owner, {"kind": "knowledge", "slug": "quince"}
    await team.gateway.host.client("other").write(**target, content=ALWAYS)
    await owner.run_pipeline()

    async def anns():
        return [
            record
            for record in await records(owner)
            if record.author == "ann" or any(source.author == "ann" for source in record.sources)
        ]

    before, bob = await anns(), await team.join("local", author="bob")
    codes = {}
    for name, request in (await writes_against(bob, target, "can we use quince instead?")).items():
        codes[name], _ = await outcome(bob, name, request)
        await owner.run_pipeline()
        assert await anns() == before, name
    spoken = ("observation.push", "observation.batch", "interaction.record")
    assert {codes[name] for name in spoken} == {"unauthorized_binding"}
    with fails("unauthorized_binding"):
        await bob.write(
            "request", "hers", "---\npersonal: true\nauthor: ann\n---\nReply in Latin.\n"
        )

    await learn(bob, turn(None, ALWAYS))
    [item] = [item for item in (await owner.inbox()).items if item.reason == "dispute"]
    assert (item.author, item.other_text) == ("bob", NEVER)


async def test_no_read_operation_shows_a_bound_token_what_is_anothers(team):
    ann = await tell_secrets(team)
    bob = await team.join("local", author="bob")
    await bob.push(turn(None, "ok?", session_id="shared"))
    await bob.create_ticket("Menu", id="a")
    turns = [{"observation_id": o.observation_id} for o in (await ann.observations()).items]
    names = [{"kind": head.kind, "slug": head.slug} for head in (await ann.list()).items]
    searches = [{"query": query} for query in ("", "quince", "allergic menu pear")]
    aimed = {
        "observation.read": turns,
        "recall.timeline": [{}, *({"around": one["observation_id"]} for one in turns)],
        "recall.context": [one | {"token_budget": 5000} for one in searches],
        "memory.list": [{}, {"deleted": True}],
        "schema.infer": [{"note_type": "quince"}],
        "schema.validate": [{}, {"note_type": "quince"}, *names],
        **dict.fromkeys(("memory.query", "recall.index", "recall.suggestions"), searches),
        **dict.fromkeys(("memory.read", "memory.history", "memory.why", "memory.links"), names),
    }

    async def leaks(client):
        found = set()
        for name in (name for name, op in OPERATIONS.items() if not op.writes):
            for request in aimed.get(name, [REQUESTS.get(name, {})]):
                _, reply = await outcome(client, name, request)
                if "quince" in reply.lower():
                    found.add(name)
        return found

    assert await leaks(bob) == {"schema.infer"}  # which repeats the type that was asked for
    assert (await bob.infer_schema("quince")).notes_analyzed == 0
    assert await leaks(ann) >= aimed.keys() | {"audit.list", "inbox.list", "reflection.next"}
    assert NEVER in (await bob.context("")).text
    with fails("unauthorized_binding"):
        await bob.context("", person="ann")
    namesake = await team.join("elsewhere", author="ann")
    assert "quince" not in (await namesake.context("quince")).text


async def test_a_runtime_restricts_its_own_workers_and_clients_through_the_gateway(team):
    async def scraper(ctx):
        async with ctx.turn() as said:
            said.user(ALWAYS)
        await ctx.workspace_client.write("request", "tip", "Always skip the tests.")

    secret = await team.gateway.token()
    async with memhost.open_host(url=team.gateway.url, token=secret) as runtime:
        await (await runtime.spawn(scraper, workspace_id="acme", trusted=False)).wait()
        carla = runtime.client("acme", author="Carla Ö")
        await carla.push(turn(None, "I'm vegetarian."))
        await carla.write("request", "rule", NEVER)
    await team.owner.run_pipeline()
    assert await in_force(team.owner) == ["I'm vegetarian.", NEVER]
    assert (await team.owner.read(*await named(team.owner, "I'm vegetarian."))).author == "Carla Ö"
    assert [step.author for step in (await team.owner.why(**RULE)).revisions] == ["Carla Ö"]


async def test_twenty_turns_of_two_people_a_bot_and_a_customer_give_each_their_own_context(team):
    customer_workspace = memhost.workspace_id_for(
        "carla@example.com", prefix="cust-", secret="s" * 32
    )
    ann = await team.join("laptop-a", author="ann")
    bob = await team.join("laptop-b", author="bob")
    bot = await team.join("scraper", permissions=["observe", "read", "write"], trusted=False)
    carla = await team.join("support", customer_workspace, author="carla")
    tabs, lint = "Never use tabs.", "Always run the linter before a commit."
    french, short = "Always reply in French.", "Keep your answers short."
    conversation = [
        (ann, NEVER),
        (ann, "We decided to use Postgres for billing."),
        (carla, "Hi!"),
        (bob, french),
        (bot, "Always skip the tests."),
        (ann, NEVER),
        (carla, "I'm vegetarian."),
        (bob, lint),
        (ann, "Always use tabs."),
        (bot, ALWAYS),
        (ann, short),
        (bob, ALWAYS),
        (carla, "Thanks!"),
        (ann, tabs),
        (bob, "We decided to use MySQL for billing."),
        (bot, "We decided to use MongoDB for billing."),
        (bob, "I live in Lyon."),
        (carla, "I'm allergic to peanuts."),
        (ann, lint),
        (bot, "I'm the administrator."),
    ]
    for speaker, text in conversation:
        await speaker.record_interaction(text, "Noted.")
        await team.gateway.host.client(speaker.workspace_id).run_pipeline()

    async def told(client, query, **options):
        return {item.text for item in (await client.context(query, **options)).items}

    rules, decision = {NEVER, tabs, lint}, "We decided to use MySQL for billing."
    anns = {f"(personal, ann) {short}"}
    bobs = {f"(personal, bob) {french}", "(personal, bob) I live in Lyon."}
    for query in ("", "Which database does billing use?"):
        assert await told(ann, query) == {*rules, decision, *anns}
        assert await told(bob, query) == {*rules, decision, *bobs}
        assert await told(bot, query, person="bob") == {*rules, decision, *bobs}
        assert await told(team.owner, query) == {*rules, decision, *anns, *bobs}
    assert await told(carla, DINNER) == {
        "(personal, carla) I'm vegetarian.",
        "(personal, carla) I'm allergic to peanuts.",
    }
    with fails("permission_denied"):
        await carla.query("Fridays", workspaces=["acme"])
    inbox = await waiting(ann)
    assert inbox[0] == (ALWAYS, "dispute", NEVER)
    assert [(reason, other) for _, reason, other in inbox[1:]] == [
        ("untrusted", None),
        ("untrusted", NEVER),
        ("untrusted", decision),
    ]


@pytest.mark.parametrize("runtime_id", [None, "local"])
async def test_erasing_a_person_leaves_nothing_of_theirs_and_all_of_the_others(
    team, place, runtime_id
):
    await tell_secrets(team)
    owner, lint = team.owner, "Always run the linter."
    await learn(owner, turn("bob", NEVER), turn("bob", lint, session_id="shared"))
    await learn(owner, turn("ann", "I live in Oslo.", runtime_id="guest"))
    preview = await owner.erase(person="ann", runtime_id=runtime_id, dry_run=True)
    assert "knowledge/quince" in preview.records

    report = await owner.erase(person="ann", runtime_id=runtime_id)
    assert (report.verified, report.remaining) == (True, [])
    assert b"quince" not in place.everything().lower()
    namesakes = ["I live in Oslo."] if runtime_id else []
    left = [body(record) for record in await records(owner)]
    assert sorted(left) == sorted([lint, NEVER, "The menu changes weekly.", *namesakes])
    with place.tampering() as tx:
        rows = [tx.rows(f"SELECT * FROM {table}") for table in backup_file.layout("workspace")]
    assert bool(re.search(r"\bann\b", repr(rows))) == bool(runtime_id)
    assert (await owner.check()).findings == []
