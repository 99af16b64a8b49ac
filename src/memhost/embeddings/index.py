"""Semantic search: find the documents nearest to a query, in in-memory copies of the vectors."""

import threading
from collections import OrderedDict
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import anyio
import numpy as np
from numpy.typing import NDArray

from memhost.embeddings.embedder import STORED_AS, Embedder, Source, Vectors
from memhost.embeddings.local import OnnxModel
from memhost.service.context import OperationContext
from memhost.service.search.query import SimilarityFn
from memhost.store.executor import StoreExecutor
from memhost.store.transaction import Row, Transaction, placeholders
from memhost.types.diagnostics import MemhostError
from memhost.types.settings import EmbeddingSettings

_NEAREST = 64
_BLOCK = 2048
_MAX_WORKSPACES = 256
_RETRY_SECONDS = 15


class _Block(NamedTuple):
    ids: NDArray[Any]
    is_record: NDArray[Any]
    vectors: NDArray[Any]


@dataclass(frozen=True)
class _CachedVectors:
    """An append-only copy of a workspace's vectors. Deleted ones are filtered out at query time."""

    epoch: str
    width: int
    last_id: int = 0
    blocks: tuple[_Block, ...] = ()

    @property
    def size(self) -> int:
        return sum(block.vectors.nbytes for block in self.blocks)

    def plus(self, rows: list[Row]) -> "_CachedVectors":
        ids, documents, vectors = zip(*rows, strict=True)
        matrix = np.frombuffer(b"".join(vectors), STORED_AS).astype(np.float32)
        new = _Block(np.array(ids), np.array(documents) < 0, matrix.reshape(len(rows), -1))
        blocks = self.blocks
        if blocks and len(blocks[-1].ids) < _BLOCK:
            new = _Block(*map(np.concatenate, zip(blocks[-1], new, strict=True)))
            blocks = blocks[:-1]
        return replace(self, last_id=ids[-1], blocks=(*blocks, new))


class VectorIndex:
    """A thread-safe cache. Past `memory_bytes` it evicts other workspaces, then old turns."""

    def __init__(self, model: bytes, settings: EmbeddingSettings) -> None:
        self._model, self._settings = model, settings
        self._copies = OrderedDict[str, _CachedVectors]()
        self._lock = threading.Lock()

    def nearest(self, query: Vectors, tx: Transaction, workspace_id: str) -> dict[int, float]:
        """Score the nearest documents from 0 to 1. Records and turns each get their own quota."""
        if not (blocks := self._refresh(tx, workspace_id, len(query)).blocks):
            return {}
        ids = np.concatenate([block.ids for block in blocks])
        is_record = np.concatenate([block.is_record for block in blocks])
        cosines = np.concatenate([block.vectors @ query for block in blocks])
        least, margins = self._settings.least_similarity, dict[int, float]()
        for sort in (is_record, ~is_record):
            near = np.flatnonzero(sort & (cosines > least))
            floor = least
            if len(near) > _NEAREST:
                near = near[np.argpartition(cosines[near], -_NEAREST)[-_NEAREST:]]
                floor = cosines[near].min()
            margins.update(zip(ids[near].tolist(), (cosines[near] - floor).tolist(), strict=True))
        live = tx.rows(
            f"SELECT id, document FROM vectors WHERE id IN ({placeholders(margins)})", *margins
        )
        if len(margins) - len(live) > _NEAREST // 4:
            with self._lock:
                self._copies.pop(workspace_id, None)
        # Scale by at least 0.2, so that a best match barely above the floor still scores low.
        best = max([0.2, *(margins[number] for number, _ in live)])
        return {document: margins[number] / best for number, document in live if margins[number]}

    def _refresh(self, tx: Transaction, workspace_id: str, width: int) -> _CachedVectors:
        [(epoch, last_id)] = tx.rows("SELECT vector_epoch, last_vector_id FROM state")
        with self._lock:
            copy = self._copies.get(workspace_id)
        if not copy or (copy.epoch, copy.width) != (epoch, width):
            copy = _CachedVectors(epoch, width)
        select = """SELECT id, document, vector FROM vectors
                    WHERE id > ? AND model = ? AND length(vector) = ? ORDER BY id LIMIT ?"""
        while copy.last_id < last_id:
            rows = tx.rows(select, copy.last_id, self._model, 2 * width, _BLOCK)
            copy = self._evict_turns(copy.plus(rows)) if rows else replace(copy, last_id=last_id)
        with self._lock:
            self._copies[workspace_id] = copy
            self._copies.move_to_end(workspace_id)
            while len(self._copies) > 1 and (
                len(self._copies) > _MAX_WORKSPACES
                or sum(one.size for one in self._copies.values()) > self._settings.memory_bytes
            ):
                self._copies.popitem(last=False)
        return copy

    def _evict_turns(self, copy: _CachedVectors) -> _CachedVectors:
        blocks = list(copy.blocks)
        excess = copy.size - self._settings.memory_bytes
        for at, block in enumerate(blocks):
            if excess > 0 and not block.is_record.all():
                blocks[at] = _Block(*(column[block.is_record] for column in block))
                excess -= block.vectors.nbytes - blocks[at].vectors.nbytes
        return replace(copy, blocks=tuple(blocks))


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
