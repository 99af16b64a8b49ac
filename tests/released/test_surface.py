"""A program that was written against a release keeps working."""

from pathlib import Path

import pytest

from tests.released import surface

SNAPSHOTS = sorted(Path(__file__).parent.glob("*/surface.txt"))


@pytest.mark.parametrize("snapshot", SNAPSHOTS, ids=lambda path: path.parent.name)
def test_the_released_surface_has_only_grown(snapshot):
    assert surface.breaks(set(snapshot.read_text().splitlines()), surface.current()) == []


@pytest.mark.parametrize(
    ("removed", "added", "is_a_break"),
    [
        ("python WorkspaceClient.context top_k", "", True),
        ("python WorkspaceClient.context top_k at 3", "", True),
        ("command memhost/ingest --data", "", True),
        ("setting model steps = 8", "setting model steps = 4", True),
        ("schema Hit excerpt", "", True),
        ("", "python open_host colour required", True),
        ("", "schema ContextRequest colour required", True),
        ("schema ContextRequest top_k at most 200", "schema ContextRequest top_k at most 9", True),
        ("schema ContextRequest top_k at most 200", "", False),
        ("setting model name required", "", False),
        ("", "python WorkspaceClient.colour shade required", False),
    ],
)
def test_a_break_is_told_from_growth(removed, added, is_a_break):
    released = set(SNAPSHOTS[0].read_text().splitlines())
    assert not removed or removed in released
    assert bool(surface.breaks(released, released - {removed} | {added})) == is_a_break
