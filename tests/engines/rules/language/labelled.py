"""Read the fixture files, in which a line in square brackets labels the lines under it."""

from collections.abc import Iterator
from pathlib import Path


def labelled_lines(name: str) -> Iterator[tuple[str, str]]:
    label = ""
    for line in Path(__file__).with_name(name).read_text(encoding="utf-8").splitlines():
        if line.startswith("["):
            label = line.strip("[]")
        elif line and not line.startswith("#"):
            yield label, line.replace("\\n", "\n")
