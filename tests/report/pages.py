"""Read a page as a file, or drive it in Chromium as a user would."""

import csv
import io
import json
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

LAPTOP, PHONE = 1366, 390
PATIENCE_MS = 60_000  # a loaded machine must not fail a test
INJECTED = "main img, main b:text-is('bold'), main a:not(nav a)"  # what `workloads.MARKUP` would become


def page_data(path: Path) -> dict:
    return json.loads(re.search(r'id="data">(.*?)</script>', path.read_text(), re.DOTALL)[1])


def find_chromium() -> str | None:
    names = ("chromium-headless-shell", "chromium", "chromium-browser", "google-chrome")  # the lightest first
    return next(filter(None, map(shutil.which, names)), None)


@contextmanager
def open_chromium() -> Iterator:
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=find_chromium(), args=["--disable-gpu"])
        yield browser
        browser.close()


class Tab:
    """A tab of the browser. `complaints` gathers console errors, exceptions, dialogs and other requests."""

    def __init__(self, browser) -> None:
        self.page = page = browser.new_page(color_scheme="light", offline=True)
        page.set_default_timeout(PATIENCE_MS)
        self.address = ""
        self.complaints: list[object] = []
        page.on(
            "console", lambda line: line.type in ("error", "warning") and self.complaints.append(line.text)
        )
        page.on("pageerror", self.complaints.append)
        page.on("dialog", self.complaints.append)
        page.on(
            "request", lambda request: request.url != self.address and self.complaints.append(request.url)
        )

    def open(self, path: Path, *, keep: bool = False) -> "Tab":
        """With `keep`, a page that is open already is not loaded again."""
        if not (keep and self.address == path.as_uri()):
            self.address = path.as_uri()
            self.resize(LAPTOP)
            self.page.goto(self.address)
            self.page.wait_for_selector("body[data-ready]", state="attached")
        return self

    def resize(self, width: int) -> None:
        self.page.set_viewport_size({"width": width, "height": 900})

    def text(self, selector: str) -> str:
        return self.page.locator(selector).first.inner_text()

    def labels(self, selector: str) -> list[str]:
        return self.page.locator(selector).all_text_contents()

    def row(self, panel: str, text: str):
        return self.page.locator(f"#{panel} tbody tr").filter(has_text=text).first

    def click_mark(self, selector: str) -> None:
        """plotly covers its marks with a layer of its own, so aim the mouse rather than click the element."""
        mark = self.page.locator(selector).first
        mark.evaluate("mark => mark.scrollIntoView({block: 'center'})")
        box = mark.bounding_box()
        centre = box["x"] + box["width"] / 2, box["y"] + box["height"] / 2
        self.page.mouse.move(*centre)
        self.page.wait_for_selector(".hoverlayer .hovertext", state="attached")
        self.page.mouse.click(*centre)

    def export(self, panel: str, kind: str) -> str:
        with self.page.expect_download() as download:
            self.page.locator(f"#{panel} .controls").get_by_role("button", name=kind).click()
        return Path(download.value.path()).read_text()

    def export_csv(self, panel: str) -> list[dict[str, str]]:
        return list(csv.DictReader(io.StringIO(self.export(panel, "CSV"))))

    def overflows(self) -> bool:
        return self.page.evaluate("document.documentElement.scrollWidth > innerWidth")
