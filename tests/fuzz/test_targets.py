"""The targets keep working between runs of the fuzzer, which the tests do not need."""

import pytest

from tests.fuzz.seeds import seeds, words
from tests.fuzz.targets import TARGETS


@pytest.mark.slow
@pytest.mark.parametrize("name", TARGETS)
def test_a_target_holds_for_its_seeds(name):
    inputs = seeds(name)
    assert len(inputs) > 10 < len(words(name))
    for data in inputs:
        TARGETS[name](data)
