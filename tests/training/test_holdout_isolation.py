"""Tests that the test set never affects the fit, and that random targets score at chance."""

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics
from sklearn.base import clone
from sklearn.linear_model import Ridge

import mlcore
from tests.training.tables import (
    SUPERVISED_TASK_NAMES,
    add_split_column,
    generate_customer_table,
    get_findings_by_code,
    prepare_from_options,
    train_small_model,
)

Z_SCORE_95 = 1.96  # Normal quantile of a two-sided 95% interval.


@pytest.mark.parametrize("task", SUPERVISED_TASK_NAMES)
def test_perturbing_test_set_does_not_change_fit(task):
    frame = add_split_column(generate_customer_table(task))
    test_mask = frame["split"] == "test"
    perturbed = frame.copy()
    perturbed.loc[test_mask] = add_split_column(generate_customer_table(task, seed=1))[test_mask]
    perturbed.loc[test_mask, "income"] *= 100
    perturbed.loc[test_mask, "city"] = "Elsewhere"
    options = {"models": ["linear", "boosting"], "encoder": "target", "split_column": "split"}
    first = train_small_model(frame, **options)
    second = train_small_model(perturbed, **options)
    assert first.plan == second.plan
    assert [trial.scores for trial in first.leaderboard] == [
        trial.scores for trial in second.leaderboard
    ]
    pd.testing.assert_frame_equal(first.predict(frame), second.predict(frame), check_exact=True)
    assert first.scores != second.scores


def test_test_set_label_does_not_change_task():
    frame = add_split_column(generate_customer_table())
    frame.loc[3, "y"] = "maybe"
    with pytest.raises(mlcore.InputError, match="3 distinct values"):
        train_small_model(frame, split_column="split")


def test_grouped_near_duplicates_score_at_chance():
    rng = np.random.default_rng(0)
    person = np.repeat(np.arange(200), 6)
    frame = pd.DataFrame(rng.normal(size=(200, 4))[person] + rng.normal(0, 0.01, (1200, 4)))
    frame = frame.assign(person=person, y=rng.integers(0, 2, 200)[person])
    assert train_small_model(frame, models=["knn"], drop=["person"]).scores["roc_auc"].model > 0.85
    run = train_small_model(frame, models=["knn"], group="person")
    score = run.scores["roc_auc"]
    split = run.prepared_data.split
    assert score.low < 0.5 < score.high
    assert score.high - score.low > 0.25  # The sample size is 50 groups, not 300 rows.
    assert run.leaderboard[0].mean == pytest.approx(0.5, abs=0.12)
    assert get_findings_by_code(run, "no_signal")
    train_groups = person[split.train_indices]
    assert not set(train_groups) & set(person[split.test_indices])
    assert not any(
        set(train_groups[train_indices]) & set(train_groups[validation_indices])
        for train_indices, validation_indices in split.folds
    )


def test_time_split_never_trains_on_future_rows():
    frame = generate_customer_table("regression", 400)
    run = train_small_model(frame, time="joined", encoder="target")
    split = run.prepared_data.split
    dates = frame["joined"].iloc[split.train_indices]
    assert dates.max() < frame["joined"].iloc[split.test_indices].min()
    assert all(
        dates.iloc[train_indices].max() < dates.iloc[validation_indices].min()
        for train_indices, validation_indices in split.folds
    )

    future_mask = frame["joined"] > dates.iloc[split.folds[0][1]].max()
    perturbed = frame.assign(y=frame["y"].mask(future_mask, -frame["y"]))
    perturbed_run = train_small_model(perturbed, time="joined", encoder="target")
    assert perturbed_run.leaderboard[0].scores[0] == run.leaderboard[0].scores[0]
    assert perturbed_run.leaderboard[0].scores[1] != run.leaderboard[0].scores[1]


def test_target_encoding_finds_no_signal_in_random_target():
    rng = np.random.default_rng(0)
    shops = [f"s{code}" for code in rng.integers(0, 2000, 6000)]
    frame = pd.DataFrame({"shop": shops, "x": rng.random(6000), "y": rng.integers(0, 2, 6000)})
    run = train_small_model(frame, encoder="target", keep=["shop"])
    assert run.scores["roc_auc"].model == pytest.approx(0.5, abs=0.04)
    assert run.leaderboard[0].mean == pytest.approx(0.5, abs=0.04)
    assert run.scores["log_loss"].model == pytest.approx(np.log(2), abs=0.005)
    assert get_findings_by_code(run, "no_signal")


def test_fold_scores_match_pipeline_fitted_per_fold():
    frame = generate_customer_table("regression")
    run = train_small_model(frame, imputer="mean", encoder="target")
    training = frame.iloc[run.prepared_data.split.train_indices]
    expected = []
    for fold in run.prepared_data.split.folds:
        train_rows, validation_rows = (training.iloc[indices] for indices in fold)
        y_pred = clone(run.pipeline).fit(train_rows, train_rows["y"]).predict(validation_rows)
        expected.append(metrics.root_mean_squared_error(validation_rows["y"], y_pred))
    assert run.leaderboard[0].scores == pytest.approx(expected)


def test_sample_weights_apply_to_fit_scores_and_baseline():
    frame = add_split_column(generate_customer_table("regression")).assign(
        w=lambda table: np.exp(table["noise"])
    )
    options = {"features": ["income"], "scaler": "none", "parameters": ["linear.alpha=1e-6"]}
    run = train_small_model(frame, weight="w", split_column="split", **options)
    train, test = (frame[frame["split"] == split_name] for split_name in ("train", "test"))
    model = Ridge(1e-6).fit(train[["income"]], train["y"], train["w"])
    expected = model.predict(test[["income"]])
    np.testing.assert_allclose(run.predict(test)["prediction"], expected)
    mean = np.full(len(test), np.average(train["y"], weights=train["w"]))
    errors = [
        metrics.root_mean_squared_error(test["y"], y_pred, sample_weight=test["w"])
        for y_pred in (expected, mean)
    ]
    assert [run.scores["rmse"].model, run.scores["rmse"].baseline] == pytest.approx(errors)


@pytest.mark.parametrize("model", ["linear", "tree", "extra_trees", "boosting", "svm", "mlp"])
def test_sample_weights_affect_each_model(model):
    frame = generate_customer_table().assign(w=lambda table: np.where(table["y"] == "yes", 20, 1))
    runs = [
        train_small_model(frame, models=[model], folds=2, features=["noise"], weight=weight_column)
        for weight_column in (None, "w")
    ]
    unweighted, weighted = (run.predict(frame)["probability_yes"].mean() for run in runs)
    assert weighted > unweighted + 0.2


def test_test_set_weights_do_not_change_model():
    frame = add_split_column(generate_customer_table()).assign(w=1.0)
    reweighted = frame.assign(w=np.where(frame["split"] == "test", 1000, 1))
    first, second = (
        train_small_model(table, weight="w", split_column="split") for table in (frame, reweighted)
    )
    pd.testing.assert_frame_equal(first.predict(frame), second.predict(frame))


def test_accuracy_interval_matches_binomial_width():
    score = train_small_model(generate_customer_table(rows=2000)).scores["accuracy"]
    expected_width = 2 * Z_SCORE_95 * np.sqrt(score.model * (1 - score.model) / 500)
    assert score.low < score.model < score.high
    assert score.high - score.low == pytest.approx(expected_width, rel=0.15)


def test_zero_holdout_reports_optimistic_scores():
    run = train_small_model(generate_customer_table(), holdout=0)
    assert (len(run.prepared_data.split.test_indices), run.scores["roc_auc"].rows) == (0, 240)
    assert get_findings_by_code(run, "optimistic")


def test_unused_column_does_not_hide_duplicates():
    duplicated = pd.concat(
        [generate_customer_table().assign(batch="a"), generate_customer_table().assign(batch="b")]
    )
    options = {"features": ["income", "noise"], "models": ["knn"]}
    assert (
        train_small_model(duplicated, **options).scores
        == train_small_model(generate_customer_table(), **options).scores
    )


def test_unequal_groups_approximate_holdout_fraction():
    frame = generate_customer_table(rows=400).assign(shop=np.minimum(np.arange(400) // 4, 40))
    test_fractions = [
        len(prepare_from_options(frame, group="shop", seed=seed).split.test_indices) / 400
        for seed in range(8)
    ]
    assert test_fractions == pytest.approx([0.25] * 8, abs=0.1)


@pytest.mark.parametrize("seed", range(10))
def test_few_confident_errors_do_not_hide_signal(seed):
    rng = np.random.default_rng(seed)
    labels = rng.integers(3, size=150)
    frame = pd.DataFrame(
        {"x": labels + rng.normal(0, 0.35, 150), "noise": rng.random(150), "y": labels}
    )
    assert train_small_model(frame, features=["x", "noise"]).score.beats_baseline
