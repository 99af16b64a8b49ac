"""Combine the embedder and the vector index into a host's semantic search."""

from functools import partial

import anyio

from memhost.embeddings.embedder import Embedder, Source, Vectors
from memhost.embeddings.index import VectorIndex
from memhost.embeddings.local import OnnxModel
from memhost.service.context import OperationContext
from memhost.service.search.query import SimilarityFn
from memhost.store.executor import StoreExecutor
from memhost.types.diagnostics import MemhostError
from memhost.types.settings import EmbeddingSettings

_RETRY_SECONDS = 15


class SemanticSearch:
    def __init__(self, settings: EmbeddingSettings, threads: StoreExecutor) -> None:
        self._source: Source
        if settings.provider == "onnx":
            self._source = OnnxModel(settings, threads)
        else:
            from memhost.embeddings.endpoint import EmbeddingEndpoint  # httpx is slow to import

            self._source = EmbeddingEndpoint(settings)
        self.embedder = Embedder(self._source, settings)
        self._index = VectorIndex(self.embedder.model, settings)
        self._failure: MemhostError | None = None
        self._retry_at = 0.0

    async def similarity_to(self, query: str) -> SimilarityFn:
        """Embed a query. After a failure, fail fast for a while, so searches stay quick."""
        if self._failure and anyio.current_time() < self._retry_at:
            raise MemhostError.of(self._failure.diagnostic)
        try:
            return partial(self._near, await self.embedder.of_query(query))
        except MemhostError as error:
            self._failure, self._retry_at = error, anyio.current_time() + _RETRY_SECONDS
            raise

    def _near(self, query: Vectors, call: OperationContext) -> dict[int, float]:
        return self._index.nearest(query, call.tx, call.grant.workspace_id)

    async def aclose(self) -> None:
        await self._source.aclose()
