"""The commands with a model in the configuration file, and processes that die mid-call."""

import json
import subprocess
import sys

import pytest

from tests.builders import made_up_key
from tests.cli.commands import EXAMPLES, as_json, memhost
from tests.engines.llm.scripts import decision, extracting, item, keeps_all, said_in
from tests.models import PROVIDERS, Raw, fail, say
from tests.stores import Place


@pytest.fixture(autouse=True)
def _configured(model, tmp_path, monkeypatch):
    settings = model.settings | {"api_key_env": "MODEL_KEY"}
    lines = ["[model]", *(f"{name} = {json.dumps(value)}" for name, value in settings.items())]
    lines += ["[pipeline]", "retry_seconds = 0"]
    (tmp_path / "memhost.toml").write_text("\n".join(lines))
    monkeypatch.setenv("MEMHOST_CONFIG", str(tmp_path / "memhost.toml"))
    monkeypatch.setenv("MODEL_KEY", made_up_key())


def push(*observations):
    turns = [turn | {"workspace_id": "default"} for turn in observations]
    memhost("call", "observation.batch", json.dumps({"observations": turns}))


@pytest.mark.parametrize("model", PROVIDERS, indirect=True)
def test_ingest_learns_through_the_model_and_status_shows_the_spend(model):
    model.script = extracting(
        lambda asked: say({"candidates": [item(text) for text in said_in(asked) if "9090" in text]})
    )
    assert "9090" in memhost("ingest", EXAMPLES).stdout
    assert made_up_key() in str(model.requests[0].headers)
    spent = sum(asked.tokens for asked in model.requests)
    assert f"{spent:,} of 1,000,000 tokens today" in memhost("status").stdout


def test_a_missing_key_and_an_outage_are_named_and_lose_nothing(model, monkeypatch):
    push(decision(1))
    model.script = lambda _: fail("unauthorized")
    assert (
        "model_unavailable"
        in memhost("call", "pipeline.run", '{"wait_seconds": 0}', status=1).stderr
    )
    assert "1 to extract" in memhost("status").stdout
    monkeypatch.delenv("MODEL_KEY")
    assert "api_key_env" in memhost("call", "pipeline.run", '{"wait_seconds": 0}', status=1).stderr
    assert as_json("status")["pending"] == 1


def test_what_was_set_aside_is_listed_with_its_reason_and_can_be_retried(model):
    model.script = lambda _: say("Sorry, no JSON today")
    push(decision(1, turn_id="stubborn"))
    memhost("call", "pipeline.run")
    assert "1 set aside" in memhost("status").stdout
    assert "stubborn" in memhost("staging", "list").stdout
    model.script = keeps_all
    assert "0 observations set aside" in memhost("staging", "retry").stdout


@pytest.mark.slow
@pytest.mark.parametrize("model", ["openai"], indirect=True)
def test_attempts_that_end_in_a_crash_are_counted(model, data):
    def dies_at_seven(asked):
        if "library7" in asked.text:
            process.kill()
            process.wait()
        return keeps_all(asked)

    push(*(decision(n, turn_id=f"t{n}") for n in range(1, 11)))
    model.script, endings = dies_at_seven, []
    while 0 not in endings and len(endings) < 5:
        command = [sys.executable, "-m", "memhost", "call", "pipeline.run"]
        process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
        endings.append(process.wait())
        with Place.in_folder(data).tampering("default") as tx:
            tx.execute("UPDATE claim SET expires_at = 0")  # instead of waiting for it
    assert endings == [-9, -9, -9, 0]
    [aside] = as_json("staging", "list")["set_aside"]
    assert (aside["turn_id"], as_json("status")["records"]["decision"]) == ("t7", 9)
    assert "the host stopped" in aside["complaint"]


@pytest.mark.parametrize("model", ["anthropic"], indirect=True)
def test_ingest_says_that_the_organization_is_disabled_and_fails(model):
    error = {"type": "invalid_request_error", "message": "This organization has been disabled."}
    model.script = lambda _: Raw(400, {"type": "error", "error": error}, {"Retry-After": "600"})
    assert "organization is disabled" in memhost("ingest", EXAMPLES, status=1).stderr
    assert as_json("status")["set_aside"] == 0
    assert "organization is disabled" in memhost("status").stdout
    assert "organization is disabled" in memhost("doctor").stdout


def transcript(folder, *numbers):
    path = folder / f"chat{numbers[0]}.jsonl"
    said = [("user", "We decided to use library{}."), ("assistant", "Noted.")]
    lines = [{"role": role, "content": text.format(n)} for n in numbers for role, text in said]
    path.write_text("".join(json.dumps(line) + "\n" for line in lines))
    return str(path)


@pytest.mark.parametrize("model", ["openai"], indirect=True)
def test_ingest_fails_and_counts_its_own_turns_if_the_model_fails_on_all(model, tmp_path):
    model.script = lambda _: say("", truncated=True)
    errors = memhost("ingest", transcript(tmp_path, 1, 2, 3), status=1).stderr
    for part in ("set aside 3 turns", "`reply_tokens`", "memhost staging retry -w default"):
        assert part in errors
    reply = json.loads(memhost("ingest", transcript(tmp_path, 4), "--json", status=1).stdout)
    assert (reply["set_aside"], reply["retry"]) == (1, "memhost staging retry -w default")
    assert "`reply_tokens`" in reply["model_trouble"]


@pytest.mark.parametrize("model", ["openai"], indirect=True)
def test_ingest_reports_one_rejected_turn_and_succeeds(model, tmp_path):
    filtered = Raw(400, {"error": {"code": "content_filter"}})
    model.script = lambda asked: filtered if "library1" in asked.text else keeps_all(asked)
    errors = memhost("ingest", transcript(tmp_path, 1)).stderr
    assert ("set aside 1 turn;" in errors, "model fails" in errors) == (True, False)
