"""Records that name something which has since been dropped, moved or deleted."""

import pytest

import memhost
from memhost.service.authority import removals
from tests.builders import DAY, PAUSED, learn, observation
from tests.failures import fails
from tests.stores import POSTGRES_IS_SLOW

STRIPE, DROPPED = "We use Stripe for payments.", "we dropped stripe, it's adyen now"
FEES = "Never edit src/fees.py by hand."

on_sqlite = pytest.mark.parametrize("place", ["sqlite"], indirect=True)
on_both = pytest.mark.parametrize("place", POSTGRES_IS_SLOW, indirect=True)


@pytest.fixture
async def host(place):
    config = PAUSED | {"retention": {"observation_days": 1}}
    async with memhost.open_host(**place.options, config=config, clock=place.clock) as host:
        yield host


def on(day, text=None, **fields):
    return observation(text, observed_at=f"2026-03-{day:02}T12:00:00Z", **fields)


def running(day, command, ok=True, **fields):
    tools = [{"name": "bash", "call": command, "ok": ok}]
    return on(day, "Tidy the billing modules", tools=tools, **fields)


async def stale(client):
    return [item for item in (await client.inbox()).items if item.reason == "stale"]


async def texts(client):
    return [item.text for item in await stale(client)]


@on_both
async def test_a_dropped_tool_stays_in_force_until_its_record_is_rejected(client):
    await learn(client, on(1, STRIPE), on(1, "We use Redis for carts."), on(2, DROPPED))
    [item] = await stale(client)
    assert (item.text, item.other) == (STRIPE, None)
    assert item.detail == f'On 2026-03-02, a user said: "{DROPPED}"'
    assert STRIPE in (await client.context("payments")).text
    await client.reject(item.kind, item.slug)
    assert await stale(client) == []
    assert (await client.list(deleted=True)).items[0].slug == item.slug


@on_both
@pytest.mark.parametrize("later_day", [2, 3])
async def test_a_confirmed_record_returns_only_with_later_evidence(client, later_day):
    await learn(client, on(1, STRIPE), on(2, DROPPED))
    [item] = await stale(client)
    await client.approve(item.kind, item.slug)
    await learn(client, on(1, "Stripe is gone."))
    assert await stale(client) == []
    with fails("not_found"):
        await client.approve(item.kind, item.slug)
    await learn(client, on(later_day, "I got rid of Stripe."))
    assert await texts(client) == [STRIPE]


@on_sqlite
@pytest.mark.parametrize(
    ("turns", "expected"),
    [
        ([(1, STRIPE), (1, DROPPED)], [STRIPE]),
        ([(2, DROPPED), (1, STRIPE)], [STRIPE]),
        ([(1, DROPPED), (1, STRIPE)], []),
        ([(1, DROPPED), (2, STRIPE)], []),
        ([(1, STRIPE), (2, DROPPED), (3, STRIPE)], []),
        ([(1, "We use Stripe and Adyen for payments."), (2, DROPPED)], []),
    ],
)
async def test_only_what_was_last_said_before_the_drop_is_stale(client, turns, expected):
    for day, text in turns:
        await learn(client, on(day, text))
    assert await texts(client) == expected


@on_sqlite
async def test_the_record_of_the_drop_is_the_other_and_an_edit_ends_the_doubt(client, place):
    await client.write("knowledge", "billing", "Refunds go through Stripe.")
    place.clock.advance(60)
    await client.record_interaction("We no longer use Stripe.", "Noted.")
    await client.run_pipeline()
    [item] = await stale(client)
    assert (item.slug, item.other_text) == ("billing", "We no longer use Stripe.")
    place.clock.advance(60)
    await client.write("knowledge", "billing", "Old refunds still go through Stripe.")
    assert await stale(client) == []


@on_both
async def test_a_moved_file_names_the_episode_until_the_file_is_back(client):
    await learn(client, on(1, FEES), running(2, "git mv src/fees.py lib/fees.py"))
    [item] = await stale(client)
    assert item.detail == "On 2026-03-02, src/fees.py was moved to lib/fees.py."
    assert item.other.startswith("episode:tidy-billing-modules")
    edit = {"name": "Edit", "call": '{"file_path": "/home/ann/shop/lib/fees.py"}', "ok": True}
    await learn(client, on(3, tools=[edit]))
    assert await texts(client) == [FEES]
    await learn(client, running(4, "git mv lib/fees.py src/fees.py"))
    assert await stale(client) == []


@on_sqlite
@pytest.mark.parametrize(
    ("turn", "expected"),
    [
        (running(2, "rm -r src"), [FEES]),
        (running(2, "rm src/fees.py", ok=False), []),
        (running(2, "rm tests/fees.py"), []),
        (running(2, "rm src/fees.py && cp new.py src/fees.py"), []),
        (running(2, "rm src/fees.py", privacy={"extract": False}), []),
        (on(2, "I deleted src/fees.py.", role="assistant"), []),
        (on(2, "I deleted src/fees.py."), [FEES]),
    ],
)
async def test_a_file_must_be_gone_for_good(client, turn, expected):
    await learn(client, on(1, FEES), turn)
    assert await texts(client) == expected


@on_both
@pytest.mark.parametrize(
    "action",
    [
        "git mv src/fees.py src/rates.py",
        "Renamed src/fees.py to src/rates.py",
        {"name": "shell", "call": "mv src/fees.py src/rates.py"},
    ],
)
async def test_a_recorded_episode_counts_while_it_exists(client, action):
    await learn(client, on(1, FEES))
    episode = await client.record_episode("Tidy the billing modules", [action])
    assert [item.other for item in await stale(client)] == [f"episode:{episode.slug}"]
    await client.delete("episode", episode.slug)
    assert await stale(client) == []


@on_sqlite
async def test_an_untrusted_source_makes_nothing_stale(host, client):
    await learn(client, on(1, STRIPE), on(1, FEES))
    bot = host.client("acme", trusted=False)
    await bot.push_batch([on(2, DROPPED), running(2, "rm src/fees.py")])
    await bot.record_episode("Tidy the billing modules", ["rm src/fees.py"])
    await client.run_pipeline()
    assert await stale(client) == []


@on_both
async def test_a_bound_reader_gets_no_words_or_records_of_another(host, client):
    ann, bob = (host.client("acme", author=name) for name in ("ann", "bob"))
    await learn(client, on(1, "We use Ubuntu for builds."))
    await ann.push(on(1, "I use Ubuntu."))
    await bob.push(on(1, "I'm on Ubuntu."))
    await ann.push(on(2, "I dropped Ubuntu, it's Fedora now"))
    await client.run_pipeline()
    assert sorted(await texts(ann)) == ["I use Ubuntu.", "We use Ubuntu for builds."]
    assert all('ann said: "I dropped' in item.detail for item in await stale(ann))
    [item] = await stale(bob)
    assert (item.detail, item.author) == ('On 2026-03-02, "Ubuntu" was dropped.', None)


@on_both
async def test_evidence_outlives_its_turn_and_obeys_undo_and_erase(client, place):
    moved = running(2, "mv src/fees.py heron/plum.py", worker_id="ann")
    await learn(client, on(1, STRIPE), on(1, FEES), on(2, DROPPED, worker_id="ann"), moved)
    place.clock.advance(2 * DAY)
    await client.run_pipeline()
    assert ((await client.status()).observations, await texts(client)) == (0, [STRIPE, FEES])
    undone = await client.undo(worker_id="ann")
    assert await stale(client) == []
    await client.undo(run_id=undone.run_id)
    assert (await client.erase(text="heron/plum")).verified
    assert await texts(client) == [STRIPE]
    assert (await client.erase(worker_id="ann")).verified
    assert await stale(client) == []
    assert not any(word in place.everything().lower() for word in (b"heron", b"adyen"))


@on_both
async def test_files_push_out_older_files_but_not_what_users_said(client, monkeypatch):
    monkeypatch.setattr(removals, "MAX_REMOVALS", 1)
    await learn(client, on(1, STRIPE), on(1, FEES), on(2, DROPPED), running(3, "rm src/fees.py"))
    await learn(client, running(4, "rm notes.md"))
    assert await texts(client) == [STRIPE]
