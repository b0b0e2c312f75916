"""The Runs page acts on the selected run, and the owner's cookie belongs to one server."""

import pytest
from playwright.sync_api import expect

from mlcore.storage.run_store import RunStore
from tests.browser.browser_session import (
    BROWSER_TIMEOUT_MS,
    OWNER_TOKEN,
    BrowserSession,
    find_free_port,
    run_app_server,
)
from tests.processes import MLCORE_COMMAND


@pytest.fixture
def history(owner_history, members_run):
    for _ in range(3):
        owner_history.add(members_run)
    return owner_history


@pytest.fixture
def owner(context, app_server, history):
    session = BrowserSession(context, app_server.address, f"?token={OWNER_TOKEN}")
    session.open("Runs")
    return session


def list_run_names(history):
    return sorted(metadata.name for metadata in history.list_runs())


def rename_run(session, name, press_enter=True):
    session.page.get_by_label("Name", exact=True).fill(name)
    if press_enter:
        session.page.keyboard.press("Enter")
        session.wait_for_rerun()


@pytest.mark.parametrize("press_enter", [True, False])
def test_delete_after_a_rename_removes_the_renamed_run_and_closes(owner, history, press_enter):
    owner.select_combobox_option("Run", "Run 1")
    rename_run(owner, "Baseline", press_enter)
    owner.press("Delete")
    owner.expect_text("Delete 'Baseline' and")
    owner.press("Yes, delete it")
    assert list_run_names(history) == ["Run 2", "Run 3"]
    owner.expect_text("Deleted 'Baseline'")
    expect(owner.page.get_by_role("button", name="Yes, delete it")).to_have_count(0)


def test_rename_and_open_after_a_rename_keep_the_selected_run(owner, history):
    run_id = history.find_run("Run 1").id
    owner.select_combobox_option("Run", "Run 1")
    rename_run(owner, "Baseline")
    rename_run(owner, "Run 3")
    rename_run(owner, "First try")
    assert list_run_names(history) == ["First try", "Run 2", "Run 3"]
    assert history.find_run("First try").id == run_id
    owner.page.get_by_test_id("stBaseButton-primary").click()
    owner.expect_text("First try · Linear")


def test_confirmation_closes_when_another_run_is_selected(owner, history):
    owner.select_combobox_option("Run", "Run 1")
    owner.press("Delete")
    owner.select_combobox_option("Run", "Run 2")
    expect(owner.page.get_by_role("button", name="Yes, delete it")).to_have_count(0)
    assert len(history.list_runs()) == 3


def test_confirmation_for_a_run_that_is_gone_deletes_no_other(owner, history):
    owner.select_combobox_option("Run", "Run 1")
    owner.press("Delete")
    history.delete(history.find_run("Run 1").id)
    owner.press("Yes, delete it")
    assert list_run_names(history) == ["Run 2", "Run 3"]


def test_deletion_can_be_undone_after_a_reload(owner, history):
    owner.select_combobox_option("Run", "Run 2")
    owner.press("Delete")
    owner.press("Yes, delete it")
    owner.page.reload()
    owner.press("Undo")
    assert list_run_names(history) == ["Run 1", "Run 2", "Run 3"]
    expect(owner.page.get_by_label("Name", exact=True)).to_have_value("Run 2")


def test_download_has_a_plain_name_and_needs_the_owners_cookie(owner, browser):
    owner.page.get_by_test_id("stBaseButton-primary").click()
    owner.wait_for_page("Summary")
    owner.open("Download")
    with owner.page.expect_download() as download_info:
        owner.page.get_by_role("button", name="model.joblib").click()
    assert download_info.value.suggested_filename == "model.joblib"
    assert owner.page.request.get(download_info.value.url).status == 200
    other_session = BrowserSession(browser, owner.address)
    assert other_session.page.request.get(download_info.value.url).status == 404
    other_session.close()


def test_second_server_keeps_the_first_cookie_and_explains_its_restart(
    owner, members_run, tmp_path
):
    def run_second_server(token):
        command = [*MLCORE_COMMAND, "app"]
        return run_app_server(command, port=port, MLCORE_HOME=str(tmp_path), MLCORE_TOKEN=token)

    RunStore(tmp_path / "runs").add(members_run)
    port = find_free_port()
    second_tab = owner.page.context.new_page()
    with run_second_server("second-token") as (address, _):
        second_tab.goto(f"{address}/?token=second-token")
        second_tab.get_by_role("link", name="Runs").click()
        expect(second_tab.get_by_text("1 run is saved")).to_be_visible()
        owner.page.reload()
        owner.expect_text("3 runs are saved")
        expect(second_tab.get_by_label("Notes")).to_be_visible()
    expect(second_tab.locator('[data-test-connection-state="CONNECTED"]')).to_have_count(0)
    with run_second_server("third-token"):
        # Streamlit reruns the page at the first action after it has reconnected.
        second_tab.locator('[data-test-connection-state="CONNECTED"]').wait_for(
            timeout=BROWSER_TIMEOUT_MS
        )
        second_tab.get_by_role("button", name="Delete").click()
        expect(second_tab.get_by_text("Your saved runs are intact")).to_be_visible(
            timeout=BROWSER_TIMEOUT_MS
        )
        expect(second_tab.get_by_text("There is none yet")).to_have_count(0)
