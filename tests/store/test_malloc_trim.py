import mmap
import platform
from pathlib import Path

import pytest

import memhost
from memhost.store.sqlite.store import TRIM_EVERY
from tests.builders import PAUSED, observation

MB = 1024**2


def resident():
    return int(Path("/proc/self/statm").read_text().split()[1]) * mmap.PAGESIZE


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="only glibc keeps freed memory so")
async def test_freed_memory_goes_back_to_the_system_as_workspaces_close(data):
    blocks = [b"x" * size for size in [MB // 16] * 3200]
    blocks = blocks[31::32]  # those that stay keep the heap from shrinking by itself
    before = resident()
    async with memhost.open_host(data, config=PAUSED) as host:
        for number in range(TRIM_EVERY):
            name = f"team-{number}"
            await host.client(name).push(observation("Hello", workspace_id=name))
    assert resident() < before - 100 * MB
