from contextlib import contextmanager

import pytest

from memhost import MemhostError


@contextmanager
def fails(code, saying=None):
    with pytest.raises(MemhostError, match=saying) as caught:
        yield caught
    assert caught.value.code == code
