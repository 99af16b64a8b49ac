"""Computes missing vectors of records and turns, outside the mailbox and after their receipts."""

from functools import partial

import anyio

from memhost.service.context import OperationContext
from memhost.service.search import vectors
from memhost.types.grants import Caller
from memhost.workspace.committer import Committer
from memhost.workspace.resources import HostResources

_BATCH_SIZE = 32


class EmbeddingStage:
    """It needs no lease: if two hosts embed the same text, the second vector is dropped."""

    def __init__(self, resources: HostResources, committer: Committer) -> None:
        self._resources, self._committer = resources, committer
        self._mutex = anyio.Lock()
        self._done_up_to = 0
        self._version: object = None

    async def next_batch(self, caller: Caller) -> int:
        """Embed a batch. Return its last turn's seq, 0 if it had only records, or -1 if empty."""
        if not self._resources.semantic_search:
            return -1
        embedder = self._resources.semantic_search.embedder
        async with self._mutex:
            model = embedder.model
            texts = await self._resources.read(caller, partial(self._missing, model), slow=True)
            if not texts:
                return -1
            embedded = await embedder.of_texts([text.text for text in texts])
            pairs = list(zip(texts, embedded, strict=True))
            await self._committer.transact(caller, lambda ctx: vectors.keep(ctx.tx, model, pairs))
            last = max(0, *(text.document for text in texts))
            self._done_up_to = max(self._done_up_to, last)
            return last

    def _missing(self, model: bytes, ctx: OperationContext) -> list[vectors.Text]:
        # Rescan after a new epoch or an erase. Nothing else removes the vector of a stored turn.
        version = ctx.tx.row("SELECT vector_epoch, erasures FROM state")
        if version != self._version:
            self._version, self._done_up_to = version, 0
        return vectors.lacking(ctx.tx, model, self._done_up_to, _BATCH_SIZE)
