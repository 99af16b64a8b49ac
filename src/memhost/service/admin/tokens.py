"""Create, list, revoke and authenticate bearer tokens."""

import hashlib
import json
import secrets

from memhost.store.transaction import Row, Transaction
from memhost.types.diagnostics import Code, MemhostError
from memhost.types.grants import Token, TokenTerms

_SELECT = "SELECT token_id, terms, created_at, revoked_at FROM tokens"


def _hash(secret: str) -> bytes:
    return hashlib.sha256(secret.encode(errors="replace")).digest()


def _token(row: Row) -> Token:
    token_id, terms, created_at, revoked_at = row
    known = {"token_id": token_id, "created_at": created_at, "revoked_at": revoked_at}
    return Token.model_validate(json.loads(terms) | known)


def create(tx: Transaction, terms: TokenTerms) -> tuple[str, Token]:
    """Create a token, and return its secret with it. Only the secret's hash is stored."""
    secret = f"mh_{secrets.token_urlsafe(32)}"
    # Keep creation times distinct, so that tokens are listed in creation order.
    latest = tx.value("SELECT coalesce(max(created_at), 0) FROM tokens")
    row = (f"tok_{secrets.token_hex(6)}", terms.model_dump_json(), max(tx.now, latest + 1e-6), None)
    tx.insert("tokens (token_id, terms, created_at, revoked_at, hash)", [(*row, _hash(secret))])
    return secret, _token(row)


def list_all(tx: Transaction) -> list[Token]:
    return [_token(row) for row in tx.rows(f"{_SELECT} ORDER BY created_at, token_id")]


def revoke(tx: Transaction, id_or_secret: str) -> Token:
    which, values = "WHERE token_id = ? OR hash = ?", (id_or_secret, _hash(id_or_secret))
    tx.execute(f"UPDATE tokens SET revoked_at = coalesce(revoked_at, ?) {which}", tx.now, *values)
    if row := tx.row(f"{_SELECT} {which}", *values):
        return _token(row)
    raise MemhostError(Code.NOT_FOUND, "no such token; `memhost token list` shows their ids")


def authenticate(tx: Transaction, secret: str) -> Token:
    row = tx.row(f"{_SELECT} WHERE hash = ? AND revoked_at IS NULL", _hash(secret))
    token = _token(row) if row else None
    if token is None or (token.expires_at and token.expires_at.timestamp() <= tx.now):
        raise MemhostError(Code.UNAUTHENTICATED, "the token is unknown, expired or revoked")
    return token
