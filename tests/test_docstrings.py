"""What users import, or get from a host, explains itself in `help()`."""

import inspect

import memhost
from memhost.host.backups import Backups
from memhost.host.blocking import BlockingTools, BlockingTurn
from memhost.host.tokens import Tokens


def public_members(cls):
    for base in cls.__mro__:
        if base.__module__.startswith("memhost."):
            for name, member in vars(base).items():
                is_code = inspect.isfunction(member) or isinstance(member, property | classmethod)
                if is_code and not name.startswith(("_", "model_")):
                    yield f"{base.__name__}.{name}", getattr(base, name).__doc__


def test_every_public_class_method_and_function_has_a_docstring():
    exported = [getattr(memhost, name) for name in memhost.__all__]
    docstrings = {}
    for thing in [*exported, Backups, Tokens, BlockingTools, BlockingTurn]:
        if inspect.isfunction(thing):
            docstrings[thing.__name__] = thing.__doc__
        elif inspect.isclass(thing):
            # A dataclass without a docstring is given its signature as one.
            own = vars(thing).get("__doc__") or ""
            docstrings[thing.__name__] = not own.startswith(f"{thing.__name__}(") and own
            docstrings.update(public_members(thing))
    assert "WorkspaceClient.push" in docstrings
    assert " ".join(name for name, docstring in docstrings.items() if not docstring) == ""
