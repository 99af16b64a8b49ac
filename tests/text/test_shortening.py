from hypothesis import given
from hypothesis import strategies as st

from memhost.text.terms import snippet
from memhost.text.token_count import estimate_tokens
from memhost.text.truncate import keep_ends, one_line

texts = st.text(max_size=300)


@given(texts, st.integers(4, 200))
def test_nothing_comes_out_longer_than_asked(text, most):
    assert (
        max(map(len, [keep_ends(text, most), one_line(text, most), snippet(text, "a", most)]))
        <= most
    )


def test_a_cut_says_how_much_is_missing():
    assert keep_ends("a" * 50 + "b" * 50, 50) == "aaaaa [… 90 characters cut …] bbbbb"


@given(texts, texts)
def test_the_estimate_of_lines_is_the_sum_of_theirs(one, other):
    assert estimate_tokens(f"{one}\n{other}") == estimate_tokens(one) + 1 + estimate_tokens(other)


def test_cjk_and_hashes_cost_more_than_prose():
    assert [estimate_tokens(text) for text in ["keep it up", "数据库迁移", "3f2a9c1b"]] == [
        3,
        15,
        8,
    ]
