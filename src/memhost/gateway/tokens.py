"""The routes that manage tokens. They are not operations, so no Worker or tool can reach them."""

from collections.abc import Awaitable, Callable

from pydantic import ValidationError
from quart import request

from memhost.gateway.authorization import CallerHeaders
from memhost.gateway.requests import caller_headers, current_context, json_body
from memhost.host.tokens import Tokens
from memhost.types.base import Empty, Page, Value
from memhost.types.diagnostics import Code, MemhostError, explain
from memhost.types.grants import Token
from memhost.types.operations import Request
from memhost.types.tokens import IssuedToken, RevokeRequest, TokenRequest


async def create(tokens: Tokens) -> IssuedToken:
    return await tokens.issue(by=_manager(), request=await _body(TokenRequest))


async def list_all(tokens: Tokens) -> Page[Token]:
    manager = _manager()
    await _body(Empty)
    return Page(items=await tokens.list(by=manager))


async def revoke(tokens: Tokens) -> Token:
    return await tokens.revoke(
        by=_manager(), id_or_secret=(await _body(RevokeRequest)).id_or_secret
    )


async def accept(tokens: Tokens) -> IssuedToken:
    """The code comes in place of a token, so that no stranger's body has to be read."""
    issued = await tokens.accept(request.headers.get("Authorization", "").partition(" ")[2].strip())
    current_context().token = issued.token  # for the log
    return issued


ROUTES: dict[str, Callable[[Tokens], Awaitable[Value]]] = {
    "token.create": create,
    "token.list": list_all,
    "token.revoke": revoke,
    "invitation.accept": accept,
}


def _manager() -> Token:
    token = current_context().token
    if not (token and token.manages_tokens):
        message = "this needs the 'tokens' permission, or the store itself (--data, --database-url)"
        raise MemhostError(Code.PERMISSION_DENIED, message)
    if caller_headers() != CallerHeaders():
        message = "a caller that is narrowed by a Memhost- header may not manage tokens"
        raise MemhostError(Code.PERMISSION_DENIED, message)
    return token


async def _body(model: type[Request]) -> Request:
    try:
        return model.model_validate(await json_body())
    except ValidationError as error:
        raise MemhostError(Code.INVALID_REQUEST, explain(error)) from None
