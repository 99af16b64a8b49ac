import os
import stat

import pytest

from memhost.host.atomic_files import replace_file


@pytest.mark.parametrize(("mode", "expected"), [(None, 0o640), (0o600, 0o600), (0o664, 0o664)])
def test_only_a_file_without_a_mode_follows_the_umask(tmp_path, mode, expected):
    path, previous = tmp_path / "file", os.umask(0o027)
    try:
        replace_file(path, "é\r\n", mode=mode, sync=True)
    finally:
        os.umask(previous)
    assert (path.read_bytes(), stat.S_IMODE(path.stat().st_mode)) == (b"\xc3\xa9\r\n", expected)


def test_a_link_is_replaced_and_not_followed(tmp_path):
    link, other = tmp_path / "link", tmp_path / "other"
    other.write_text("old")
    link.symlink_to(other)
    replace_file(link, "new")
    assert (link.read_text(), other.read_text()) == ("new", "old")


def test_a_failure_leaves_no_draft(tmp_path):
    (tmp_path / "folder").mkdir()
    with pytest.raises(IsADirectoryError):
        replace_file(tmp_path / "folder", "new")
    assert [path.name for path in tmp_path.iterdir()] == ["folder"]
