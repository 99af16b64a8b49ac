"""Manages a gateway's tokens over HTTP, as `host.tokens` does on a store."""

from typing import Any

from memhost.host.remote.backend import parsed
from memhost.host.remote.http import HttpClient
from memhost.types.base import NAME_CHARACTERS, Page
from memhost.types.diagnostics import Code, MemhostError
from memhost.types.grants import Token
from memhost.types.tokens import ACCEPT_PATH, IssuedToken, RevokeRequest, TokenRequest


class RemoteTokens:
    """Nothing is retried, because a lost reply may have held a secret that is given only once."""

    def __init__(self, http: HttpClient) -> None:
        self._http = http

    async def own(self) -> Token:
        return parsed(Token, await self._post("/v1/token.describe"))

    async def issue(self, request: TokenRequest) -> IssuedToken:
        return parsed(IssuedToken, await self._post("/v1/token.create", request.model_dump_json()))

    async def accept(self) -> IssuedToken:
        """Exchange the client's own secret, which is an invitation's code, for a token."""
        return parsed(IssuedToken, await self._post(ACCEPT_PATH))

    async def revoke(self, id_or_secret: str) -> Token:
        request = RevokeRequest(id_or_secret=id_or_secret[:NAME_CHARACTERS] or "?")
        return parsed(Token, await self._post("/v1/token.revoke", request.model_dump_json()))

    async def list(self) -> list[Token]:
        return parsed(Page[Token], await self._post("/v1/token.list")).items

    async def _post(self, path: str, body: str = "{}") -> Any:
        try:
            return await self._http.post_once(path, body.encode())
        except MemhostError as error:
            if error.code == Code.NOT_FOUND and error.message.startswith("no such route"):
                message = "the gateway does not manage tokens; check its URL, or upgrade it"
                raise MemhostError(Code.UNSUPPORTED_OPERATION, message) from None
            raise
