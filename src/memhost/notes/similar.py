"""Slugs that are all but the same."""

from collections import defaultdict
from collections.abc import Iterable
from os.path import commonprefix

_DISTANCE = 2
_ALL_PAIRS_UP_TO = 300
_NEIGHBOURS = 8


def within(one: str, other: str, edits: int = _DISTANCE) -> bool:
    if abs(len(one) - len(other)) > edits:
        return False
    same = len(commonprefix([one, other]))  # noqa: RUF071
    one, other = one[same:], other[same:]
    if not one or not other:
        return True
    steps = ((one[1:], other[1:]), (one[1:], other), (one, other[1:]))
    return edits > 0 and any(within(*step, edits - 1) for step in steps)


def clusters(slugs: Iterable[str]) -> list[list[str]]:
    """Return groups of three or more slugs, each within two edits of another.

    With many slugs, only neighbours in forward and reversed order are compared, to stay linear.
    """
    ordered = sorted(set(slugs))
    few = len(ordered) <= _ALL_PAIRS_UP_TO
    leader = {slug: slug for slug in ordered}

    def leader_of(slug: str) -> str:
        while leader[slug] != slug:
            leader[slug] = slug = leader[leader[slug]]
        return slug

    for order in [ordered] if few else [ordered, sorted(ordered, key=lambda slug: slug[::-1])]:
        for at, slug in enumerate(order, 1):
            for other in order[at : None if few else at + _NEIGHBOURS]:
                if leader_of(slug) != leader_of(other) and within(slug, other):
                    leader[leader_of(other)] = leader_of(slug)
    groups = defaultdict[str, list[str]](list)
    for slug in ordered:
        groups[leader_of(slug)].append(slug)
    return [group for group in groups.values() if len(group) >= 3]
