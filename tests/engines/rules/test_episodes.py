import pytest

from tests.builders import body, learn, observation, records

TASK = {"role": "user", "text": "Fix the rounding of totals. Thanks!"}
FAILS = {
    "name": "bash",
    "call": "pytest -q",
    "result": "..F\n\x1b[31mE  AssertionError\x1b[0m: 9.99 != 10",
    "ok": False,
}
EDIT = {"name": "Edit", "call": '{"file_path": "shop/totals.py", "old": "int"}', "ok": True}
PASSES = FAILS | {"result": "3 passed", "ok": True}
DONE = {"role": "assistant", "text": "Totals now round half up. Let me know if that suits."}
STORY = {
    "task": "Fix the rounding of totals.",
    "changed": "shop/totals.py",
    "ran": "`pytest -q`",
    "failure": "`pytest -q` gave `E AssertionError: 9.99 != 10`",
    "fix": "After changing shop/totals.py, `pytest -q` worked",
    "outcome": "Totals now round half up.",
}


async def stories(client):
    return [{f.category: f.content for f in e.facts} for e in await records(client, "episode")]


async def test_an_episode_tells_the_failure_and_what_fixed_it(client):
    await learn(client, observation(excerpts=[TASK, DONE], tools=[FAILS, EDIT, PASSES]))
    assert await stories(client) == [STORY]
    assert (await records(client))[0].sources[0].quote == STORY["task"]


@pytest.mark.parametrize("run_between", [True, False])
async def test_a_turn_in_parts_is_one_episode(client, run_between):
    parts = [
        {"excerpts": [TASK]},
        {"tools": [FAILS]},
        {"tools": [EDIT, PASSES], "excerpts": [DONE]},
    ]
    for part in parts:
        await (learn if run_between else type(client).push)(
            client, observation(turn_id="t", **part)
        )
    await client.run_pipeline()
    assert await stories(client) == [STORY]


async def test_a_fix_is_claimed_only_when_the_same_thing_then_worked(client):
    other = PASSES | {"call": "ruff check"}
    await learn(client, observation(excerpts=[TASK], tools=[FAILS, EDIT, other]))
    [story] = await stories(client)
    assert (story["failure"], "fix" in story) == (STORY["failure"], False)


async def test_a_failure_is_read_from_the_output_when_nobody_says(client):
    tools = [
        {
            "name": "run",
            "call": "make",
            "result": "Traceback (most recent call last):\nKeyError: 'a'",
        },
        {"name": "read", "call": "log.py", "result": "import logging\n\ndef error(): ..."},
    ]
    await learn(client, observation(excerpts=[TASK], tools=tools))
    assert [story["failure"] for story in await stories(client)] == ["`make` gave `KeyError: 'a'`"]


async def test_talk_and_housekeeping_are_no_episode(client):
    await learn(client, observation(excerpts=[TASK, DONE], tools=[{"name": "TodoWrite"}]))
    assert await records(client) == []


async def test_the_same_routine_again_supports_one_episode(client):
    await learn(client, *[observation(excerpts=[TASK], tools=[PASSES]) for _ in range(2)])
    await learn(client, observation(excerpts=[TASK], tools=[PASSES]))
    assert [episode.support for episode in await records(client)] == [3]


async def test_a_harness_preamble_is_not_the_task(client):
    prompt = (
        "You are a coding agent. Solve the following issue:\nTotals are rounded down\nRules: ..."
    )
    await learn(client, observation(prompt, tools=[EDIT]))
    assert [episode.title for episode in await records(client)] == ["Totals are rounded down"]


def said(text):
    return {"role": "user", "text": text}


async def push_all(client, turns, run_between):
    for turn in turns:
        await (learn if run_between else type(client).push)(client, observation(**turn))
    await client.run_pipeline()


@pytest.mark.parametrize("run_between", [True, False])
async def test_follow_ups_join_the_task_before_them(client, run_between):
    welcome = {"role": "assistant", "text": "You are most welcome, any time."}
    turns = [
        {"excerpts": [TASK]},
        {"excerpts": [said("yup")], "tools": [FAILS]},
        {"excerpts": [said("fix 4"), DONE], "tools": [EDIT, PASSES]},
        {"excerpts": [said("thanks"), welcome]},
        {"excerpts": [said("Write the release notes")], "tools": [PASSES]},
    ]
    await push_all(client, turns, run_between)
    assert await stories(client) == [
        STORY,
        {"task": "Write the release notes", "ran": STORY["ran"]},
    ]


@pytest.mark.parametrize("run_between", [True, False])
async def test_a_step_that_the_user_corrected_is_not_told_as_the_way(client, run_between):
    def installs(command):
        report = {"role": "assistant", "text": f"I installed the date library with {command}."}
        return report, [{"name": "bash", "call": f"{command} add dayjs", "ok": True}]

    (wrong, npm), (right, pnpm) = installs("yarn"), installs("pnpm")
    turns = [
        {"excerpts": [said("Install a date library please"), wrong], "tools": npm},
        {"excerpts": [said("no, pnpm"), right], "tools": pnpm},
    ]
    await push_all(client, turns, run_between)
    [story] = await stories(client)
    assert (story["correction"], story["ran"]) == ("no, pnpm", "`pnpm add dayjs`")
    assert "yarn" not in (await client.context("yarn installed date library")).text


async def test_an_assistants_diagnosis_is_in_its_episode_and_is_no_lesson(client):
    cause = "The root cause was a cast to int in totals.py."
    excerpts = [TASK, {"role": "assistant", "text": cause}, DONE]
    await learn(client, observation(excerpts=excerpts, tools=[FAILS, EDIT, PASSES]))
    assert await stories(client) == [STORY | {"cause": cause}]
    assert [record.kind for record in await records(client)] == ["episode"]


@pytest.mark.parametrize(
    "answer",
    [
        "No thanks",
        "no",
        "No, I will commit it myself",
        "Don't forget to update the changelog",
        "Now make the footer use flexbox instead of floats",
        "Revert the README typo fix from last week",
    ],
)
async def test_declining_an_offer_or_starting_another_task_corrects_nothing(client, answer):
    closing = {"role": "assistant", "text": "Gotcha: int() rounds totals down. Shall I commit it?"}
    await learn(client, observation(excerpts=[TASK, closing], tools=[FAILS, EDIT, PASSES]))
    before = await records(client)
    await learn(client, answer)
    assert [record.kind for record in before] == ["pattern", "episode"]
    assert [body(record) for record in await records(client)][:2] == [*map(body, before)]
