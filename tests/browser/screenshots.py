"""Take the manual's screenshots.

python -m tests.browser.screenshots
"""

import os
import tempfile
from unittest import mock

from playwright.sync_api import sync_playwright

from tests.browser.browser_session import (
    CHROMIUM_OFFLINE_FLAGS,
    CHROMIUM_PATH,
    BrowserSession,
    run_app_server,
)
from tests.processes import MLCORE_COMMAND, ROOT

IMAGE_DIRECTORY = ROOT / "docs" / "images"


def save_screenshot(session, name):
    session.page.mouse.move(0, 0)
    session.page.wait_for_timeout(1_500)
    session.page.screenshot(path=IMAGE_DIRECTORY / f"{name}.png")


def capture_pages(session):
    save_screenshot(session, "start")
    session.page.locator(".st-key-train_staff_attrition button").click()
    session.expect_text("What drives it")
    session.open("Download")
    session.expect_text("Using the model")
    for title in ("Question", "Summary", "Performance", "Decide", "Explain", "Fairness", "Predict"):
        session.open(title)
        save_screenshot(session, title.lower())


if __name__ == "__main__":
    with (
        tempfile.TemporaryDirectory() as home,
        mock.patch.dict(os.environ, MLCORE_HOME=home),
        run_app_server([*MLCORE_COMMAND, "app"]) as (address, _),
        sync_playwright() as playwright,
    ):
        browser = playwright.chromium.launch(
            executable_path=CHROMIUM_PATH, args=CHROMIUM_OFFLINE_FLAGS
        )
        capture_pages(BrowserSession(browser, address, viewport={"width": 1366, "height": 860}))
