import textwrap

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from memhost.engines.rules.language import (
    Statement,
    find_causes,
    find_statements,
    judge_sentences,
    prose_sentences,
)
from memhost.engines.rules.language.rule_types import Phrases
from tests.engines.rules.language.labelled import labelled_lines

UTTERANCES = [(*label.split(), text) for label, text in labelled_lines("utterances.txt")]


def texts(message, role="user"):
    return [statement.text for statement in find_statements(message, role)]


@pytest.mark.parametrize(("role", "kind", "text"), UTTERANCES)
def test_an_utterance_yields_its_kind_and_no_other(role, kind, text):
    kinds = {statement.kind for statement in find_statements(text, role)}
    assert kinds == {kind} - {"nothing", "implied", "cause"}


@pytest.mark.parametrize("text", [text for _, kind, text in UTTERANCES if kind == "cause"])
def test_an_assistants_diagnosis_is_a_cause(text):
    causes = find_causes(f"I read the log.\n\n{text}\n\nAll 12 tests pass.")
    assert len(causes) == 1
    assert causes[0] in text


@pytest.mark.parametrize(
    "text",
    [
        "Let me find the root cause.",
        "The root cause might be a race.",
        "It seems the test fails because of the cache.",
        "Does the build fail because of the cache?",
        "The issue was fixed in the last commit.",
        "```\nThe root cause was a stale socket.\n```",
        "原因はまだ分かりません。",
        "可能是缓存导致的。",
    ],
)
def test_a_search_or_a_guess_is_no_cause(text):
    assert find_causes(text) == []


@pytest.mark.parametrize(
    "frame",
    [
        "We decided to log {}.",
        "Always log {}.",
        "Never log {}.",
        "From now on log {}.",
        "Rule: log {}.",
    ],
)
@pytest.mark.parametrize(
    "topic",
    [
        *(
            "pending orders",
            "unknown fields",
            "JWT claims",
            "what the caller said",
            "meeting notes",
        ),
        *("family plans", "trip ids", "friends lists", "lunch orders", "battery life"),
        *("jobs not yet run", "today's totals", "find and grep calls", "each health check"),
        *("who may run the importer", "rows that might be stale", "whether a retry helped"),
    ],
)
def test_no_topic_silences_an_explicit_cue(frame, topic):
    assert len(texts(frame.format(topic))) == 1


@pytest.mark.parametrize(
    ("order", "lasting"),
    [
        (
            "Rework the cart page.\n1. Add a total row.\n2. Move the coupon field up.\n"
            "3. Never hide the checkout button.\n4. Don't use animations.\n5. Show a spinner.\n",
            "From now on, write commit messages in English.",
        ),
        (
            "The cart is wrong. " * 7 + "The total must always be visible.",
            "We decided to keep carts in Redis.",
        ),
        (
            "カート画面を直してください。\n1. 合計行を追加\n2. クーポン欄を上に移動\n"
            "3. 購入ボタンは必ず表示してください。\n4. スピナーを表示\n",
            "今後、コメントは日本語で書いてください。",
        ),
    ],
)
def test_the_constraints_of_one_task_are_not_rules_unless_they_say_so(order, lasting):
    assert texts(order) == []
    assert texts(f"{order}\n{lasting}") == [lasting]


def test_a_long_list_of_rules_is_no_task():
    rules = [f"Never deploy service{number} by hand." for number in range(9)]
    assert texts("".join(f"- {rule}\n" for rule in rules)) == rules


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


@settings(deadline=None)
@given(
    st.lists(FRAGMENTS | st.text(max_size=4), max_size=12).map("".join),
    st.sampled_from(["user", "assistant", "tool"]),
)
def test_every_sentence_has_a_statement_or_a_reason(message, role):
    verdicts = judge_sentences(message, role)
    assert [v.statement for v in verdicts if v.statement] == find_statements(message, role)
    assert all(bool(verdict.statement) != bool(verdict.reason) for verdict in verdicts)


def test_phrases_split_only_between_whole_alternatives():
    phrases = Phrases(r"^a(?:b|c)|d\(|^e[|)\]]f", r"g\|h")
    assert list(phrases.alternatives()) == ["^a(?:b|c)", r"d\(", r"^e[|)\]]f", r"g\|h"]
