"""What `memhost doctor` finds."""

from typing import Literal

from pydantic import Field

from memhost.types.base import Value


class Finding(Value):
    check: Literal["configuration", "integrity", "index", "work"]
    severity: Literal["error", "warning"] = "error"
    message: str
    advice: str
    """What to do about it."""
    workspace_id: str | None = None


class CheckReport(Value):
    findings: list[Finding]


class Examination(CheckReport):
    store: str | None = None
    """What it is, if it could be reached."""
    workspaces: list[str] = Field(default_factory=list)
    repaired: list[str] = Field(default_factory=list)
