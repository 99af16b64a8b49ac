"""Printing. Stored text is never markup, and can send the terminal no command."""

import json
import re
import signal
import sys
from collections.abc import Sequence
from datetime import datetime
from typing import Any

import click
from pydantic_core import to_jsonable_python

from memhost.text.truncate import one_line
from memhost.types.base import clean
from memhost.types.diagnostics import Code, MemhostError
from memhost.types.records import Source

_BEYOND_ASCII = "\x7f-\x9f\u202a-\u202e\u2066-\u2069"  # C1 controls and changes of direction
_CONTROL = re.compile(f"[\x00-\x08\x0b-\x1f{_BEYOND_ASCII}]")
_CONTROL_IN_JSON = re.compile(f"[{_BEYOND_ASCII}]")


def _escaped(character: re.Match[str]) -> str:
    return f"\\u{ord(character[0]):04x}"


def inert(text: str) -> str:
    return _CONTROL.sub(_escaped, clean(text).replace("\r\n", "\n"))


def say(text: str = "", **style: Any) -> None:
    click.secho(inert(text), **style)


def say_labelled(label: str, text: str = "") -> None:
    click.echo(f"{click.style(inert(label), bold=True)}  {inert(text)}".rstrip())


def complain(text: str) -> None:
    click.secho(f"memhost: {inert(text)}", fg="red", err=True)


def warn(warnings: Sequence[str]) -> None:
    for warning in warnings:
        click.secho(f"memhost: {inert(warning)}", fg="yellow", err=True)


def confirmed(question: str) -> bool:
    """No, where there is no one to ask."""
    if not sys.stdin.isatty():
        return False
    # Trio would hold Ctrl-C back until the question was answered.
    trios = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        return click.confirm(inert(question), err=True)
    except click.Abort:
        return False
    finally:
        signal.signal(signal.SIGINT, trios)


def require_consent(question: str) -> None:
    if not confirmed(question):
        raise MemhostError(Code.INVALID_REQUEST, "nothing was changed; pass --yes to go ahead")


def print_json(value: Any, *, compact: bool = False) -> None:
    text = json.dumps(to_jsonable_python(value), ensure_ascii=False, indent=None if compact else 2)
    click.echo(_CONTROL_IN_JSON.sub(_escaped, text).encode())


def table(headings: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
    """Plain columns, one line a row, so that `grep` and `cut` work on them."""
    from rich.cells import cell_len  # slow to import

    cells = [[inert(one_line(str(cell), 300)) for cell in row] for row in [headings, *rows]]
    widths = [max(map(cell_len, column)) for column in zip(*cells, strict=True)]
    for number, row in enumerate(cells):
        padded = (cell + " " * (w - cell_len(cell)) for cell, w in zip(row, widths, strict=True))
        click.secho("  ".join(padded).rstrip(), dim=number == 0)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def moment(at: datetime) -> str:
    return at.isoformat(" ", "seconds")


def origin(source: Source) -> str:
    places = [f"at {first}-{last}" for first, last in (s.range for s in source.segments[:1])]
    date = source.observed_at.date().isoformat() if source.observed_at else None
    parts = (source.worker_id, source.turn_id and f"turn {source.turn_id}", *places, date)
    return ", ".join(filter(None, [*parts, source.workspace_id and f"in {source.workspace_id}"]))
