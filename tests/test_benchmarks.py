"""The scripts in benchmarks/ still run. At these sizes, their figures mean nothing."""

from importlib import import_module
from pathlib import Path

import pytest

import memhost
from memhost.bench import load


@pytest.fixture
def script(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[1] / "benchmarks")
    return import_module


async def test_every_target_is_measured(script, tmp_path):
    targets = script("targets")
    bench = targets.Bench(load.turn_texts(16), tmp_path, None, seconds=0.01, crowd=16)
    for name in targets.MEASURES.keys() - {"mem0", "postgres"}:
        assert [figures async for figures in targets.MEASURES[name](bench)]


async def test_the_postgresql_baseline_is_measured(script, tmp_path, database_url):
    targets = script("targets")
    bench = targets.Bench(load.turn_texts(16), tmp_path, database_url, seconds=0.01)
    assert len([figures async for figures in targets.postgres(bench)]) == 1


def test_every_lock_is_measured(script, database_url):
    assert len(script("locks").one_run(database_url, 2, 0.02)) == 5


async def test_every_size_is_measured(script, data, monkeypatch):
    scale = script("scale")
    monkeypatch.setattr(scale, "RUNS", 1)
    monkeypatch.setattr(scale, "TEXTS", scale.TEXTS[:4])
    monkeypatch.setattr(scale.learn, "__defaults__", (2,))
    async with memhost.open_host(data, config=scale.CONFIG) as host:
        for measure in scale.SIZES:
            await measure(host, 2)
