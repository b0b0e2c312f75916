"""Check concurrent browser sessions on one server, behind nginx configured as in the manual."""

import contextlib
import http.client
import re
from urllib.parse import urlsplit

import pytest

from pages.server.session_cookies import get_owner_cookie_name
from tests.browser.browser_session import OWNER_TOKEN, BrowserSession
from tests.browser.concurrent_sessions import (
    NGINX_PATH,
    click_train_in_sessions,
    open_concurrent_sessions,
    run_nginx,
    start_long_training,
)
from tests.pages.tables import build_members_table

WEBSOCKET_HEADERS = {
    "Connection": "Upgrade",
    "Upgrade": "websocket",
    "Sec-WebSocket-Version": "13",
    "Sec-WebSocket-Key": "AAAAAAAAAAAAAAAAAAAAAA==",
}


@pytest.fixture(scope="module")
def direct_address(app_server):
    return app_server.address


@pytest.fixture(scope="module")
def proxy_address(direct_address, tmp_path_factory):
    if NGINX_PATH is None:
        pytest.skip("this test needs nginx")
    with run_nginx(direct_address, tmp_path_factory.mktemp("nginx")) as address:
        yield address


def fetch_status_and_cookie(address, path="/", **headers):
    with contextlib.closing(http.client.HTTPConnection(urlsplit(address).netloc)) as connection:
        connection.request("GET", path, headers={"Accept": "text/html"} | headers)
        response = connection.getresponse()
        return response.status, response.getheader("set-cookie", "")


def test_only_allowed_hosts_and_same_origin_are_accepted(direct_address):
    assert fetch_status_and_cookie(direct_address, Host="models.example.com")[0] == 200
    assert fetch_status_and_cookie(direct_address, Host="elsewhere.example.com") == (403, "")
    for origin, expected_status in ((direct_address, 101), ("http://127.0.0.1:1", 403)):
        headers = WEBSOCKET_HEADERS | {"Origin": origin}
        assert (
            fetch_status_and_cookie(direct_address, "/_stcore/stream", **headers)[0]
            == expected_status
        )


def test_malformed_session_cookie_is_replaced(direct_address):
    cookie = fetch_status_and_cookie(direct_address, Cookie="mlcore_visitor=../runs")[1]
    assert re.search("mlcore_visitor=[0-9a-f]{64}; HttpOnly", cookie)


def test_owner_history_requires_token(browser, context, proxy_address, owner_history, members_run):
    owner_history.update(owner_history.add(members_run).id, name="The owner's run")
    assert fetch_status_and_cookie(proxy_address, "/?token=invalid") == (403, "")
    guest = BrowserSession(context, proxy_address, "runs")
    guest.expect_text("There is none yet")
    name = get_owner_cookie_name({"host": urlsplit(proxy_address).netloc})
    guest.page.context.add_cookies([{"name": name, "value": "yes", "url": proxy_address}])
    guest.page.reload()
    guest.expect_text("open the address that mlcore app printed")
    assert "The owner's run" not in guest.text
    owner = BrowserSession(browser, proxy_address, f"?token={OWNER_TOKEN}")
    assert OWNER_TOKEN not in owner.page.url
    owner.open("Runs")
    owner.expect_text("The owner's run")
    owner.close()


def test_two_sessions_queue_stay_isolated_and_survive_reload(
    browser, context, proxy_address, server_home, owner_history, tmp_path
):
    def list_session_runs():
        return set(server_home.glob("visitors/*/*/run.json"))

    earlier_runs = list_session_runs()
    first = BrowserSession(context, proxy_address)
    first.upload_with_target(tmp_path / "first.csv", build_members_table())
    second = BrowserSession(browser, proxy_address)
    second.upload_with_target(tmp_path / "second.csv", build_members_table()).open("Train")
    second.select_model("Linear")
    start_long_training(first)

    second.click_train()
    second.expect_text("Waiting: 1 job is ahead of yours")
    first.page.reload()
    first.expect_text("Cross-validating")
    first.press("Cancel")
    second.expect_text(re.compile(r"Run 1 ·.*second\.csv"))

    first.open("Runs")
    first.expect_text("There is none yet")
    assert "second.csv" not in first.page.locator("body").inner_text()
    another_tab = second.page.context.new_page()
    another_tab.goto(f"{proxy_address}/summary")
    another_tab.get_by_text(re.compile(r"Run 1 ·.*second\.csv")).wait_for()
    assert owner_history.list_runs() == []
    assert len(list_session_runs() - earlier_runs) == 1
    assert first.external_requests == second.external_requests == []
    second.close()


def test_ten_concurrent_sessions_are_isolated(browser, direct_address, tmp_path):
    """Half of the sessions connect through nginx, if it is installed."""

    def find_session_columns(text):
        return set(re.findall(r"own_\d_", text))

    with contextlib.ExitStack() as stack:
        addresses = [direct_address]
        if NGINX_PATH:
            addresses.append(stack.enter_context(run_nginx(direct_address, tmp_path)))
        sessions = stack.enter_context(open_concurrent_sessions(browser, addresses, tmp_path, 240))
        for session in sessions:
            session.select_model("Linear")
        click_train_in_sessions(sessions)
        download_urls = []
        for index, session in enumerate(sessions):
            session.expect_text("What drives it")
            assert find_session_columns(session.text) == {f"own_{index}_"}
            session.open("Runs")
            session.expect_text("1 run is saved")
            session.open("Download")
            with session.page.expect_download() as download_info:
                session.page.get_by_role("button", name="model_card.html").click()
            card = download_info.value.path().read_text(encoding="utf-8")
            assert find_session_columns(card) == {f"own_{index}_"}
            download_urls.append(download_info.value.url)
            assert session.external_requests == []
        for session, url in zip(
            sessions[-2:], download_urls[-2:], strict=True
        ):  # One on each route.
            assert session.page.request.get(url).status == 200
            assert sessions[0].page.request.get(url).status == 404
            assert fetch_status_and_cookie(url, urlsplit(url).path)[0] == 404
