import numpy as np
import pandas as pd
import pytest

import mlcore
from mlcore.model_selection import cross_validation, search_loop, time_budget
from mlcore.model_selection.search_loop import SearchLoop
from mlcore.model_selection.time_estimates import INITIAL_PROBE_ROWS
from mlcore.plan import Plan
from mlcore.training.data_preparation import prepare_data
from mlcore.training.trainer import build_search

SEARCH_METHODS = ["grid", "random", "halving", "optuna"]


@pytest.fixture(scope="module")
def striped_table():
    """Return a table whose target alternates over 8 bins of `x`, which needs max_depth > 2."""
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"x": rng.random(900), "noise": rng.random(900)})
    return table.assign(y=(table["x"] * 8).astype(int) % 2 != (rng.random(900) < 0.1))


@pytest.fixture
def fit_calls(monkeypatch):
    """Record the arguments of each fit."""
    calls = []
    fit = cross_validation.fit_preprocessed
    monkeypatch.setattr(
        cross_validation,
        "fit_preprocessed",
        lambda *arguments: calls.append(arguments) or fit(*arguments),
    )
    return calls


@pytest.mark.parametrize("search", SEARCH_METHODS)
def test_search_finds_required_depth_within_planned_fit_count(striped_table, search, fit_calls):
    options = {"models": "tree", "search": search, "trials": 14, "folds": 3}
    options["ranges"] = {"tree.max_depth": "1..9", "tree.min_samples_leaf": [3, 8]}
    planned_fit_count = build_search(
        prepare_data(mlcore.read_table(striped_table), Plan.from_dict({"target": "y", **options}))
    ).max_fit_count
    run = mlcore.train(striped_table, "y", **options)
    assert run.plan.parameters["tree"]["max_depth"] >= 4
    assert run.score.model > 0.82
    assert len(fit_calls) == planned_fit_count or (
        search == "optuna" and len(fit_calls) < planned_fit_count
    )
    assert {
        trial.candidate.parameters["min_samples_leaf"] for trial in run.model_selection.trials
    } == {3, 8}
    assert any(trial.status == "stopped" for trial in run.model_selection.trials) == (
        search in SEARCH_METHODS[2:]
    )


@pytest.mark.parametrize("search", SEARCH_METHODS[1:])
def test_search_is_reproducible_and_resolved_plan_disables_search(striped_table, search):
    first, second = (
        mlcore.train(striped_table, "y", models="tree", search=search, trials=6) for _ in range(2)
    )
    assert [trial.candidate for trial in first.model_selection.trials] == [
        trial.candidate for trial in second.model_selection.trials
    ]
    assert first.plan.search == "none"
    pd.testing.assert_frame_equal(
        mlcore.train(striped_table, plan=first.plan).predict(striped_table),
        first.predict(striped_table),
    )


def test_search_varies_preprocessing_but_not_fixed_parameters(striped_table):
    table = striped_table.assign(noise=striped_table["noise"] * 1_000)
    ranges = ["scaler=none|standard", "knn.weights=uniform"]
    fixed = ["knn.n_neighbors=7"]
    run = mlcore.train(table, "y", models="knn", search="grid", ranges=ranges, parameters=fixed)
    assert [trial.candidate.parameters["n_neighbors"] for trial in run.model_selection.trials] == [
        7,
        7,
    ]
    assert run.plan.scaler == "standard"


@pytest.mark.parametrize(
    ("ranges", "error_pattern"),
    [
        ("tree.max_dept=1..3", "max_depth"),
        ("tree.max_depth=9..2", "LOW <= HIGH"),
        ("scaler=big", "robust"),
    ],
)
def test_invalid_range_raises(striped_table, ranges, error_pattern):
    with pytest.raises(mlcore.InputError, match=error_pattern):
        mlcore.train(striped_table, "y", models="tree", search="random", ranges=ranges)


def test_nested_cv_exposes_selection_bias_on_noise():
    inner_scores = []
    outer_scores = []
    for seed in range(4):
        rng = np.random.default_rng(seed)
        table = pd.DataFrame(rng.normal(size=(240, 6))).assign(y=rng.integers(2, size=240))
        options = {"models": "tree", "search": "random", "folds": 3, "holdout": 0}
        nested = mlcore.train(table, "y", nested=True, **options).model_selection.nested
        inner_scores += nested.inner
        outer_scores += nested.outer
    assert np.mean(outer_scores) == pytest.approx(0.5, abs=0.035)
    assert np.mean(inner_scores) > 0.53


@pytest.mark.parametrize("model", ["boosting", "mlp"])
def test_early_stopping_sets_max_iter_for_refit(model):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(400, 4))).assign(noise=rng.normal(size=400))
    noise_run = mlcore.train(table, "noise", models=model, folds=3)
    signal_run = mlcore.train(
        table.assign(noise=table[0] * table[1] + table[2]), "noise", models=model, folds=3
    )
    noise_max_iter, signal_max_iter = (
        run.plan.parameters[model]["max_iter"] for run in (noise_run, signal_run)
    )
    assert noise_max_iter < 20 < signal_max_iter
    assert (
        getattr(signal_run.pipeline[-1], "regressor_", signal_run.pipeline[-1]).n_iter_
        == signal_max_iter
    )


def test_time_limit_selects_completed_model(striped_table, monkeypatch):
    monkeypatch.setattr(SearchLoop, "compute_deadline", lambda self: 0.0)
    run = mlcore.train(striped_table, "y", models=["tree", "boosting"], time_limit=600)
    assert [(trial.label, trial.status) for trial in run.leaderboard] == [
        ("Decision tree", "done"),
        ("Boosting", "stopped"),
    ]
    assert "Boosting" in next(
        finding.message for finding in run.findings if finding.code == "time_limit"
    )
    assert run.plan.time_limit is None


def test_best_trial_is_skipped_if_refit_exceeds_time_limit(striped_table, monkeypatch):
    monkeypatch.setattr(SearchLoop, "compute_deadline", lambda self: np.inf)
    monkeypatch.setattr(
        search_loop,
        "estimate_refit_seconds",
        lambda _, cv_result: 1e6 * (cv_result.trial.label != "Linear"),
    )
    run = mlcore.train(striped_table, "y", models=["linear", "tree"], time_limit=600)
    assert run.best_trial.label == "Linear"
    assert "no time left" in run.leaderboard[1].reason


def test_ensemble_exceeding_time_limit_drops_only_last_member(monkeypatch):
    def estimate_refit_seconds(_, cv_result):
        return 1e6 * any(member.model == "network" for member in cv_result.trial.candidate.parts)

    def get_member_models(run):
        return {member.model for trial in run.leaderboard for member in trial.candidate.members}

    table = mlcore.sample("bank_churn", 600)
    assert "network" in get_member_models(mlcore.train(table, "churn"))
    monkeypatch.setattr(SearchLoop, "compute_deadline", lambda self: np.inf)
    monkeypatch.setattr(search_loop, "estimate_refit_seconds", estimate_refit_seconds)
    remaining_models = get_member_models(mlcore.train(table, "churn", time_limit=600))
    assert len(remaining_models) > 1
    assert "network" not in remaining_models


def test_time_limit_subsampling_is_reported_and_reproducible(monkeypatch):
    monkeypatch.setattr(time_budget, "FIRST_TRIAL_FRACTION", 1e-9)
    table = mlcore.sample("house_prices", 3_000)
    run = mlcore.train(table, "price", models="linear", time_limit=600)
    assert len(run.prepared_data.train_set) == run.plan.most_rows == INITIAL_PROBE_ROWS
    assert "sampled" in {finding.code for finding in run.findings}
    pd.testing.assert_frame_equal(
        mlcore.train(table, plan=run.plan).predict(table), run.predict(table)
    )
