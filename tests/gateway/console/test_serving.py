"""The console's files, and what the gateway lets a browser do."""

import re

import pytest

from tests.gateways import running_gateway

WRITE = "/v1/workspaces/acme/memory.write"
NOTE = {"kind": "knowledge", "slug": "note", "content": "A note."}


@pytest.fixture
async def gateway(data):
    async with running_gateway(data) as gateway:
        yield gateway


@pytest.mark.parametrize("path", ["/", "/console", "/console/"])
async def test_the_console_is_served_without_a_token_under_a_strict_policy(gateway, path):
    async with gateway.http() as http:
        page = await http.get(path, follow_redirects=True)
        assert (page.status_code, page.url.path) == (200, "/console")
        policy = page.headers["Content-Security-Policy"]
        assert "default-src 'none'" in policy
        assert "unsafe" not in policy
        for file in re.findall(r'(?:href|src)="(.+?)"', page.text):
            assert (await http.get(file)).status_code == 200


async def test_only_the_consoles_own_files_are_open(gateway):
    async with gateway.http() as http:
        for path in ("/console/__init__.py", "/console/%2e%2e/__init__.py", "/console/views"):
            assert (await http.get(path)).status_code == 404
        assert (await http.get("/consoles")).status_code == 401
        assert (await http.post("/console")).status_code == 401


async def test_a_page_of_another_origin_cannot_write_even_with_a_token(gateway):
    refused = [
        {"Sec-Fetch-Site": "cross-site"},
        {"Sec-Fetch-Site": "same-site"},
        {"Origin": "https://elsewhere.example"},
        {"Origin": "null"},
    ]
    behind_a_proxy = {"Sec-Fetch-Site": "same-origin", "Origin": "https://memory.example"}
    async with gateway.http(await gateway.token()) as http:
        for headers in refused:
            reply = await http.post(WRITE, json=NOTE, headers=headers)
            assert (reply.status_code, reply.json()["code"]) == (403, "permission_denied")
        assert (await gateway.host.client("acme").list()).items == []
        for headers in ({}, {"Origin": gateway.url}, behind_a_proxy):
            assert (await http.post(WRITE, json=NOTE, headers=headers)).status_code == 200
