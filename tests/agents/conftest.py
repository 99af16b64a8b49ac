import pytest

from tests.agents.machine import new_machine


@pytest.fixture
def machine(tmp_path):
    with new_machine(tmp_path) as machine:
        yield machine
