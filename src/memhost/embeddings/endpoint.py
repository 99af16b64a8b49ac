"""Get embeddings from an OpenAI-compatible `/embeddings` route."""

from collections.abc import Sequence

import anyio
import numpy as np

from memhost.embeddings.embedder import Vectors, unavailable
from memhost.engines.llm.chat import BadReplyError, ContextOverflowError
from memhost.engines.llm.providers.addresses import OPENAI, endpoint
from memhost.engines.llm.providers.http import ProviderHttp
from memhost.types.settings import EmbeddingSettings, ModelSettings

_MIN_CHARACTERS = 125


class EmbeddingEndpoint:
    def __init__(self, settings: EmbeddingSettings) -> None:
        self._settings = settings
        shared = settings.model_dump(include={"api_key_env", "timeout_seconds"})
        url = endpoint(settings.base_url or OPENAI, "/embeddings")
        self._http = ProviderHttp(url, ModelSettings(name="embeddings", **shared))

    async def embed(self, texts: Sequence[str], *, is_query: bool) -> Vectors:
        with anyio.move_on_after(self._settings.query_seconds if is_query else None):
            return await self._request(texts)
        raise unavailable("did not answer within `query_seconds`")

    async def _request(self, texts: Sequence[str]) -> Vectors:
        try:
            answer = await self._http.post(
                {"model": self._settings.name, "input": list(texts), "encoding_format": "float"},
                self._http.key_headers(),
            )
            rows = sorted(answer["data"], key=lambda row: row.get("index", 0))
            return np.array([row["embedding"] for row in rows], np.float32)
        except (BadReplyError, ContextOverflowError):
            # Halve and retry, so that one overlong text does not block those behind it.
            if (half := max(map(len, texts)) // 2) < _MIN_CHARACTERS:
                raise unavailable("refused the request; check its `name` and its account") from None
            return await self._request([text[:half] for text in texts])
        except (TypeError, ValueError, LookupError, AttributeError):
            raise unavailable("sent a malformed reply; check its `base_url`") from None

    async def aclose(self) -> None:
        await self._http.aclose()
