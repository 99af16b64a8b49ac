import pytest

from memhost.interop.authors import author_at


def test_the_author_is_the_given_name_or_else_the_repositorys(repository_of, tmp_path):
    folder = repository_of("Zoë O'Neil")
    (folder / "src").mkdir()
    assert author_at(folder / "src") == "Zoë O'Neil"
    assert author_at(folder, " Ana\n Silva ") == "Ana Silva"
    assert author_at(folder, "x" * 300) == "x" * 200
    assert author_at(folder, "") is None
    assert author_at(tmp_path) is None


@pytest.mark.parametrize("name", ["gone", "x" * 5000, "a\0b"], ids=["gone", "long", "nul"])
def test_without_the_folder_the_current_one_gives_the_name(repository_of, monkeypatch, name):
    monkeypatch.chdir(folder := repository_of("Ana"))
    assert author_at(folder / name) == "Ana"


def test_without_git_there_is_no_author(repository_of, monkeypatch):
    folder = repository_of("Ana")
    monkeypatch.setenv("PATH", str(folder))
    assert author_at(folder) is None
