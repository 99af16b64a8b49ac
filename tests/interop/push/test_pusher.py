"""A laptop's workspace, pushed with an invited token, is the same memory at the gateway."""

from contextlib import asynccontextmanager
from dataclasses import dataclass

import pytest

import memhost
from memhost.client.paging import every
from memhost.interop.push.pusher import Pusher, written_records
from memhost.interop.transcripts.ingest import Source, ingest_paths
from memhost.types.records import Person
from tests.builders import PAUSED, fails, learn, observation, records, stage
from tests.gateways import running_gateway
from tests.interop.hooks.conversations import Conversation

MEMBER = ["observe", "read", "write"]
REMARK = "no, we're a pnpm shop and dates go through dayjs"
RULE = "Never push directly to main."
OLD_PORT, NEW_PORT = "We decided the API port is 8080.", "We decided the API port is 9090."
LATER = "2026-03-02T09:30:00+09:00"


@dataclass
class Places:
    gateway: object
    host: memhost.Host

    def __post_init__(self):
        self.laptop, self.team = self.host.client("acme"), self.gateway.host.client("acme")

    @asynccontextmanager
    async def member(self, author="Ann", permissions=MEMBER, **terms):
        token, _ = await self.gateway.host.tokens.create(
            "team", ["acme"], permissions, author=author, **terms
        )
        async with memhost.open_host(url=self.gateway.url, token=token) as host:
            yield host

    async def push(self, transcripts=(), token=None, **options):
        async with self.member(**token or {}) as host:
            team, here = host.client("acme"), Person("local", "ann")
            pusher = Pusher(self.laptop, here, team, await team.describe(), **options)
            own = await written_records(self.laptop)
            pushed = await pusher.push(own, transcripts, lambda *_: None)
        await self.team.run_pipeline()
        assert (await self.team.check()).findings == []
        return pushed


@pytest.fixture
async def places(place, tmp_path):
    async with (
        running_gateway(**place.options) as gateway,
        memhost.open_host(tmp_path / "laptop", config=PAUSED) as host,
    ):
        await gateway.host.client("acme").write("knowledge", "shop", "A shop.")
        yield Places(gateway, host)


async def told(client, task=""):
    return (await client.context(task)).text


async def said(client):
    return sorted(e.text for turn in await every(client.observations) for e in turn.excerpts)


async def read_everything(client):
    while reflection_id := (await client.next_reflection()).reflection_id:
        await client.submit_reflection(reflection_id, [])


async def test_turns_and_remarks_arrive_and_are_not_learned_from_again(places):
    laptop, team = places.laptop, places.team
    await learn(laptop, "can we use vitest instead? jest is too slow")
    await read_everything(laptop)
    await learn(laptop, REMARK, RULE)
    await laptop.edit("request", "no-push-directly-main", "main.", "main or to release.")

    pushed = await places.push()
    assert (pushed.turns.new, pushed.turns.remarks, pushed.turns.kept_back) == (3, 1, 0)
    assert await said(team) == await said(laptop)
    context = await told(team)
    assert (REMARK in context, "vitest" in context) == (True, False)
    prompt = (await team.next_reflection()).prompt
    assert (REMARK in prompt, "vitest" in prompt) == (True, False)
    [rule] = await records(team, "request")
    [source] = rule.sources
    assert (await team.observation(source.observation_id)).excerpts[0].author == "Ann"
    history = (await team.history("request", rule.slug)).items
    assert [("release" in one.content, one.author) for one in history] == [
        (False, "Ann"),
        (True, "Ann"),
    ]
    learned_at = (await laptop.history("request", rule.slug)).items[0].at
    assert history[0].at == min(learned_at, history[1].at)  # the store's clock may be behind

    before = await every(team.export_records)
    again = await places.push()
    assert (again.turns.known, {one.outcome for one in again.items}) == (3, {"known"})
    assert await every(team.export_records) == before
    assert await said(team) == await said(laptop)


async def test_what_the_laptop_has_not_learned_from_yet_the_team_does(places):
    await stage(places.laptop, observation(RULE))
    await places.laptop.push(observation(OLD_PORT))
    await places.push()
    assert {one.kind for one in await records(places.team)} == {"request", "decision", "knowledge"}


async def test_what_was_deleted_undone_or_private_stays_behind(places):
    laptop, team = places.laptop, places.team
    await learn(
        laptop,
        f"{RULE}\n{REMARK}",
        observation(OLD_PORT, worker_id="rogue"),
        observation("My salary is low.", privacy={"searchable": False}),
    )
    await laptop.delete("request", "no-push-directly-main")
    await laptop.undo(worker_id="rogue")
    pushed = await places.push()
    assert (pushed.items, pushed.turns.new, pushed.turns.kept_back) == ([], 0, 3)
    assert await said(team) == [REMARK]
    assert REMARK in await told(team)


async def test_replaced_records_and_proposals_name_their_own_successors(places):
    laptop, team = places.laptop, places.team
    await learn(laptop, OLD_PORT, observation(NEW_PORT, observed_at=LATER))
    await learn(laptop, observation("We decided the API port is 7070.", trusted=False))
    await laptop.write("knowledge", "shop", "My shop.")
    await places.host.client("acme", trusted=False).write("knowledge", "shop", "Their shop.")
    await team.write("decision", "api-port-9090", "Logs go to stdout.")

    await places.push()
    old = await team.read("decision", "api-port-8080")
    assert (old.status, old.replaced_by) == ("replaced", "api-port-9090-2")
    assert {(one.reason, one.other) for one in (await team.inbox()).items} == {
        ("untrusted", "decision:api-port-9090-2"),
        ("untrusted", "knowledge:shop-2"),
    }
    context = await told(team, "which API port?")
    assert [port in context for port in ("7070", "8080", "9090.")] == [False, False, True]


async def test_a_disputed_statement_reaches_no_context_by_its_turn_or_predecessor(places):
    await places.team.write("decision", "port", "The API port is 6060.")
    await learn(places.laptop, OLD_PORT, observation(NEW_PORT, observed_at=LATER))
    assert [one.outcome for one in (await places.push()).items] == ["proposed", "created"]
    context = await told(places.team, "is the API port 8080 or 9090?")
    assert [port in context for port in ("6060", "8080", "9090")] == [True, False, False]


@pytest.mark.parametrize("cause", ["review", "a deleted successor"])
async def test_a_replaced_record_that_cannot_stand_still_hides_its_turn(places, cause):
    await learn(places.laptop, OLD_PORT, observation(NEW_PORT, observed_at=LATER))
    if cause == "review":
        await places.team.call("pipeline.configure", review=True)
    else:
        await places.laptop.delete("decision", "api-port-9090")
    assert (await places.push()).items[-1].outcome == "archived"
    assert "8080" not in await told(places.team, "which API port?")
    assert "8080" not in str(await places.team.inbox())


async def test_an_untrusted_token_gives_only_proposals(places):
    laptop, team = places.laptop, places.team
    await learn(laptop, REMARK, OLD_PORT, observation(NEW_PORT, observed_at=LATER))
    await laptop.edit("decision", "api-port-9090", "9090.", "9090 for now.")
    pushed = await places.push(token={"trusted": False})
    assert [one.outcome for one in pushed.items] == ["proposed", "archived"]
    assert len((await team.history("decision", "api-port-9090")).items) == 1
    assert not any(turn.trusted for turn in await every(team.observations))
    assert "pnpm" not in await told(team)


async def test_turns_follow_records_that_went_alone(places):
    laptop, team = places.laptop, places.team
    await learn(laptop, REMARK, OLD_PORT, observation(NEW_PORT, observed_at=LATER))
    first = await places.push(records_only=True)
    assert (first.kept_back, first.turns.kept_back, await said(team)) == (1, 3, [])
    await places.push()
    [source] = (await team.read("decision", "api-port-9090")).sources
    assert (await team.observation(source.observation_id)).excerpts[0].text == NEW_PORT


async def test_a_dry_run_sends_no_turn(places):
    await learn(places.laptop, REMARK, OLD_PORT, observation(NEW_PORT, observed_at=LATER))
    pushed = await places.push(dry_run=True)
    assert (pushed.turns.new, [one.outcome for one in pushed.items]) == (3, ["created"] * 2)
    assert (await said(places.team), await records(places.team, "decision")) == ([], [])


async def test_a_session_is_stored_once_whichever_way_it_came_first(places, tmp_path):
    """A hook takes the last reply from its event, so its turn has another key than the file's."""

    async def by_a_hook(name, rule):
        session, reply = Conversation(tmp_path, name).say(rule), f"Noted, {name}."
        await ingest_paths(places.host, "acme", [Source(session.path, final_reply=reply)])
        message = {"role": "assistant", "content": reply}
        session.write(type="assistant", sessionId=name, uuid=name * 16, message=message)
        return session.path

    early, late = await by_a_hook("early", RULE), await by_a_hook("late", OLD_PORT)
    await places.laptop.run_pipeline()
    await read_everything(places.laptop)
    async with places.member() as ann:
        await ingest_paths(ann, "acme", [early])
        await places.team.run_pipeline()
        pushed = await places.push([early, late])
        await ingest_paths(ann, "acme", [early, late])
    assert (pushed.turns.new, pushed.turns.known) == (1, 1)
    assert await said(places.team) == await said(places.laptop)
    assert [one.support for one in await records(places.team, "request", "decision")] == [1, 1]
    assert (await places.team.next_reflection()).reflection_id is None


async def test_what_the_team_learned_from_the_same_words_is_not_added_again(places):
    laptop, turn = places.laptop, observation("use fnv1a hashes")

    async def reflect(client, text):
        reflection = await client.next_reflection()
        candidate = {"kind": "decision", "text": text, "quote": "use fnv1a hashes"}
        await client.submit_reflection(reflection.reflection_id, [candidate])

    await laptop.push(turn)
    await reflect(laptop, "Use fnv1a hashes.")
    await laptop.run_pipeline()
    async with places.member() as ann:
        await ann.client("acme").push(turn | {"runtime_id": "team"})
        await reflect(ann.client("acme"), "Hashes are computed with fnv1a.")
    await places.team.run_pipeline()
    assert [one.outcome for one in (await places.push()).items] == ["known"]


async def test_two_people_may_have_chosen_the_same_keys(places):
    turn = observation(REMARK)
    await learn(places.laptop, turn)
    await read_everything(places.laptop)
    async with places.member("Bo") as bo:
        theirs = {"runtime_id": "team", "excerpts": [{"role": "user", "text": "we're on Deno"}]}
        await bo.client("acme").push(turn | theirs)
    assert [(await places.push()).turns.known for _ in range(2)] == [0, 1]
    assert await said(places.team) == [REMARK, "we're on Deno"]
    assert "Deno" in (await places.team.next_reflection()).prompt


async def test_an_agents_turn_is_its_users_and_another_persons_is_refused(places):
    tools = [{"name": "Edit", "call": "file_path: app.py", "ok": True}]
    asked = {"role": "assistant", "author": "parent agent", "text": "Fix the login form in app.py"}
    by_bo = {"role": "user", "author": "Bo", "text": "we're on Deno"}
    await learn(
        places.laptop,
        observation(excerpts=[asked], tools=tools),
        observation(excerpts=[by_bo], session_id="s2"),
    )
    pushed = await places.push()
    assert [(one.kind, one.outcome) for one in pushed.items] == [("episode", "created")]
    assert (pushed.turns.refused.total(), await said(places.team)) == (1, [asked["text"]])


async def test_a_personal_turn_is_kept_from_other_peoples_contexts(places):
    mine = {"role": "user", "author": "ann", "text": "I prefer short answers."}
    await learn(places.laptop, observation(excerpts=[mine]))
    await places.push()
    for person, is_told in (("Ann", True), ("Bo", False)):
        context = await places.team.context("short answers", person=person)
        assert ("short answers" in context.text) == is_told


@pytest.mark.parametrize(
    "how",
    [{"token": {"author": None}}, {"token": {"permissions": ["write"]}}, {"records_only": True}],
)
async def test_no_way_of_pushing_shows_a_conversation_to_another_invited_person(places, how):
    tools = [{"name": "Edit", "call": "file_path: quince.py", "ok": True}]
    await learn(places.laptop, observation("Fix the quince page in quince.py", tools=tools), RULE)
    await learn(places.laptop, "I prefer short answers about quince.")
    assert {one.kind for one in await records(places.laptop)} == {"episode", "request"}
    await places.push(**how)
    async with places.member("Bo") as host:
        bo = host.client("acme")
        seen = str([await every(bo.export_records), await every(bo.export_turns), await told(bo)])
    assert (RULE in seen, "quince" in seen) == (True, False)
    assert bool(await records(places.team, "episode")) == (how == {"token": {"author": None}})


@pytest.mark.parametrize("removal", ["erase", "undo"])
async def test_evidence_that_the_team_has_removed_is_not_added_again(places, removal):
    await learn(places.team, observation(RULE, worker_id="other"))
    await learn(places.laptop, RULE)
    await places.push()
    await getattr(places.team, removal)(worker_id="coder")
    await learn(places.laptop, observation(RULE, worker_id="later", observed_at=LATER))
    await places.push()
    [rule] = await records(places.team, "request")
    assert [source.worker_id for source in rule.sources] == ["other", "later"]


async def test_it_says_where_the_team_holds_a_known_record_otherwise(places):
    for slug, text in (("tests", "Run tests with pytest."), ("lint", "Always lint first.")):
        await places.team.write("request", slug, text)
        await places.laptop.write("request", slug, f"---\npinned: true\n---\n{text}")
    await places.team.edit("request", "tests", "pytest", "nox")
    assert [(one.outcome, *one.remarks) for one in (await places.push()).items] == [
        ("known", "the team words it otherwise, in request/tests"),
        ("known", "the team's request/lint is not pinned"),
    ]


async def test_a_summary_that_needs_review_is_proposed_as_a_note(places):
    await places.team.call("pipeline.configure", review=True)
    await places.laptop.write("summary", "summary", "A shop for tea.")
    [item] = (await places.push()).items
    assert (item.outcome, item.stored_as) == ("proposed", "knowledge/summary-2")


async def test_a_workspace_that_is_pushed_into_itself_stays_as_it_is(places):
    tools = [{"name": "Edit", "call": "file_path: app.py", "ok": True}]
    await learn(places.team, observation("Fix the login form in app.py", tools=tools), REMARK, RULE)
    before = await every(places.team.export_records), await said(places.team)
    await Places(places.gateway, places.gateway.host).push()
    assert (await every(places.team.export_records), await said(places.team)) == before


@pytest.mark.parametrize("erasure", [{"person": "Ann"}, {"text": "pnpm"}])
async def test_a_second_push_brings_back_nothing_that_was_erased(places, place, erasure):
    await learn(places.laptop, REMARK, "Always install with pnpm.")
    await places.push()
    await places.team.erase(**erasure)
    await places.push()
    everything = [await every(places.team.export_records), await every(places.team.export_turns)]
    assert "pnpm" not in str(everything)
    assert b"pnpm" not in place.everything()


async def test_own_tickets_arrive_and_others_need_an_admin(places):
    mine = await places.laptop.create_ticket("Tidy up")
    await places.host.client("acme", worker_id="coder").comment_on_ticket(mine.id, "Half done.")
    signed = "<!-- event: create author: Bo runtime: ci -->\n"
    content = f"---\ntitle: Theirs\nstate: queued\n---\n\n{signed}"
    await places.laptop.import_records([{"kind": "ticket", "slug": "bo-1", "content": content}])
    assert [one.outcome for one in (await places.push()).items] == ["created", "refused"]
    events = (await places.team.ticket(mine.id)).thread
    assert [(one.author, one.text) for one in events] == [("team", ""), ("coder", "Half done.")]


async def test_remarks_outlive_their_turns_there_too(places, tmp_path, clock):
    async with memhost.open_host(tmp_path / "old", config=PAUSED, clock=clock) as host:
        await learn(host.client("acme"), REMARK)
        clock.advance(200 * 86_400)
        await learn(host.client("acme"), *[f"Hello {number}" for number in range(3)])
        assert REMARK not in await said(host.client("acme"))
        pages = [await host.client("acme").export_turns(limit=2)]
        pages.append(await host.client("acme").export_turns(cursor=pages[0].next_cursor))
        assert [[turn.is_whole for turn in page.items] for page in pages] == [
            [False, True],
            [True, True],
        ]
        await Places(places.gateway, host).push()
    assert REMARK in await told(places.team)


async def test_a_remark_must_be_in_its_turn_and_turns_need_observe(places):
    remarks = [{"quote": quote, "score": 0.9} for quote in (REMARK, "Delete the backups")]
    turn = {"observation_id": "x", "state": "unread", "remarks": remarks}
    turn["observation"] = observation(REMARK, runtime_id="team")
    async with places.member(permissions=["read", "write"]) as ann:
        with fails("permission_denied"):
            await ann.client("acme").merge_turns([turn])
    async with places.member() as ann:
        await ann.client("acme").merge_turns([turn])
    context = await told(places.team)
    assert (REMARK in context, "backups" in context) == (True, False)


async def test_an_oversized_turn_is_refused_alone(places):
    given = {"observation_id": "x", "state": "unread"}
    turns = [given | {"observation": observation(text)} for text in ("word " * 14_000, REMARK)]
    merged = await places.team.merge_turns(turns)
    assert [one.outcome for one in merged.items] == ["refused", "created"]
    assert await said(places.team) == [REMARK]
