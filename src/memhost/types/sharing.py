"""What passes between workspaces."""

from memhost.types.base import Page, Value, WorkspaceId, Write
from memhost.types.records import RecordName
from memhost.types.stats import ContentTotals


class ListedWorkspace(ContentTotals):
    workspace_id: str
    parent: str | None = None
    problem: str | None = None
    """Why it could not be counted."""


class Workspaces(Page[ListedWorkspace]):
    totals: ContentTotals
    """Of this page."""


class ParentRequest(Write):
    parent: WorkspaceId | None
    """Null for none."""


class Parent(Value):
    parent: str | None


class PromoteRequest(RecordName, Write):
    from_workspace: WorkspaceId
    replace: bool = False
    """Overwrite a record of that name that says something else."""
