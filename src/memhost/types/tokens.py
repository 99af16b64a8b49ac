"""Requests that manage a gateway's tokens, and the limits of a token that may send them."""

from collections.abc import Iterable
from typing import Annotated, Any, Self

from pydantic import Field, ValidationError, model_validator

from memhost.types.base import Name, Value, WorkspacePattern, covers
from memhost.types.diagnostics import Code, MemhostError, explain
from memhost.types.grants import Permission, Token, TokenTerms, is_within, with_included

MANAGE_TOKENS = "tokens"
"""It is no `Permission`, because programs pass that whole enum to mean every kind of access."""
ACCEPT_PATH = "/v1/invitation.accept"
MAX_INVITATION_SECONDS = 30 * 24 * 3600


class TokenRequest(TokenTerms):
    """The terms of a new token. Without `expires_at`, it ends when the caller's does."""

    workspaces: Annotated[tuple[WorkspacePattern, ...], Field(min_length=1, max_length=1000)]
    workers: Annotated[tuple[Name, ...], Field(max_length=1000)] = ()
    invitation_seconds: Annotated[int, Field(gt=0, le=MAX_INVITATION_SECONDS)] | None = None
    """If set, the reply's secret is a code that can be exchanged for the token once, that soon."""

    @model_validator(mode="after")
    def _invites_a_person(self) -> Self:
        if self.invitation_seconds and (not self.author or self.workspaces[0].endswith("*")):
            raise ValueError("an invitation needs an author, and a first workspace without *")
        return self


class IssuedToken(Value):
    secret: str = Field(repr=False)
    token: Token


class RevokeRequest(Value):
    id_or_secret: Name = Field(repr=False)


def token_request(permissions: Iterable[str], **terms: Any) -> TokenRequest:
    """Build a request from permissions' names, which may include `tokens`."""
    names, known = set(permissions), [*Permission, MANAGE_TOKENS]
    if not names.issubset(known):
        message = f"permissions are a list drawn from: {', '.join(known)}"
        raise MemhostError(Code.INVALID_REQUEST, message)
    if names == {MANAGE_TOKENS}:
        message = "a token can pass on only what it has, so give it more than `tokens`"
        raise MemhostError(Code.INVALID_REQUEST, message)
    allowed = {"permissions": names - {MANAGE_TOKENS}, "manages_tokens": MANAGE_TOKENS in names}
    try:
        return TokenRequest.model_validate(terms | allowed)
    except ValidationError as error:
        raise MemhostError(Code.INVALID_REQUEST, explain(error)) from None


def excess(terms: TokenTerms, own: TokenTerms) -> str | None:
    """Return the limit of `own` that the terms go beyond, if any."""
    if terms.runtime_id != own.runtime_id:
        # The same author or Worker in another Runtime is somebody else.
        if own.author or own.workers:
            return f"the Runtime {own.runtime_id}"
        if not is_within(terms.runtime_id, [own.runtime_id]):
            return f"the Runtime {own.runtime_id}, or one named {own.runtime_id}/NAME"
    if not all(covers(own.workspaces, one) for one in terms.workspaces):
        return f"the workspaces {', '.join(own.workspaces)}"
    if not terms.permissions <= with_included(own.permissions):
        return f"the permissions {', '.join(sorted(own.permissions))}"
    if own.workers and not (
        terms.workers and all(is_within(one, own.workers) for one in terms.workers)
    ):
        return f"the Workers {', '.join(own.workers)}"
    if own.expires_at and not (terms.expires_at and terms.expires_at <= own.expires_at):
        return f"the time until {own.expires_at.isoformat(' ', 'seconds')}"
    if terms.trusted and not own.trusted:
        return "untrusted callers"
    if own.author not in (None, terms.author):
        return f"the author {own.author}"
    return None
