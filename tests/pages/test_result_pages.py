import io
import json
import zipfile

import pytest
from sklearn.metrics import roc_auc_score

from tests.pages.app_session import AppSession
from tests.pages.tables import build_members_table

STALE_MESSAGE = "have changed since this run"


def train_session(target):
    session = AppSession().load(build_members_table(), target=target, models=["linear"])
    return session.open("Question").set_column_role("gender", "sensitive").train("Data")


@pytest.fixture(scope="module")
def binary_session():
    return train_session("left")


@pytest.fixture(scope="module")
def scored_test_rows(binary_session):
    rows = build_members_table().iloc[binary_session.workspace.run.prepared_data.split.test_indices]
    return rows.join(binary_session.workspace.run.predict(rows))


def test_performance_shows_test_score_and_baseline(binary_session, scored_test_rows):
    displayed_metrics = {
        metric.label: metric.value for metric in binary_session.open("Performance").app.metric
    }
    expected = roc_auc_score(scored_test_rows["left"], scored_test_rows["probability_yes"])
    assert (displayed_metrics["ROC AUC"], displayed_metrics["Baseline"]) == (
        f"{expected:.3f}",
        "0.500",
    )
    assert "On 60 held-out rows" in binary_session.text


def test_explain_shows_most_important_feature(binary_session):
    assert "relies most on 'visits'" in binary_session.open("Explain").text
    assert (
        binary_session.open("Explain", "One column").get_widget("dependence_column_1").value
        == "visits"
    )


def test_fairness_defaults_to_sensitive_column(binary_session, scored_test_rows):
    groups = binary_session.open("Fairness").find_table("Group").set_index("Group")
    for name, rows in scored_test_rows.groupby("gender"):
        assert groups.loc[name, "Rows"].split()[0] == str(len(rows))
        selection_rate = (rows["prediction"] == "yes").mean()
        assert groups.loc[name, "Selection rate"].startswith(f"{selection_rate:.0%}")
    assert "was not given to the model" in binary_session.text


def test_purpose_is_exported_without_making_run_stale(binary_session):
    binary_session.open("Download").set("purpose", "Whom to call first").wait_for_jobs()
    bundle = zipfile.ZipFile(io.BytesIO(binary_session.download("bundle.zip")))
    assert "Whom to call first" in bundle.read("model_card.md").decode()
    assert json.loads(bundle.read("report.json"))["rows"]["test"] == 60
    assert STALE_MESSAGE not in binary_session.text


def test_results_are_marked_stale_while_settings_differ(binary_session):
    assert STALE_MESSAGE in binary_session.open("Train").set("folds", 4).open("Performance").text
    assert (
        STALE_MESSAGE not in binary_session.open("Train").set("folds", 5).open("Performance").text
    )


@pytest.mark.parametrize(("target", "metric_label"), [("visits", "RMSE"), ("city", "Log loss")])
def test_regression_and_multiclass_render_every_view(target, metric_label):
    session = train_session(target)
    for view in [tab.label for tab in session.open("Performance").app.tabs]:
        session.open("Performance", view)
        displayed_metrics = {metric.label: metric.value for metric in session.app.metric}
        assert float(displayed_metrics[metric_label]) == pytest.approx(
            session.workspace.run.score.model, abs=0.001
        )
        assert not session.errors
    for title in ("Explain", "Fairness", "Download"):
        assert session.workspace.run.task.describe_objective() in session.open(title).text
        assert not session.errors
