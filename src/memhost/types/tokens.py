"""What a gateway's token stands for."""

from typing import Annotated

from pydantic import AwareDatetime, Field

from memhost.types.base import Name, Value, WorkspacePattern, covers
from memhost.types.grants import Permission


class TokenTerms(Value):
    runtime_id: Name
    workspaces: Annotated[tuple[WorkspacePattern, ...], Field(min_length=1)]
    permissions: Annotated[frozenset[Permission], Field(min_length=1)]
    workers: tuple[Name, ...] = ()
    """If any are named, it speaks only for them and their children."""
    expires_at: AwareDatetime | None = None

    def covers(self, workspace_id: str) -> bool:
        return covers(self.workspaces, workspace_id)


class Token(TokenTerms):
    """All that is known of a token. Its secret is not."""

    token_id: str
    created_at: AwareDatetime
    revoked_at: AwareDatetime | None = None
