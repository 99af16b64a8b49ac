"""Create, list, revoke and authenticate bearer tokens.

An invitation is a token's row that holds the hash of a code. Accepting it swaps that for the hash
of a new secret, so the same id lists and revokes it before and after. `by` is the token that asks,
or None for the store's owner.
"""

import hashlib
import json
import secrets

from memhost.store.transaction import Row, Transaction
from memhost.types.diagnostics import Code, MemhostError
from memhost.types.grants import Token
from memhost.types.tokens import IssuedToken, TokenRequest, excess

_SELECT = "SELECT token_id, terms, created_at, revoked_at FROM tokens"
_COLUMNS = {"token_id", "created_at", "revoked_at"}


def _hash(secret: str) -> bytes:
    return hashlib.sha256(secret.encode(errors="replace")).digest()


def _new_secret(prefix: str = "mh_") -> str:
    return prefix + secrets.token_urlsafe(32)


def _token(row: Row) -> Token:
    token_id, terms, created_at, revoked_at = row
    known = {"token_id": token_id, "created_at": created_at, "revoked_at": revoked_at}
    return Token.model_validate(json.loads(terms) | known)


def create(tx: Transaction, request: TokenRequest, by: Token | None) -> IssuedToken:
    """Create a token or an invitation. Only the hash of its secret is stored."""
    if by:
        request = request.model_copy(update={"expires_at": request.expires_at or by.expires_at})
        if limit := excess(request, by):
            message = f"this token can give access only for {limit}"
            raise MemhostError(Code.PERMISSION_DENIED, message)
    seconds = request.invitation_seconds
    secret = _new_secret("mh_join_" if seconds else "mh_")
    # Keep creation times distinct, so that tokens are listed in creation order.
    created_at = max(tx.now, tx.value("SELECT coalesce(max(created_at), 0) FROM tokens") + 1e-6)
    token = Token.model_validate(
        request.model_dump(exclude={"invitation_seconds"})
        | {"token_id": f"tok_{secrets.token_hex(6)}", "created_at": created_at}
        | {"created_by": by and by.token_id, "invited_until": seconds and tx.now + seconds}
    )
    row = (token.token_id, token.model_dump_json(exclude=_COLUMNS), created_at, _hash(secret))
    tx.insert("tokens (token_id, terms, created_at, hash)", [row])
    return IssuedToken(secret=secret, token=token)


def list_all(tx: Transaction, by: Token | None) -> list[Token]:
    found = map(_token, tx.rows(f"{_SELECT} ORDER BY created_at, token_id"))
    return [token for token in found if not (by and excess(token, by))]


def revoke(tx: Transaction, id_or_secret: str, by: Token | None) -> Token:
    row = tx.row(f"{_SELECT} WHERE token_id = ? OR hash = ?", id_or_secret, _hash(id_or_secret))
    if not row or (by and excess(_token(row), by)):
        raise MemhostError(Code.NOT_FOUND, "no such token; `memhost token list` shows their ids")
    update = "UPDATE tokens SET revoked_at = coalesce(revoked_at, ?) WHERE token_id = ?"
    revoked_at = tx.value(f"{update} RETURNING revoked_at", tx.now, row[0])
    return _token((*row[:-1], revoked_at))


def _live(tx: Transaction, column: str, value: object) -> Token | None:
    row = tx.row(f"{_SELECT} WHERE {column} = ? AND revoked_at IS NULL", value)
    token = _token(row) if row else None
    ends = (token.expires_at, token.invited_until) if token else ()
    return None if any(end and end.timestamp() <= tx.now for end in ends) else token


def authenticate(tx: Transaction, secret: str) -> Token:
    token = _live(tx, "hash", _hash(secret))
    if token is None:
        raise MemhostError(Code.UNAUTHENTICATED, "the token is unknown, expired or revoked")
    if token.invited_until:
        message = "this is an invitation's code; `memhost join` exchanges it for a token"
        raise MemhostError(Code.UNAUTHENTICATED, message)
    return token


def invitation(tx: Transaction, code: str) -> Token:
    """Return the invitation, if it can still be accepted. It ends with the token that made it."""
    token = _live(tx, "hash", _hash(code))
    if not (token and token.invited_until):
        raise _unusable_code()
    if token.created_by and not _live(tx, "token_id", token.created_by):
        raise _unusable_code()
    return token


def accept(tx: Transaction, code: str) -> IssuedToken:
    token, secret = invitation(tx, code).model_copy(update={"invited_until": None}), _new_secret()
    # Of several that race, only one still finds the code's hash.
    update = "UPDATE tokens SET hash = ?, terms = ? WHERE hash = ? RETURNING 1"
    if not tx.rows(update, _hash(secret), token.model_dump_json(exclude=_COLUMNS), _hash(code)):
        raise _unusable_code()
    return IssuedToken(secret=secret, token=token)


def _unusable_code() -> MemhostError:
    message = "the invitation is unknown, used, expired or revoked; ask for a new one"
    return MemhostError(Code.UNAUTHENTICATED, message)
