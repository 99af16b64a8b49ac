"""`host.tokens`: the tokens in the host's own store."""

from collections.abc import Callable, Iterable
from datetime import datetime
from functools import partial
from typing import TypeVar

from memhost.service.admin import tokens
from memhost.store.transaction import Transaction
from memhost.types.base import as_names, clean
from memhost.types.grants import WORKER_PERMISSIONS, Token
from memhost.types.tokens import IssuedToken, TokenRequest, token_request
from memhost.workspace.resources import HostResources

Result = TypeVar("Result")


class Tokens:
    """Manages a gateway's bearer tokens. Cancellation waits for a change that has started."""

    def __init__(self, resources: HostResources) -> None:
        self._resources = resources

    async def create(
        self,
        runtime_id: str,
        workspaces: Iterable[str],
        permissions: Iterable[str] = WORKER_PERMISSIONS,
        *,
        workers: Iterable[str] = (),
        expires_at: datetime | None = None,
        trusted: bool = True,
        author: str | None = None,
    ) -> tuple[str, Token]:
        """Return a new secret, which is not stored, and its terms. `team-*` names a prefix.

        What an untrusted token says is only proposed. One with an `author` speaks and reads only
        as that person. Raises `invalid_request` for a bad name or permission.
        """
        request = token_request(
            permissions,
            runtime_id=runtime_id,
            workspaces=as_names(workspaces),
            workers=as_names(workers),
            expires_at=expires_at,
            trusted=trusted,
            author=author,
        )
        issued = await self.issue(request)
        return issued.secret, issued.token

    async def issue(self, request: TokenRequest, *, by: Token | None = None) -> IssuedToken:
        """Create a token or an invitation. Raises `permission_denied` if it goes beyond `by`."""
        self._resources.require_plain_names(request.runtime_id, request.author, *request.workers)
        return await self._use(partial(tokens.create, request=request, by=by), write=True)

    async def accept(self, code: str) -> IssuedToken:
        """Exchange an invitation's code for its token, once. Raises `unauthenticated`."""
        await self._use(partial(tokens.invitation, code=code))  # a wrong code takes no write lock
        return await self._use(partial(tokens.accept, code=code), write=True)

    async def revoke(self, id_or_secret: str, *, by: Token | None = None) -> Token:
        """Revoke a token. Raises `not_found` if there is none, or it goes beyond `by`."""
        revoke = partial(tokens.revoke, id_or_secret=clean(id_or_secret), by=by)
        return await self._use(revoke, write=True)

    async def authenticate(self, secret: str) -> Token:
        """Return a secret's token, or raise `unauthenticated`.

        Nothing is cached, so another process's revocation holds from the next request.
        """
        return await self._use(partial(tokens.authenticate, secret=secret))

    async def list(self, *, by: Token | None = None) -> list[Token]:
        """List every token, or those that `by` could have created, without secrets."""
        return await self._use(partial(tokens.list_all, by=by))

    async def _use(self, function: Callable[[Transaction], Result], write: bool = False) -> Result:
        def in_a_transaction() -> Result:
            with self._resources.store.control(write=write) as tx:
                return function(tx)

        # Use a writer thread, since slow searches can occupy all the readers.
        return await self._resources.threads.write(in_a_transaction)
