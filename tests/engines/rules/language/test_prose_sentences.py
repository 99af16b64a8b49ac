import pytest

from memhost.engines.rules.language import prose_sentences


@pytest.mark.parametrize(
    "sentences",
    [
        ["Pin app.py to v1.2, e.g. in CI.", "Is that all?", "Yes!"],
        ["Run `a. b` now.", 'He said "Stop. Now."', "Then he left"],
        ["Cache logs, traces, etc. on disk.", "Skip tests etc.", "Done."],
        ["設定は app.py にあります。", "「はい。」と答えた。", "好的！"],
        ["Wrap it in a <div> element.", "The key is <redacted> in <path>/x.py now."],
    ],
)
def test_text_splits_only_where_a_sentence_ends(sentences):
    assert prose_sentences(" ".join(sentences)) == sentences


@pytest.mark.parametrize(
    "block",
    [
        "```python\nNot prose.\n\nNor this.\n```",
        "````\n```\nNot prose.\n```\n````",
        "~~~\nNot prose.\n~~~",
        "    Not prose.\n    Nor this.",
        "> Not prose.",
        "## Not prose",
        "| a | b |\n|---|---|\n| Not | prose. |",
        "2026-01-02 03:04:05 Not prose.\nERROR Nor this.\n$ nor this",
        'Traceback (most recent call last):\n  File "a.py", line 1\nValueError: Not prose.',
        "<system-reminder>\nNot prose.\n</system-reminder>",
        "<context><context>Not prose.</context> Nor this.</context>",
        "[recalled memory]",
    ],
)
def test_what_nobody_wrote_as_prose_is_left_out(block):
    assert prose_sentences(f"Before.\n\n{block}\n\nAfter.") == ["Before.", "After."]


@pytest.mark.parametrize("opening", ["```", "<environment_context>"])
def test_an_unclosed_block_runs_to_the_end(opening):
    assert prose_sentences(f"Before.\n{opening}\nNot prose.") == ["Before."]


def test_tags_around_a_persons_own_words_are_seen_through():
    assert prose_sentences("<user_query>\nFix the form.\n</user_query>") == ["Fix the form."]


def test_list_items_are_sentences_without_their_marks():
    text = "- one item that\n  wraps\n    - a nested item\n2. the last"
    assert prose_sentences(text) == ["one item that\n  wraps", "a nested item", "the last"]


def test_whole_sentences_beside_a_cut_survive():
    assert prose_sentences("It ran.\n[… 5 characters cut …]\nWe left.") == ["It ran.", "We left."]
