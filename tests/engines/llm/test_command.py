"""A program as the model."""

import json
import sys
from contextlib import suppress
from pathlib import Path

import pytest
import trio

import memhost
from memhost.types.settings import ModelSettings
from tests.builders import body, learn, observation, records
from tests.failures import fails

SAID = "use fnv1a hashes; $(touch owned)"
ANSWER = {
    "candidates": [{"kind": "decision", "text": "Hashes are FNV-1a.", "quote": "fnv1a hashes"}]
}


@pytest.fixture
def running(data, clock):
    def open_host(code, *arguments, **settings):
        command = [sys.executable, "-c", f"import json, os, sys, time\n{code}", *arguments]
        model = {"provider": "command", "command": command} | settings
        config = {"model": model, "pipeline": {"paused": True, "retry_seconds": 0}}
        return memhost.open_host(data, config=config, clock=clock)

    return open_host


@pytest.mark.parametrize(
    "printed", [ANSWER, {"structured_output": ANSWER, "result": ""}, {"result": json.dumps(ANSWER)}]
)
async def test_it_gets_the_prompt_on_standard_input_with_no_shell_and_no_hooks(
    running, tmp_path, monkeypatch, printed
):
    monkeypatch.setenv("MEMHOST_TOKEN", "not-for-the-model")
    code = f"""
seen = [sys.stdin.read(), sys.argv[2], os.listdir(), dict(os.environ)]
print(json.dumps(seen), file=open(sys.argv[1], "a"))
print({json.dumps(printed)!r})"""
    async with running(code, str(tmp_path / "log"), "$HOME; *") as host:
        client = host.client("acme")
        await learn(client, SAID)
        assert [*map(body, await records(client))] == ["Hashes are FNV-1a."]
        spend = (await client.status()).spend
    calls = [json.loads(line) for line in (tmp_path / "log").read_text().splitlines()]
    prompt, argument, files, environment = calls[0]
    assert (SAID in prompt, argument, files) == (True, "$HOME; *", [])
    assert (environment["MEMHOST_NO_HOOKS"], "MEMHOST_TOKEN" in environment) == ("1", False)
    assert (spend.calls, spend.tokens > len(prompt) // 5) == (len(calls), True)


async def test_it_consolidates_by_calls_in_json_and_is_told_their_errors(running):
    code = f"""
prompt = sys.stdin.read()
name = "decision/hashes" if "Result:" in prompt else "decision/../up"
calls = [{{"name": "write", "arguments": {{"name": name, "evidence": [1]}}}}]
print(json.dumps({{"calls": calls}}) if '"entries"' in prompt else {json.dumps(ANSWER)!r})"""
    async with running(code) as host:
        await learn(host.client("acme"), SAID)
        assert body(await host.client("acme").read("decision", "hashes")) == "Hashes are FNV-1a."


async def test_at_the_cap_it_is_not_run(running, tmp_path):
    async with running("open(sys.argv[1], 'w')", str(tmp_path / "ran"), daily_tokens=10) as host:
        await learn(host.client("acme"), "Never push to main.")
        assert (await host.client("acme").status()).deferred == 1
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("code", "settings", "cause"),
    [
        ("sys.exit('secret ' + sys.stdin.read())", {}, "exited with status 1; run it by hand"),
        ("", {"command": "no-such-program --flag"}, "names no program"),
    ],
)
async def test_a_program_that_fails_is_an_outage_and_loses_nothing(running, code, settings, cause):
    async with running(code, **settings) as host:
        client = host.client("acme")
        await client.push(observation(SAID))
        with fails("model_unavailable", cause):
            await client.run_pipeline(wait_seconds=0)
        status = await client.status()
        assert (status.pending, status.set_aside, "secret" in status.model_trouble) == (1, 0, False)


@pytest.mark.slow
@pytest.mark.skipif(not Path("/proc/self").exists(), reason="it looks at /proc")
async def test_a_timeout_ends_the_program_and_its_children(running, tmp_path):
    script = 'sleep 600 & echo $! >> "$0"; wait'
    command = ["sh", "-c", script, str(tmp_path / "pids")]
    async with running("", command=command, timeout_seconds=1) as host:
        await host.client("acme").push(observation(SAID))
        with fails("model_unavailable", "timeout_seconds"):
            await host.client("acme").run_pipeline(wait_seconds=0)
    state = Path("/proc", (tmp_path / "pids").read_text().split()[0], "stat")
    # A killed process ends only once it is given a core.
    with trio.fail_after(60), suppress(FileNotFoundError, ProcessLookupError):
        while ") Z " not in state.read_text():  # noqa: ASYNC110
            await trio.sleep(0.01)


async def test_endless_output_is_cut_off_and_the_turn_set_aside(running):
    async with running("while True: print('x' * 99999)") as host:
        await learn(host.client("acme"), SAID)
        [aside] = (await host.client("acme").set_aside()).items
        assert "longer than" in aside.complaint


@pytest.mark.parametrize("model", [{"provider": "command"}, {"name": "m", "command": ["x"]}, {}])
def test_only_a_named_program_is_run(model):
    with fails("invalid_configuration"):
        memhost.load_config({"model": model})


@pytest.mark.parametrize(
    ("platform", "line", "program"),
    [("linux", r"/my\ tools/llm", "/my tools/llm"), ("win32", r"C:\tools\llm", r"C:\tools\llm")],
)
def test_a_command_line_is_split_as_its_system_would(monkeypatch, platform, line, program):
    with monkeypatch.context() as patched:
        patched.setattr(sys, "platform", platform)
        settings = ModelSettings(provider="command", command=f'{line} -p "a #b"')
    assert settings.command == (program, "-p", "a #b")
