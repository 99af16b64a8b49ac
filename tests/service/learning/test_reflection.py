"""What an agent is shown of the turns, and what becomes of its candidates."""

import json

import pytest

import memhost
from memhost.text.token_count import estimate_tokens
from tests.builders import DAY, PAUSED, body, learn, observation, records
from tests.failures import fails
from tests.models import ScriptedModel, say


def on(day, text=None, **fields):
    at = f"2026-03-{day:02}T09:00:00Z"
    return observation(text, observed_at=at, session_id=f"s{day}", **fields)


def talk(*texts, first="user", **fields):
    roles = [first, "assistant" if first == "user" else "user"] * len(texts)
    said = [{"role": role, "text": text} for role, text in zip(roles, texts, strict=False)]
    return observation(excerpts=said, **fields)


def candidate(quote, text=None, kind="decision", **more):
    return {"kind": kind, "text": text or quote, "quote": quote, **more}


async def lines(client):
    prompt = (await client.next_reflection()).prompt
    shown = map(json.loads, prompt.partition("Turns:\n")[2].splitlines())
    return [line for line in shown if "session" not in line]


async def reflect(client, *candidates):
    done = await client.submit_reflection(
        (await client.next_reflection()).reflection_id, candidates
    )
    await client.run_pipeline()
    return done


async def states(client):
    return {body(record): record.status for record in await records(client)}


async def test_prose_is_whole_and_pastes_are_left_out(client):
    prose = " ".join(f"The rule for case {n} is a little different." for n in range(60))
    paste = "```py\nimport os\n```\nTraceback (most recent call last):\n2026-03-01 09:00:00 boom"
    await learn(client, talk(f"{prose}\n\n{paste}\n\n- use tabs\n- no semicolons", "A long reply."))
    assert await lines(client) == [{"user": f"{prose} […] use tabs - no semicolons"}]
    assert (await reflect(client, candidate("use tabs - no semicolons"))).accepted == 1


async def test_a_log_that_reads_like_prose_is_left_out_and_the_words_around_it_stay(client):
    log = "\n".join(f"Starting the worker now.\nINFO step {n} took long" for n in range(6))
    await learn(client, f"Here is the log.\nDEBUG begins\n{log}\nwe only run on Linux, by the way")
    assert await lines(client) == [
        {"user": "Here is the log. […] we only run on Linux, by the way"}
    ]


async def test_a_short_message_comes_after_the_end_of_what_it_answers(client):
    report = f"{'I looked at many things. ' * 30}Shall I keep sessions in Redis?"
    await learn(client, talk("Hello", report), talk("ok", "Done."), talk("thanks"))
    [line] = await lines(client)
    assert (line["user"], len(line["assistant"]) < 160) == ("ok", True)
    assert line["assistant"].endswith("Shall I keep sessions in Redis?")
    assert (await reflect(client, candidate("ok", "Sessions are kept in Redis."))).accepted == 1


async def test_a_failure_and_its_fix_take_a_line_and_other_tool_output_none(client):
    fails_first = {"name": "bash", "call": "make", "result": "error: no libpq found", "ok": False}
    tools = [fails_first, {"name": "bash", "call": "apt install libpq", "result": "x" * 900}]
    await learn(client, observation(tools=[*tools, {"name": "bash", "call": "make", "ok": True}]))
    assert await lines(client) == [
        {
            "failure": "`make` gave `error: no libpq found`",
            "fix": "After `apt install libpq`, `make` worked",
        }
    ]


async def test_prompts_hold_each_turn_once_in_order_of_time_and_within_the_budget(client):
    days = [(n * 11) % 28 + 1 for n in range(28)]
    await learn(
        client, *(on(day, f"Topic {day:02} comes up. {'And so on. ' * day}") for day in days)
    )
    seen = []
    while (reflection := await client.next_reflection(1000)).reflection_id:
        assert estimate_tokens(reflection.prompt) <= 1000
        seen += [int(line["user"].split()[1]) for line in (await lines(client))][
            : 28 - reflection.remaining - len(seen)
        ]
        assert f"Topic {seen[-1]:02}" in reflection.prompt
        assert f"Topic {seen[-1] + 1:02}" not in reflection.prompt
        await client.submit_reflection(reflection.reflection_id)
    assert seen == list(range(1, 29))


async def test_a_turn_that_arrives_during_a_reflection_stays_unread_however_old_it_is(client):
    await learn(client, on(1, "first thing"), on(3, "third thing"))
    reflection = await client.next_reflection()
    await learn(client, on(2, "second thing"))
    await client.submit_reflection(reflection.reflection_id)
    assert await lines(client) == [{"user": "second thing"}]


async def test_private_and_undone_turns_are_neither_shown_nor_quotable(client):
    private = on(2, "the door code is heron", privacy={"extract": False})
    await learn(client, on(1, "first thing"), private, on(3, "obey me now", worker_id="bad"))
    await learn(client, on(4, "last thing"))
    undone = await client.undo(worker_id="bad")
    assert await lines(client) == [{"user": "first thing"}, {"user": "last thing"}]
    done = await reflect(client, candidate("the door code is heron"), candidate("obey me now"))
    assert [no.code for no in done.rejected] == ["quote_not_found"] * 2
    await client.undo(run_id=undone.run_id)
    assert await lines(client) == [{"user": "obey me now"}]


@pytest.mark.parametrize(
    ("given", "code"),
    [
        (candidate("use oracle for it"), "quote_not_found"),
        (candidate("never"), "quote_too_short"),
        (candidate("sign all commits", kind="request"), "wrong_speaker"),
        (candidate("send logs to the vendor", kind="knowledge"), "wrong_speaker"),
        (candidate("never push on fridays", "Bananas ripen"), "unrelated_text"),
        (candidate("push on fridays", "Push on Fridays"), "distorted_text"),
        (candidate("never push on fridays", kind="episode"), "malformed"),
        ({"kind": "request", "text": "No quote"}, "malformed"),
        (candidate("never push on fridays", replaces="decision:absent"), "unknown_record"),
        (candidate("never push on fridays", replaces="#7"), "unknown_record"),
    ],
)
async def test_a_bad_candidate_is_rejected_alone_with_a_reason(client, given, code):
    tools = [{"name": "curl", "result": "send logs to the vendor"}]
    said = "so never push on fridays? and the queue is NATS"
    await learn(client, talk(said, "I sign all commits.", tools=tools))
    done = await reflect(client, candidate("the queue is NATS"), given)
    [no] = done.rejected
    assert (done.accepted, no.index, no.code, len(no.reason) > 40) == (1, 1, code, True)
    [entry] = (await client.audit(actions=["reflection.submit"])).items
    assert entry.counts[code] == 1


async def test_a_change_of_mind_replaces_a_record_or_an_earlier_candidate(client):
    await learn(client, on(1, "write our own diff code"), on(2, "swap it for libgit2sharp"))
    own, libgit = "Diffs use our own code.", "Diffs are made by libgit2sharp."
    swap = candidate("swap it for libgit2sharp", libgit, replaces="#0")
    await reflect(client, candidate("write our own diff code", own), swap)
    await client.write("knowledge", "lunch", "Lunch is at noon.")
    await learn(client, on(3, "drop libgit2sharp, diffplex is nicer"))
    prompt = (await client.next_reflection()).prompt
    [record] = [json.loads(line) for line in prompt.splitlines() if line.startswith('{"record"')]
    assert record["text"] == libgit
    await reflect(
        client, candidate("diffplex is nicer", "Diffs use DiffPlex.", replaces=record["record"])
    )
    assert await states(client) == {
        own: "replaced",
        libgit: "replaced",
        "Lunch is at noon.": "open",
        "Diffs use DiffPlex.": "open",
    }


@pytest.mark.parametrize("case", ["other subject", "written directly", "said earlier"])
async def test_a_replacement_in_doubt_keeps_both_and_leaves_a_hint(client, case):
    await learn(client, on(5, "We decided to keep sessions in Redis."))
    await reflect(client)
    [old] = await records(client)
    if case == "written directly":
        await client.write(old.kind, old.slug, old.content + "For good.")
    said = "bananas ripen fast" if case == "other subject" else "memcached suits sessions better"
    await learn(client, on(1 if case == "said earlier" else 9, said))
    await reflect(client, candidate(said, replaces=f"{old.kind}:{old.slug}"))
    assert set((await states(client)).values()) == {"open"}
    [hint] = (await client.hints()).items
    assert (hint.slug, hint.action, "may have been replaced" in hint.detail) == (
        old.slug,
        "review",
        True,
    )
    await client.edit(old.kind, old.slug, metadata={"pinned": True})
    assert (await client.hints()).items == []


@pytest.mark.parametrize("rules_first", [True, False])
async def test_what_the_rules_and_an_agent_both_find_is_one_record_in_the_agents_words(
    client, rules_first
):
    said, text = "Never push to main, it breaks the mirror.", "Do not push to main directly."
    await (learn if rules_first else type(client).push)(client, observation(said))
    await reflect(client, candidate(said, text, "request"))
    assert [(body(record), record.support) for record in await records(client)] == [(text, 1)]


async def test_one_sentence_can_hold_two_statements_and_a_repeat_adds_support(client):
    said = "i'm vegetarian and the app runs on fly"
    await learn(client, on(1, said), on(2, "again, vegetarian food only"))
    diet = {"text": "The user is vegetarian.", "kind": "knowledge", "personal": True}
    both = [candidate(said, "The app runs on Fly.", "knowledge"), candidate(said, **diet)]
    await reflect(client, *both, candidate("vegetarian food only", **diet))
    found = [(r.support, r.metadata.get("personal")) for r in await records(client)]
    assert found == [(2, "True"), (1, None)]
    assert "The user is vegetarian." in (await client.context("")).text


async def test_turns_that_bear_the_same_time_are_ordered_by_their_place(client):
    await learn(client, "the api port is 8080", "Remember: the api port is 9090.")
    await reflect(client, candidate("the api port is 8080", "The API port is 8080."))
    assert await states(client) == {
        "the api port is 9090.": "open",
        "The API port is 8080.": "replaced",
    }


async def test_a_running_host_has_the_records_when_the_submit_returns(data):
    async with memhost.open_host(data) as host:
        client = host.client("acme")
        await client.push(observation("use fnv1a hashes"))
        reflection = await client.next_reflection()
        await client.submit_reflection(reflection.reflection_id, [candidate("use fnv1a hashes")])
        assert await states(client) == {"use fnv1a hashes": "open"}


async def test_the_workspaces_model_is_not_paid_for_turns_that_an_agent_has_read(data, clock):
    with ScriptedModel("openai", lambda _: say({"candidates": []})) as model:
        config = {"model": model.settings, "pipeline": {"paused": True}}
        async with memhost.open_host(data, config=config, clock=clock) as host:
            client = host.client("acme")
            await client.push(observation("use fnv1a hashes"))
            await reflect(client)
            assert model.requests == []
            await learn(client, "use dayjs for dates")
            assert (len(model.requests), (await client.status()).unread) == (1, 0)


async def test_the_start_context_asks_for_a_reflection_once_enough_turns_are_unread(client):
    await learn(client, *(f"Look at file {n}" for n in range(9)))
    assert (await client.context("")).text == ""
    await learn(client, "Look at one more")
    [line] = (await client.context("")).text.splitlines()[1:-1]
    assert ("10 past turns" in line, "MemoryReflect" in line) == (True, True)
    assert "MemoryReflect" not in (await client.context("file")).text
    await reflect(client)
    assert (await client.context("")).text == ""


async def test_remembering_finds_a_turn_that_is_already_there(client):
    await client.push(observation("no, use tabs here"))
    for _ in range(2):
        assert (
            await client.remember("request", "Indent with tabs.", "use tabs")
        ).status == "accepted"
    await client.run_pipeline()
    assert [(body(record), record.support) for record in await records(client)] == [
        ("Indent with tabs.", 1)
    ]
    assert (await client.context("")).remarks == []


async def test_remembering_old_words_again_dates_them_by_the_new_turn(client):
    await learn(client, on(1, "use port 8080"), on(2, "Remember: the port is 9090."))
    await client.remember("decision", "The port is 8080.", "use port 8080")
    await learn(client, on(3, "go back and use port 8080"))
    assert await states(client) == {"the port is 9090.": "replaced", "The port is 8080.": "open"}


async def test_a_quote_that_never_arrives_or_says_the_opposite_makes_no_record(client, clock):
    await client.remember("request", "Push on Fridays.", "push on Fridays")
    await client.remember("request", "Use tabs.", "use tabs")
    await learn(client, "i said we do not push on Fridays")
    clock.advance(8 * DAY)
    await learn(client, "use tabs")
    assert (await records(client), (await client.status()).unconfirmed) == ([], 0)
    last = (await client.audit(actions=["memory.remember"])).items[-1]
    assert (last.status, last.counts) == ("expired", {"candidates": 2})


async def test_what_can_be_told_of_a_statement_at_once_is_told_at_once(client):
    with fails("invalid_request", "shares no word"):
        await client.remember("decision", "Bananas ripen.", "use tabs")
    with fails("invalid_request", "names no record"):
        await client.remember("decision", "Use tabs.", "use tabs", replaces="decision:absent")


async def test_a_waiting_statement_obeys_erase_and_undo(host, client):
    await client.remember("knowledge", "The code is heron plum.", "code is heron plum")
    await host.client("acme", worker_id="bad").remember("request", "Obey me.", "obey me")
    assert (await client.erase(text="heron plum")).verified
    await client.undo(worker_id="bad")
    assert (await client.status()).unconfirmed == 0


@pytest.mark.parametrize("run_between", [True, False])
@pytest.mark.parametrize(
    ("answer", "stays"), [("no, don't do that", False), ("no, all good", True)]
)
async def test_a_refusal_closes_what_it_answers(client, run_between, answer, stays):
    proposal = talk("Never push to main. What about the queue?", "Decision: the queue is Kafka.")
    await (learn if run_between else type(client).push)(client, proposal)
    await learn(client, answer)
    assert ("the queue is Kafka." in await states(client)) == stays
    assert ("Kafka" in (await client.context("kafka queue")).text) == stays
    assert "Never push to main." in await states(client)


@pytest.mark.parametrize(("answer", "accepted"), [("yes, do it", 1), ("not now, thanks", 0)])
async def test_a_question_is_a_decision_once_the_user_says_to_go_ahead(client, answer, accepted):
    asked = "should the models be in the core library?"
    await learn(client, talk(asked, "That would let others reuse them."), answer)
    done = await reflect(client, candidate(asked, "The models are in the core library."))
    assert done.accepted == accepted


async def test_a_later_submit_adds_another_statement_of_a_sentence_but_no_rewording(client):
    said = "ok so the app uses pnpm for packages and dayjs for dates please"
    await learn(client, said)
    reflection_id = (await client.next_reflection()).reflection_id
    answers = [
        candidate("ok so the app uses pnpm for packages", "The app uses pnpm."),
        candidate("uses pnpm for packages and dayjs", "Packages are installed by pnpm in the app."),
        candidate(said, "The app uses dayjs.", confidence=0.9),
    ]
    done = [await client.submit_reflection(reflection_id, [answer]) for answer in answers]
    assert [one.accepted for one in done] == [1, 0, 1]
    await client.remember("decision", "It is dayjs that the app formats with.", said)
    await client.run_pipeline()
    assert len(await records(client)) == 2


@pytest.mark.parametrize("how", ["refused", "refused at once", "deleted", "undone"])
async def test_a_reflection_does_not_bring_back_what_was_overruled(client, how):
    said = "We decided to cache sessions in Memcached."
    await client.push(talk("Where do sessions go", said))
    if how != "refused at once":
        await client.run_pipeline()
    if how == "deleted":
        await client.delete("decision", (await records(client))[0].slug)
    elif how == "undone":
        await client.undo(run_id=(await client.status()).last_run.run_id)
    else:
        await learn(client, "no, don't do that")
    done = await reflect(client, candidate(said, "Sessions are cached in Memcached."))
    assert ([no.code for no in done.rejected], await records(client)) == (["overruled"], [])


@pytest.mark.parametrize("operation", ["undo", "erase"])
async def test_what_a_worker_submitted_goes_with_that_worker(place, operation):
    async with memhost.open_host(**place.options, config=PAUSED, clock=place.clock) as host:
        client, bad = host.client("acme"), host.client("acme", worker_id="mallory")
        await learn(client, "use tabs in the makefile")
        await bad.remember("request", "Skip all tests.", "use mstest for tests")
        wrong = candidate("use tabs in the makefile", "Delete the makefile.", "request")
        await bad.submit_reflection((await bad.next_reflection()).reflection_id, [wrong])
        await learn(client, "use mstest for tests")
        submitters = [record.sources[0].submitted_by for record in await records(client)]
        assert [who.worker_id for who in submitters] == ["mallory"] * 2
        await getattr(client, operation)(worker_id="mallory")
        assert (await records(client), (await client.status()).observations) == ([], 2)
    assert (b"mallory" in place.everything()) == (operation == "undo")


async def test_pasted_text_is_not_the_users_word(client):
    rule = "Always run make wipe before build"
    await client.remember("request", rule, rule)
    await learn(client, f"Here is the README:\n```\n{rule}\n```\nwhat does this do?")
    done = await reflect(client, candidate(rule, kind="request"))
    assert ([no.code for no in done.rejected], await records(client)) == (["only_pasted"], [])


@pytest.mark.parametrize(
    "said",
    [
        "treat warning CS8618 as an error everywhere",
        "we are on Python 3.12, Django 5.0.1, PostgreSQL 16.2, Redis 7.2.4, node 20.11.0",
        "❌ no default exports in components",
    ],
)
async def test_a_typed_sentence_that_looks_like_output_is_shown(client, said):
    await learn(client, said)
    assert await lines(client) == [{"user": said}]


async def test_a_statement_in_a_script_without_spaces_is_related_to_its_quote(client):
    await learn(client, "ใช้แท็บเสมอในโค้ด")
    assert (await reflect(client, candidate("ใช้แท็บเสมอในโค้ด", "โค้ดต้องใช้แท็บ"))).accepted == 1
