import pytest

from memhost.text.first_person import is_about_the_speaker


@pytest.mark.parametrize(
    "sentence",
    [
        "I'm vegetarian.",
        "I’ve two kids",
        "im diabetic",
        "Peanuts make me ill.",
        "My wife is a nurse.",
        "So am I.",
        "私はベジタリアンです。",
        "我对花生过敏。",
    ],
)
def test_the_first_person_singular_is_about_the_speaker(sentence):
    assert is_about_the_speaker(sentence)


@pytest.mark.parametrize(
    "sentence",
    [
        "We use pnpm.",
        "Run sed -i on my-app, i.e. the I/O layer.",
        "Keep a[i] and `for i in x` as they are.",
        "Time the memory of imports in my.cnf.",
        "私たちは Redis を使います。",
        "我们决定用 Redis。",
        "",
    ],
)
def test_the_team_and_code_are_not(sentence):
    assert not is_about_the_speaker(sentence)
