import pytest

import mlcore
from mlcore.analysis.decision_curves import compute_cumulative_gains
from tests.pages.app_session import AppSession

PAGES = ["Performance", "Explain", "Fairness", "Validation", "Predict", "Download"]


def configure_subscribers_session(precomputes=False, **settings):
    """Return a session on the Train page, with `settings` entered on the Question page."""
    session = AppSession(precomputes=precomputes).load(mlcore.sample("water_subscribers", 600))
    session.open("Question")
    for key, value in settings.items():
        session.set(key, value)
    if settings.get("task") != "clustering":
        session.configure(models=["linear"])
    return session.open("Train")


@pytest.mark.parametrize(
    ("settings", "headline", "column"),
    [
        ({"target": "tampered"}, "clearly beats guessing", "probability_yes"),
        ({"target": "monthly_use_m3"}, "90% prediction intervals held", "high"),
        (
            {"target": "tampered", "task": "ranking", "heuristic": "meter_age"},
            "Acting on 60 of 600",
            "score",
        ),
        ({"task": "clustering"}, "The rows fall into 3 groups", "cluster"),
    ],
)
def test_every_page_renders_for_each_task(settings, headline, column):
    session = configure_subscribers_session(precomputes=True, **settings).train().wait_for_jobs()
    analyses = session.workspace.active_run.analyses
    assert {job.state for job in analyses.jobs} == {"done"}
    if session.workspace.run.task.is_supervised:
        assert analyses.submit_learning_curve().state == "done"
    assert headline in session.open("Performance").text
    for page in PAGES:
        assert not session.open(page).errors
    predicted = (
        session.open("Predict", "A file of new rows").press("score_loaded_table").find_table(column)
    )
    expected = session.workspace.run.predict(session.workspace.table)[column]
    assert list(predicted[column]) == pytest.approx(list(expected[predicted.index]), abs=1e-3)
    assert len(predicted) == 200
    has_decision_controls = "no threshold or budget" not in session.open("Decide").text
    assert has_decision_controls == (settings.get("target") == "tampered")


def test_threshold_is_previewed_out_of_fold_and_persists_when_applied():
    session = configure_subscribers_session(target="tampered").train("Decide")
    original_run = session.workspace.run
    session.set("rule_1", "profit").set("tp_1", 400.0).set("fp_1", -60.0)
    strategies = session.find_table("Profit").set_index("Way")
    assert "Of 450 rows" in session.text
    positive_count = int(original_run.prepared_data.train_set.y_true.sum())
    assert (
        strategies.at["Act on everyone", "Profit"]
        == f"{400 * positive_count - 60 * (450 - positive_count):,}"
    )
    assert session.workspace.run is original_run

    run = session.press("apply").workspace.run
    assert (
        run.task.decision == mlcore.revise(original_run, worth={"tp": 400, "fp": -60}).task.decision
    )
    assert "It gives the best profit" in session.open("Performance").text
    assert not session.workspace.is_run_stale


def test_slider_sets_manual_threshold():
    session = configure_subscribers_session(target="tampered").train("Decide")
    session.app.slider[0].set_value(0.9)
    assert session.run().press("apply").workspace.run.pipeline[-1].threshold == 0.9
    assert session.open("Train").press("Threshold: 0.9").plan.threshold is None


def test_budget_changes_scores_without_refit():
    session = configure_subscribers_session(target="tampered", task="ranking").train("Decide")
    model = session.workspace.run.pipeline
    session.set("population_1", 2_000).set(
        f"top_k_from_{session.workspace.run.task.top_k}_1", 100
    ).press("apply")
    assert session.workspace.run.pipeline is model
    hits = compute_cumulative_gains(
        session.workspace.run.task, *session.workspace.run.out_of_fold_results
    ).at[100, "model"]
    assert session.workspace.active_run.metadata.score == f"Hits within the budget {hits:.1f}"
    assert "Acting on 100 of 2,000 rows" in session.open("Performance").text


def test_campaign_profit_appears_on_decide_and_summary():
    session = configure_subscribers_session(target="tampered", task="ranking").train("Decide")
    assert "also say what a success gains" in session.set("action_cost_1", 20.0).text
    assert "also say whom you will act on" in session.set("hit_worth_1", 15.0).text
    assert "after costs" not in session.text
    assert "No budget makes a profit" in session.set("campaign_population", "like_table").text
    assert "The profit is highest" in session.set("hit_worth_1", 900.0).text
    session.set("success_rate_1", 30.0).press("apply")
    assert not session.workspace.is_run_stale
    assert "each action costs 20, works on 30%" in session.open("Summary").text


def test_search_shows_fit_count_then_trials():
    session = (
        configure_subscribers_session(target="tampered").set("search", "random").set("trials", 4)
    )
    assert "in 20 fits" in session.text
    session.set("range_linear.C", "5..9").train("Performance")
    trials = session.open("Performance", "Models compared").find_table("Trial")
    assert len(trials) == 4
    assert all(
        5 <= trial.candidate.parameters["C"] <= 9
        for trial in session.workspace.run.model_selection.trials
    )


def test_leakage_audit_and_learned_parameters_are_shown():
    session = (
        configure_subscribers_session(target="tampered").train("Validation").press("audit_leakage")
    )
    assert "Nothing that was learned has moved" in session.wait_for_jobs().text
    session.open("Validation", "What was learned")
    assert set(session.find_table("Held-out rows learned from")["Held-out rows learned from"]) == {
        "0"
    }
    median = session.workspace.run.prepared_data.train_set.inputs["meter_age"].median()
    assert float(session.find_table("Filled with")["Filled with"].iloc[0]) == median


def test_positive_cost_triggers_sign_warning(session):
    session.load(mlcore.sample("bank_churn", 300), target="churn", models=["linear"])
    session.train("Decide").set("tp_1", 100.0)
    assert "minus sign" not in session.set("fp_1", -20.0).text
    assert "minus sign" in session.set("fp_1", 20.0).text
