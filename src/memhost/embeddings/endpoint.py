"""Get embeddings from an OpenAI-compatible `/embeddings` route."""

from collections.abc import Sequence

import anyio
import numpy as np

from memhost.embeddings.embedder import Vectors, unavailable
from memhost.engines.llm.chat import BadReplyError, ContextOverflowError
from memhost.engines.llm.providers.http import ProviderHttp, endpoint
from memhost.types.settings import EmbeddingSettings, ModelSettings

_OPENAI = "https://api.openai.com/v1"
_LEAST_CHARACTERS = 125


class EmbeddingEndpoint:
    def __init__(self, settings: EmbeddingSettings) -> None:
        self._settings = settings
        shared = settings.model_dump(include={"api_key_env", "timeout_seconds"})
        url = endpoint(settings.base_url or _OPENAI, "/embeddings")
        self._exchange = ProviderHttp(url, ModelSettings(name="embeddings", **shared))

    async def embed(self, texts: Sequence[str], *, set_deadline: bool) -> Vectors:
        with anyio.move_on_after(self._settings.query_seconds if set_deadline else None):
            return await self._ask(texts)
        raise unavailable("did not answer within `query_seconds`")

    async def _ask(self, texts: Sequence[str]) -> Vectors:
        key = self._exchange.key()
        try:
            answer = await self._exchange.post(
                {"model": self._settings.name, "input": list(texts), "encoding_format": "float"},
                {"Authorization": f"Bearer {key}"} if key else {},
            )
            rows = sorted(answer["data"], key=lambda row: row.get("index", 0))
            return np.array([row["embedding"] for row in rows], np.float32)
        except (BadReplyError, ContextOverflowError):
            # Halve and retry, so that one overlong text does not block those behind it.
            if (half := max(map(len, texts)) // 2) < _LEAST_CHARACTERS:
                raise unavailable("refused the request; check its `name`") from None
            return await self._ask([text[:half] for text in texts])
        except (TypeError, ValueError, LookupError, AttributeError):
            raise unavailable("did not answer as OpenAI's does; check its `base_url`") from None

    async def aclose(self) -> None:
        await self._exchange.aclose()
