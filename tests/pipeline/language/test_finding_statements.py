import textwrap

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from memhost.pipeline.rules.language import Statement, find_statements, prose_sentences
from tests.pipeline.language.labelled import labelled_lines

UTTERANCES = [(*label.split(), text) for label, text in labelled_lines("utterances.txt")]


def texts(message, role="user"):
    return [statement.text for statement in find_statements(message, role)]


@pytest.mark.parametrize(("role", "kind", "text"), UTTERANCES)
def test_an_utterance_yields_its_kind_and_no_other(role, kind, text):
    kinds = {statement.kind for statement in find_statements(text, role)}
    assert kinds == {kind} - {"nothing"}


def test_tools_yield_nothing_and_assistants_make_no_requests():
    for _, _, text in UTTERANCES:
        assert find_statements(text, "tool") == []
        assert all(found.kind != "request" for found in find_statements(text, "assistant"))


@pytest.mark.parametrize(
    ("message", "kind", "text"),
    [
        ("We decided to run CI on Python 3.12", "decision", "We decided to run CI on Python 3.12"),
        ("We squash commits on merge", "decision", "We squash commits on merge"),
        ("We no longer squash commits", "decision", "We no longer squash commits"),
        ("Remember: the API port is 8080", "decision", "the API port is 8080"),
        ("Decision: pin numpy, the ABI breaks", "decision", "pin numpy, the ABI breaks"),
        ("OK, so let’s go with Nx for builds.", "decision", "let’s go with Nx for builds."),
        ("**Heads up:** cron ignores `PATH`.", "pattern", "cron ignores `PATH`."),
        ("**Never** pass `**kwargs` to models.", "request", "Never pass `**kwargs` to models."),
        ("Never edit <path>/x.py by hand.", "request", "Never edit <path>/x.py by hand."),
        ("Never log <redacted> in traces.", "request", "Never log <redacted> in traces."),
        ("決定：キューは NATS にする。", "decision", "キューは NATS にする。"),
    ],
)
def test_the_text_loses_marks_and_lead_ins_while_the_quote_keeps_them(message, kind, text):
    assert find_statements(message, "user") == [Statement(kind, message, text)]


@pytest.mark.parametrize("width", [30, 45, 60, 72])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_a_hard_wrapped_sentence_is_one_statement(width, newline):
    sentence = (
        "After some thought we decided to keep shopping carts in Redis because the web pods "
        "are restarted on every deploy."
    )
    wrapped = newline.join(textwrap.wrap(sentence, width))
    assert find_statements(wrapped, "user") == [Statement("decision", wrapped, sentence)]


def test_chat_lines_without_stops_are_separate_statements():
    message = "hey\nwe use pnpm for installs\nnever commit lockfiles by hand\nthanks"
    assert texts(message) == ["we use pnpm for installs", "never commit lockfiles by hand"]


@pytest.mark.parametrize(
    "statement",
    [
        "We chose Nx for builds. It keeps the cache warm.",
        "The root cause was a stale socket. Removing it on start fixed the hang.",
        "原因はキャッシュの破損でした。削除すると直ります。",
    ],
)
def test_the_next_sentence_comes_along_when_it_gives_the_reason_or_the_fix(statement):
    assert texts(f"{statement} Now open the file.") == [statement]


def test_a_rule_is_found_within_a_longer_message():
    message = "The form is off.\n\n```js\nlet a\n```\n\nFix it. Also, never use inline styles. Ta!"
    assert texts(message) == ["never use inline styles."]


def test_a_title_makes_conventions_of_its_list_and_of_nothing_after_it():
    message = "Our conventions:\n- Use tabs in Makefiles\n- No default exports\n\nAdd a login page."
    assert texts(message) == ["Use tabs in Makefiles", "No default exports"]


@pytest.mark.parametrize(
    "prompt",
    [
        "You are an autonomous coding agent.\nAlways run the linter.",
        "Fix the bug.\n\nINSTRUCTIONS:\nWork alone.\n\nIMPORTANT TIPS:\n1. Always run the linter.",
        "Your task is to fix bugs. Your response must be short. Always run the linter.",
        "".join(f"## Part\n\n{'Some text. ' * 40}\nAlways run the linter.\n\n" for _ in range(3)),
    ],
)
def test_prompts_and_pasted_documents_yield_nothing(prompt):
    assert texts(prompt) == []


def test_a_compliment_is_no_system_prompt():
    assert texts("You are a lifesaver! Always run the linter.") == ["Always run the linter."]


def test_a_sentence_broken_by_a_cut_is_no_statement():
    message = "We chose Nx. We decided to keep carts [… 123 characters cut …] never use locks."
    assert texts(message) == ["We chose Nx."]


def test_a_sentence_too_long_to_quote_is_left_out():
    assert texts("We decided to keep " + "carts and " * 80 + "locks in Redis.") == []


@pytest.mark.parametrize("unit", ["a", " ", '"', "`", "*a ", "<a>", ".", "「", "ok, ", "\ud83d"])
def test_a_huge_line_does_not_hide_the_statement_before_it(unit):
    assert texts("We chose Nx.\n\n" + unit * 50_000) == ["We chose Nx."]


FRAGMENTS = st.sampled_from(
    [text for _, _, text in UTTERANCES[::9]]
    + [" ", "\n", "\r\n", "\n\n", "- ", "    ", "```", "**", "<a>", "</a>", "# ", ":", '"']
    + ["[recalled memory]", "[… 9 characters cut …]"]
)


@settings(deadline=None)
@given(st.lists(FRAGMENTS | st.text(max_size=4), max_size=12).map("".join))
def test_quotes_are_bounded_substrings_of_any_message(message):
    for statement in find_statements(message, "user"):
        assert statement.quote in message
        assert 0 < len(statement.text) <= len(statement.quote) <= 600
    assert all(sentence in message for sentence in prose_sentences(message))
