import pandas as pd
import pytest

import mlcore
from mlcore.runtime.formatting import format_percent
from mlcore.storage.run_store import RunStore
from pages.state.active_run import MitigationBaseline
from tests.pages.app_session import AppSession
from tests.pages.tables import to_csv_bytes


@pytest.fixture
def session():
    table = mlcore.sample("bank_churn", 400)
    return AppSession().load(table, target="churn", models=["linear"]).train("Data")


def test_what_if_updates_on_edit_and_warns_out_of_range(session):
    run = session.workspace.run
    session.open("Predict").set("start_row", 3).set(
        f"what_if_3_{run.features.index('complaints')}_1", 40.0
    )
    assert session.app.metric[0].value == "yes"
    assert "'complaints' is outside the 0 to" in session.text
    row = session.workspace.table.frame.iloc[[2]].assign(complaints=1)
    session.set(f"what_if_3_{run.features.index('complaints')}_1", 1.0)
    assert (
        f"probability of 'yes' is {format_percent(run.predict(row)['probability_yes'].iloc[0])}"
        in session.text
    )


def test_what_if_empty_form_gives_pipeline_prediction_and_warning(session):
    run = session.open("Predict").workspace.run
    session.set("start_row", 1)
    for feature_index in range(len(run.features)):
        session.app.session_state[f"what_if_1_{feature_index}_1"] = None
    text = session.run().text
    predicted = run.predict(pd.DataFrame([dict.fromkeys(run.features)]))
    assert "less certain than it looks" in text
    assert f"probability of 'yes' is {format_percent(predicted['probability_yes'][0])}" in text


def test_scored_file_shows_drift_metrics_and_reasons(session):
    new_rows = mlcore.sample("bank_churn", 120, seed=1).assign(city="Atlantis", note="kept")
    session.open("Predict", "A file of new rows")
    session.app.file_uploader(key="new_rows").set_value(
        ("new.csv", to_csv_bytes(new_rows), "text/csv")
    )
    displayed = session.run().find_table("prediction")
    assert list(displayed["probability_yes"]) == list(
        session.workspace.run.predict(new_rows)["probability_yes"]
    )
    assert set(displayed["note"]) == {"kept"}
    assert (
        "'city' holds a category that training did not see (the first is 'Atlantis'" in session.text
    )
    assert "differ from the training rows in 'city'" in session.text
    assert len(session.find_table("120 rows of this file")) == len(session.workspace.run.scores)
    session.set("with_reasons", True).wait_for_jobs()
    assert (
        session.open("Predict", "A file of new rows")
        .find_table("reasons")["reasons"]
        .str.contains("it by")
        .all()
    )


@pytest.mark.parametrize("other_columns", ["absent", "empty"])
def test_file_with_missing_columns_offers_retraining(session, other_columns):
    new_rows = mlcore.sample("bank_churn", 100, seed=1).head(20)
    subset = new_rows[["complaints", "products"]]
    content = to_csv_bytes(
        subset if other_columns == "absent" else pd.concat([new_rows[:1], subset[1:]])
    )
    session.open("Predict", "A file of new rows")
    session.app.file_uploader(key="new_rows").set_value(("new.csv", content, "text/csv"))
    session.run()
    assert "This file has no values for" in session.text
    if other_columns == "empty":
        assert list(session.find_table("prediction")["caution"]) == ["", *["mostly empty"] * 19]
    session.press("retrain_without_missing").wait_for_jobs()
    assert (
        set(session.workspace.run.features) == set(subset)
        and session.app.title[0].value == "Predict"
    )
    displayed = session.open("Predict", "A file of new rows").find_table("prediction")
    assert len(displayed) == 20 and "caution" not in displayed


def test_retraining_is_not_offered_without_all_derived_column_inputs(session):
    session.configure(derive=["ratio:complaints,age"], features=["complaints / age"]).train("Data")
    session.select_new_rows("new", pd.DataFrame({"age": [30, 40]})).open("Predict")
    assert "'complaints', which the new rows lack" in session.errors[0]
    assert "retrain_without_missing" not in [button.key for button in session.app.button]


def test_runs_with_different_test_rows_are_not_compared(session):
    other_run = mlcore.train(session.workspace.table, "churn", models="linear", seed=1)
    session.workspace.train(
        mitigation_baseline=MitigationBaseline(other_run, "Leave 'age' out", "city", None)
    )
    session.wait_for_jobs()
    assert "as they were scored on different rows" in session.open("Fairness").text


def test_saved_run_can_be_reloaded_renamed_compared_and_deleted(session):
    first_run = session.workspace.run
    session.open("Train").set("models", ["tree"]).train("Data")
    new_session = AppSession().open("Runs")
    assert list(new_session.find_table("Saved")["Model"]) == ["Decision tree", "Linear"]
    assert (
        "On the same 100 held-out rows, 'Run 2' loses"
        in new_session.open("Runs", "Compare two").text
    )
    differences = new_session.find_table("What differs").set_index("What differs")
    assert list(differences.loc["Models to compare"]) == ["Linear", "Decision tree"]

    new_session.open("Runs", "Open or change one").select_run(RunStore().list_runs()[1].id)
    new_session.set(f"run_name_{RunStore().list_runs()[1].id}", "Plain").press("Open")
    assert (
        new_session.workspace.run.scores == first_run.scores
        and not new_session.workspace.is_run_stale
    )
    assert "Plain · Linear" in new_session.open("Summary").text
    new_session.open("Runs").press("Delete").press("Yes, delete it")
    assert [metadata.name for metadata in RunStore().list_runs()] == ["Run 2"]


def test_run_with_corrupt_model_shows_results_and_refits(session, home):
    session.open("Summary")  # Saves the model card.
    next(home.rglob("model.joblib")).write_bytes(b"")
    new_session = AppSession().open("Runs").press("Open")
    assert "The model relies most on" in new_session.open("Explain").text
    assert (
        new_session.open("Performance").app.metric[0].value
        == f"{session.workspace.run.score.model:.3f}"
    )
    new_session.press("refit_run").wait_for_jobs()
    assert new_session.workspace.run.predict(session.workspace.table).equals(
        session.workspace.run.predict(session.workspace.table)
    )
