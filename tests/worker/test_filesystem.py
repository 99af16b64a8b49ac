import os

import pytest

from memhost import FilesystemAuthority
from tests.failures import fails


@pytest.fixture
def files(tmp_path):
    root = tmp_path / "root"
    (root / "src").mkdir(parents=True)
    (tmp_path / "root-sibling").mkdir()
    (tmp_path / "outside.txt").write_text("private")
    (root / "up").symlink_to(tmp_path)
    (root / "leak").symlink_to(tmp_path / "outside.txt")
    (root / "dangling").symlink_to(tmp_path / "new.txt")
    (root / "loop").symlink_to(root / "loop")
    (root / "inner").symlink_to(root / "src")
    return FilesystemAuthority(root)


async def test_files_inside_the_root_can_be_used_also_through_inner_links(files):
    await files.write_text("inner/deep/../deep/a.txt", "héllo")
    assert await files.read_text("src/deep/a.txt") == "héllo"
    assert await files.list("src") == ["deep"]
    await files.remove("src/deep/a.txt")
    assert not await files.exists("src/deep/a.txt")


@pytest.mark.parametrize(
    "path",
    [
        "../outside.txt",
        "src/../../outside.txt",
        "../root-sibling/a",
        "up/outside.txt",
        "leak",
        "dangling",
        "loop/../leak",
        "missing/../leak",
        "{outside}",
        "a\0b",
    ],
)
async def test_no_path_leads_out(files, tmp_path, path):
    path = path.format(outside=tmp_path / "outside.txt")
    for attempt in (files.read_text, files.exists, files.list, lambda p: files.write_text(p, "x")):
        with fails("permission_denied"):
            await attempt(path)
    with fails("permission_denied"):
        files.narrow(path)
    assert (tmp_path / "outside.txt").read_text() == "private"
    assert not (tmp_path / "new.txt").exists()


async def test_removing_a_link_leaves_its_target(files, tmp_path):
    await files.remove("leak")
    with fails("permission_denied"):
        await files.remove("up/outside.txt")
    assert (tmp_path / "outside.txt").exists()


async def test_read_only_authority_cannot_be_widened(files):
    reader = files.narrow(writable=False).narrow("src", writable=True)
    for attempt in (reader.write_text("a", "x"), reader.remove("a")):
        with fails("permission_denied", "read-only"):
            await attempt


async def test_errors_name_the_relative_path_only(files, tmp_path):
    os.mkfifo(tmp_path / "root" / "pipe")
    await files.write_bytes("binary", b"\xff")
    for code, path in [
        ("not_found", "missing"),
        ("invalid_request", "pipe"),
        ("invalid_request", "binary"),
    ]:
        with fails(code, path) as failure:
            await files.read_text(path)
        assert str(tmp_path) not in str(failure.value)
