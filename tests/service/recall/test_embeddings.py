import json
import threading
from contextlib import asynccontextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

import memhost
from tests.builders import PAUSED, made_up_key, observation, until
from tests.failures import fails
from tests.hub import downloaded

SUBJECTS = [("car", "automobile"), ("dog", "puppy"), ("lunch",)]
# On a busy machine the default runs out, and the search falls back to words.
PATIENT = {"query_seconds": 60}


class Endpoint(BaseHTTPRequestHandler):
    """A dimension for each subject, in an order that depends on the model."""

    def do_POST(self):
        asked, server = (
            json.loads(self.rfile.read(int(self.headers["Content-Length"]))),
            self.server,
        )
        server.texts += asked["input"]
        assert server.may_answer.wait(60) if len(asked["input"][0].split()) > 1 else True
        subjects = SUBJECTS if asked["model"] == "one" else [*SUBJECTS[::-1], ()]
        rows = [[float(any(w in text for w in s)) for s in subjects] for text in asked["input"]]
        data = [{"index": n, "embedding": row} for n, row in enumerate(rows)]
        self.send_response(server.status if self.path == "/v1/embeddings" else 404)
        self.end_headers()
        self.wfile.write(json.dumps({"data": data[::-1]}).encode())

    def log_message(self, *_):
        """Keeps requests out of the test's output."""


@pytest.fixture
def endpoint():
    with ThreadingHTTPServer(("127.0.0.1", 0), Endpoint) as server:
        server.texts, server.status, server.may_answer = [], 200, threading.Event()
        server.may_answer.set()
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def embedding(endpoint, data):
    @asynccontextmanager
    async def open_client(name="one", where=None, config=PAUSED):
        url = f"http://127.0.0.1:{endpoint.server_port}"
        model = PATIENT | {"provider": "openai", "name": name, "base_url": url}
        config = config | {"embeddings": model}
        async with memhost.open_host(**where or {"data_dir": data}, config=config) as host:
            yield host.client("acme")

    return open_client


async def excerpts(client, query, **options):
    return sorted(hit.excerpt for hit in (await client.query(query, **options)).items)


async def test_other_words_are_found_and_vectors_follow_edits_and_erasure(embedding, place):
    async with embedding(where=place.options) as client:
        await client.push(observation("My automobile is plum-heron red", worker_id="a"))
        await client.write("knowledge", "pet", "A puppy lives here")
        await client.run_pipeline()
        assert await excerpts(client, "car") == ["My automobile is plum-heron red"]
        assert await excerpts(client, "car", worker_id="b") == []
        assert "puppy" in (await client.context("dog")).text

        await client.write("knowledge", "pet", "An automobile stands here")
        await client.erase(text="automobile is plum-heron")
        assert await excerpts(client, "dog") == await excerpts(client, "car") == []
        await client.run_pipeline()
        assert await excerpts(client, "car") == ["An automobile stands here"]

        await client.delete_workspace()
        await client.push(observation("The puppy is back"))
        await client.run_pipeline()
        assert (await excerpts(client, "car"), len(await excerpts(client, "dog"))) == ([], 1)


async def test_no_write_waits_for_a_vector_and_a_new_model_embeds_anew_while_search_works(
    embedding, endpoint
):
    for name in ("one", "two"):
        endpoint.may_answer.clear()
        async with embedding(name, config={}) as client:
            if name == "one":
                await client.push(observation("My automobile is red"))
            assert (len(await excerpts(client, "red")), await excerpts(client, "car")) == (1, [])
            endpoint.may_answer.set()
            await until(lambda: excerpts(client, "car"))
    assert endpoint.texts.count("My automobile is red") == 2


async def test_an_outage_leaves_the_words_and_says_so_and_no_secret_is_sent(embedding, endpoint):
    async with embedding() as client:
        await client.push(observation("My automobile is red"))
        endpoint.status = 503
        with fails("model_unavailable"):
            await client.run_pipeline()
        for _ in range(3):
            hits = await client.query(f"red {made_up_key()}")
            assert (len(hits.items), "only the words" in hits.warnings[0]) == (1, True)
    assert endpoint.texts == ["My automobile is red", "red <redacted>"]


async def test_a_local_model_finds_a_paraphrase_and_nothing_for_a_stranger(data):
    downloaded("Xenova/all-MiniLM-L6-v2", "onnx/model_quantized.onnx")
    async with memhost.open_host(data, config=PAUSED | {"embeddings": PATIENT}) as host:
        client = host.client("acme")
        await client.write("knowledge", "a", "Credentials are rotated every ninety days.")
        await client.write("knowledge", "b", "The office kitchen has oat milk. " * 300)
        await client.run_pipeline()
        assert [hit.slug for hit in (await client.query("password expiry policy")).items] == ["a"]
        assert await excerpts(client, "volcano") == []


async def test_a_folder_without_a_model_is_named_as_the_cause(data, tmp_path):
    config = PAUSED | {"embeddings": PATIENT | {"name": str(tmp_path)}}
    async with memhost.open_host(data, config=config) as host:
        assert "tokenizer.json" in (await host.client("acme").query("a")).warnings[0]
