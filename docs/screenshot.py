"""Take the console's picture, from the transcripts in examples/. It needs `chromium`."""

import json
import shutil
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from playwright.sync_api import expect, sync_playwright

DOCS = Path(__file__).parent
OFFLINE = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]


def photograph(url: str, token: str) -> None:
    with sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=shutil.which("chromium"), args=OFFLINE)
        page = browser.new_page(viewport={"width": 1280, "height": 640})
        page.goto(f"{url}/console#/shop/memory?kind=decision&open=decision/api-port-9090")
        page.get_by_label("Token").fill(token)
        page.keyboard.press("Enter")
        for part in ("blockquote", "a.row", ".news time"):
            expect(page.locator(part).first).to_be_visible()
        page.screenshot(path=DOCS / "reference" / "console.png")


def main(data: str) -> None:
    def command(*arguments: str) -> list[str]:
        return [sys.executable, "-m", "memhost", *arguments, "--data", data]

    transcripts = str(DOCS.parent / "examples" / "transcripts")
    subprocess.run(command("ingest", transcripts, "-w", "shop"), check=True, capture_output=True)
    terms = ("--runtime", "console", "-w", "shop", "--allow", "read,write,maintain")
    token = subprocess.check_output(command("token", "create", *terms), text=True).strip()
    serve = command("serve", "--json", "--bind", "127.0.0.1:0")
    with subprocess.Popen(serve, stdout=subprocess.PIPE) as gateway:
        try:
            photograph(json.loads(gateway.stdout.readline())["url"], token)
        finally:
            gateway.terminate()


if __name__ == "__main__":
    with TemporaryDirectory() as folder:
        main(folder)
