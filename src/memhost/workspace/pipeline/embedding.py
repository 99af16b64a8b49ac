"""Giving records and turns their vectors, beside the mailbox and after their acknowledgement."""

from functools import partial

import anyio

from memhost.service.context import OperationContext
from memhost.service.search import vectors
from memhost.types.grants import Caller
from memhost.workspace.committer import Committer
from memhost.workspace.resources import HostResources

_AT_A_TIME = 32


class EmbeddingStage:
    """It needs no lease: if two hosts embed the same text, the second vector is dropped."""

    def __init__(self, resources: HostResources, committer: Committer) -> None:
        self._resources, self._committer = resources, committer
        self._one_at_a_time = anyio.Lock()
        self._done_up_to = 0
        self._as_of: object = None

    async def next_batch(self, caller: Caller) -> int:
        """Returns the seq of the last turn that it did; 0 for only records, -1 for nothing."""
        if not (semantic_search := self._resources.semantic_search):
            return -1
        async with self._one_at_a_time:
            model = semantic_search.embedder.model
            texts = await self._resources.read(caller, partial(self._lacking, model), slow=True)
            if not texts:
                return -1
            made = await semantic_search.embedder.of_texts([text.text for text in texts])
            pairs = list(zip(texts, made, strict=True))
            await self._committer.transact(caller, lambda ctx: vectors.keep(ctx.tx, model, pairs))
            last = max(0, *(text.document for text in texts))
            self._done_up_to = max(self._done_up_to, last)
            return last

    def _lacking(self, model: bytes, ctx: OperationContext) -> list[vectors.Text]:
        # Only these take vectors from turns that stay.
        if (now := ctx.tx.row("SELECT vector_epoch, erasures FROM state")) != self._as_of:
            self._as_of, self._done_up_to = now, 0
        return vectors.lacking(ctx.tx, model, self._done_up_to, _AT_A_TIME)
