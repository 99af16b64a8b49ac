"""What a gateway's token stands for."""

from typing import Annotated

from pydantic import AwareDatetime, Field

from memhost.model.grants import Permission
from memhost.model.values import Name, Value

WorkspacePattern = Annotated[str, Field(pattern=r"^(?:\*|[a-z0-9][a-z0-9_-]{0,63}\*?)$")]
"""A workspace id, or a prefix followed by `*`."""


class TokenTerms(Value):
    runtime_id: Name
    workspaces: Annotated[tuple[WorkspacePattern, ...], Field(min_length=1)]
    permissions: Annotated[frozenset[Permission], Field(min_length=1)]
    workers: tuple[Name, ...] = ()
    """If any are named, it speaks only for them and their children."""
    expires_at: AwareDatetime | None = None

    def covers(self, workspace_id: str) -> bool:
        return any(
            workspace_id.startswith(pattern[:-1]) if pattern[-1] == "*" else workspace_id == pattern
            for pattern in self.workspaces
        )


class Token(TokenTerms):
    """All that is known of a token. Its secret is not."""

    token_id: str
    created_at: AwareDatetime
    revoked_at: AwareDatetime | None = None
