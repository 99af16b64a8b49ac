"""Measure acknowledgement latency while an LLM takes 30 s a call, and with no LLM."""

import json
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from statistics import median, quantiles
from tempfile import TemporaryDirectory

import trio

import memhost
from memhost.bench.ingest import WORKSPACE, Series
from memhost.bench.load import turn_texts

CALL_SECONDS = 30
RUNS = 5
LOADS = {1: 1500, 64: 6400}


class SlowModel(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        self.rfile.read(int(self.headers["Content-Length"]))
        time.sleep(CALL_SECONDS)
        choice = {"message": {"content": '{"candidates": []}'}, "finish_reason": "stop"}
        reply = json.dumps({"choices": [choice]}).encode()
        self.wfile.write(b"HTTP/1.0 200 OK\r\nContent-Type: application/json\r\n\r\n" + reply)


class Server(ThreadingHTTPServer):
    def handle_error(self, *_: object) -> None:
        """Ignore broken connections: a run ends and disconnects before its calls return."""


async def waits(config: dict, workers: int) -> tuple[float, float]:
    """Return the median and the 99th percentile, in milliseconds."""
    series = Series(recorded=False)
    with TemporaryDirectory(prefix="memhost-bench-") as data:
        async with memhost.open_host(
            data, config=config | {"host": {"shutdown_seconds": 0}}
        ) as host:
            await series.measure(host, turn_texts(LOADS[workers]), workers)
            if "model" in config and not (await host.client(WORKSPACE).status()).spend.calls:
                raise SystemExit("the model was never called")
    percentiles = quantiles(series.waits, n=100)
    return percentiles[49] * 1000, percentiles[98] * 1000


async def main() -> None:
    server = Server(("127.0.0.1", 0), SlowModel)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    model = {"name": "slow", "base_url": f"http://127.0.0.1:{server.server_port}"}
    configs = {"paused": {"pipeline": {"paused": True}}, "rules": {}, "model": {"model": model}}
    for workers in LOADS:
        runs = [{name: await waits(c, workers) for name, c in configs.items()} for _ in range(RUNS)]
        for name in configs:
            p50, p99 = (median(run[name][n] for run in runs) for n in (0, 1))
            ratio = median(run[name][0] / run["paused"][0] for run in runs)
            print(f"{workers:2} Workers  {name:6}  p50 {p50:5.2f} ({ratio:.2f}x) p99 {p99:5.1f} ms")


if __name__ == "__main__":
    trio.run(main)
