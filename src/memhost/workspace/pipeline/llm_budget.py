"""Makes a workspace's LLM calls. Each first takes a host-wide slot and reserves its tokens."""

from collections.abc import Callable
from contextlib import AsyncExitStack, suppress
from functools import partial

import anyio

from memhost.engines.llm.chat import (
    Completion,
    ContextOverflowError,
    OutageError,
    Prompt,
    RejectedError,
    tokens_in,
)
from memhost.engines.llm.client import CapReachedError, LlmClient
from memhost.service.context import OperationContext
from memhost.service.staging import budget
from memhost.text.token_count import estimate_tokens
from memhost.types.diagnostics import MemhostError
from memhost.types.grants import Caller
from memhost.workspace.committer import Committer
from memhost.workspace.resources import HostResources


class BudgetedLlm:
    def __init__(self, resources: HostResources, committer: Committer) -> None:
        self._resources = resources
        self._committer = committer
        self._mutex = anyio.Lock()
        self._running: set[anyio.Event] = set()

    @property
    def model(self) -> LlmClient:
        assert self._resources.model
        return self._resources.model

    async def ask(
        self,
        caller: Caller,
        prompt: Prompt,
        before: Callable[[OperationContext], None] = lambda _: None,
    ) -> Completion:
        """Call the LLM. `before` runs in the transaction that reserves the tokens."""
        name = caller.grant.workspace_id
        sent = await self._resources.threads.compute(partial(tokens_in, prompt), name)
        tokens = sent + prompt.max_tokens
        async with AsyncExitStack() as slot:
            async with self._mutex:
                await self._wait_for_room(caller, tokens)
                await slot.enter_async_context(self.model.slots.held_by(name))
                day = await self._reserve(caller, tokens, before)
                self._running.add(ended := anyio.Event())
            try:
                return await self._call(caller, prompt, sent, day)
            finally:
                self._running.remove(ended)
                ended.set()

    async def _wait_for_room(self, caller: Caller, tokens: int) -> None:
        """Wait for running calls before hitting the cap: they refund most of their reservations."""
        for ended in [*self._running]:
            if await self._resources.read(caller, lambda ctx: budget.has_room(ctx.tx, tokens)):
                break
            await ended.wait()

    async def _reserve(
        self, caller: Caller, tokens: int, before: Callable[[OperationContext], None]
    ) -> int:
        """Reserve the tokens, and return the day that they count towards."""

        def reserve(ctx: OperationContext) -> int | None:
            if (day := budget.reserve(ctx, tokens)) is not None:
                before(ctx)
            return day

        if (day := await self._committer.transact(caller, reserve)) is None:
            raise CapReachedError
        return day

    async def _call(self, caller: Caller, prompt: Prompt, sent: int, day: int) -> Completion:
        reserved = sent + prompt.max_tokens

        async def settle(used: int, error: str | None = None) -> None:
            # If this is lost, or the call is cancelled, the whole reservation stands.
            correction = partial(budget.settle, day=day, correction=used - reserved, error=error)
            with suppress(MemhostError):
                await self._committer.transact(caller, correction)

        probed = 0
        try:
            try:
                completion = await self.model.chat.complete(prompt)
            except RejectedError:
                probed = await self.model.check_rejection(prompt)
                raise
        except OutageError as outage:
            await settle(reserved if outage.may_be_billed else 0, outage.message)
            raise
        except ContextOverflowError:
            self.model.overflowed(reserved)
            await settle(0)
            raise
        except Exception:
            await settle(max(sent, probed))
            raise
        message = completion.message
        written = "".join([message.text, *(call.arguments for call in message.calls)])
        await settle(completion.tokens or sent + estimate_tokens(written))
        return completion
