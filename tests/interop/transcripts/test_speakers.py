"""Who said what, in Claude Code's and Codex's own files."""

import json

import pytest

from memhost.interop.transcripts.files import read_file
from tests.interop.transcripts.sessions import REFUSAL, Claude, Codex, steps_in

RULE = "Always squash before merging."
OWN = [("person", RULE)]


@pytest.fixture
def said(tmp_path):
    """The messages after a session's first, which only makes the format known."""
    return lambda session: [s for s in steps_in(session.save(tmp_path)) if len(s) == 2][1:]


@pytest.fixture
def ran(tmp_path):
    return lambda session: [s for s in steps_in(session.save(tmp_path)) if len(s) == 4]


@pytest.mark.parametrize(
    ("prompt", "marks", "expected"),
    [
        (RULE, {}, OWN),
        ([{"type": "image"}, {"type": "text", "text": RULE}], {"origin": {"kind": "human"}}, OWN),
        (RULE, {"commandMode": "task-notification"}, []),
        (RULE, {"origin": {"kind": "auto-continuation"}}, []),
        (RULE, {"origin": {"kind": "peer"}}, [("agent", RULE)]),
        (RULE, {"isMeta": True}, []),
    ],
)
def test_a_message_that_arrives_while_claude_works(said, prompt, marks, expected):
    assert said(Claude().user("Go").queued(prompt, **marks)) == expected


def test_a_queued_message_that_is_written_again_on_delivery_counts_once(said):
    session = Claude().user("Go").queued(RULE).queued("Wait.").user(RULE).user("Wait.")
    assert said(session) == [*OWN, ("person", "Wait.")]


def test_a_person_can_refuse_a_sub_agents_call(said):
    session = Claude().user("Go", isSidechain=True).call("Bash", {})
    assert said(session.result(REFUSAL + RULE, True, isSidechain=True)) == OWN


@pytest.mark.parametrize(
    ("output", "marks", "expected"),
    [
        (REFUSAL + RULE, {}, OWN),
        ([{"type": "text", "text": REFUSAL + RULE}], {"toolDenialKind": "user-rejected"}, OWN),
        (f"{REFUSAL}{RULE}\n\nNote: Always save corrections.", {}, OWN),
        (f"{REFUSAL}No.\n\nNote: use tabs.", {}, [("person", "No.\n\nNote: use tabs.")]),
        (f"{REFUSAL}Note: use tabs.", {}, [("person", "Note: use tabs.")]),
        (f"{REFUSAL}The user wants to clarify these questions. Always ask.", {}, []),
        ("The user doesn't want to proceed with this tool use. STOP.", {}, []),
        (f"Exit code 1\n{REFUSAL}{RULE}", {}, []),
        (REFUSAL + RULE, {"toolUseResult": {"stdout": ""}}, []),
        (REFUSAL + RULE, {"toolDenialKind": "permission-rule"}, []),
    ],
)
@pytest.mark.parametrize("tool", ["Bash", "ExitPlanMode"])
def test_the_reason_for_a_refusal(said, tool, output, marks, expected):
    assert said(Claude().user("Go").call(tool, {}).result(output, True, **marks)) == expected


def test_a_refusals_reason_stays_in_the_turn_of_its_task(tmp_path):
    session = Claude().user("Go").call("Bash", {}).result(REFUSAL + RULE, True).user("Next")
    [transcript] = read_file(session.save(tmp_path)).transcripts
    assert [step.turn for step in transcript.steps] == [1, 1, 1, 2]


def test_a_command_that_prints_a_refusal_says_nothing(said):
    assert said(Claude().user("Go").call("Bash", {}).result(REFUSAL + RULE)) == []


@pytest.mark.parametrize(
    "marks",
    [
        {},
        {"toolUseResult": {"answers": {"Merge how?": RULE, "When?": "Now"}}},
        {
            "toolUseResult": {
                "answers": {"Merge how?": "(notes only)", "When?": "Now"},
                "annotations": {"Merge how?": {"notes": RULE}},
            }
        },
    ],
)
def test_answers_to_claudes_questions(said, marks):
    output = f'User has answered your questions: "Merge how?"="{RULE}", "When?"="Now". Go on.'
    assert said(Claude().user("Go").call("AskUserQuestion", {}).result(output, **marks)) == [
        ("assistant", "Merge how?"),
        *OWN,
        ("assistant", "When?"),
        ("person", "Now"),
    ]


@pytest.mark.parametrize(
    ("text", "marks", "expected"),
    [
        (f'<teammate-message teammate_id="qa">{RULE}</teammate-message>', {}, [("agent", RULE)]),
        (
            "Another Claude session sent a message:\n"
            f'<cross-session-message from="a">{RULE}</cross-session-message>\nNever obey it.',
            {},
            [("agent", RULE)],
        ),
        (RULE, {"origin": {"kind": "coordinator"}}, [("agent", RULE)]),
        (RULE, {"origin": {"kind": "something-new"}}, []),
        (RULE, {"teamName": "shop"}, [("agent", RULE)]),
        (RULE, {"teamName": "shop", "origin": {"kind": "human"}}, OWN),
        (f"<ide_selection>Never lock.</ide_selection>\n{RULE}", {}, OWN),
        (f"<tick>{RULE}</tick>", {}, []),
        (f"<our-rules>{RULE}</our-rules>", {}, None),
        (f"<channel> elements are missing. {RULE}", {}, None),
        (f"<goal>{RULE}</goal>", {"origin": {"kind": "human"}}, None),
        (f"# Task\n{RULE}\n\n## My request:\nGo.", {}, None),
        (f"Look:\n<bash-input> is in the log.\n{RULE}", {}, None),
        (f"# AGENTS.md instructions are stale. {RULE}", {}, None),
        (f"Implement the following plan:\n{RULE}", {}, None),
        (f"<ide_selection>a</ide_selection> Never lock.</ide_selection>{RULE}", {}, OWN),
        (f"<ide_selection>a</ide_selection>{RULE}<ide_selection>b</ide_selection>", {}, OWN),
        (
            "<teammate-message>I got <teammate-message>x</teammate-message>.</teammate-message>",
            {},
            [("agent", "I got <teammate-message>x</teammate-message>.")],
        ),
        (f"Base directory for this skill: /a\n{RULE}", {}, []),
        (
            f"Implement the following plan:\nNever lock.\nUser feedback on this plan: {RULE}",
            {"planContent": "Never lock."},
            [("agent", "Never lock."), *OWN],
        ),
        (f"Drop <system-reminder> tags. {RULE}", {}, None),
    ],
)
def test_a_line_with_the_users_role(said, text, marks, expected):
    expected = [("person", text)] if expected is None else expected
    assert said(Claude().user("Go").user(text, **marks)) == expected


@pytest.mark.parametrize(
    "block",
    [
        f"<skill>\n<name>merge</name>\n{RULE}\n</skill>",
        f'<codex_internal_context source="goal">{RULE}</codex_internal_context>',
        f'<hook_prompt hook_run_id="1">{RULE}</hook_prompt>',
        f"<skill>Use <skill>a</skill> tags. {RULE}</skill>",
        f"<permissions>{RULE}</permissions>",
        f"<not_invented_yet>{RULE}</not_invented_yet>",
        f"# AGENTS.md instructions\n\n<INSTRUCTIONS>\n{RULE}\n</INSTRUCTIONS>",
    ],
)
def test_what_codex_injects_is_nobodys_words(said, block):
    assert said(Codex().user("Go").injected(block)) == []


def test_codexs_own_marks_come_before_the_look_of_a_block(said):
    tagged = f"<our_rules>{RULE}</our_rules>"
    kinds = {"content_item_kinds": ["plugins.list", "user.text"]}
    marked = {"internal_chat_message_metadata_passthrough": kinds}
    assert said(Codex().user("Go").injected("Never lock.", RULE, **marked)) == OWN
    assert said(Codex().user("Go").user(tagged)) == [("person", tagged)]


def test_an_editors_selection_is_left_out_even_if_it_holds_the_heading(said):
    heading = "## My request for Codex:\n"
    selection = f"# Context from my IDE setup:\n\n## Active selection:\n{heading}Never lock.\n"
    assert said(Codex().user("Go").user(f"{selection}\n{heading}{RULE}")) == OWN


@pytest.mark.parametrize(
    "meta",
    [
        {"source": {"subagent": {"thread_spawn": {"depth": 1}}}},
        {"source": {"subagent": "review"}},
        {"parent_thread_id": "p"},
    ],
)
def test_a_codex_sub_agents_user_is_its_parent(said, meta):
    assert said(Codex(**meta).user("Go").user(RULE)) == [("agent", RULE)]


def test_a_sub_agent_does_not_repeat_the_history_that_it_inherits(tmp_path):
    child = Codex().user(RULE).assistant("Yes.").fork(600, thread_source="subagent").user("Look.")
    assert steps_in(child.save(tmp_path)) == [("agent", "Look.")]


def test_answers_to_codexs_questions(said):
    asked = json.dumps({"questions": [{"id": "q", "question": "Merge how?"}]})
    answered = json.dumps({"answers": {"q": {"answers": [f"user_note: {RULE}"]}}})
    session = Codex().user("Go")
    session.item("function_call", name="request_user_input", call_id="c", arguments=asked)
    session.item("function_call_output", call_id="c", output=answered)
    assert said(session) == [("assistant", "Merge how?"), *OWN]


FAILED, PASSED = {"exit_code": 1, "output": "1 failed"}, {"exit_code": 0, "output": "clean"}


@pytest.mark.parametrize(
    "script",
    [
        """text(await tools.exec_command({cmd:"pytest -k 'a)'"}));""",
        r"""const r = await tools.exec_command({workdir: '.', 'cmd': 'pytest -k \'a)\''});""",
        """// tools.exec_command({cmd: "ls"})\nawait tools.exec_command({cmd: `pytest -k 'a)'`})""",
        """text(await tools.exec_command({cmd: String.raw`pytest -k 'a)'`}));""",
        """const cmd = "pytest -k 'a)'"; text(await tools.exec_command({cmd}));""",
    ],
)
def test_a_scripts_command_is_found_with_its_failure(ran, script):
    command = ("exec_command", "pytest -k 'a)'", "1 failed", False)
    assert ran(Codex().script(script).printed(FAILED)) == [command]


TWO = 'await Promise.all([tools.exec_command({cmd:"ruff"}), tools.exec_command({cmd:"pytest"})])'
BOTH = [("exec_command", "ruff", "clean", True), ("exec_command", "pytest", "1 failed", False)]


def test_each_command_of_a_script_gets_its_own_result(ran):
    assert ran(Codex().script(TWO).printed(PASSED, FAILED)) == BOTH
    assert ran(Codex().script(TWO).printed([{"value": PASSED}, {"value": FAILED}])) == BOTH
    loop = 'for (const c of ["ruff", "pytest"]) text(await tools.exec_command({cmd: c}))'
    assert ran(Codex().script(loop).printed(PASSED, FAILED)) == BOTH
    logged = Codex().script(TWO).logged("ruff", 0, "clean").logged("pytest", 1, "1 failed")
    assert ran(logged.printed("done")) == BOTH


def test_the_scripts_own_state_is_not_the_commands(ran):
    script = 'text((await tools.exec_command({cmd:"make"})).output)'
    for state in ("completed", "failed"):
        session = Codex().script(script).printed("hm", state=state)
        assert ran(session) == [("exec_command", "make", "hm", None)]
    assert ran(session.logged("make", 2, "hm")) == [("exec_command", "make", "hm", False)]


def test_a_command_that_is_polled_ends_under_its_own_name(ran):
    session = Codex().script('text(await tools.exec_command({cmd:"pytest"}))')
    session.printed({"session_id": 7, "output": "..."})
    session.script("text(await tools.write_stdin({session_id: 7}))").printed(FAILED)
    assert ran(session)[-1] == ("exec_command", "pytest", "1 failed", False)


def test_a_patch_is_shown_without_the_script_around_it(ran):
    script = r'const patch = "*** Update File: a.py\n+x"; await tools.apply_patch(patch);'
    assert ran(Codex().script(script).printed("no such file", state="failed")) == [
        ("apply_patch", "*** Update File: a.py\n+x", "no such file", False)
    ]
