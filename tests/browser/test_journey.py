import json
import signal
import subprocess
import sys
import zipfile

import joblib
import pandas as pd
import psutil
import pytest
from playwright.sync_api import expect

import mlcore
from tests.browser.browser_session import BrowserSession, run_app_server
from tests.browser.concurrent_sessions import start_long_training
from tests.pages.tables import HTML_IMAGE_TAG, build_markup_table, build_members_table
from tests.processes import MLCORE_COMMAND, is_process_alive, wait_until

# Delays server messages and shortens timer intervals, so that many are pending at a page switch.
HIGH_LATENCY_SCRIPT = """
const addListener = WebSocket.prototype.addEventListener;
WebSocket.prototype.addEventListener = function (type, listener) {
    const delayedListener = event => setTimeout(listener, 150, event);
    addListener.call(this, type, type == "message" ? delayedListener : listener);
};
const originalSetInterval = setInterval;
window.setInterval = (callback, delay) => originalSetInterval(callback, delay == 250 ? 20 : delay);
"""


@pytest.fixture
def session(context, app_server):
    session = BrowserSession(context, app_server.address)
    yield session
    assert session.external_requests == []


@pytest.fixture(scope="module")
def trained_session(browser, app_server, tmp_path_factory):
    session = BrowserSession(browser, app_server.address)
    path = tmp_path_factory.mktemp("upload") / "members.csv"
    session.upload_with_target(path, build_members_table()).train("Linear")
    yield session
    session.close()
    assert session.external_requests == []


def test_deep_link_works_on_fresh_server(context):
    with run_app_server() as (address, _):
        session = BrowserSession(context, address, "fairness")
        session.expect_text("First upload a file or pick a sample.")
        expect(session.page.get_by_test_id("stSidebarNav")).to_contain_text("Understand")
        session.press("Go to Data", "link")
        session.expect_text("Or try a sample")


def test_server_listens_on_loopback_only(app_server):
    sockets = psutil.Process(app_server.process.pid).net_connections()
    assert {
        connection.laddr.ip for connection in sockets if connection.status == psutil.CONN_LISTEN
    } == {"127.0.0.1"}


def test_downloaded_model_matches_python_api(session, tmp_path):
    path = tmp_path / "members.csv"
    session.upload_with_target(path, build_members_table())
    session.expect_text("'refund' alone gives the target away")
    session.set_column_role("city", "numeric")
    session.expect_text("Column 'city' holds no numbers")
    session.set_column_role("gender", "sensitive")
    session.expect_text("The model uses 5 columns.")
    session.train()

    run = mlcore.train(path, "left", sensitive="gender")
    session.open("Performance")
    session.expect_text(f"On 60 held-out rows it scores {run.score.model:.3f} for ROC AUC")
    session.press("Would more data help?", "tab")
    expect(session.page.locator(".js-plotly-plot")).to_have_count(1, timeout=90_000)
    session.open("Explain")
    session.expect_text("relies most on 'visits'")
    session.open("Fairness")
    session.expect_text("'gender' was not given to the model.")
    session.open("Download")
    bundle = session.download("bundle.zip", tmp_path)
    session.expect_text(f"mlcore predict {bundle.name}")
    with zipfile.ZipFile(bundle) as archive:
        assert json.loads(archive.read("report.json"))["scores"] == mlcore.report(run)["scores"]

    model = joblib.load(session.download("model.joblib", tmp_path))
    rows = pd.read_csv(path)
    expected = run.predict(path)
    assert model.predict(rows).tolist() == expected["prediction"].tolist()
    assert model.predict_proba(rows)[:, 1] == pytest.approx(expected["probability_yes"].to_numpy())


def test_cancel_stops_training_and_sample_trains_afterwards(session, tmp_path):
    session.upload_with_target(tmp_path / "members.csv", build_members_table(3_000))
    session.open("Train")
    session.select_model("Neural network")
    for label, value in (("Units per layer", "2000"), ("Epochs", "5000")):
        session.page.get_by_role("spinbutton", name=label).fill(value)
        session.page.keyboard.press("Enter")
        session.wait_for_rerun()
    session.click_train()
    session.page.get_by_role("button", name="Cancel").click()
    session.expect_text("Training was cancelled.")
    session.expect_text("Ready to compare neural network")

    session.open("Data")
    session.open_expander("Use another table")
    session.page.locator(".st-key-train_wine button").click()
    session.expect_text("This model is clearly better than guessing.")


def test_sigint_during_training_leaves_no_process(context, all_cpus, tmp_path, capfd):
    with run_app_server([*MLCORE_COMMAND, "app"]) as (address, process):
        session = BrowserSession(context, address)
        session.upload_with_target(tmp_path / "members.csv", build_members_table())
        start_long_training(session)
        server_process = psutil.Process(process.pid)
        processes = [server_process, *server_process.children(recursive=True)]
        for member in processes:  # Ctrl-C signals the whole process group.
            member.send_signal(signal.SIGINT)
        wait_until(lambda: not any(map(is_process_alive, processes)))
    assert "Traceback" not in capfd.readouterr().err


def test_summary_survives_pending_train_page_timers(session, tmp_path):
    session.page.add_init_script(HIGH_LATENCY_SCRIPT)
    session.page.reload()
    session.upload_with_target(tmp_path / "members.csv", build_members_table())
    session.train("Linear")
    session.expect_text("What drives it")


def test_tab_key_moves_focus_out_of_grid(trained_session):
    session = trained_session
    session.open("Question")
    session.page.get_by_test_id("data-grid-canvas").focus()
    for _ in range(2):  # Skips the collapsed charts.
        session.page.keyboard.press("Tab")
    expect(session.page.get_by_role("link", name="Next: Train")).to_be_focused()


def test_input_template_can_be_scored(trained_session, tmp_path):
    session = trained_session
    session.open("Predict")
    session.press("A file of new rows", "tab")
    template = session.download("A template", tmp_path)
    template_frame = pd.read_csv(template)
    assert template_frame.empty
    build_members_table().head(1)[template_frame.columns].to_csv(template, index=False)
    session.page.locator("input[type=file]").set_input_files(template)
    session.expect_text(f"1 row of {template.name}")
    session.open("Download")
    zipfile.ZipFile(session.download("bundle.zip", tmp_path)).extractall(tmp_path)
    command = [sys.executable, "predict.py", template, "--out", "out.csv"]
    subprocess.run(command, cwd=tmp_path, check=True)
    assert len(pd.read_csv(tmp_path / "out.csv")["prediction"]) == 1


def test_text_typed_just_before_download_appears_on_card(trained_session, tmp_path):
    session = trained_session
    session.open("Download")
    session.expect_text("Using the model")
    for label in ("Owner", "What it is for"):
        session.wait_for_rerun()
        session.download("model_card.md", tmp_path)  # This file must not be served again.
        session.page.get_by_label(label, exact=True).fill(text := f"Typed under {label}")
        assert text in session.download("model_card.md", tmp_path).read_text()


def test_double_click_on_train_creates_one_run(session, tmp_path):
    session.upload_with_target(tmp_path / "members.csv", build_members_table(2_000))
    session.open("Train")
    session.select_model("Linear")
    session.page.locator(".st-key-train button").dblclick(delay=40)
    session.expect_text("What drives it")
    session.open("Runs")
    session.expect_text("1 run is saved")


def test_markup_in_names_and_categories_is_escaped(session, tmp_path):
    def assert_markup_is_escaped():
        session.expect_text("![x](http")
        selector = "img, a[*|href*=':9/'], a[*|href*=invalid]"
        main_element = session.page.get_by_test_id("stMain")
        assert (
            main_element.evaluate(
                "(main, selector) => main.querySelectorAll(selector).length", selector
            )
            == 0
        )

    session.upload_with_target(tmp_path / "![a](b) _c_.csv", build_markup_table(), "**left** $a$")
    session.expect_text("In which rows is '**left** $a$'")
    assert_markup_is_escaped()
    session.train("Linear")
    for title in ("Performance", "Explain", "Fairness", "Download"):
        session.open(title)
        assert_markup_is_escaped()

    card = session.download("model_card.html", tmp_path)
    session.page.set_content(card.read_text(encoding="utf-8"))
    expect(session.page.locator("body")).to_contain_text(HTML_IMAGE_TAG)


def test_fragment_controls_stay_in_sync_with_run(session):
    session.page.locator(".st-key-load_staff_attrition button").click()
    session.wait_for_page("Data")
    session.train("Linear")
    session.expect_text("What drives it")
    session.open("Fairness")
    session.select_combobox_option("Which outcome is favourable?", "no")
    session.expect_text("gets the favourable 'no'")
    session.open_expander("Gaps and ratios")
    session.expect_text("Verdict")
    session.press("Remedies", "tab")
    session.press("Try the remedies")
    session.expect_text("Each button trains a new run.")
    session.open("Explain")
    session.press("Why this row?", "tab")
    session.expect_text("Shapley values")
    session.open("Decide")
    session.press("Best F1", "radio")
    session.press("Use this threshold")
    session.expect_text("In use")
