"""Check the precomputation and lazy evaluation that keep page latency low."""

import subprocess
import sys
from unittest import mock

import pandas as pd
import pytest

import mlcore
from mlcore.analysis.inspection.perturbation import PredictionEngine
from tests.pages.app_session import APP_PATH, AppSession


@pytest.fixture(scope="module")
def trained_session():
    session = AppSession(precomputes=True, opens_expanders=False)
    session.load(mlcore.sample("wine"), target="cultivar", models=["linear"], calibrate="none")
    return session.train().wait_for_jobs()


@pytest.mark.parametrize(
    "script",
    [
        "from mlcore.cli.commands import commands; commands(['--help'], standalone_mode=False)",
        "from tests.pages.app_session import AppSession; from pages.server import worker_pool;"
        "worker_pool.get_worker = lambda: None; assert 'Upload' in AppSession().app.file_uploader[0].label",
    ],
    ids=["help", "first screen"],
)
def test_startup_does_not_import_sklearn(script):
    checked_script = f"{script}; import sys; assert 'sklearn' not in sys.modules"
    subprocess.run(
        [sys.executable, "-c", checked_script], cwd=APP_PATH.parent, check=True, capture_output=True
    )


def test_pages_use_precomputed_analyses(trained_session):
    analyses = trained_session.workspace.active_run.analyses
    assert {job.state for job in analyses.jobs} == {"done"}
    assert analyses.submit_learning_curve().state == "done"
    with mock.patch.object(PredictionEngine, "predict_encoded", side_effect=AssertionError):
        for page in ("Summary", "Performance", "Explain", "Fairness", "Predict", "Download"):
            assert "Next: " in trained_session.open(page).app.get("page_link")[-1].proto.label


def test_collapsed_settings_are_not_rendered(trained_session):
    assert trained_session.open("Train").app.expander and not trained_session.app.number_input


def test_download_is_built_on_click_and_rebuilt_after_same_length_edit(trained_session):
    active_run = trained_session.workspace.active_run
    trained_session.open("Download").set("owner", "Ayşe")
    assert active_run.find_download("model_card.html") is None
    assert "Ayşe" in trained_session.download("model_card.html").decode()
    first_url = active_run.find_download("model_card.html").relative_url
    assert "Ayça" in trained_session.set("owner", "Ayça").download("model_card.html").decode()
    assert active_run.find_download("model_card.html").relative_url != first_url


def test_collapsed_field_keeps_its_value(trained_session):
    with mock.patch.object(trained_session, "opens_expanders", True):
        initial_text = trained_session.open("Predict").text
        field = trained_session.app.number_input[-1]
        assert (
            "outside the" not in initial_text
            and "outside the" in trained_session.set(field.key, 1e6).text
        )
    assert "outside the" in trained_session.run().text
    assert field.key not in [item.key for item in trained_session.app.number_input]
    assert "outside the" in trained_session.open("Summary").open("Predict").text


def test_wide_table_preview_is_truncated_until_expanded(session):
    session.upload(pd.DataFrame({f"x{n}": range(n, n + 30) for n in range(60)}))
    assert session.find_table("x0").shape[1] == 50
    assert session.set("all_columns", True).find_table("x0").shape[1] == 60
