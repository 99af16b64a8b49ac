import base64
import json
import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from memhost.redaction.redactor import Redacted, Redactor

REDACTOR = Redactor()
BYTES = random.Random(1).randbytes(600)
BLOB = base64.b64encode(BYTES).decode()


def test_count_is_the_number_of_replacements() -> None:
    assert REDACTOR.redact("TOKEN=a in /tmp/x") == Redacted("TOKEN=<redacted> in <path>/x", 2)


def test_own_patterns_hide_their_whole_match() -> None:
    redactor = Redactor(patterns=[r"ACME-(\d+)", r"(?i)größe \d"])
    assert redactor.redact("é ACME-12, GRÖßE 4") == Redacted("é <redacted>, <redacted>", 2)


@pytest.mark.parametrize("pattern", [r"^id\d$", r"\Aid\d\z", r"(?-m)^id\d$"])
def test_an_anchored_pattern_is_suspected_among_joined_fields(pattern: str) -> None:
    redactor = Redactor(patterns=[pattern])
    assert redactor.redact("id7").text == "<redacted>"
    assert redactor.suspects("before\nid7\nafter")


@pytest.mark.parametrize(
    ("pattern", "cause"),
    [
        ("(a", "is not valid RE2: missing )"),
        ("a(?=b)", "is not valid RE2: invalid perl operator"),
        ("a*", "matches the empty string"),
        (r"\b", "matches the empty string"),
        ("", "matches the empty string"),
    ],
)
def test_a_bad_pattern_is_named_and_nothing_is_logged(
    pattern: str, cause: str, capfd: pytest.CaptureFixture[str]
) -> None:
    with pytest.raises(ValueError, match="redaction pattern") as raised:
        Redactor(patterns=[pattern])
    assert f"'{pattern}' {cause}" in str(raised.value)
    assert capfd.readouterr().err == ""


def test_literals_are_exact_and_found_in_json_too() -> None:
    redactor = Redactor(literals=['a.b"é', ""])
    assert redactor.redact('a.b"é axb"é').text == '<redacted> axb"é'
    assert redactor.redact(json.dumps('a.b"é')).text == '"<redacted>"'


def test_overlapping_finds_leave_no_part_of_either() -> None:
    redactor = Redactor(
        literals=["plum-heron", "heron-4471", "/srv/app/memory"], roots=["/srv/app"]
    )
    assert redactor.redact("plum-heron-4471") == Redacted("<redacted>", 1)
    assert redactor.redact("/srv/app/memory/x.db").text == "<redacted>/x.db"
    assert redactor.redact("/tmp/a/plum-heron").text == "<path>/<redacted>"


def test_markers_are_safe_from_own_patterns() -> None:
    redactor = Redactor(patterns=["red|path"])
    assert redactor.redact("red /tmp/x") == Redacted("<redacted> <path>/x", 2)


@pytest.mark.parametrize(
    "binary",
    [
        "\x00" * 8,
        "\ufffd" * 8,
        "\x7fELF\x02\x01\x01\x00\x00\x00>\x00\x01",
        "\x00" + BYTES.decode(errors="replace") + "\x00",
        "\\u0000" * 10,
        BLOB,
        base64.urlsafe_b64encode(BYTES).decode(),
        base64.encodebytes(BYTES).decode().strip(),
        "data:image/png;base64," + BLOB[:24],
    ],
    ids=range(9),
)
def test_binary_output_becomes_one_marker(binary: str) -> None:
    assert REDACTOR.redact(f"got: {binary}\nthe end") == Redacted("got: <binary>\nthe end", 1)


def test_a_blob_leaves_the_json_escape_before_it_whole() -> None:
    assert json.loads(REDACTOR.redact(json.dumps(f"a\n{BLOB}")).text) == "a\n<binary>"


@pytest.mark.parametrize(
    "text",
    [
        "a.py\x00b.py\x00\x00c.py\x00" * 5,
        "a.py\ufffdb.py\ufffd",
        "\x1b[1m\x1b[31mFAILED\x1b[0m\x1b[0m",
        "x" * 500 + "-" * 500,
        "\n".join([BYTES.hex()[:64]] * 5),
        "Some/Long_Folder-Name/" * 12,
        r"[\x00-\x08\x0b\x0c\x0e-\x1f]",
    ],
    ids=range(7),
)
def test_text_that_is_not_binary_survives(text: str) -> None:
    assert REDACTOR.redact(text) == Redacted(text, 0)


@pytest.mark.parametrize(
    "text",
    [
        "We decided to keep sessions in Redis, and tokens expire hourly.",
        "def total(items: list[int], max_tokens=100):\n    return sum(items) / len(items)",
        "See src/app/main.py and https://example.com/docs/intro, or GET /v1/users.",
        "セッションは Redis に保存することにしました。",
    ],
)
def test_ordinary_text_is_not_suspected(text: str) -> None:
    assert not REDACTOR.with_roots("/box").suspects(text)


def test_every_one_of_many_matches_on_a_line_is_replaced() -> None:
    redacted = REDACTOR.redact("é TOKEN=abc /tmp/a/b " * 5000)
    assert redacted == Redacted("é TOKEN=<redacted> <path>/b " * 5000, 10_000)


PIECES = [
    *" \n\t\"'`\\/:=@;,.&?-_<>(){}[]|$#\x00\ufffdはé",
    *["TOKEN", "password", "token", "Cookie: ", "Authorization: ", "Bearer ", " is ", "--", ": "],
    *["/home/", "/Users/", "/box", "C:\\", "\\\\", "ann", "x.py", "x.sock", "-Users-", "file://"],
    *["pg://", "curl -u ", "mysql -p", "abc123", "id7", "\\n", "<redacted>", "<path>", "= "],
    "gh" + "p_" + "a1" * 18,
    "-----BEGIN PRIVATE" + " KEY-----",
]
FIELDS = st.lists(st.sampled_from(PIECES), max_size=12).map("".join)
CONFIGURED = Redactor(patterns=[r"^id\d$"], literals=["abc123"], roots=["/box", "/home/ann"])
seeded = settings(derandomize=True, max_examples=400, deadline=None, database=None)


@seeded
@given(FIELDS)
def test_a_second_pass_changes_nothing(text: str) -> None:
    once = CONFIGURED.redact(text).text
    assert CONFIGURED.redact(once) == Redacted(once, 0)


@seeded
@given(st.lists(FIELDS, max_size=3))
def test_joined_fields_are_suspected_if_any_would_change(fields: list[str]) -> None:
    if any(CONFIGURED.redact(field).count for field in fields):
        assert CONFIGURED.suspects("\n".join(fields))


@seeded
@given(FIELDS, FIELDS)
def test_json_stays_parseable(first: str, second: str) -> None:
    redacted = CONFIGURED.redact(json.dumps({"a": first, "b": second})).text
    assert list(json.loads(redacted)) == ["a", "b"]
