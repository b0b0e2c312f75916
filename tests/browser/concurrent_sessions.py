"""Ten concurrent browser sessions with separate tables, and nginx configured as in the manual."""

import contextlib
import os
import re
import shutil
import subprocess

from tests.browser.browser_session import BrowserSession, find_free_port, wait_until_healthy
from tests.pages.tables import build_members_table
from tests.processes import ROOT

NGINX_PATH = shutil.which("nginx", path=f"{os.environ['PATH']}:/usr/sbin")
SESSION_COUNT = 10


@contextlib.contextmanager
def run_nginx(upstream_address, directory):
    port = find_free_port()
    location = re.search("```nginx\n(.*?)```", (ROOT / "docs/serving.md").read_text(), re.S)[1]
    temp_path_types = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    (directory / "nginx.conf").write_text(
        "daemon off; master_process off; pid nginx.pid; events {} http { access_log off; "
        + "".join(f"{path_type}_temp_path {path_type}; " for path_type in temp_path_types)
        + f"server {{ listen 127.0.0.1:{port}; "
        f"{location.replace('http://127.0.0.1:8501', upstream_address)} }} }}"
    )
    with subprocess.Popen(
        [NGINX_PATH, "-p", directory, "-c", "nginx.conf", "-e", "stderr"]
    ) as process:
        try:
            wait_until_healthy(address := f"http://127.0.0.1:{port}")
            yield address
        finally:
            process.terminate()


@contextlib.contextmanager
def open_concurrent_sessions(browser, addresses, directory, row_count):
    """Yield `SESSION_COUNT` sessions on the Train page, which alternate between `addresses`.

    All upload the same file name. The table of session `index` has a column `own_{index}_`.
    """
    addresses = [addresses] if isinstance(addresses, str) else addresses
    with contextlib.ExitStack() as stack:
        sessions = []
        for index in range(SESSION_COUNT):
            table = build_members_table(row_count, seed=index)
            table = table.rename(columns={"visits": f"own_{index}_"})
            session = BrowserSession(browser, addresses[index % len(addresses)])
            stack.callback(session.close)
            session.upload_with_target(directory / "members.csv", table).open("Train")
            sessions.append(session)
        yield sessions


def click_train_in_sessions(sessions):
    for session in sessions:
        session.click_train()


def start_long_training(session):
    session.open("Train")
    session.open_expander("Search and time")
    session.select_combobox_option("Search for better settings", "Random")
    session.page.get_by_label("Trials per model").fill("2000")
    session.page.keyboard.press("Enter")
    session.wait_for_rerun()
    session.click_train()
    session.expect_text("Cross-validating")
