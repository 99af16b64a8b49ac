"""`host.tokens`: for whoever has the store. No operation or route reaches these."""

from collections.abc import Callable, Iterable
from datetime import datetime
from functools import partial
from typing import TypeVar

from pydantic import ValidationError

from memhost.service.admin import tokens
from memhost.store.transaction import Transaction
from memhost.types.base import as_names, clean
from memhost.types.diagnostics import Code, MemhostError, explain
from memhost.types.grants import WORKER_PERMISSIONS, parse_permissions
from memhost.types.tokens import Token, TokenTerms
from memhost.workspace.resources import HostResources

Result = TypeVar("Result")


class Tokens:
    def __init__(self, backend: HostResources) -> None:
        self._backend = backend

    async def create(
        self,
        runtime_id: str,
        workspaces: Iterable[str],
        permissions: Iterable[str] = WORKER_PERMISSIONS,
        *,
        workers: Iterable[str] = (),
        expires_at: datetime | None = None,
    ) -> tuple[str, Token]:
        """The secret, which is not stored, and what it stands for. `team-*` is a prefix."""
        try:
            terms = TokenTerms(
                runtime_id=runtime_id,
                workspaces=as_names(workspaces),
                permissions=parse_permissions(permissions),
                workers=as_names(workers),
                expires_at=expires_at,
            )
        except ValidationError as error:
            raise MemhostError(Code.INVALID_REQUEST, explain(error)) from None
        self._backend.require_plain_names(terms.runtime_id, *terms.workers)
        return await self._use(partial(tokens.create, terms=terms), write=True)

    async def revoke(self, id_or_secret: str) -> Token:
        return await self._use(partial(tokens.revoke, id_or_secret=clean(id_or_secret)), write=True)

    async def authenticate(self, secret: str) -> Token:
        """Never cached, so that another process's revocation holds from the next request."""
        return await self._use(partial(tokens.authenticate, secret=secret))

    async def list(self) -> list[Token]:
        return await self._use(tokens.list_all)

    async def _use(self, function: Callable[[Transaction], Result], write: bool = False) -> Result:
        def in_a_transaction() -> Result:
            with self._backend.store.control(write=write) as tx:
                return function(tx)

        # Not among the readers, whom slow searches can keep busy.
        return await self._backend.threads.write(in_a_transaction)
