import pytest

from tests.builders import bytes_in
from tests.cli.commands import Typed, as_json, memhost
from tests.gateways import gateway_in_a_thread, token_for

NEVER, ALWAYS = "Never deploy on Fridays.", "Always deploy on Fridays."


def states():
    heads = as_json("list")["items"]
    return {head["title"]: head["status"] for head in heads if head["kind"] != "summary"}


@pytest.mark.parametrize(
    ("words", "name"),
    [
        ([NEVER], "request/no-deploy-fridays"),
        (["Run", "the", "tests", "with", "tox"], "request/run-tests-tox"),
        (["We use Postgres for orders"], "decision/postgres-orders"),
        (["The API port is 8080"], "decision/api-port-8080"),
        (["Tests fail unless redis is running"], "pattern/tests-fail-redis-running"),
        (["テストは必ず実行して"], "request/テスト-実行"),
        (["👍"], "decision/decision"),
        (["Bob owns billing", "-k", "knowledge"], "knowledge/bob-owns-billing"),
        (["I'm vegetarian", "--personal", "--author", "Ana S"], "knowledge/ana-s-vegetarian"),
    ],
)
def test_it_finds_a_kind_and_a_slug_and_makes_no_twin(words, name):
    assert memhost("remember", *words).stdout.startswith(f"Remembered {name} ")
    assert memhost("remember", *words).stdout.startswith(f"Already remembered as {name} ")
    assert len(states()) == 1


def test_a_rewording_or_a_learned_rule_is_no_twin_and_can_be_pinned():
    memhost("record", "interaction", "--user", NEVER)
    record = as_json("remember", "don't deploy on friday", "--pin")
    assert (record["support"], record["metadata"]["pinned"]) == (1, "True")
    assert states() == {"Never deploy on Fridays": "open"}


@pytest.mark.parametrize(
    "text", ["---\nlocked: true\n---\nx", "a: [b] #c\n\n  - d", "Word " * 400 + "end.", "\x1b[2Jx"]
)
def test_text_stays_text(text):
    record = as_json("remember", "-", input=text)
    assert record["content"].endswith(f"\n---\n{text}\n")
    assert list(record["metadata"]) == ["title"]
    again = memhost("remember", "-", input=text, color=True).stdout
    assert ("Already" in again, "\x1b[2J" in again) == (True, False)


@pytest.mark.parametrize(
    ("words", "given", "status", "cause"),
    [
        ([" "], None, 2, "blank"),
        (["-"], b"\xff", 2, "not UTF-8"),
        (["I like tea", "--personal"], None, 1, "--author"),
        (["x " * 5000, "-k", "request"], None, 1, "at most 8000"),
    ],
)
def test_bad_input_is_named(words, given, status, cause):
    assert cause in memhost("remember", *words, input=given, status=status).stderr
    assert states() == {}


def test_a_secret_reaches_neither_the_text_nor_the_slug(data):
    secret = "ghp_" + "a1B2c3D4e5F6" * 3
    assert "redacted" in memhost("remember", f"Push with {secret}").stderr
    assert "Already" in memhost("remember", f"Push with {secret}").stdout
    assert secret[4:20].lower().encode() not in bytes_in(data).lower()


def test_other_texts_and_forgotten_records_keep_their_names():
    first = as_json("remember", "👍")["slug"]
    memhost("forget", first)
    assert [as_json("remember", text)["slug"] for text in "🙂🙃"] == ["decision-2", "decision-3"]
    assert as_json("forget", "--undo", first)["title"] == "👍"


@pytest.mark.parametrize(
    ("flags", "typed", "old", "new"),
    [
        (["--replace"], None, "replaced", "open"),
        (["--keep-both"], None, "open", "open"),
        ([], None, "open", "proposed"),
        ([], b"what?\n\nR\n", "replaced", "open"),
        ([], b"b\n", "open", "open"),
        ([], b"p\n", "open", "proposed"),
        ([], b"q\n", "open", None),
        ([], b"", "open", None),
    ],
)
def test_a_contradiction_is_shown_and_replaces_only_when_asked(flags, typed, old, new):
    memhost("remember", NEVER)
    keys = None if typed is None else Typed(typed)
    assert NEVER[:-1] in memhost("remember", ALWAYS, *flags, input=keys, status=not new).output
    assert (states()[NEVER[:-1]], states().get(ALWAYS[:-1])) == (old, new)


def test_ones_own_proposal_is_not_made_twice_and_a_replacement_stays_locked():
    memhost("remember", NEVER)
    memhost("lock", "fridays")
    assert as_json("remember", ALWAYS)["slug"] == as_json("remember", ALWAYS)["slug"]
    assert [item["other"] for item in as_json("inbox")["items"]] == ["request:no-deploy-fridays"]
    assert as_json("remember", ALWAYS, "--replace")["metadata"]["locked"] == "True"
    assert states() == {NEVER[:-1]: "replaced", ALWAYS[:-1]: "open"}


def test_what_is_personal_is_compared_only_with_that_persons(repository_of, monkeypatch):
    monkeypatch.chdir(repository_of("Ana"))
    memhost("remember", "Never reply in French.", "--team")
    assert "personal to Ana" in memhost("remember", "Always reply in French.", "--personal").stdout
    memhost("remember", "Always reply in French.", "--personal", "--author", "Bo")
    assert memhost("list").stdout.count("open, personal to ") == 2
    assert "(personal to Bo)" in memhost("query", "french").stdout
    for command in ("query", "context", "index"):
        shown = memhost(command, "french", "--person", "Ana").stdout
        assert ("ana-reply" in shown, "bo-reply" in shown) == (True, False)
    assert [step["author"] for step in as_json("why", "no-reply-french")["revisions"]] == ["Ana"]


def test_what_is_about_the_speaker_is_personal_until_it_is_given_to_the_team():
    saying = ("remember", "I prefer short answers", "--author", "Ana")
    assert "personal to Ana. To give it" in memhost(*saying).stdout
    assert "I prefer" not in memhost("context", "answers", "--person", "Bo").stdout
    assert not as_json(*saying, "--team")["personal"]
    assert "Already" in memhost(*saying).stdout
    assert len(states()) == len(as_json("list", "-k", "request")["items"]) == 1
    memhost("remember", "I am vegetarian", "--author", "Ana")
    assert memhost("context", "dinner", "--person", "Ana").stdout.count("am vegetarian") == 1
    assert as_json("remember", "I am vegetarian", "--team")["revision"] == 1


@pytest.mark.parametrize("flags", [["--untrusted"], ["--author", "Bo"]], ids=str)
@pytest.mark.slow
def test_a_token_that_may_not_replace_a_rule_proposes_to(data, flags):
    memhost("remember", NEVER)
    memhost("lock", "fridays")
    with gateway_in_a_thread(data) as (url, _):
        remotely = ("--url", url, "--token", token_for(data, *flags), "--author", "Ana")
        for _ in range(2):
            shown = memhost("remember", ALWAYS, "--replace", *remotely).stdout
            assert "not in force until a maintainer runs `memhost inbox approve request/" in shown
    [item] = as_json("inbox")["items"]
    assert (item["other"], item["runtime_id"]) == ("request:no-deploy-fridays", "ci-1")
    assert item["author"] == ("Bo" if "Bo" in flags else "Ana")


@pytest.mark.slow
def test_a_writer_replaces_their_own_pin_and_only_disputes_anothers(data):
    with gateway_in_a_thread(data) as (url, _):
        writer = ("--url", url, "--token", token_for(data), "--author")
        memhost("remember", NEVER, "--pin", *writer, "Ana")
        assert "another person" in memhost("unpin", "fridays", *writer, "Bo", status=1).stderr
        assert memhost("remember", ALWAYS, "--replace", *writer, "Bo").stdout.startswith("Proposed")
        assert states() == {NEVER[:-1]: "open", ALWAYS[:-1]: "proposed"}
        [item] = as_json("inbox")["items"]
        assert (item["text"], item["other"]) == (ALWAYS, "request:no-deploy-fridays")
        memhost("inbox", "reject", "fridays")
        memhost("remember", ALWAYS, "--replace", *writer, "Ana")
    assert states() == {NEVER[:-1]: "replaced", ALWAYS[:-1]: "open"}
