"""Memory from ordinary, blocking code."""

import tempfile

import memhost

with tempfile.TemporaryDirectory() as folder, memhost.connect("shop", data_dir=folder) as memory:
    with memory.turn() as turn:
        turn.user("We're switching from Jest to Vitest.")
    memory.run_pipeline()
    for hit in memory.query("vitest", kinds=["decision"]).items:
        print(f"{hit.title} (said to {hit.sources[0].worker_id})")
