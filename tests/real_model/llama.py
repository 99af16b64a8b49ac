"""A throw-away `llama-server` on the loopback, with the model that `MODEL_FILE` names."""

import os
import shutil
import socket
import subprocess
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx
import pytest

_START_SECONDS = 120
_WITH_TOOLS = Path(__file__).with_name("tools.jinja")


@contextmanager
def llama_server(log, context_tokens, *more):
    """Yields its URL. llama.cpp silently drops tools that a template has no place for."""
    with _running(log, context_tokens, *more) as url:
        template = httpx.get(f"{url}/props", trust_env=False).json().get("chat_template_caps", {})
        if template.get("supports_tools", True):
            yield url
            return
    with _running(log, context_tokens, *more, "--chat-template-file", _WITH_TOOLS) as url:
        yield url


@contextmanager
def _running(log, context_tokens, *more):
    program, model_file = _program(), _model_file()
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        port = free.getsockname()[1]
    options = {
        "--model": model_file,
        "--host": "127.0.0.1",
        "--port": port,
        "--ctx-size": context_tokens,
        "--threads": 1,
        "--parallel": 1,
        "--temp": 0,  # memhost sends none, and the figures should repeat
    }
    command = [program, "--jinja", *more, *(str(word) for pair in options.items() for word in pair)]
    environment = os.environ | {"OMP_NUM_THREADS": "1"}  # a BLAS has threads of its own
    with (
        log.open("wb") as output,
        subprocess.Popen(command, stdout=output, stderr=output, env=environment) as server,
    ):
        try:
            _wait_until_healthy(url := f"http://127.0.0.1:{port}", server, log)
            yield url
        finally:
            server.kill()


def _program():
    program = shutil.which(Path(os.environ.get("LLAMA_SERVER") or "llama-server").expanduser())
    if not program:
        pytest.exit("llama-server was not found: install llama.cpp, or set LLAMA_SERVER", 1)
    return program


def _model_file():
    file = Path(os.environ.get("MODEL_FILE", "")).expanduser()
    if not file.is_file():
        pytest.exit("MODEL_FILE must name a GGUF chat model; see docs/reference/providers.md", 1)
    return file


def _wait_until_healthy(url, server, log):
    deadline = time.monotonic() + _START_SECONDS
    while server.poll() is None and time.monotonic() < deadline:
        with suppress(httpx.TransportError):
            if httpx.get(f"{url}/health", trust_env=False).is_success:
                return
        time.sleep(0.1)
    ending = log.read_text(errors="replace")[-1500:]
    pytest.exit(f"llama-server did not start. Its log ends:\n{ending}", 1)
