import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from memhost.cli.commands.explain import explanations
from memhost.engines.rules import remarks
from memhost.engines.rules.language import find_statements
from tests.cli.commands import as_json, memhost
from tests.engines.rules.language.labelled import labelled_lines

UTTERANCES = [text for _, text in labelled_lines("utterances.txt")]


def explained(*arguments, **options):
    return as_json("explain", *arguments, **options)["sentences"]


def test_it_names_the_kind_and_the_cue_or_label():
    shown = memhost(
        "explain", "OK, we decided to keep carts in Redis. Rule: no global state."
    ).stdout
    assert 'Becomes a decision, by the cue "we decided": we decided to keep carts' in shown
    assert 'Becomes a request, by the label "Rule:": no global state.' in shown


@pytest.mark.parametrize(
    ("role", "text", "reason"),
    [
        ("user", "$ make test", "not prose"),
        ("user", "Should we keep carts in Redis?", "a question"),
        ("user", "Rename the class.", "no cue"),
        ("user", "Let's go with that.", "needs its context"),
        ("user", "I think we decided to use Redis.", "a doubt"),
        ("user", "Bob says we decided to use Redis.", "someone else's words"),
        ("user", "We decided to use Redis for now.", "only for the moment"),
        ("assistant", "Always validate input.", "said by an assistant"),
        ("assistant", "The build failed because the disk was full.", "said by an assistant"),
    ],
)
def test_it_names_the_reason_for_no_record(role, text, reason):
    [found] = explained(text, "--role", role)
    assert (found["sentence"], found["kind"], found["reason"]) == (text, None, reason)
    assert f": {reason}." in memhost("explain", text, "--role", role).stdout


def test_an_assistants_diagnosis_is_said_to_belong_in_the_episode():
    shown = memhost("explain", "--role", "assistant", "The root cause was a stale socket.").stdout
    assert "episode" in shown
    assert "remark" not in shown


def test_a_users_sentence_that_makes_no_record_shows_its_score_as_a_remark():
    message = "Never push to main. The hashes are fnv1a everywhere."
    rule, other = explained(message)
    score = dict(remarks.scored_sentences(message))[other["sentence"]]
    assert rule["remark"] is None
    assert other["remark"]["score"] == score
    assert other["remark"]["kept"] == (score >= remarks.THRESHOLD)
    assert f"as a remark: it scores {score:.2f}" in memhost("explain", message).stdout


def test_standard_input_is_explained_in_order_whatever_its_bytes():
    found = explained(
        "-", input=b"# Notes\n1. Never\xc2\xa0push to main.\n2. Fix caf\xe9\n> quoted"
    )
    assert [(each["kind"], each["reason"]) for each in found] == [
        (None, "not prose"),
        ("request", None),
        (None, "no cue"),
        (None, "not prose"),
    ]


def test_empty_input_is_refused():
    assert "nothing to explain" in memhost("explain", "-", input=" \n", status=1).stderr


def test_it_takes_the_common_options_and_opens_no_store(tmp_path):
    memhost("explain", "Never push to main.", "--data", str(tmp_path / "data"), "-w", "shop")
    assert not (tmp_path / "data").exists()


@pytest.mark.parametrize("options", [(), ("--json",)])
def test_the_text_sends_the_terminal_no_command(options):
    shown = memhost(
        "explain", "Never print \x1b[2J or \x9b in [b]logs.", *options, color=True
    ).stdout
    assert "\x1b[2J" not in shown
    assert "\x9b" not in shown
    assert "[b]logs" in shown


def agrees_with_extraction(message, role):
    said = [(each.kind, each.text) for each in explanations(message, role) if each.kind]
    return said == [(found.kind, found.text) for found in find_statements(message, role)]


@pytest.mark.parametrize("role", ["user", "assistant"])
def test_it_agrees_with_extraction_on_every_utterance(role):
    assert [text for text in UTTERANCES if not agrees_with_extraction(text, role)] == []


@settings(deadline=None)
@given(
    st.lists(st.sampled_from(UTTERANCES), max_size=10),
    st.sampled_from([" ", "\n", "\n\n", "\n- "]),
    st.sampled_from(["user", "assistant"]),
)
def test_it_agrees_with_extraction_on_whole_messages(utterances, separator, role):
    assert agrees_with_extraction(separator.join(utterances), role)
