"""The operation table: every operation's name, request, reply and permission, declared once."""

from memhost.model.operations.memory import *  # noqa: F403
from memhost.model.operations.project import *  # noqa: F403
from memhost.model.operations.schemas import *  # noqa: F403
from memhost.model.operations.table import *  # noqa: F403
