"""Turn texts into unit vectors, using any embedding source."""

from collections.abc import Sequence
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from memhost.types.base import digest
from memhost.types.diagnostics import Code, MemhostError
from memhost.types.settings import EmbeddingSettings

Vectors = NDArray[np.float32]
STORED_AS = "<f2"


class Source(Protocol):
    async def embed(self, texts: Sequence[str], *, is_query: bool) -> Vectors:
        """Return one row for each text. Raises `model_unavailable`."""

    async def aclose(self) -> None: ...


def unavailable(cause: str) -> MemhostError:
    return MemhostError(Code.MODEL_UNAVAILABLE, f"the embedding model {cause}")


class Embedder:
    def __init__(self, source: Source, settings: EmbeddingSettings) -> None:
        self._source, self._settings = source, settings
        self.model = digest(settings.provider, settings.name, settings.file, settings.text_prefix)
        """Identifies the model, so that vectors of different models are never compared."""

    async def of_query(self, query: str) -> Vectors:
        rows = await self._embed([self._settings.query_prefix + query], is_query=True)
        vector: Vectors = rows[0]
        return vector

    async def of_texts(self, texts: Sequence[str]) -> list[bytes]:
        prefixed = [self._settings.text_prefix + (text.strip() or "-") for text in texts]
        return [
            row.astype(STORED_AS).tobytes() for row in await self._embed(prefixed, is_query=False)
        ]

    async def _embed(self, texts: Sequence[str], *, is_query: bool) -> Vectors:
        rows = await self._source.embed(texts, is_query=is_query)
        one_each = rows.ndim == 2 and len(rows) == len(texts)
        if not (one_each and rows.size and np.isfinite(rows).all()):
            raise unavailable("did not give one vector for each text")
        unit: Vectors = rows / np.maximum(np.linalg.norm(rows, axis=1, keepdims=True), 1e-12)
        return unit
