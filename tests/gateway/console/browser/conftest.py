import shutil

import pytest

import memhost
from tests.gateway.console.browser.driving import DESKTOP, Console, cannot_run
from tests.gateways import gateway_in_a_thread

OFFLINE = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import expect, sync_playwright

    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        cannot_run("the browser tests need `chromium` on PATH")
    expect.set_options(timeout=60_000)
    with (
        sync_playwright() as driver,
        driver.chromium.launch(executable_path=chromium, args=OFFLINE) as browser,
    ):
        yield browser


@pytest.fixture
def page(browser, request):
    errors = []
    with browser.new_page(viewport=getattr(request, "param", DESKTOP)) as page:
        page.set_default_timeout(60_000)
        page.on("pageerror", lambda error: errors.append(error))
        yield page
    assert errors == []


@pytest.fixture
def served(data):
    with gateway_in_a_thread(data) as served:
        yield served


@pytest.fixture
def memory(served):
    url, token = served
    with memhost.connect("acme", url=url, token=token) as memory:
        yield memory


@pytest.fixture
def console(served, page):
    return Console(page, *served)
