"""Define a provider-neutral LLM call, and the client that limits concurrency and prompt size."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, replace

import anyio

from memhost.actors.fair_slots import FairSlots
from memhost.engines.llm.chat import (
    BadReplyError,
    Chat,
    Completion,
    ContextOverflowError,
    Message,
    OutageError,
    Prompt,
    RejectedError,
)
from memhost.types.settings import ModelSettings

Ask = Callable[[Prompt], Awaitable[Completion]]
"""Makes one LLM call, charged to a workspace's budget."""

_MIN_CONTEXT = 1536
_SHRUNK_SECONDS = 3600
_PROBES = 3
PROBE_TOKENS = 16
_HARMLESS = (Message("user", "There is nothing new."),)


class CapReachedError(Exception):
    """The call was not made, because it might exceed the daily token cap."""


async def answers_harmless_prompt(ask: Ask, failed: Prompt) -> bool:
    """Return whether the failed prompt succeeds when its messages are replaced by harmless text.

    Several probes in a row must succeed, because intermittent failures count as an outage.
    """
    probe = replace(failed, messages=_HARMLESS, max_tokens=PROBE_TOKENS)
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
        self.slots = FairSlots(settings.concurrent_calls)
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

    async def check_rejection(self, rejected: Prompt) -> int:
        """Send harmless text in a rejected prompt's place, and return the tokens that it cost.

        Raises `OutageError` if that is rejected too. No list of phrases covers every way in which
        providers say that an account or a setting is at fault.
        """
        if rejected.max_tokens <= PROBE_TOKENS:  # a probe may be rejected just for its low limit
            return 0
        try:
            completion = await self.chat.complete(replace(rejected, messages=_HARMLESS, tools=()))
        except RejectedError as error:
            raise OutageError(
                f"even harmless text fails ({error}); check the account, the key and `extra_body`"
            ) from None
        except (BadReplyError, ContextOverflowError):
            return 0
        return completion.tokens or 0

    def overflowed(self, tokens: int) -> None:
        """Halve the context window for an hour: the real limit may be below the configured one."""
        self._shrunk_to = max(_MIN_CONTEXT, min(self._context, tokens // 2))
        self._shrunk_until = anyio.current_time() + _SHRUNK_SECONDS
