from datetime import UTC, datetime

import pytest

from memhost.store.transaction import batches
from memhost.text.query_hints import period_in
from tests.builders import DAY, learn, observation
from tests.failures import fails


async def found(client, query, **options):
    hits = (await client.query(query, **options)).items
    return [hit.sources[0].turn_id if hit.kind == "observation" else hit.slug for hit in hits]


async def push(client, *turns):
    """Among others, so that words are rare. Each is in a session of its own unless it names one."""
    others = [(f"x{n}", f"Filler number {n} about lunch", {}) for n in range(12)]
    await client.push_batch(
        [
            observation(text, **{"turn_id": name, "session_id": name} | fields)
            for name, text, fields in [*others, *turns]
        ]
    )


async def test_identifiers_and_paths_match_whole_and_by_part(anywhere):
    texts = {
        "camel": "Call refreshToken first",
        "snake": "The refresh_token column",
        "apart": "A token needs no refresh here",
        "server": "HTTPServer starts in auth/service.py",
        "elsewhere": "billing/service.py has no auth",
    }
    await push(anywhere, *((name, text, {}) for name, text in texts.items()))
    assert await found(anywhere, "refreshToken") == ["camel", "snake", "apart"]
    assert set(await found(anywhere, "token")) == {"camel", "snake", "apart"}
    assert (await found(anywhere, "refresh_token"))[2] == "apart"
    assert await found(anywhere, "auth/service.py") == ["server", "elsewhere"]
    assert await found(anywhere, "http") == await found(anywhere, "httpserver") == ["server"]


async def test_an_answer_is_found_by_its_question_even_with_other_sessions_between(anywhere):
    await push(anywhere, ("question", "Which broker did we pick?", {"session_id": "a"}))
    await anywhere.push(observation("Unrelated work goes on", session_id="b"))
    for name, text in [("answer", "NATS, in the end."), ("aside", "Time for coffee.")]:
        await anywhere.push(observation(text, turn_id=name, session_id="a"))
    assert set(await found(anywhere, "broker")) == {"question", "answer"}


async def test_a_match_beside_other_matches_outranks_one_that_stands_alone(anywhere):
    await push(
        anywhere,
        ("before", "The deploy went wrong", {"session_id": "a"}),
        ("beside", "The cache was cold", {"session_id": "a"}),
        ("alone", "The cache was cold", {}),
    )
    assert [name for name in await found(anywhere, "deploy cache") if name != "before"] == [
        "beside",
        "alone",
    ]


async def test_the_author_and_the_date_that_a_query_names_count(anywhere):
    def said(author, day):
        excerpts = [{"role": "user", "author": author, "text": "Asked ops or qa about the index"}]
        return {"excerpts": excerpts, "observed_at": f"2026-{day}T12:00:00Z"}

    await push(anywhere, ("a", None, said("ops", "01-10")), ("b", None, said("qa", "03-31")))
    for query, first in [
        ("what did ops say about the index?", "a"),
        ("what did QA say about the index?", "b"),
        ("the index in January", "a"),
        ("index on 10 Jan 2026", "a"),
        ("the index yesterday", "b"),
    ]:
        assert (await found(anywhere, query))[0] == first, query
    assert await found(anywhere, "what happened on 2026-01-10?") == ["a"]


@pytest.mark.parametrize(
    ("text", "start", "days"),
    [
        ("2026-03-09", "2026-03-09", 1),
        ("since 2025/12", "2025-12-01", 31),
        ("the 9th of March, 2024", "2024-03-09", 1),
        ("MARCH 9,2024", "2024-03-09", 1),
        ("Feb. 2024", "2024-02-01", 29),
        ("in May", "2025-05-01", 31),
        ("during 2024", "2024-01-01", 366),
        ("２０２６年３月９日の障害", "2026-03-09", 1),
        ("3월 9일 배포", "2026-03-09", 1),
        ("昨日のデプロイ", "2026-03-31", 1),
        ("we may deploy on port 2024", None, 0),
        ("30 February", None, 0),
    ],
)
def test_dates_are_read_as_people_spell_them(text, start, days):
    now = datetime(2026, 4, 1, 9, tzinfo=UTC).timestamp()
    period = period_in(text, now, lambda: now)
    expected = start and datetime.fromisoformat(f"{start}T00:00Z").timestamp()
    assert (period and period[:2]) == (expected and (expected, expected + days * DAY))


async def test_a_replacement_outranks_what_it_replaced_even_for_the_old_value(anywhere):
    later = observation("Remember: the API port is 9090", observed_at="2026-03-09T00:00:00Z")
    await learn(anywhere, "Remember: the API port is 8080", later)
    assert await found(anywhere, "8080", kinds=["decision"]) == ["api-port-9090", "api-port-8080"]
    assert "8080" not in (await anywhere.context("is the port 8080?")).text


async def test_support_and_then_recency_break_ties(anywhere):
    def decided(tool, day):
        text = f"We decided to adopt {tool} linting."
        return observation(text, observed_at=f"2026-03-0{day}T00:00:00Z")

    await learn(
        anywhere, decided("aaa", 1), decided("aaa", 1), decided("bbb", 3), decided("ccc", 2)
    )
    hits = (await anywhere.query("adopt", kinds=["decision"])).items
    assert len({hit.score for hit in hits}) == 1
    assert [hit.excerpt.split()[4] for hit in hits] == ["aaa", "bbb", "ccc"]


async def test_filters_narrow_records_and_turns(anywhere, place):
    note = (
        "---\ntype: Person\ntags: [ops, oncall]\nlevel: 3\nremote: true\nteams: [a, b]\n---\nheron"
    )
    await anywhere.write("knowledge", "person", note)
    await anywhere.write("knowledge", "plain", "---\ntags: ops\n---\nheron")
    await learn(
        anywhere,
        observation("We decided to use heron for builds.", worker_id="namer", turn_id="named"),
        observation("A heron flew by", turn_id="seen", observed_at="2026-03-05T23:00:00Z"),
    )
    for filters, expected in [
        ({"type": "person"}, {"person"}),
        ({"type": "note"}, {"plain"}),
        ({"tags": ["#OPS"]}, {"person", "plain"}),
        ({"tags": ["ops", "oncall"]}, {"person"}),
        ({"metadata": {"level": 3, "remote": True, "teams": "b"}}, {"person"}),
        ({"metadata": {"level": "3' OR 1=1 --"}}, set()),
        ({"worker_id": "namer"}, {"heron-builds", "named"}),
        ({"since": "2026-03-02", "until": "2026-03-05"}, {"seen"}),
        ({"until": "2026-03-05T23:00:00Z", "kinds": ["observation"]}, {"named"}),
    ]:
        assert set(await found(anywhere, "heron", **filters)) == expected, filters
        assert set(await found(anywhere, "", **filters)) == expected, filters
    await anywhere.edit("knowledge", "person", metadata={"type": "bot"})
    assert await found(anywhere, "heron", type="person") == []
    with fails("invalid_request", "since"):
        await anywhere.query("heron", since="last Tuesday")


async def test_a_filter_finds_what_many_better_matches_would_hide(anywhere):
    await anywhere.push_batch([observation("heron heron", session_id=f"s{n}") for n in range(100)])
    await anywhere.push(observation("One heron among many words", worker_id="rare", turn_id="it"))
    assert await found(anywhere, "heron", worker_id="rare") == ["it"]


async def test_among_thousands_two_common_words_still_outrank_a_rarer_one(client):
    texts = ["heron and more"] * 300 + ["cache"] * 1800 + ["deploy"] * 1900 + ["lunch"] * 4000
    for some in batches(enumerate([*texts, "deploy cache deploy cache"])):
        await client.push_batch(
            [observation(text, turn_id=text, session_id=str(number)) for number, text in some]
        )
    best = await found(client, "heron cache deploy", limit=3)
    assert set(best) == {"deploy cache deploy cache", "heron and more"}


async def test_a_private_turn_is_no_neighbour_and_cannot_be_read(anywhere):
    await anywhere.push(observation("Which broker?", turn_id="asked"))
    private = await anywhere.push(observation("NATS", privacy={"searchable": False}))
    assert await found(anywhere, "broker") == ["asked"]
    assert len((await anywhere.timeline()).items) == (await anywhere.stats()).total == 1
    with fails("not_found"):
        await anywhere.observation(private.observation_id)


@pytest.mark.parametrize(("query", "word"), [("caching", "cache"), ("running", "run")])
async def test_an_excerpt_shows_another_form_of_the_word(client, query, word):
    await client.write("knowledge", "a", f"{'filler ' * 99}we {word} it")
    [hit] = (await client.query(query)).items
    assert word in hit.excerpt


@pytest.mark.parametrize("query", ["refreshToken café 2026-03-01", "todayToken", "昨日 token"])
async def test_a_date_leaves_the_identifiers_of_a_query_alone(client, query):
    await client.write("knowledge", "a", "the token of today")
    await client.write("knowledge", "b", "nothing")
    assert [hit.slug for hit in (await client.query(query)).items] == ["a"]


async def test_bare_digits_are_no_time(client):
    with fails("invalid_request", "2026-03-01"):
        await client.query("token", until="20260301")
