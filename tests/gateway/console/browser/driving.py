"""What the browser tests share."""

import os
from contextlib import closing
from dataclasses import dataclass

import apsw
import pytest
from playwright.sync_api import Page, expect

DESKTOP, PHONE = {"width": 1280, "height": 800}, {"width": 390, "height": 800}
MARKUP = '<script>window.ran = true</script> <img src="x" onerror="window.ran = true">'

at_both_widths = pytest.mark.parametrize(
    "page", [DESKTOP, PHONE], ids=["desktop", "phone"], indirect=True
)


def cannot_run(reason, required_by="REQUIRE_BROWSER"):
    (pytest.fail if os.environ.get(required_by) else pytest.skip)(reason)


@dataclass
class Console:
    page: Page
    url: str
    token: str

    def sign_in(self, place="acme/memory", token=None):
        self.page.goto(f"{self.url}/console#/{place}")
        self.page.get_by_label("Token").fill(token or self.token)
        self.page.keyboard.press("Enter")
        expect(self.button("Sign out")).to_be_visible()
        self.settle()

    def go(self, place):
        self.page.goto(f"{self.url}/console#/{place}")
        self.settle()

    def settle(self):
        expect(self.page.locator("[aria-busy]")).to_have_count(0)

    def button(self, name, **options):
        return self.page.get_by_role("button", name=name, **options)

    def link(self, name, **options):
        return self.page.get_by_role("link", name=name, **options)

    def row(self, text):
        return self.page.locator("a.row", has_text=text)

    def tab_to(self, control, most=40):
        for _ in range(most):
            if control.evaluate("element => element === document.activeElement"):
                return
            self.page.keyboard.press("Tab")
        pytest.fail(f"{most} Tabs did not reach {control}")

    @property
    def titles(self):
        return self.page.locator("a.row strong")

    @property
    def search(self):
        return self.page.get_by_role("searchbox")

    @property
    def article(self):
        return self.page.locator(".detail article")

    @property
    def dialog(self):
        return self.page.get_by_role("dialog")

    @property
    def announced(self):
        return self.page.locator(".announcements")

    @property
    def status(self):
        return self.page.locator("footer.status")


def learn(memory, *said, author=None):
    for text in said:
        memory.record_interaction(text, author=author)
        memory.run_pipeline()


def dispute(memory):
    learn(memory, "Always use tabs for indentation.", author="Ada")
    learn(memory, "Never use tabs for indentation.", author="Ben")


def stage_a_torn_entry(data):
    with closing(apsw.Connection(str(data / "workspaces" / "acme.db"))) as store:
        store.set_busy_timeout(5000)
        store.execute("INSERT INTO staging (staged_at, size, entry) VALUES (0, 1, '<b>torn')")
