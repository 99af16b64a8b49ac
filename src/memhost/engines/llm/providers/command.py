"""Use a program as the LLM: write the prompt to its stdin, and read JSON from its stdout."""

import os
import shutil
import signal
import subprocess
from contextlib import suppress
from tempfile import TemporaryDirectory
from typing import Any

import anyio
from anyio.abc import Process

from memhost.engines.llm import chat
from memhost.engines.llm.chat import as_data
from memhost.engines.llm.json_reply import json_object_in
from memhost.types import NO_HOOKS
from memhost.types.settings import ModelSettings

_MAX_OUTPUT_BYTES = 4 * 1024**2
_OWN_SECRETS = ("MEMHOST_TOKEN", "MEMHOST_DATABASE_URL")
_HOW_TO_CALL = (
    "To use the tools below, answer with only one JSON object: "
    '{"calls": [{"name": ..., "arguments": {...}}]}. An empty list makes no call.'
)


class CommandChat:
    def __init__(self, settings: ModelSettings) -> None:
        self._settings = settings

    async def complete(self, prompt: chat.Prompt) -> chat.Completion:
        """Run the program once. A timeout or cancellation ends it and its children."""
        output = await self._run(_as_text(prompt).encode(errors="replace"))
        text = _unwrapped(output.decode("utf-8-sig", "replace"))
        calls = _calls_in(text) if prompt.tools else []
        return chat.Completion(chat.Message("assistant", "" if calls else text, calls), tokens=None)

    async def aclose(self) -> None:
        """Do nothing: each call has its own process."""

    async def _run(self, data: bytes) -> bytes:
        name, *arguments = self._settings.command
        if not (program := shutil.which(os.path.expanduser(name))):  # noqa: ASYNC240, PTH111
            raise chat.OutageError("the model's `command` names no program that can be run")
        environment = {k: v for k, v in os.environ.items() if k not in _OWN_SECRETS}
        # Run in an empty folder, so that a coding agent loads no project instructions or servers.
        with TemporaryDirectory(prefix="memhost-model-", ignore_cleanup_errors=True) as folder:
            try:
                process = await anyio.open_process(
                    [os.path.abspath(program), *arguments],  # noqa: ASYNC240, PTH100
                    stderr=subprocess.DEVNULL,  # it may quote the prompt
                    cwd=folder,
                    env=environment | {NO_HOOKS: "1"},
                    start_new_session=True,
                )
            except (OSError, ValueError) as error:
                cause = error.strerror if isinstance(error, OSError) else "a bad argument"
                raise chat.OutageError(
                    f"the model's `command` cannot be started: {cause}"
                ) from None
            try:
                with anyio.move_on_after(self._settings.timeout_seconds) as timeout:
                    output = await _communicate(process, data)
            finally:
                await _kill(process)
        if timeout.cancelled_caught:
            cause = "the model's `command` gave no answer within `timeout_seconds`"
            raise chat.OutageError(cause, may_be_billed=True)
        if len(output) > _MAX_OUTPUT_BYTES:
            raise chat.BadReplyError(f"the reply is longer than {_MAX_OUTPUT_BYTES:,} bytes")
        if process.returncode:
            cause = f"the model's `command` exited with status {process.returncode}"
            raise chat.OutageError(f"{cause}; run it by hand to see why", may_be_billed=True)
        return output


async def _communicate(process: Process, data: bytes) -> bytes:
    """Write the prompt and read the output concurrently, since a full pipe would block either."""
    assert process.stdin
    assert process.stdout
    stdin, output = process.stdin, bytearray()

    async def write() -> None:
        with suppress(anyio.BrokenResourceError, OSError):  # it need not read all of the prompt
            await stdin.send(data)
            await stdin.aclose()

    async with anyio.create_task_group() as tasks:
        tasks.start_soon(write)
        async for chunk in process.stdout:
            output += chunk
            if len(output) > _MAX_OUTPUT_BYTES:
                break
        else:
            await process.wait()
        tasks.cancel_scope.cancel()
    return bytes(output)


async def _kill(process: Process) -> None:
    with suppress(ProcessLookupError, PermissionError):
        if hasattr(os, "killpg"):
            os.killpg(process.pid, signal.SIGKILL)
        elif process.returncode is None:
            process.kill()
    with anyio.CancelScope(shield=True):
        await process.aclose()


def _as_text(prompt: chat.Prompt) -> str:
    parts = [prompt.system]
    if prompt.tools:
        tools = ({"name": t.name, "does": t.description, **t.parameters} for t in prompt.tools)
        parts += [_HOW_TO_CALL, "\n".join(map(as_data, tools))]
    for message in prompt.messages:
        if message.role == "assistant":
            made = ", ".join(f"{call.name}({call.arguments})" for call in message.calls)
            parts.append(f"Your calls: {made}")
        else:
            parts.append(f"Result: {message.text}" if message.role == "tool" else message.text)
    return "\n\n".join(part.strip() for part in parts) + "\n"


def _unwrapped(text: str) -> str:
    """Unwrap the model's answer from the JSON envelope that a coding agent prints."""
    with suppress(chat.BadReplyError):
        outer = json_object_in(text)
        for field in ("structured_output", "result", "response"):
            if isinstance(inner := outer.get(field), dict | str):
                return inner if isinstance(inner, str) else as_data(inner)
    return text


def _calls_in(text: str) -> list[chat.ToolCall]:
    """Parse a reply's tool calls. If there are none, the run ends and the rules file the rest."""
    listed: Any = None
    with suppress(chat.BadReplyError):
        listed = json_object_in(text).get("calls")
    return [
        chat.ToolCall(f"call_{number}", str(call.get("name")), as_data(call.get("arguments", {})))
        for number, call in enumerate(listed if isinstance(listed, list) else ())
        if isinstance(call, dict)
    ]
