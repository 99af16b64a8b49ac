"""Prints to the terminal. Stored text is never read as markup, and its controls are escaped."""

from __future__ import annotations

import re
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime
from typing import TYPE_CHECKING, Any

import click

if TYPE_CHECKING:
    from memhost.types.recall import Entry, Hit
    from memhost.types.records import RecordHead, Source

_BEYOND_ASCII = "\x7f-\x9f\u202a-\u202e\u2066-\u2069"  # C1 controls and changes of direction
_CONTROL = re.compile(f"[\x00-\x08\x0b-\x1f{_BEYOND_ASCII}]")
_CONTROL_IN_JSON = re.compile(f"[{_BEYOND_ASCII}]")


def _escaped(character: re.Match[str]) -> str:
    return f"\\u{ord(character[0]):04x}"


def _printable(text: str) -> str:
    from memhost.types.base import clean

    return _CONTROL.sub(_escaped, clean(text).replace("\r\n", "\n"))


def printable_line(text: str, limit: int) -> str:
    from memhost.text.truncate import one_line

    return _printable(one_line(text, limit))


def quoted(text: str) -> str:
    """Mark every line of a user's text, so that none can pass for the command's own."""
    return "\n".join(f"  > {line}".rstrip() for line in _printable(text).strip().splitlines())


def echo(text: str = "", **style: Any) -> None:
    click.secho(_printable(text), **style)


def echo_labelled(label: str, text: str = "") -> None:
    click.echo(f"{click.style(_printable(label), bold=True)}  {_printable(text)}".rstrip())


def echo_aside(text: str) -> None:
    """Print to standard error, which leaves standard output to `--json`."""
    click.echo(_printable(text), err=True)


def echo_error(text: str) -> None:
    click.secho(f"memhost: {_printable(text)}", fg="red", err=True)


def warn(warnings: Sequence[str]) -> None:
    for warning in warnings:
        click.secho(f"memhost: {_printable(warning)}", fg="yellow", err=True)


def can_ask() -> bool:
    return sys.stdin is not None and sys.stdin.isatty()


@contextmanager
def _interruptible() -> Iterator[None]:
    """Let Ctrl-C, like Ctrl-D, leave the block. Trio would hold it back until an answer came."""
    import signal

    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        yield
    except click.Abort:
        click.echo(err=True)
    finally:
        signal.signal(signal.SIGINT, previous)


def confirm(question: str) -> bool:
    """Ask a yes-or-no question. Without a terminal, the answer is no."""
    with _interruptible():
        return can_ask() and click.confirm(_printable(question), err=True)
    return False


def ask(question: str, answers: Sequence[str]) -> str:
    """Ask until the start of one of the answers is typed. Ctrl-C gives the last of them."""
    with _interruptible():
        while True:
            typed = click.prompt(question, prompt_suffix=" ", err=True).strip().lower()
            if fitting := [answer for answer in answers if typed and answer.startswith(typed)]:
                return fitting[0]
    return answers[-1]


def require_consent(
    question: str, refusal: str = "nothing was changed; pass --yes to go ahead"
) -> None:
    from memhost.types.diagnostics import Code, MemhostError

    if not confirm(question):
        raise MemhostError(Code.INVALID_REQUEST, refusal)


def print_json(value: Any, *, compact: bool = False) -> None:
    import json

    from pydantic_core import to_jsonable_python

    text = json.dumps(to_jsonable_python(value), ensure_ascii=False, indent=None if compact else 2)
    click.echo(_CONTROL_IN_JSON.sub(_escaped, text).encode())


def table(headings: Sequence[str], rows: Sequence[Sequence[object]], if_empty: str = "") -> None:
    """Print plain columns, one line a row, so that `grep` and `cut` work on them."""
    if if_empty and not rows:
        echo(if_empty)
        return
    from rich.cells import cell_len

    cells = [[printable_line(str(cell), 300) for cell in row] for row in [headings, *rows]]
    widths = [max(map(cell_len, column)) for column in zip(*cells, strict=True)]
    for number, row in enumerate(cells):
        padded = (cell + " " * (w - cell_len(cell)) for cell, w in zip(row, widths, strict=True))
        click.secho("  ".join(padded).rstrip(), dim=number == 0)


@contextmanager
def progress_bar() -> Iterator[Callable[[str, float], None]]:
    """Yield a function that shows the current step and the share done, if there is a terminal."""
    if not sys.stderr.isatty():
        yield lambda step, share: None
        return
    from rich.console import Console
    from rich.progress import Progress, SpinnerColumn

    columns = (SpinnerColumn(), *Progress.get_default_columns())
    with Progress(*columns, console=Console(stderr=True), transient=True) as progress:
        task = progress.add_task("Reading", total=1.001)  # above 1, so that it spins until closed
        yield lambda step, share: progress.update(task, completed=share, description=step)


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def size(number_of_bytes: int) -> str:
    from rich.filesize import decimal

    return decimal(number_of_bytes)


def timestamp(at: datetime) -> str:
    return at.isoformat(" ", "seconds")


def speaker(author: str | None, runtime_id: str | None) -> str:
    """Name a person, who is an author on a Runtime."""
    runtime = runtime_id and f"Runtime {runtime_id}"
    return printable_line(" on ".join(filter(None, [author, runtime])) or "Someone", 420)


def marks(item: RecordHead | Hit | Entry) -> list[str]:
    """Return what a reader must know before relying on a record or a turn."""
    found = [] if getattr(item, "trusted", True) else ["untrusted"]
    if getattr(item, "personal", False):
        author = getattr(item, "author", None)
        found.append(f"personal to {printable_line(author, 200)}" if author else "personal")
    return found


def evidence(source: Source, *more: str | None) -> str:
    """Say on one line who said a quote and where, so that no name can forge a line."""
    who = (source.author or source.runtime_id) and speaker(source.author, source.runtime_id)
    trust = None if source.trusted else "untrusted"
    return " ".join(
        "; ".join(filter(None, [trust, who, source.role, origin(source), *more])).split()
    )


def origin(source: Source) -> str:
    places = [f"at {first}-{last}" for first, last in (s.range for s in source.segments[:1])]
    date = source.observed_at.date().isoformat() if source.observed_at else None
    parts = (source.worker_id, source.turn_id and f"turn {source.turn_id}", *places, date)
    return ", ".join(filter(None, [*parts, source.workspace_id and f"in {source.workspace_id}"]))
