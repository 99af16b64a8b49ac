"""Run an ONNX embedding model in this process, from a folder or the Hugging Face hub."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import anyio
import numpy as np

from memhost.embeddings.embedder import Vectors, unavailable
from memhost.store.executor import StoreExecutor
from memhost.store.slices import map_in_slices
from memhost.types.settings import EmbeddingSettings

_MAX_TOKENS = 256


class OnnxModel:
    """Loads the model on first use, so that a command that only writes does not wait for it."""

    def __init__(self, settings: EmbeddingSettings, threads: StoreExecutor) -> None:
        self._settings, self._threads = settings, threads
        self._loading = anyio.Lock()
        self._session: Any = None
        self._tokenizer: Any = None

    async def embed(self, texts: Sequence[str], *, is_query: bool) -> Vectors:
        try:
            async with self._loading:
                if not self._session:
                    await self._threads.compute(self._load)
            run = self._threads.read if is_query else self._threads.compute
            rows = await map_in_slices(
                lambda one_slice: run(partial(one_slice, self._session)), self._vector, texts
            )
            return np.array(rows, np.float32)
        except Exception as error:  # three libraries, each with errors of its own
            raise unavailable(
                f"cannot be loaded or run ({type(error).__name__}); check that `name` is a folder "
                "or a model on the hub, with `file` and tokenizer.json in it"
            ) from None

    def _path(self, file: str) -> str:
        if (folder := Path(self._settings.name).expanduser()).is_dir():
            return str(folder / file)
        from huggingface_hub import hf_hub_download, try_to_load_from_cache

        cached = try_to_load_from_cache(self._settings.name, file)
        return cached if isinstance(cached, str) else hf_hub_download(self._settings.name, file)

    def _load(self) -> None:
        import onnxruntime
        import tokenizers

        onnxruntime.disable_telemetry_events()
        tokenizer = tokenizers.Tokenizer.from_file(self._path("tokenizer.json"))
        tokenizer.padding, tokenizer.truncation = None, tokenizers.Truncation(_MAX_TOKENS)
        self._tokenizer = tokenizer.compile()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1  # leave the other cores for acknowledging writes
        self._session = onnxruntime.InferenceSession(
            self._path(self._settings.file), options, providers=["CPUExecutionProvider"]
        )

    def _vector(self, session: Any, text: str) -> Any:
        """Embed one text alone: in a quantized model, a vector would depend on its batch."""
        ids = np.array([self._tokenizer.encode(text).ids], np.int64)
        known = {"input_ids": ids, "attention_mask": ids * 0 + 1, "token_type_ids": ids * 0}
        inputs = {wanted.name: known[wanted.name] for wanted in session.get_inputs()}
        [output] = session.run(None, inputs)[0]
        return output.mean(axis=0) if output.ndim == 2 else output

    async def aclose(self) -> None:
        self._session = None
