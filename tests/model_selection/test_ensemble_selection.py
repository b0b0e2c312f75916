from dataclasses import replace

import joblib
import numpy as np
import pandas as pd
import pytest
from scipy.optimize import minimize
from sklearn.base import clone
from sklearn.ensemble import VotingClassifier, VotingRegressor
from sklearn.metrics import roc_auc_score

import mlcore
from mlcore.analysis import learning_curve
from mlcore.model_selection.cross_validation import CrossValidator, FoldResult, summarize_folds
from mlcore.model_selection.ensemble_selection import (
    build_blend_result,
    select_ensemble_weights,
    should_prefer_blend,
)
from mlcore.models.builder import unwrap_estimators
from mlcore.reporting.text.model_results import describe_leaderboard
from mlcore.reporting.text.score_tables import ENSEMBLE_WEIGHT_COLUMN, build_leaderboard_table
from mlcore.run import Candidate, TrialResult
from mlcore.training.data_preparation import prepare_data
from mlcore.training.trainer import build_search
from tests.helpers.scripts import patch_verification_process, run_script


def compute_ensemble_weights(residuals, row_weights=None):
    row_weights = np.ones(residuals.shape[1]) if row_weights is None else row_weights
    return select_ensemble_weights(residuals, np.square, row_weights)


def test_greedy_weights_approach_optimum():
    residuals = np.random.default_rng(0).normal(size=(3, 20_000)) * [[1], [1.4], [2]]

    def compute_loss(weights):
        return np.mean((weights @ residuals / weights.sum()) ** 2)

    optimum = minimize(compute_loss, np.ones(3), bounds=[(0, 1)] * 3)
    assert compute_loss(compute_ensemble_weights(residuals)) < 1.01 * optimum.fun


def test_weights_spread_across_equivalent_models():
    residuals = np.random.default_rng(0).normal(size=(1, 600)) + np.random.default_rng(1).normal(
        scale=0.1, size=(16, 600)
    )
    assert (compute_ensemble_weights(residuals) > 0).sum() >= 6


def test_model_with_outlier_residuals_gets_zero_weight():
    residuals = np.random.default_rng(0).normal(size=(1, 100)).repeat(2, axis=0)
    residuals[1, :2] = 30
    assert compute_ensemble_weights(residuals).tolist() == [1, 0]


def test_small_table_gives_competitive_models_equal_weights():
    residuals = np.random.default_rng(0).normal(size=(4, 140)) * [[1], [1.03], [1.06], [3]]
    assert compute_ensemble_weights(residuals).tolist() == [0.333, 0.333, 0.333, 0]


def test_ensemble_weights_respect_sample_weights():
    residuals = np.random.default_rng(0).normal(size=(2, 4_000))
    residuals[0, :2_000] *= 0.05
    residuals[1, 2_000:] *= 0.05
    first_half_weights = np.repeat([1, 1e-4], 2_000)
    assert compute_ensemble_weights(residuals, first_half_weights).tolist() == [1, 0]
    assert compute_ensemble_weights(residuals, first_half_weights[::-1]).tolist() == [0, 1]


def generate_mixed_table(row_count, seed=0):
    """Return a table with a linear effect and a step effect.

    Trees only approximate the linear effect, and smooth models only approximate the step.
    """
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(rng.normal(size=(row_count, 8)).round(3), columns=list("abcdefgh"))
    table["shop"] = rng.choice(["north", "south", "east"], row_count)
    score = table[list("abcdef")].sum(axis=1) + 4 * ((table["g"] > 0.3) & (table["h"] > -0.2))
    table["amount"] = (20 + score + rng.normal(size=row_count) / 2).round(2)
    table.loc[::9, "a"] = np.nan
    return table.assign(count=rng.integers(1, 4, row_count))


@pytest.fixture(scope="module")
def table():
    return generate_mixed_table(1_200)


@pytest.fixture(scope="module")
def run(table):
    return mlcore.train(table, "amount", folds=2)


def test_ensemble_beats_members_on_new_rows(run):
    new_rows = generate_mixed_table(5_000, seed=1)
    matrix = run.pipeline[0].transform(new_rows)
    ensemble = run.pipeline[-1]

    def compute_mse(model):
        return np.mean((model.predict(matrix) - new_rows["amount"]) ** 2)

    assert isinstance(ensemble, VotingRegressor)
    assert compute_mse(ensemble) < min(map(compute_mse, ensemble.estimators_))


@pytest.mark.filterwarnings("ignore:lbfgs failed to converge")
def test_parallel_ensemble_fit_matches_sklearn(table):
    member_weights = ["splines=1", "network=2", "boosting=1"]
    run = mlcore.train(
        table, "amount", yes_if=">21", blend=member_weights, calibrate="none", folds=2
    )
    dataset = run.prepared_data.train_set
    sklearn_pipeline = clone(run.pipeline).fit(
        dataset.inputs, run.task.decode_target(dataset.y_true)
    )
    assert isinstance(run.pipeline[-1].estimator_, VotingClassifier)
    np.testing.assert_allclose(
        sklearn_pipeline.predict_proba(table), run.pipeline.predict_proba(table), 1e-4
    )
    assert (sklearn_pipeline.predict(table) == run.pipeline.predict(table)).all()


def test_explicit_ensemble_is_weighted_mean_of_members(table):
    preprocessing = {"imputer": "median", "scaler": "standard", "encoder": "onehot"}
    ensemble = mlcore.train(table, "amount", blend={"linear": 3, "tree": 1}, **preprocessing)
    linear, tree = (
        mlcore.train(table, "amount", models=model, **preprocessing) for model in ("linear", "tree")
    )
    for output in ("out_of_fold", "test_output"):
        expected = 0.75 * getattr(linear, output) + 0.25 * getattr(tree, output)
        np.testing.assert_allclose(getattr(ensemble, output), expected)


def test_fold_is_scored_with_weights_from_other_folds():
    rng = np.random.default_rng(0)
    prepared_data = mlcore.train(
        generate_mixed_table(2_500), "amount", models="linear", holdout=0
    ).prepared_data
    search = build_search(prepared_data)
    dataset = prepared_data.train_set
    folds = prepared_data.split.folds

    def build_cv_result(name, error_scales):
        """Return a CV result whose residuals have one of `error_scales` in each of five folds."""
        fold_results = [
            FoldResult(
                dataset.y_true[validation_indices]
                + scale * rng.normal(size=len(validation_indices)),
                np.zeros(1_000),
                None,
                0,
            )
            for (_, validation_indices), scale in zip(folds, error_scales, strict=True)
        ]
        base = search.base_trials[0]
        trial = replace(base, candidate=replace(base.candidate, model=name))
        return summarize_folds(search.model_builder, trial, fold_results, dataset, folds)

    # The second model has large residuals only in the first fold.
    members = [build_cv_result("linear", [1] * 5), build_cv_result("tree", [2] + [0.01] * 4)]
    ensemble = build_blend_result(CrossValidator(search.model_builder, dataset, folds), members, {})
    assert ensemble.trial.scores[0] == pytest.approx(members[1].trial.scores[0])
    assert len(ensemble.trial.candidate.members) == 2


def test_high_variance_single_model_does_not_replace_ensemble():
    def build_trial(*scores, model="linear"):
        return TrialResult("", Candidate(model, None, {}), scores=scores)

    ensemble = build_trial(0.8, 0.8, 0.8)
    stable_trial = build_trial(0.79, 0.79, 0.79)
    assert should_prefer_blend(ensemble, [stable_trial, build_trial(0.95, 0.75, 0.75)], 1)
    assert not should_prefer_blend(ensemble, [stable_trial, build_trial(0.81, 0.81, 0.81)], 1)
    assert not should_prefer_blend(ensemble, [stable_trial], -1)
    assert not should_prefer_blend(ensemble, [build_trial(0.82, 0.78, 0.81)], 1)
    assert should_prefer_blend(ensemble, [build_trial(0.82, 0.78, 0.81, model="network")], 1)
    assert not should_prefer_blend(ensemble, [build_trial(0.82, 0.81, 0.81, model="network")], 1)


def test_single_model_wins_when_correctly_specified():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(600, 4)), columns=list("abcd"))
    table["y"] = table @ [1, 2, 3, 4] + rng.normal(size=600) / 100
    assert mlcore.train(table, "y", keep=list("abcd")).best_trial.label == "Linear"


def test_leaderboard_reports_weights_and_linear_model_score_drop(run):
    leaderboard = build_leaderboard_table(run.leaderboard, run.task.metrics["rmse"]).set_index(
        "Model"
    )
    weight_percentages = (
        leaderboard[ENSEMBLE_WEIGHT_COLUMN][leaderboard[ENSEMBLE_WEIGHT_COLUMN] != ""]
        .str.rstrip("%")
        .astype(int)
    )
    assert len(weight_percentages) == len(run.pipeline[-1].estimators_)
    assert weight_percentages.sum() == pytest.approx(100, abs=2)
    linear = next(trial for trial in run.leaderboard if trial.label == "Linear")
    score_drop = run.task.metrics["rmse"].format_score(linear.mean - run.best_trial.mean)
    assert f"A plain linear model would give up {score_drop}." in describe_leaderboard(run)


def test_seed_and_resolved_plan_reproduce_ensemble(run, table):
    for rerun in (mlcore.train(table, "amount", folds=2), mlcore.train(table, plan=run.plan)):
        pd.testing.assert_frame_equal(rerun.predict(table), run.predict(table))
        assert rerun.plan == run.plan


def test_ensemble_supports_explanations(run, table):
    rows = table.head(5)
    shap_values = mlcore.contributions(run, rows)
    np.testing.assert_allclose(shap_values.sum(axis=1), run.predict(rows)["prediction"])
    curve = mlcore.dependence(run, "g").average
    test_inputs = run.prepared_data.test_set.inputs
    expected = [run.pipeline.predict(test_inputs.assign(g=value)).mean() for value in curve.index]
    np.testing.assert_allclose(curve, expected)
    assert set(mlcore.importance_views(run).unavailable_reasons) == {"coefficients", "impurity"}
    assert mlcore.prove(run).has_passed


def test_sample_weights_reach_all_members_through_calibrator(table):
    # Rows with near-zero sample weight have inverted labels.
    table = table.assign(high=table["amount"] > 21, weight=1.0).drop(columns="amount")
    mislabeled = table.assign(high=~table["high"], weight=1e-6)
    run = mlcore.train(
        pd.concat([table, mislabeled, mislabeled]),
        "high",
        weight="weight",
        repeats="keep",
        folds=2,
        calibrate="sigmoid",
        blend={"splines": 1, "network": 1, "boosting": 1},
        parameters={"boosting": {"pairs": 2, "max_bins": 15}, "network": {"alpha": 1}},
    )
    calibrated_estimator = run.pipeline[-1].estimator_.calibrated_classifiers_[0].estimator
    ensemble = calibrated_estimator.named_estimators_["model"]
    matrix = run.pipeline[0].transform(table)
    for member in ensemble.estimators_:
        assert roc_auc_score(table["high"], member.predict_proba(matrix)[:, 1]) > 0.85


@pytest.mark.parametrize("options", [{}, {"weight": "count", "yes_if": ">21"}])
def test_train_script_rebuilds_ensemble(table, options, tmp_path):
    table.to_csv(file := tmp_path / "table.csv", index=False)
    run = mlcore.train(
        file,
        "amount",
        folds=2,
        blend={"splines": 1, "network:bagged": 1, "boosting:pairs": 2},
        parameters=["network:bagged.bags=2", "boosting:pairs.pairs=3", "boosting.max_bins=15"],
        **options,
    )
    with patch_verification_process():
        bundle = mlcore.export(run, tmp_path / "bundle")
    rebuilt_path = tmp_path / "rebuilt.joblib"
    run_script(bundle / "train.py", file, "--out", rebuilt_path)
    model = joblib.load(rebuilt_path)
    assert len(unwrap_estimators(model[-1])) == 4
    np.testing.assert_allclose(
        run.task.compute_output(model, table), run.task.compute_output(run.model, table)
    )


def test_thorough_effort_adds_trials_and_resolves_to_quick():
    table = generate_mixed_table(200)
    quick_run, thorough_run = (
        mlcore.train(table, "amount", folds=2, effort=effort) for effort in ("quick", "thorough")
    )
    assert {trial.label for trial in quick_run.leaderboard} < {
        trial.label for trial in thorough_run.leaderboard
    }
    assert {trial.status for trial in thorough_run.leaderboard} == {"done"}
    assert thorough_run.plan.effort == "quick"
    boosting_candidates = [
        {trial.label: trial.candidate for trial in effort_run.leaderboard}["Boosting"]
        for effort_run in (quick_run, thorough_run)
    ]
    assert [candidate.parameters["bags"] for candidate in boosting_candidates] == [1, 5]


def test_unused_effort_is_reported(table):
    run = mlcore.train(table, "amount", models="linear", effort="thorough")
    assert "effort_unused" in [finding.code for finding in run.findings]


def test_incomplete_ensemble_is_reported(table):
    run = mlcore.train(table, "amount", blend={"linear": 1, "knn": 1}, weight="count")
    assert run.best_trial.label == "Linear"
    assert "blend_unfinished" in [finding.code for finding in run.findings]


def test_large_table_uses_fewer_folds_by_default():
    table = mlcore.read_table(generate_mixed_table(140_000))
    subsampled, full, explicit_model = (
        prepare_data(table, mlcore.Plan(target="amount", **options))
        for options in ({}, {"thin_folds": False}, {"models": "linear"})
    )
    assert [
        len(prepared_data.split.folds) for prepared_data in (subsampled, full, explicit_model)
    ] == [3, 5, 5]
    assert "3 of 5 folds, each fitted on 50,000 rows" in subsampled.findings[-1].message
    for train_indices, validation_indices in subsampled.split.folds:
        assert not np.isin(validation_indices, train_indices).any()
    assert len(subsampled.train_set) == len(full.train_set) == 105_000


def test_zero_holdout_uses_full_folds_and_ranking_validates_all_rows():
    table = mlcore.read_table(generate_mixed_table(70_000))
    regression, ranking = (
        prepare_data(table, mlcore.Plan(target="amount", holdout=0, **options))
        for options in ({}, {"yes_if": ">21", "top_k": 100})
    )
    assert [len(train_indices) for train_indices, _ in regression.split.folds] == [56_000] * 3
    assert len(ranking.split.out_of_fold_indices) == 70_000


@pytest.mark.parametrize("ranges", [{}, {"linear.alpha": "1..9"}, {"scaler": "robust|minmax"}])
def test_search_preserves_ensemble_members(table, ranges):
    options = {"search": "random", "trials": 3, "folds": 2, "ranges": ranges}
    run = mlcore.train(table, "amount", blend={"linear": 1, "tree:small": 3}, **options)
    assert run.plan.blend == {"linear": 1, "tree:small": 3}


def test_model_variant_inherits_base_model_ranges(table):
    options = {"ranges": "tree.min_samples_leaf=7|8", "parameters": "tree.max_depth=2"}
    run = mlcore.train(table, "amount", models="tree:small", search="grid", folds=2, **options)
    trial_parameters = [trial.candidate.parameters for trial in run.model_selection.trials]
    assert {
        (parameters["max_depth"], parameters["min_samples_leaf"]) for parameters in trial_parameters
    } == {(2, 7), (2, 8)}
    assert set(mlcore.compare_preprocessing(run)["model"]) >= {"Decision tree (small)"}


def test_bagging_respects_sample_weights(table):
    mislabeled = table.assign(amount=100, weight=1e-6)
    combined = pd.concat([table.assign(weight=1.0), mislabeled])
    options = {"models": "network", "parameters": "network.bags=2", "folds": 2, "repeats": "keep"}
    run = mlcore.train(combined, "amount", weight="weight", **options)
    assert run.predict(table)["prediction"].mean() == pytest.approx(table["amount"].mean(), abs=1)


def test_learning_curve_cached_scores_match_ensemble_refit(monkeypatch):
    run = mlcore.train(generate_mixed_table(600), "amount", folds=2)
    assert run.best_trial.candidate.members and learning_curve._get_full_size_scores(run)
    cached_scores = mlcore.learning_curve(run).points["validation"]
    monkeypatch.setattr(learning_curve, "_get_full_size_scores", lambda *_: [])
    np.testing.assert_allclose(
        cached_scores, mlcore.learning_curve(replace(run)).points["validation"]
    )


def test_refit_with_invalid_test_rows_is_rejected(table, tmp_path):
    table = table.assign(side=["train"] * 1_199 + ["test"])
    table.loc[1_199, "amount"] = -5
    options = {"models": "boosting", "parameters": "boosting.loss=poisson", "split_column": "side"}
    with pytest.raises(mlcore.InputError, match="without 'refit'"):
        mlcore.export(mlcore.train(table, "amount", **options), tmp_path / "bundle", refit=True)
