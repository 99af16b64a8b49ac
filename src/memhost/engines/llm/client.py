"""A host's language model: the way to it, how many may call at once, and how much it takes."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, replace

import anyio

from memhost.engines.llm.chat import (
    BadReplyError,
    Chat,
    Completion,
    ContextOverflowError,
    Message,
    OutageError,
    Prompt,
)
from memhost.types.settings import ModelSettings

Ask = Callable[[Prompt], Awaitable[Completion]]
"""One call, paid for by a workspace."""

_LEAST_CONTEXT = 1536
_SHRUNK_SECONDS = 3600
_PROBES = 3


class CapReachedError(Exception):
    """The call was not made, as it might not fit in what is left of the day's tokens."""


async def answers_others(ask: Ask, failed: Prompt) -> bool:
    """Whether the same instructions, schema and tools get an answer when the text is harmless.

    It has to come several times running, as a provider that fails now and then is in an outage.
    """
    probe = replace(failed, messages=[Message("user", "There is nothing new.")], max_tokens=16)
    for _ in range(_PROBES):
        try:
            await ask(probe)
        except (OutageError, CapReachedError, ContextOverflowError):
            return False
        except BadReplyError:
            pass
    return True


@dataclass(frozen=True)
class ContextWindow:
    prompt_tokens: int
    reply_tokens: int


class LlmClient:
    def __init__(self, chat: Chat, settings: ModelSettings) -> None:
        self.chat = chat
        self.settings = settings
        self.slots = anyio.Semaphore(settings.concurrent_calls)
        self._shrunk_to = settings.context_tokens
        self._shrunk_until = 0.0

    @property
    def _context(self) -> int:
        shrunk = anyio.current_time() < self._shrunk_until
        return self._shrunk_to if shrunk else self.settings.context_tokens

    @property
    def window(self) -> ContextWindow:
        reply = min(self.settings.reply_tokens, self._context // 3)
        return ContextWindow(self._context - reply, reply)

    def overflowed(self, tokens: int) -> None:
        """Halve what is sent, for an hour: a provider's limit may be under the configured one."""
        self._shrunk_to = max(_LEAST_CONTEXT, min(self._context, tokens // 2))
        self._shrunk_until = anyio.current_time() + _SHRUNK_SECONDS
