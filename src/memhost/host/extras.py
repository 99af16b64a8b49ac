"""Names the missing extra that a feature needs, instead of an `ImportError`."""

from importlib.util import find_spec

from memhost.types.diagnostics import Code, MemhostError


def require_extra(extra: str, feature: str, *modules: str) -> None:
    if not all(map(find_spec, modules)):
        message = f"{feature} needs the `{extra}` extra: pip install 'memhost[{extra}]'"
        raise MemhostError(Code.INVALID_CONFIGURATION, message)
