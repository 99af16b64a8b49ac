"""Files of public models, for the tests that need a real one."""

import os

import pytest


def downloaded(model, file):
    from huggingface_hub import hf_hub_download
    from huggingface_hub.errors import LocalEntryNotFoundError

    try:
        return hf_hub_download(model, file)
    except LocalEntryNotFoundError:
        (pytest.fail if os.environ.get("REQUIRE_HUB") else pytest.skip)("the hub is out of reach")
