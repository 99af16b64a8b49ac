"""A user's machine with nothing on it but memhost, the makers' agents and a git repository.

    def test_it(machine):
        run = machine.ask("claude-code", "Hello.", "--plugin-dir", plugin)
        assert "Hello." in run.requests[0].text

Every program gets an environment and a home of the test's own, and reaches only the scripted model.
"""

import json
import os
import shutil
import signal
import subprocess
import sys
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import pytest

import memhost
from tests.agents import namespace
from tests.agents.model import Request, serving

PROGRAMS = Path(__file__).parents[1] / "node/node_modules/.bin"
AGENTS = {"claude-code": "claude", "codex": "codex", "gemini": "gemini"}
_ONE_PROMPT = {
    "claude-code": ["--output-format", "stream-json", "--verbose", "-p"],
    "codex": ["exec"],
    "gemini": ["-p"],
}
_SECONDS = 150

_CODEX = """\
model_provider = "scripted"
check_for_update_on_startup = false
mcp_optional_startup_grace_ms = 100000
analytics.enabled = false
feedback.enabled = false
otel.metrics_exporter = "none"

[model_providers.scripted]
name = "scripted"
base_url = "{url}/v1"
env_key = "OPENAI_API_KEY"
wire_api = "responses"
"""
_GEMINI = {
    "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False},
    "model": {"name": "gemini-2.5-pro"},  # without a name, a routing request comes first
    "privacy": {"usageStatisticsEnabled": False},
    "security": {"auth": {"selectedType": "gemini-api-key"}},
}


@dataclass(frozen=True)
class Run:
    status: int
    stdout: str
    stderr: str
    requests: list[Request]
    """What the model was asked meanwhile."""

    @property
    def output(self):
        return self.stdout + self.stderr


class Machine:
    def __init__(self, folder, inside, model):
        self._inside, self.model = inside, model
        self.home, self.repository = folder / "home", folder / "shop"
        programs, temporary = folder / "bin", folder / "tmp"
        for each in (
            programs,
            temporary,
            self.repository,
            self.home / ".codex",
            self.home / ".gemini",
        ):
            each.mkdir(parents=True)
        for name in AGENTS.values():
            (programs / name).symlink_to(PROGRAMS / name)
        for name in ("node", "git"):
            (programs / name).symlink_to(shutil.which(name))
        (programs / "memhost").symlink_to(Path(sys.executable).with_name("memhost"))
        (self.home / ".codex/config.toml").write_text(_CODEX.format(url=model.url))
        (self.home / ".gemini/settings.json").write_text(json.dumps(_GEMINI))
        self.environment = {
            "HOME": str(self.home),
            "TMPDIR": str(temporary),
            "PATH": f"{programs}:/usr/bin:/bin",
            "LANG": "C.UTF-8",
            "PYTHONPATH": str(Path(memhost.__file__).parents[1]),
            "GIT_CONFIG_NOSYSTEM": "1",
            "ANTHROPIC_API_KEY": "dummy",
            "ANTHROPIC_BASE_URL": model.url,
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
            "CLAUDE_CODE_DISABLE_OFFICIAL_MARKETPLACE_AUTOINSTALL": "1",
            "CLAUDE_CODE_MAX_RETRIES": "0",
            "CLAUDE_CODE_MCP_STARTUP_WAIT_MS": "100000",
            "MCP_TIMEOUT": "100000",
            "OPENAI_API_KEY": "dummy",
            "GEMINI_API_KEY": "dummy",
            "GEMINI_CLI_NO_RELAUNCH": "1",  # it would start twice, to get a larger heap
            "GEMINI_TELEMETRY_ENABLED": "false",
            "GOOGLE_GEMINI_BASE_URL": model.url,
        }
        self.run("git", "init", "--quiet")

    def run(self, *command, script=None, stdin="", check=True):
        """Run a program in the repository, while the model answers by `script`, or says "Done."."""
        self.model.script, before = script, len(self.model.requests)
        done = subprocess.run(
            self._inside.command(self.repository, *command),
            env=self.environment,
            input=stdin,
            capture_output=True,
            text=True,
            timeout=_SECONDS,
            check=False,
        )
        if self.model.errors:
            raise self.model.errors[0]
        run = Run(done.returncode, done.stdout, done.stderr, self.model.requests[before:])
        assert run.status == 0 or not check, run.output
        return run

    @contextmanager
    def started(self, *command):
        """Keep a program running, with pipes to it. It ends with the namespace at the latest."""
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        inside = self._inside.command(self.repository, *command)
        with subprocess.Popen(inside, env=self.environment, process_group=0, **pipes) as process:
            try:
                yield process
            finally:
                os.killpg(process.pid, signal.SIGKILL)

    def ask(self, agent, prompt, *flags, **options):
        """Have a new conversation of one prompt."""
        return self.run(AGENTS[agent], *_ONE_PROMPT[agent], prompt, *flags, **options)


@contextmanager
def new_machine(folder):
    """Skip the test if the agents cannot run here, or fail it if REQUIRE_AGENTS is set."""
    cannot_run = pytest.fail if os.environ.get("REQUIRE_AGENTS") else pytest.skip
    if not (shutil.which("node") and all((PROGRAMS / name).exists() for name in AGENTS.values())):
        cannot_run("the agents are not installed; `make test-slow` does that with npm")
    if not namespace.is_available():
        cannot_run("this test needs Linux user namespaces, `unshare`, `nsenter` and `ip`")
    with namespace.namespace() as inside, serving(inside.listener) as model:
        yield Machine(folder, inside, model)
