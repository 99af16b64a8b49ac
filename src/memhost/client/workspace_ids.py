"""Makes a workspace id from a key that must stay private, such as a customer's e-mail address."""

import hmac

from memhost.types.base import WORKSPACE_ID
from memhost.types.diagnostics import Code, MemhostError

_MIN_SECRET_BYTES = 16
# Users' workspaces are found by these ids, so neither value may ever change.
_PURPOSE = b"memhost workspace id\0"
_DIGITS = 32


def workspace_id_for(key: str | bytes, *, secret: str | bytes, prefix: str = "") -> str:
    """Return `prefix` and 32 hex digits that stand for `key`, the same in every release.

    Without the `secret`, nobody can tell from an id whose it is, even by trying likely keys. Keys
    are compared exactly, so lower-case an e-mail address first. Raises `invalid_request` for an
    empty key, a secret of under 16 bytes, or a prefix that cannot begin an id.
    """
    if not isinstance(key, str | bytes) or not key.strip():
        raise MemhostError(Code.INVALID_REQUEST, "`key` is text or bytes, and not blank")
    if not isinstance(secret, str | bytes) or len(_bytes(secret)) < _MIN_SECRET_BYTES:
        message = f"`secret` needs {_MIN_SECRET_BYTES} bytes or more; try `secrets.token_hex()`"
        raise MemhostError(Code.INVALID_REQUEST, message)
    digits = hmac.new(_bytes(secret), _PURPOSE + _bytes(key), "sha256").hexdigest()[:_DIGITS]
    if not isinstance(prefix, str) or not WORKSPACE_ID.fullmatch(prefix + digits):
        message = "`prefix` is up to 32 of a-z, 0-9, '-' and '_', and starts with a letter or digit"
        raise MemhostError(Code.INVALID_REQUEST, message)
    return prefix + digits


def _bytes(value: str | bytes) -> bytes:
    return value.encode(errors="surrogatepass") if isinstance(value, str) else value
