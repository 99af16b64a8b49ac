"""Runs one hook. An agent waits for it, so it imports late and always ends by its deadline."""

import atexit
import errno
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
from typing import TYPE_CHECKING, Any, Literal, NoReturn, cast

import click

from memhost.interop.hooks import events
from memhost.interop.hooks.events import BUDGETS, DEADLINES, Event, HookError

if TYPE_CHECKING:
    from memhost.interop.hooks.target import Target
    from memhost.interop.transcripts.steps import Transcript

_INPUT_SECONDS = 2.5
_LLM_SECONDS = 3600
_NOTING_SECONDS = 0.3

Choice = Literal["named", "bound", "by_repository"]
"""Where the workspace comes from: -w, the repository's binding, or that or else its name."""


def run_hook(
    options: dict[str, Any], budget: int | None, deadline: float | None, choice: Choice = "named"
) -> NoReturn:
    run = _Run(options.pop("author"), choice)
    with _rare_gc():
        run.within(deadline or _INPUT_SECONDS, run.read, "reading standard input")
        if (event := run.event) and event.name in DEADLINES:
            run.answer(event, options, budget, deadline or DEADLINES[event.name])
    run.exit()


def catch_up() -> NoReturn:
    """Ingest the overdue transcripts. This is the entry point of a detached process."""
    options = json.load(sys.stdin)
    run = _Run(options.pop("author"))
    with _rare_gc():
        stop = Event(events.STOP, session_id=None, transcript=None, prompt="")
        run.answer(stop, options, None, DEADLINES[stop.name])
    run.exit()


def run_llm() -> NoReturn:
    """Run the LLM's work in a detached process. `memhost status` shows any outage."""
    import trio

    from memhost.interop.hooks import ingest
    from memhost.interop.hooks.target import Target

    async def work() -> None:
        with trio.move_on_after(_LLM_SECONDS):
            await ingest.run_llm(Target(**json.load(sys.stdin)))

    trio.run(work)
    raise SystemExit(0)


def _detach(function: Callable[[], NoReturn], target: "Target", **more: str | None) -> None:
    """Start slow work in a detached process. If it fails, a later hook tries again."""
    import subprocess

    name = function.__name__
    command = [sys.executable, "-P", "-c", f"from {__name__} import {name}; {name}()"]
    # An agent waits until the hook's output is closed, and may end the hook's process group.
    flags = 0
    if sys.platform == "win32":  # where closing the agent's console, or Ctrl-C in it, would end it
        flags = subprocess.CREATE_NEW_PROCESS_GROUP | subprocess.CREATE_NO_WINDOW
    child = subprocess.Popen(
        command,
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
        creationflags=flags,
    )
    assert child.stdin
    with child.stdin as pipe:  # arguments would show the token to other users
        pipe.write(json.dumps(vars(target) | more).encode())
    threading.Thread(target=child.wait, daemon=True).start()


@contextmanager
def _rare_gc() -> Iterator[None]:
    """Collect garbage rarely: most of a hook's objects belong to modules, and stay alive."""
    previous = gc.get_threshold()
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    try:
        yield
    finally:
        gc.set_threshold(*previous)


@contextmanager
def _unless_read_only() -> Iterator[None]:
    """Skip notes that a sandbox forbids. Recalling works without them."""
    try:
        yield
    except OSError as error:
        if error.errno not in (errno.EACCES, errno.EPERM, errno.EROFS):
            raise


class _Run:
    """Runs each step in a daemon thread, because abandoning it is the only way to end any wait."""

    def __init__(self, author: str | None, choice: Choice = "named") -> None:
        self._author, self._choice = author, choice
        self._target: Target | None = None
        self._context = ""
        self._warnings: list[str] = []
        self.event: Event | None = None
        self._began = self._deadline = time.monotonic()
        self._threads: list[threading.Thread] = []
        self._failed = False

    def read(self) -> None:
        self.event = events.read_event(cast(BufferedIOBase, sys.stdin.buffer))

    def answer(
        self, event: Event, options: dict[str, Any], budget: int | None, deadline: float
    ) -> None:
        def work() -> None:
            if not (target := _target_for(event, options, self._choice)):
                return
            self._target = target
            if event.name in BUDGETS:
                self._recall(target, event, budget)
            else:
                self._ingest(target, event)

        self.within(deadline, work, "recalling" if event.name in BUDGETS else "ingesting")

    def _recall(self, target: "Target", event: Event, budget: int | None) -> None:
        from memhost.interop.authors import author_at
        from memhost.interop.hooks.context import marked_as_old, recall, uses_a_gateway
        from memhost.interop.hooks.instructions import loaded_keys
        from memhost.interop.hooks.pending import PendingTranscripts
        from memhost.types.diagnostics import MemhostError

        pending, session_id = PendingTranscripts(target), event.session_id
        # Only a session that is resumed still holds what it was given, and Gemini CLI drops it.
        is_new = event.is_start and (event.source != "resume" or event.agent == "gemini")
        with self._reporting_errors(), _unless_read_only():
            if event.name == events.PROMPT and event.transcript:
                pending.note(event.transcript, "open")
            if is_new and session_id:
                pending.forget_given(session_id)
        noted = pending.given(session_id) if session_id and not is_new else []
        # An agent reads its instruction files once, and does not see later changes to them.
        given = noted or loaded_keys(event)
        person = author_at(event.folder or Path(), self._author)
        keeps_context = is_new and uses_a_gateway(target)
        # It is set first, so that it is also given if the gateway hangs until the deadline.
        if keeps_context and (last := pending.last_context(person)):
            self._context = marked_as_old(*last)
        try:
            context = recall(target, event, budget, given, person)
        except MemhostError as error:
            if keeps_context and not error.retryable:  # a revoked token must not go on reading
                self._context = ""
                pending.note_context(person, "")
            raise
        self._context = context.text
        for warning in context.warnings:
            self._warn(warning)
        keys = given + [item.key for item in context.items]
        with self._reporting_errors(), _unless_read_only():
            if session_id and keys != noted:
                pending.note_given(session_id, keys)
            if keeps_context and event.name == events.START:
                pending.note_context(person, context.text)
        if event.name == events.START and pending.overdue():
            _detach(catch_up, target, author=self._author)

    def _ingest(self, target: "Target", event: Event) -> None:
        from memhost.interop.hooks.pending import PendingTranscripts

        pending, own = PendingTranscripts(target), dict[Path, str]()
        if event.name == events.END and event.transcript and pending.was_read(event.transcript):
            # Little can be left after a stop, and an agent gives its end too little time to look.
            if pending.overdue() or pending.grown():
                _detach(catch_up, target, author=self._author)
            return
        if event.name == events.COMPACT and event.session_id:
            with self._reporting_errors():
                pending.forget_given(event.session_id)
        if event.transcript:
            with self._reporting_errors():
                pending.note(event.transcript, "owed")
            if event.transcript.is_file():
                own[event.transcript] = event.final_reply
                own |= dict.fromkeys(pending.sub_agents_of(event.transcript), "")
            # A session without a prompt leaves none, nor do some of the agent's own helpers.
            elif event.name not in (events.END, events.AGENT_STOP):
                self._report_error(f"{event.transcript}: there is no such transcript")
        others = [path for path in pending.overdue() + pending.grown() if path not in own]
        if transcripts := own | dict.fromkeys(others, ""):
            self._learn(target, transcripts, dict.fromkeys(own, event.folder))

    def _learn(
        self, target: "Target", transcripts: dict[Path, str], folders: dict[Path, Path | None]
    ) -> None:
        import trio

        from memhost.interop.authors import author_at
        from memhost.interop.hooks.ingest import learn
        from memhost.interop.transcripts.files import working_folder

        def author_of(path: Path, transcript: "Transcript") -> str | None:
            # An overdue transcript may be from another repository, which has another name in git.
            folder = folders.get(path) or working_folder(path, transcript)
            return author_at(folder or Path(), self._author)

        if trio.run(learn, target, transcripts, author_of, self._report_error):
            _detach(run_llm, target)

    def within(self, seconds: float, work: Callable[[], None], doing: str) -> None:
        """Run `work`, and wait for it until `seconds` after the hook's start."""
        thread = threading.Thread(target=self._reporting_errors()(work), daemon=True)
        self._threads.append(thread)
        thread.start()
        self._deadline = self._began + seconds
        thread.join(self._deadline - time.monotonic())
        if thread.is_alive():
            advice = "; the next hook catches up" if doing == "ingesting" else ""
            self._report_error(f"gave up {doing} after {seconds:g} s{advice}")

    @contextmanager
    def _reporting_errors(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            self._report_error(_cause(error))

    def _report_error(self, message: str) -> None:
        self._failed = True
        self._warn(message)

    def _warn(self, text: str) -> None:
        self._warnings.append("".join(c if c.isprintable() else " " for c in text))
        with suppress(OSError):
            click.echo(f"memhost: {self._warnings[-1]}", err=True)

    def _note_run(self) -> None:
        from memhost.interop.hooks.pending import PendingTranscripts

        if self._target and self.event and self.event.agents_name:  # `catch_up` is no agent's
            with suppress(Exception):  # whatever is wrong has been reported already
                error = self._warnings[0] if self._failed else None
                PendingTranscripts(self._target).note_run(self.event, error)

    def exit(self) -> NoReturn:
        """Exit with 1 after an error, unless the agent would then drop the context or the cause."""
        context, warnings = self._context, [f"memhost: {one}" for one in self._warnings]
        hides_causes = self.event and self.event.hides_failures
        status = int(self._failed and not context and not hides_causes)
        if self.event and (context or warnings):
            with suppress(OSError):
                click.echo(events.reply_with(self.event, context, warnings))
        if self._target:
            self._threads.append(threading.Thread(target=self._note_run, daemon=True))
            self._threads[-1].start()
            self._threads[-1].join(max(self._deadline - time.monotonic(), _NOTING_SECONDS))
        if any(thread.is_alive() for thread in self._threads):
            os._exit(status)  # as safe as a crash: what was acknowledged is stored
        raise SystemExit(status)


def _target_for(event: Event, options: dict[str, Any], choice: Choice) -> "Target | None":
    """Return None if the hook is a plugin's, and the repository's own settings run another."""
    from memhost.interop.hooks.target import Target
    from memhost.types.base import check_workspace_id

    if choice != "named":
        from memhost.interop.setup import bindings

        folder = Path(os.environ.get("CLAUDE_PROJECT_DIR") or event.folder or "")
        if choice == "by_repository":
            from memhost.interop.setup.automatic import bind, runs_own_hooks

            if runs_own_hooks(folder, event.agent):
                return None
            bind(folder, Target(**options))
        options = bindings.with_defaults(options, folder, names_workspace=False)
    try:
        check_workspace_id(options["workspace"])
    except ValueError as error:
        raise HookError(str(error)) from None
    return Target(**options)


def _cause(error: BaseException) -> str:
    from memhost.types.diagnostics import MemhostError

    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    if isinstance(error, OSError) and error.strerror and not error.filename:
        return error.strerror
    if isinstance(error, HookError | MemhostError | OSError):
        return str(error)
    return f"unexpected {type(error).__name__}"  # its text has not been redacted
