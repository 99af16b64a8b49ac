"""Print how many texts a second mem0 stores, with no inference and a mock embedder."""

import json
import logging
import sys
import time

from mem0 import Memory
from mem0.embeddings.mock import MockEmbeddings

logging.disable(logging.WARNING)
folder, texts = sys.argv[1], json.load(sys.stdin)
never_called = {"provider": "openai", "config": {"api_key": "unused"}}
store = {"path": f"{folder}/qdrant", "on_disk": True, "embedding_model_dims": 10}
memory = Memory.from_config(
    {
        "llm": never_called,
        "embedder": never_called,
        "vector_store": {"provider": "qdrant", "config": store},
        "history_db_path": f"{folder}/history.db",
    }
)
memory.embedding_model = MockEmbeddings()
memory.add("Making the store is not timed.", user_id="bench", infer=False)
started = time.perf_counter()
for text in texts:
    assert memory.add(text, user_id="bench", infer=False)["results"]
print(len(texts) / (time.perf_counter() - started))
memory.vector_store.client.close()
