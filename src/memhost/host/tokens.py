"""`host.tokens`. Only a program that has the store can use it: it has no operation or route."""

from collections.abc import Callable, Iterable
from datetime import datetime
from functools import partial
from typing import TypeVar

from pydantic import ValidationError

from memhost.service.admin import tokens
from memhost.store.transaction import Transaction
from memhost.types.base import as_names, clean
from memhost.types.diagnostics import Code, MemhostError, explain
from memhost.types.grants import WORKER_PERMISSIONS, Token, TokenTerms, parse_permissions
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
        try:
            terms = TokenTerms(
                runtime_id=runtime_id,
                workspaces=as_names(workspaces),
                permissions=parse_permissions(permissions),
                workers=as_names(workers),
                expires_at=expires_at,
                trusted=trusted,
                author=author,
            )
        except ValidationError as error:
            raise MemhostError(Code.INVALID_REQUEST, explain(error)) from None
        self._resources.require_plain_names(terms.runtime_id, terms.author, *terms.workers)
        return await self._use(partial(tokens.create, terms=terms), write=True)

    async def revoke(self, id_or_secret: str) -> Token:
        """Revoke a token. Raises `not_found` if there is no such token."""
        return await self._use(partial(tokens.revoke, id_or_secret=clean(id_or_secret)), write=True)

    async def authenticate(self, secret: str) -> Token:
        """Return a secret's token, or raise `unauthenticated`.

        Nothing is cached, so another process's revocation holds from the next request.
        """
        return await self._use(partial(tokens.authenticate, secret=secret))

    async def list(self) -> list[Token]:
        """List every token, without secrets."""
        return await self._use(tokens.list_all)

    async def _use(self, function: Callable[[Transaction], Result], write: bool = False) -> Result:
        def in_a_transaction() -> Result:
            with self._resources.store.control(write=write) as tx:
                return function(tx)

        # Use a writer thread, since slow searches can occupy all the readers.
        return await self._resources.threads.write(in_a_transaction)
