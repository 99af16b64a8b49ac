"""What a backup says of itself, on its first line."""

from typing import Literal

from pydantic import AwareDatetime

from memhost.types.base import Count, Value, WorkspaceId, Write

BACKUP_TYPE = "application/gzip"


class BackupLabel(Value):
    memhost_backup: Literal["workspace", "control"]
    """A workspace, or the tokens."""
    version: Count
    """Of the tables in it."""
    made_at: AwareDatetime
    workspace_id: WorkspaceId | None = None
    counts: dict[str, Count]


class RestoreBackup(Write):
    replace: bool = False
    """Whether it may take the place of a workspace that exists."""
