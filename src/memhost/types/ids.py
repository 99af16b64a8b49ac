"""Identifiers and digests."""

import hashlib
import os
import random

# Not the shared generator, which a user may seed; nor the system's, which costs a system call.
_generator = random.Random()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_generator.seed)


def new_id(prefix: str) -> str:
    """Unique, but no secret."""
    return f"{prefix}_{_generator.getrandbits(64):016x}"


def digest(*parts: str) -> bytes:
    """Sixteen bytes that stand for cleaned text, which holds no NUL."""
    return hashlib.sha256("\0".join(parts).encode()).digest()[:16]
