import pytest

from memhost.engines.rules.language import Comparison, compare, topic_words
from tests.engines.rules.language.labelled import labelled_lines

PAIRS = [(Comparison(label), *line.split(" | ")) for label, line in labelled_lines("pairs.txt")]


@pytest.mark.parametrize(("bearing", "one", "other"), PAIRS)
def test_a_pair_has_its_bearing_in_either_order(bearing, one, other):
    assert compare(one, other) is compare(other, one) is bearing


def test_related_statements_share_a_topic_word():
    for bearing, one, other in PAIRS:
        if bearing is not Comparison.UNRELATED:
            assert set(topic_words(one)) & set(topic_words(other))


def test_a_statement_repeats_itself_and_leaves_the_others_alone():
    kept = [text for label, text in labelled_lines("utterances.txt") if "nothing" not in label]
    for one in kept:
        related = [other for other in kept if compare(one, other) is not Comparison.UNRELATED]
        assert related == [one]


@pytest.mark.parametrize("text", ["", " ", "We decided.", "。", "\ud83d"])
def test_a_text_without_content_bears_on_nothing(text):
    assert compare(text, text) is compare(text, "We chose Nx.") is Comparison.UNRELATED


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("We decided to keep sessions in Redis.", ["keep", "sessions", "redis"]),
        ("Don’t use C++ or C# in app.py on 3.12", ["c++", "c#", "app.py", "3.12"]),
        ("Never log <redacted> from <path>/x.py", ["log", "x.py"]),
        ("本番ではRedisを採用することにしました。", ["本番", "redis"]),
        ("我們決定用 Kafka 做用戶通知", ["kafka", "做用戶通知"]),
    ],
)
def test_topic_words_are_the_content_as_written(text, words):
    assert topic_words(text) == words
