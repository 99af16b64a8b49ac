import re
import sys
import tomllib
from pathlib import Path

import pytest

import memhost
from memhost.host.configuration import data_folder
from tests.builders import observation
from tests.failures import fails

EXAMPLE = Path(__file__).parents[2] / "config" / "memhost.toml"


def test_the_example_names_every_setting_at_its_default():
    assert memhost.load_config(EXAMPLE) == memhost.Config()
    assert tomllib.loads(EXAMPLE.read_text()) == memhost.Config().model_dump(
        mode="json", exclude_none=True
    )


@pytest.mark.skipif(sys.platform != "linux", reason="other systems have other folders")
def test_data_goes_to_the_systems_folder_for_it_by_default(tmp_path, monkeypatch):
    monkeypatch.delenv("MEMHOST_DATA")
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path))
    assert data_folder(None) == tmp_path / "memhost"


def test_a_file_saved_on_windows_is_found_through_the_environment(tmp_path, monkeypatch):
    (file := tmp_path / "c.toml").write_bytes(b"\xef\xbb\xbf\r\n[pipeline]\r\npaused = true\r\n")
    monkeypatch.setenv("MEMHOST_CONFIG", str(file))
    assert memhost.load_config().pipeline.paused


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"[pipeline]\npaussed = true", "pipeline.paussed: unknown field"),
        (b"[pipeline]\nmin_entries = 0", "pipeline.min_entries"),
        (b"\n[pipeline", "not valid TOML"),
        ("[pipeline]".encode("utf-16"), "not UTF-8"),
        (None, "No such file"),
    ],
)
def test_a_bad_file_is_refused_with_its_name_and_the_cause(tmp_path, content, cause):
    if content:
        (tmp_path / "c.toml").write_bytes(content)
    with fails("invalid_configuration", f"c.toml: .*{re.escape(cause)}"):
        memhost.load_config(tmp_path / "c.toml")


async def test_the_users_patterns_and_the_hosts_own_places_are_redacted(data, monkeypatch):
    monkeypatch.setenv("MEMHOST_URL", "https://memory.example:8443")
    config = {"redaction": {"patterns": [r"CUST-\d+"], "project_roots": ["/srv/shop"]}}
    async with memhost.open_host(data, config=config) as host:
        client = host.client("acme")
        await client.push(
            observation(f"CUST-12 /srv/shop/a/b.py https://memory.example:8443 {data}")
        )
        text = (await client.observations()).items[0].excerpts[0].text
    assert text.startswith("<redacted> a/b.py <redacted> <")
    assert str(data.parent) not in text


async def test_a_bad_pattern_is_refused_at_the_start(data):
    with fails("invalid_configuration", "not valid RE2"):
        async with memhost.open_host(data, config={"redaction": {"patterns": ["("]}}):
            pass
