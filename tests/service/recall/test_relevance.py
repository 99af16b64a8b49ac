"""A context stops when nothing more is relevant, and puts a user's words first."""

import pytest

from tests.builders import learn, observation


def talk(asked, answered, **fields):
    said = [{"role": "user", "text": asked}, {"role": "assistant", "text": answered}]
    return observation(excerpts=said, **fields)


@pytest.fixture
async def client(host):
    client = host.client("acme")
    await learn(
        client,
        "We decided to keep sessions in Redis.",
        "We decided to use Alembic for migrations.",
        talk("please fix it", "Thanks for waiting. I fixed the header and added a test."),
    )
    return client


@pytest.mark.parametrize("prompt", ["thanks", "Thank you so much!", "ありがとうございます", "ok"])
async def test_small_talk_gets_nothing(client, prompt):
    assert (await client.context(prompt)).text == ""


@pytest.mark.parametrize("prompt", ["yes, please fix 4", "add a zebra to the zoo"])
async def test_within_a_session_a_prompt_on_another_subject_gets_nothing(client, prompt):
    assert (await client.context(prompt, given=[])).text == ""


async def test_a_match_comes_alone_and_the_latest_stand_in_only_for_none(client):
    [match] = (await client.context("please add and fix the sessions")).items
    assert "Redis" in match.text
    assert [item.layer for item in (await client.context("zebra")).items] == ["recent"] * 2


async def test_the_start_has_what_is_in_force_and_no_raw_turns(client):
    assert [item.kind for item in (await client.context("")).items] == ["decision"] * 2


async def test_users_words_come_first_and_an_assistants_are_few_and_short(client):
    for number in range(6):
        report = f"The importer {number} reads the vendor feed. {f'Part {number} is fine. ' * 99}"
        await client.push(talk(f"Look at job {number}", report, session_id=f"s{number}"))
    await client.push(talk("The importer choked", "The importer reads a feed.", session_id="last"))
    turns = [item.text for item in (await client.context("importer feed")).relevant_episodes]
    assert [text.split(":")[0] for text in turns] == ["user", "assistant", "assistant"]
    assert max(map(len, turns)) < 320
