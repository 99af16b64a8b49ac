"""What `memhost doctor` finds."""

from typing import Literal

from memhost.model.values import Value


class Finding(Value):
    check: Literal["configuration", "integrity", "index", "work"]
    severity: Literal["error", "warning"] = "error"
    message: str
    advice: str
    """What to do about it."""


class Checkup(Value):
    findings: list[Finding]
