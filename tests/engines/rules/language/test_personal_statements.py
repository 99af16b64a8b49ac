import re

import pytest

from memhost.engines.rules.language import Comparison, compare, find_statements, judge_sentences
from tests.engines.rules.language.labelled import labelled_lines

LINES = list(labelled_lines("personal.txt"))


def under(*labels):
    return [(label, line) for label, line in LINES if label in labels]


@pytest.mark.parametrize(("kind", "line"), under("knowledge", "request"))
def test_what_users_say_of_themselves_is_personal(kind, line):
    message = re.sub("[«»]", "", line)
    found = find_statements(message, "user")
    expected = [(kind, text, True) for text in re.findall("«(.*?)»", line) or [line]]
    assert [(one.kind, one.text, one.personal) for one in found] == expected
    assert all(one.quote in message for one in found)
    assert find_statements(message, "assistant") == []


@pytest.mark.parametrize(("label", "message"), under("team", "nothing"))
def test_project_rules_and_passing_states_are_not(label, message):
    found = find_statements(message, "user")
    assert [one.personal for one in found] == ([False] if label == "team" else [])


def test_a_long_quotation_is_not_the_speakers():
    message = f'Look at "Hello. {"It is late. " * 30}I live in Lisbon. Bye." I live in Porto.'
    assert [one.text for one in find_statements(message, "user")] == ["I live in Porto."]


def test_role_play_is_the_reason_that_is_given():
    verdict = judge_sentences("Pretend to be my patient. I'm a doctor.", "user")[1]
    assert (verdict.cue, verdict.reason) == ("the cue for an occupation", "role play or a paste")


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("Call me Sam.", "Call me Alex."),
        ("Always reply in French.", "Always reply in Portuguese."),
    ],
)
def test_a_new_manner_contradicts_the_old(old, new):
    assert compare(old, new) is Comparison.CONTRADICTS
