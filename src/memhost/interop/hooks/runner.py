"""`memhost hook`. An agent waits for it, so it imports late and ends on time, whatever happens."""

import atexit
import gc
import json
import os
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from io import BufferedIOBase
from pathlib import Path
from typing import TYPE_CHECKING, Any, NoReturn, cast

import click

from memhost.interop.hooks import events
from memhost.interop.hooks.events import BUDGETS, DEADLINES, Event, HookError

if TYPE_CHECKING:
    from memhost.interop.hooks.target import Target

_INPUT_SECONDS = 2.5
_MODEL_SECONDS = 3600


def run_hook(where: dict[str, Any], budget: int | None, deadline: float | None) -> NoReturn:
    run = _Run()
    with _little_collecting():
        run.within(deadline or _INPUT_SECONDS, run.read, "reading standard input")
        if (event := run.event) and event.name in DEADLINES:
            run.answer(event, where, budget, deadline or DEADLINES[event.name])
    run.exit()


def catch_up() -> NoReturn:
    """The process for ingesting what is overdue: a stop with no transcript of its own."""
    run = _Run()
    with _little_collecting():
        stop = Event(events.STOP, session_id=None, transcript=None, prompt="")
        run.answer(stop, json.load(sys.stdin), None, DEADLINES[stop.name])
    run.exit()


def run_the_model() -> NoReturn:
    """The process for the model's work. `memhost status` shows an outage that it meets."""
    import trio

    from memhost.interop.hooks import ingest
    from memhost.interop.hooks.target import Target

    async def work() -> None:
        with trio.move_on_after(_MODEL_SECONDS):
            await ingest.run_the_model(Target(**json.load(sys.stdin)))

    trio.run(work)
    raise SystemExit(0)


def _detach(function: Callable[[], NoReturn], to: "Target") -> None:
    """Start what takes longer than an agent should wait. If it fails, a later hook tries again."""
    import subprocess

    name = function.__name__
    command = [sys.executable, "-P", "-c", f"from {__name__} import {name}; {name}()"]
    # An agent waits until the hook's output is closed, and may end the hook's process group.
    child = subprocess.Popen(
        command,
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    )
    assert child.stdin
    with child.stdin as pipe:  # arguments would show the token to other users
        pipe.write(json.dumps(vars(to)).encode())
    threading.Thread(target=child.wait, daemon=True).start()


@contextmanager
def _little_collecting() -> Iterator[None]:
    """Most of a hook's objects are its modules', and searching those for garbage finds none."""
    usual = gc.get_threshold()
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    try:
        yield
    finally:
        gc.set_threshold(*usual)


class _Run:
    """Work is done in threads that can be left behind: nothing else interrupts every wait."""

    def __init__(self) -> None:
        self.event: Event | None = None
        self._began = time.monotonic()
        self._threads: list[threading.Thread] = []
        self._troubled = self._replied = False

    def read(self) -> None:
        self.event = events.read_event(cast(BufferedIOBase, sys.stdin.buffer))

    def answer(
        self, event: Event, where: dict[str, Any], budget: int | None, deadline: float
    ) -> None:
        def work() -> None:
            from memhost.interop.hooks.target import Target
            from memhost.types.base import check_workspace_id

            try:
                check_workspace_id(where["workspace"])
            except ValueError as error:
                raise HookError(str(error)) from None
            if event.name in BUDGETS:
                self._recall(Target(**where), event, budget)
            else:
                self._ingest(Target(**where), event)

        self.within(deadline, work, "recalling" if event.name in BUDGETS else "ingesting")

    def _recall(self, to: "Target", event: Event, budget: int | None) -> None:
        from memhost.interop.hooks.context import recall
        from memhost.interop.hooks.pending import PendingTranscripts

        ledger, session_id = PendingTranscripts(to), event.session_id
        with self._reporting():
            if event.name == events.PROMPT and event.transcript:
                ledger.note(event.transcript, "open")
            # Only a session that is resumed still holds what it was given.
            if event.name == events.START and event.source != "resume" and session_id:
                ledger.forget_given(session_id)
        given = ledger.given(session_id) if session_id else []
        known = recall(to, event, budget, given)
        for warning in known.warnings:
            self._say(warning)
        if known.text:
            click.echo(events.reply_with(event, known.text))
            self._replied = True
            with self._reporting():
                if session_id:
                    ledger.note_given(session_id, given + [item.key for item in known.items])
        if event.name == events.START and ledger.overdue():
            _detach(catch_up, to)

    def _ingest(self, to: "Target", event: Event) -> None:
        from memhost.interop.hooks.pending import PendingTranscripts

        ledger, own = PendingTranscripts(to), []
        if event.name == events.COMPACT and event.session_id:
            with self._reporting():
                ledger.forget_given(event.session_id)
        if event.transcript:
            with self._reporting():
                ledger.note(event.transcript, "owed")
            if event.transcript.is_file():
                own.append(event.transcript)
            elif event.name != events.END:  # a session without a prompt leaves none
                self._complain(f"{event.transcript}: there is no such transcript")
        if transcripts := [*dict.fromkeys(own + ledger.overdue() + ledger.grown())]:
            self._learn(to, transcripts)

    def _learn(self, to: "Target", transcripts: list[Path]) -> None:
        import trio

        from memhost.interop.hooks.ingest import learn

        if trio.run(learn, to, transcripts, self._complain):
            _detach(run_the_model, to)

    def within(self, seconds: float, work: Callable[[], None], doing: str) -> None:
        """Wait for the work until that many seconds after the hook's start."""
        thread = threading.Thread(target=self._reporting()(work), daemon=True)
        self._threads.append(thread)
        thread.start()
        thread.join(self._began + seconds - time.monotonic())
        if thread.is_alive():
            sequel = "; the next hook catches up" if doing == "ingesting" else ""
            self._complain(f"gave up {doing} after {seconds:g} s{sequel}")

    @contextmanager
    def _reporting(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            self._complain(_cause(error))

    def _complain(self, trouble: str) -> None:
        self._troubled = True
        self._say(trouble)

    def _say(self, text: str) -> None:
        with suppress(OSError):
            click.echo(f"memhost: {''.join(c if c.isprintable() else ' ' for c in text)}", err=True)

    def exit(self) -> NoReturn:
        """At 1 an agent shows the trouble and goes on, but it takes context only at 0."""
        status = int(self._troubled and not self._replied)
        if any(thread.is_alive() for thread in self._threads):
            os._exit(status)  # as safe as a crash: what was acknowledged is stored
        raise SystemExit(status)


def _cause(error: BaseException) -> str:
    from memhost.types.diagnostics import MemhostError

    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    if isinstance(error, HookError | MemhostError | OSError):
        return str(error)
    return f"unexpected {type(error).__name__}"  # its text has not been redacted
