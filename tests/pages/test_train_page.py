import pytest

import mlcore
from mlcore.models.registry import list_model_names
from pages.state.dataset import TableSource
from tests.pages.app_session import block_worker
from tests.pages.tables import build_members_table

SETTINGS = {
    "models": ["linear"],
    "imputer": "constant",
    "fill_value": 7.0,
    "category_imputer": "most_frequent",
    "scaler": "robust",
    "encoder": "ordinal",
    "indicators": True,
    "holdout": 0.3,
    "folds": 3,
    "seed": 4,
    "metric": "log_loss",
    "time": "joined",
    "weight": "age",
    "repeats": "keep",
}


def test_sample_trains_in_one_click(session):
    session.press("train_wine").wait_for_jobs()
    assert session.app.title[0].value not in ("Data", "Train")
    assert "Run 1" in session.text
    assert session.workspace.run.scores["accuracy"].model > 0.9


def test_settings_persist_across_pages_and_match_python_api(members_session):
    members_session.open("Train")
    for option, value in SETTINGS.items():
        members_session.set(option, value)
    members_session.set("linear.C", 0.1).open("Data").open("Question").open("Train")
    assert {option: members_session.get_widget(option).value for option in SETTINGS} == SETTINGS
    table = build_members_table()
    expected = mlcore.train(table, "left", parameters="linear.C=0.1", **SETTINGS)
    assert (
        members_session.train("Data").workspace.run.predict(table).equals(expected.predict(table))
    )


@pytest.mark.parametrize("target", ["left", "fee"])
def test_hyperparameter_controls_show_defaults(members_session, target):
    members_session.set("target", target).open("Train").set(
        "models", list_model_names("classifier")
    )
    assert not members_session.errors
    assert members_session.get_widget("knn.n_neighbors").value == 5
    assert members_session.set("tree.max_depth", None).plan.parameters == {
        "tree": {"max_depth": None}
    }
    assert not members_session.errors


def test_group_and_time_columns_are_mutually_exclusive(members_session):
    members_session.open("Train").set("time", "joined").set("group", "age")
    assert (
        members_session.get_widget("time").value,
        members_session.prepared_data.split.strategy,
    ) == (
        None,
        "grouped",
    )


def test_invalid_split_shows_error_and_can_be_cleared(members_session):
    members_session.open("Train").set("split_column", "city")
    assert "'city'" in members_session.errors[0]
    assert not members_session.set("split_column", None).errors


def test_incomplete_category_order_shows_error_and_can_be_completed(members_session):
    members_session.open("Train").set("models", ["linear"])
    [column] = [
        selectbox for selectbox in members_session.app.selectbox if "in order" in selectbox.label
    ]
    column.set_value("city")
    members_session.run().set("order_city", ["Van"])
    assert "'Muğla'" in members_session.errors[0]
    members_session.set("order_city", ["Van", "Muğla", "İzmir"]).train("Data")
    assert members_session.workspace.run.plan.order == {"city": ("Van", "Muğla", "İzmir")}


def test_failed_candidate_is_reported_while_others_train(members_session):
    members_session.open("Train").set("models", ["knn"]).set("knn.n_neighbors", 1000).train()
    assert members_session.errors[0].startswith("No model could be trained. Nearest neighbours:")
    members_session.set("models", ["knn", "linear"]).train("Data")
    assert members_session.workspace.run.best_trial.label == "Linear"
    leaderboard = (
        members_session.open("Performance", "Models compared")
        .find_table("Model")
        .set_index("Model")
    )
    assert "n_neighbors" in " ".join(leaderboard.loc["Nearest neighbours"])


def test_cancel_keeps_table_and_settings(members_session, tmp_path):
    with block_worker(tmp_path):
        members_session.open("Train").set("folds", 3).press("train")
        assert "Training is under way." in members_session.open("Performance").text
        members_session.open("Train").press("cancel").wait_for_jobs()
    assert "Training was cancelled." in members_session.text
    assert (members_session.workspace.run, members_session.get_widget("folds").value) == (None, 3)


def test_effort_is_applied_and_reset_by_model_selection(members_session):
    assert members_session.open("Train").set("effort", "thorough").plan.effort == "thorough"
    assert members_session.set("models", ["linear"]).plan.effort == "quick"


def test_fixed_ensemble_is_shown_and_can_be_removed(members_session):
    members_session.configure(blend={"linear": 1, "boosting:pairs": 2}, search="random")
    assert "fix a blend of linear and boosting (pairs)" in members_session.open("Train").text
    assert members_session.press("remove_ensemble").plan.is_automatic


def test_repeated_train_call_starts_one_job(members_session):
    workspace = members_session.workspace
    members_session.configure(models=["linear"])
    workspace.train()
    job = workspace.training.job
    workspace.train()
    assert workspace.training.job is job
    assert job.finished_event.wait(90)
    assert len(workspace.history.list_runs()) == 1


def test_upload_during_training_does_not_change_run_table(members_session):
    workspace = members_session.workspace
    members_session.configure(models=["linear"])
    workspace.train()
    workspace.try_load_source(TableSource("other.csv", build_members_table().head(60)))
    assert workspace.training.job.finished_event.wait(90)
    assert "have changed since this run" in members_session.open("Performance").text
    assert (workspace.run.prepared_data.table.name, workspace.table.name) == (
        "members.csv",
        "other.csv",
    )
