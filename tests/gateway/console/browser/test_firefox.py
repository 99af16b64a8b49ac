"""The main paths in Firefox. Playwright drives only its own build, so this uses Selenium."""

import os
import shutil

import pytest

from tests.gateway.console.browser.driving import (
    cannot_run,
    dispute,
)

pytestmark = pytest.mark.slow


@pytest.fixture
def firefox(tmp_path):
    from selenium import webdriver

    program = shutil.which("firefox-esr") or shutil.which("firefox")
    if not (program and (geckodriver := shutil.which("geckodriver"))):
        cannot_run("this test needs `firefox` and `geckodriver` on PATH", "REQUIRE_FIREFOX")
    options = webdriver.FirefoxOptions()
    options.binary_location = program
    options.add_argument("-headless")
    environment = {"PATH": os.environ["PATH"], "HOME": str(tmp_path)}
    with webdriver.Firefox(
        options, webdriver.FirefoxService(geckodriver, env=environment)
    ) as driver:
        yield driver


def test_the_main_paths_work_in_firefox(served, memory, firefox):
    from selenium.common import WebDriverException
    from selenium.webdriver import Keys
    from selenium.webdriver.support.wait import WebDriverWait

    url, token = served
    dispute(memory)
    until = WebDriverWait(firefox, 60, 0.05, [WebDriverException]).until

    def find(selector):
        return until(lambda _: firefox.find_element("css selector", selector))

    def click(text):
        path = f"//*[self::a or self::button][contains(., '{text}')]"
        until(lambda _: firefox.find_element("xpath", path).click() or True)

    def shows(selector, text):
        until(lambda _: text in firefox.find_element("css selector", selector).text, text)

    firefox.get(url)
    find("#token").send_keys(token, Keys.ENTER)
    click("acme")
    click("Inbox 1")
    click("Use the proposal")
    shows("main", "Nothing waits for you")

    click("Memory")
    for query, shown in (("indent", "replaced"), ("zebra", "Nothing matches")):
        find("[type=search]").clear()
        find("[type=search]").send_keys(query, Keys.ENTER)
        shows(".list", shown)
    firefox.back()
    shows(".list", "replaced")
    assert find("[type=search]").get_property("value") == "indent"

    click("Add…")
    find("textarea").send_keys("Sign every release.")
    click("Add it")
    shows(".detail h1", "Sign every release")
    click("Edit…")
    find("textarea").send_keys("- with the **team key**")
    [hit] = memory.query("sign", kinds=["request"]).items
    memory.edit("request", hit.slug, metadata={"pinned": True})
    click("Save")
    shows("dialog", "changed this record meanwhile")
    click("Save")
    shows(".detail li strong", "team key")
    shows(".detail .meta", "pinned")

    click("Preview")
    shows(".told", "It is pinned.")
    click("Pipeline")
    click("Undo run_1")
    click("Undo this run")
    shows("dialog", "Undone in acme")
    firefox.back()
    until(lambda _: not firefox.find_elements("css selector", "dialog"))
    shows("footer.status", "Undo of run_1 completed")
