"""Users' own sentences, as a context quotes them when no model has read their turn."""

import pytest

import memhost
from memhost.engines.rules.remarks import THRESHOLD, scored_sentences
from memhost.service.learning import remarks
from tests.builders import DAY, PAUSED, learn, observation, records

TIER = "we're on the free tier"


def score(text):
    return max((score for _, score in scored_sentences(text)), default=0)


async def quoted(client, query="", given=None):
    return [item.text for item in (await client.context(query, given=given)).remarks]


@pytest.fixture
async def client(place):
    config = PAUSED | {"retention": {"observation_days": 1}}
    async with memhost.open_host(**place.options, config=config, clock=place.clock) as host:
        yield host.client("acme")


on_sqlite = pytest.mark.parametrize("place", ["sqlite"], indirect=True)


@pytest.mark.parametrize(
    ("lasting", "passing"),
    [
        ("use dayjs for dates", "run the tests again"),
        ("can we use vitest instead?", "what does this error mean?"),
        ("I live in Porto", "ok thanks, commit and push"),
        ("コメントは日本語で書いて", "テストを実行して"),
    ],
)
def test_what_lasts_is_kept_and_what_passes_is_not(lasting, passing):
    assert score(lasting) >= THRESHOLD > score(passing)


def test_a_correction_scores_higher_and_output_not_at_all():
    said = "we use dayjs here."
    assert scored_sentences(f"Nope. {said}")[-1][1] > scored_sentences(f"Good. {said}")[-1][1]
    output = "app.js:12 You should use a key here.\nerror CS8604: we should not use null"
    assert score(f"```\nwe should use tabs\n```\n{output}") == 0


async def test_a_remark_is_a_dated_quote_and_no_record(client):
    said = [
        {"role": "user", "text": f"{TIER}. run the tests"},
        {"role": "assistant", "text": "We use Nx."},
    ]
    await learn(client, observation(excerpts=said))
    assert await records(client) == []
    assert (await client.context("")).text.splitlines()[1:-1] == [
        "## Users said (each may have been a one-off)",
        "2026-03-01:",
        f"> {TIER}.",
    ]
    assert (await quoted(client, "which tier?", []), await quoted(client, "zebra")) == (
        [f"{TIER}."],
        [],
    )


@on_sqlite
async def test_a_repeat_in_another_session_scores_higher_and_is_shown_once(client):
    await learn(client, TIER, TIER)
    [once] = (await client.context("")).remarks
    await learn(client, observation(TIER, session_id="other"))
    [twice] = (await client.context("")).remarks
    assert twice.score > once.score == pytest.approx(score(TIER))


@on_sqlite
async def test_a_sentence_that_became_a_record_is_no_remark_even_once_that_is_deleted(client):
    await learn(client, "Never push to main.")
    [record] = await records(client)
    await client.delete(record.kind, record.slug)
    assert (await client.context("")).text == ""


@on_sqlite
async def test_private_turns_and_recalled_remarks_give_none(client):
    await learn(client, *(observation(TIER, privacy={n: False}) for n in ("extract", "searchable")))
    assert await quoted(client) == []
    await learn(client, TIER)
    context = (await client.context("")).text
    await learn(client, context, context.rpartition("\n")[0])
    assert (await client.status()).remarks == 1


async def test_the_best_outlive_retention_and_the_table_is_bounded(client, place, monkeypatch):
    monkeypatch.setattr(remarks, "MAX_REMARKS", 3)
    monkeypatch.setattr(remarks, "OUTLIVE_RETENTION", 2)
    said = [TIER, "use dayjs for dates", "we should only use tabs", "our office is in Porto"]
    await learn(client, *said)
    assert (await client.status()).remarks == 3
    place.clock.advance(2 * DAY)
    await client.run_pipeline()
    status = await client.status()
    assert (status.observations, status.unread) == (0, 0)
    assert set(await quoted(client)) == set(sorted(said, key=score)[-2:])


@pytest.mark.parametrize("outlived", [False, True])
async def test_remarks_obey_undo_and_erase(client, place, outlived):
    await learn(client, observation(TIER, worker_id="ann"), "our only host is Heron Plum")
    if outlived:
        place.clock.advance(2 * DAY)
        await client.run_pipeline()
    undone = await client.undo(worker_id="ann")
    assert await quoted(client) == ["our only host is Heron Plum"]
    await client.undo(run_id=undone.run_id)
    assert (await client.erase(text="heron plum")).verified
    assert await quoted(client) == [TIER]
    assert (await client.erase(worker_id="ann")).verified
    assert (await quoted(client), (await client.status()).remarks) == ([], 0)
    assert not any(word in place.everything().lower() for word in (b"heron", b"free tier"))
