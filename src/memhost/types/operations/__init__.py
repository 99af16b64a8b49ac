"""The operation table: every operation's name, request, reply and permission, declared once."""

from memhost.types.operations.memory import *  # noqa: F403
from memhost.types.operations.project import *  # noqa: F403
from memhost.types.operations.table import *  # noqa: F403
from memhost.types.operations.workers import *  # noqa: F403
