"""The groups of tools that an MCP server can be limited to."""

from collections.abc import Iterable

from memhost.types.diagnostics import Code, MemhostError

GROUPS = {
    "core": ("MemoryContext", "MemoryQuery", "MemoryRead", "MemoryRemember", "MemoryReflect"),
    "records": ("MemoryRead", "MemoryWrite", "MemoryEdit", "MemoryDelete"),
    "knowledge": ("Knowledge",),
    "schemas": ("Schema",),
    "tickets": ("Ticket",),
    "workflows": ("Workflow",),
    "turns": ("MemoryRecordTurn",),
}
"""Each group's prefixes of tool names."""


def tool_prefixes(choices: Iterable[str]) -> tuple[str, ...]:
    """Return the prefixes for groups such as "core,tickets". No choice means every group."""
    names = [name.strip().lower() for choice in choices for name in choice.split(",")]
    for name in names:
        if name not in GROUPS:
            message = f"{name[:40]!r} is not a group of tools; choose from {', '.join(GROUPS)}"
            raise MemhostError(Code.INVALID_REQUEST, message)
    return tuple(prefix for name in names or GROUPS for prefix in GROUPS[name])
