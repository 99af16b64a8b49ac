"""A workspace's calls to the model: each waits its turn, and is paid for before it is made."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial

import anyio

from memhost.engines.llm.chat import Completion, ContextOverflowError, OutageError, Prompt
from memhost.engines.llm.client import CapReachedError, LlmClient
from memhost.engines.llm.prompt import tokens_in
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
        self._in_line = anyio.Lock()
        self._under_way: set[anyio.Event] = set()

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
        """`before` is committed with the reservation."""
        sent = await self._resources.threads.compute(partial(tokens_in, prompt))
        # One caller of each workspace stands in the host's line, so workspaces take turns.
        async with self._in_line:
            day = await self._take_a_slot(caller, sent + prompt.max_tokens, before)
            self._under_way.add(ended := anyio.Event())
        try:
            return await self._call(caller, prompt, sent, day)
        finally:
            self.model.slots.release()
            self._under_way.remove(ended)
            ended.set()

    async def _take_a_slot(
        self, caller: Caller, tokens: int, before: Callable[[OperationContext], None]
    ) -> int:
        """With its reservation. Returns the day that it is counted for."""

        def reserve(ctx: OperationContext) -> int | None:
            if (day := budget.reserve(ctx, tokens)) is not None:
                before(ctx)
            return day

        # Calls under way give back most of what they reserved, so they must not end the day.
        for ended in [*self._under_way]:
            if await self._resources.read(caller, lambda ctx: budget.has_room(ctx.tx, tokens)):
                break
            await ended.wait()
        await self.model.slots.acquire()
        try:
            if (day := await self._committer.transact(caller, reserve)) is None:
                raise CapReachedError
        except BaseException:
            self.model.slots.release()
            raise
        return day

    async def _call(self, caller: Caller, prompt: Prompt, sent: int, day: int) -> Completion:
        reserved = sent + prompt.max_tokens

        async def settle(used: int, trouble: str | None = None) -> None:
            # If this is lost, or the call is cancelled, the whole reservation stands.
            correction = partial(budget.settle, day=day, correction=used - reserved, error=trouble)
            with suppress(MemhostError):
                await self._committer.transact(caller, correction)

        try:
            completion = await self.model.chat.complete(prompt)
        except OutageError as outage:
            await settle(reserved if outage.may_be_billed else 0, outage.message)
            raise
        except ContextOverflowError:
            self.model.overflowed(reserved)
            await settle(0)
            raise
        except Exception:
            await settle(sent)
            raise
        message = completion.message
        written = "".join([message.text, *(ctx.arguments for ctx in message.calls)])
        await settle(completion.tokens or sent + estimate_tokens(written))
        return completion
