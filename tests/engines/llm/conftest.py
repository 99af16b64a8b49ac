from contextlib import asynccontextmanager

import pytest

import memhost
from tests.engines.llm.scripts import keeps_all
from tests.models import PROVIDERS, ScriptedModel


# `make test` runs the other providers only in test_providers.py and where a test names them.
@pytest.fixture(
    params=[
        pytest.param(name, marks=[] if name == "openai" else pytest.mark.slow) for name in PROVIDERS
    ]
)
def model(request):
    with ScriptedModel(request.param, keeps_all) as model:
        yield model


@pytest.fixture
def hosting(model, data, clock):
    """A host with the model. Unless told otherwise, its pipeline runs only when asked."""

    def open_host(where=None, pipeline=None, tidy=None, **settings):
        config = {
            "model": model.settings | settings,
            "pipeline": {"paused": True, "retry_seconds": 0} | (pipeline or {}),
            "tidy": tidy or {},
            "host": {"shutdown_seconds": 0},
        }
        return memhost.open_host(**(where or {"data_dir": data, "clock": clock}), config=config)

    return open_host


@pytest.fixture
def modelled(hosting):
    @asynccontextmanager
    async def open_client(*where, **settings):
        async with hosting(*where, **settings) as host:
            yield host.client("acme")

    return open_client
