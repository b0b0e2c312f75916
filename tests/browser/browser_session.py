"""Start the real server on loopback, and drive it through a browser."""

import contextlib
import os
import re
import shutil
import socket
import subprocess
import sys
import urllib.request
from pathlib import Path
from typing import NamedTuple

from playwright.sync_api import Browser, expect

from tests.processes import ROOT, wait_until

CHROMIUM_PATH = next(
    filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None
)
CHROMIUM_OFFLINE_FLAGS = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]
DEFAULT_VIEWPORT = {"width": 1440, "height": 900}
OWNER_TOKEN = "the-owners-token"
BROWSER_TIMEOUT_MS = 180_000  # Ten browsers and the server may share two cores.
RERUN_START_DELAY_MS = 250  # The browser shows no state between an action and its rerun.
_GRID_ROW_PIXELS = 35
expect.set_options(timeout=15_000)


class AppServer(NamedTuple):
    address: str
    process: subprocess.Popen


def find_free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def wait_until_healthy(address, timeout=120):
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))

    def is_healthy():
        with (
            contextlib.suppress(OSError),
            opener.open(f"{address}/_stcore/health", timeout=timeout),
        ):
            return True
        return False

    wait_until(is_healthy, timeout)


@contextlib.contextmanager
def run_app_server(
    command=(sys.executable, "-m", "streamlit", "run", str(ROOT / "app.py")),
    cwd=None,
    port=None,
    **variables,
):
    """Yield the address and process of a server, with `variables` added to its environment."""
    port = port or find_free_port()
    environment = {"STREAMLIT_SERVER_PORT": str(port), "STREAMLIT_SERVER_HEADLESS": "true"}
    process = subprocess.Popen(command, cwd=cwd, env=os.environ | environment | variables)
    address = f"http://127.0.0.1:{port}"
    try:
        wait_until_healthy(address)
        yield AppServer(address, process)
    finally:
        process.terminate()
        try:
            process.wait(30)
        finally:
            process.kill()


class BrowserSession:
    """A tab on the app. `browser` is a context, or a browser in which to create one with `options`."""

    def __init__(self, browser, address, path="", **options):
        context = browser
        if isinstance(browser, Browser):
            context = browser.new_context(**{"viewport": DEFAULT_VIEWPORT} | options)
        self.page = context.new_page()
        self.page.set_default_timeout(BROWSER_TIMEOUT_MS)
        self.address = address
        self.requests = []
        self.errors = []
        self.page.on("request", lambda request: self.requests.append(request.url))
        self.page.on("pageerror", lambda error: self.errors.append(error))
        self.page.goto(f"{address}/{path}")
        self.page.get_by_role("heading", level=1).wait_for()
        self.wait_for_rerun()

    def close(self):
        self.page.context.close()

    def wait_for_rerun(self):
        self.page.wait_for_timeout(RERUN_START_DELAY_MS)
        assert self.errors == []
        self.page.locator('[data-test-script-state="notRunning"]').wait_for(
            timeout=BROWSER_TIMEOUT_MS
        )
        expect(self.page.get_by_test_id("stException")).to_have_count(0)

    def open(self, title):
        self.page.get_by_test_id("stSidebarNav").get_by_role("link", name=title).click()
        self.wait_for_page(title)

    def wait_for_page(self, title):
        self.page.get_by_role("heading", name=title, exact=True, level=1).wait_for(
            timeout=BROWSER_TIMEOUT_MS
        )
        self.wait_for_rerun()

    def upload(self, path):
        self.page.locator("input[type=file]").set_input_files(path)
        self.page.get_by_test_id("stSidebar").get_by_text(Path(path).name).wait_for(
            timeout=BROWSER_TIMEOUT_MS
        )
        self.wait_for_rerun()

    def upload_with_target(self, path, table, target="left"):
        """Write `table` to `path`, upload it, and select `target` on the Question page."""
        table.to_csv(path, index=False)
        self.upload(path)
        self.open("Question")
        self.select_combobox_option("Column to predict", target)
        return self

    def click_train(self):
        self.page.locator(".st-key-train button").click()

    def select_combobox_option(self, label, option):
        combobox = self.page.get_by_role("combobox", name=label)
        combobox.click()
        combobox.fill(option)
        self.page.get_by_role("option", name=option, exact=True).click()
        self.wait_for_rerun()

    def press(self, name, role="button"):
        self.page.get_by_role(role, name=name).first.click()
        self.wait_for_rerun()

    def set_column_role(self, column, role):
        """Set the role of `column` in the Question page's grid, a canvas with a hidden text copy."""
        grid = self.page.get_by_test_id("stDataFrame").filter(has_text="Use as")
        grid.scroll_into_view_if_needed()
        row_index = grid.locator("tbody td:first-child").all_text_contents().index(column)
        bounds = grid.bounding_box()
        self.page.mouse.click(
            bounds["x"] + bounds["width"] / 3, bounds["y"] + _GRID_ROW_PIXELS * (row_index + 1.5)
        )
        expect(grid.locator("td[aria-selected=true]")).to_have_count(1)
        self.page.keyboard.press("Enter")
        self.page.get_by_role("option", name=role, exact=True).click()
        self.wait_for_rerun()

    def open_expander(self, title):
        self.page.locator("summary").filter(has_text=title).click()
        self.wait_for_rerun()

    def select_model(self, label):
        """Select a model on the Train page, which must be open."""
        self.open_expander("Models")
        self.page.locator(".st-key-models").get_by_text(label, exact=True).click()
        self.expect_text(f"Ready to compare {label.lower()},")
        self.wait_for_rerun()

    def train(self, model=None):
        """Train `model`, or else the automatic model, and wait for the Summary page."""
        self.open("Train")
        if model:
            self.select_model(model)
        self.click_train()
        self.expect_text(re.compile(r"Run \d+ ·"))
        self.wait_for_rerun()

    def download(self, name, directory):
        with self.page.expect_download() as download_info:
            self.page.get_by_role("button", name=name).click()
        path = directory / download_info.value.suggested_filename
        download_info.value.save_as(path)
        return path

    @property
    def external_requests(self):
        return [
            url
            for url in self.requests
            if not url.startswith((f"{self.address}/", "blob:", "data:"))
        ]

    def expect_text(self, text):
        expect(self.page.get_by_test_id("stMain")).to_contain_text(text, timeout=BROWSER_TIMEOUT_MS)

    @property
    def text(self):
        return self.page.get_by_test_id("stMain").inner_text()
