import pytest

from tests.interop.setup.repositories import repository


@pytest.fixture
def shop(tmp_path, monkeypatch):
    """A new repository, which is the working folder."""
    folder = repository(tmp_path / "shop")
    monkeypatch.chdir(folder)
    return folder
