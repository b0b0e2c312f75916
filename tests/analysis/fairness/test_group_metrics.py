import numpy as np
import pandas as pd
import pytest
from fairlearn import metrics
from fairlearn.metrics import MetricFrame
from scipy.stats import binomtest
from sklearn.metrics import recall_score, roc_auc_score

import mlcore
from tests.training.tables import generate_customer_table, train_small_model

RATES = {
    "selection_rate": metrics.selection_rate,
    "fpr": metrics.false_positive_rate,
    "fnr": metrics.false_negative_rate,
}


@pytest.mark.parametrize("weighted", [False, True])
def test_group_rates_match_fairlearn(weighted):
    rng = np.random.default_rng(0)
    y_true, y_pred = rng.integers(0, 2, (2, 300))
    groups = rng.choice(list("abc"), 300)
    weights = rng.random(300) if weighted else None
    expected = MetricFrame(
        metrics=RATES,
        y_true=y_true,
        y_pred=y_pred,
        sensitive_features=groups,
        sample_params={name: {"sample_weight": weights} for name in RATES},
    ).by_group
    rates = mlcore.group_rates(y_true, y_pred, groups, weights)
    np.testing.assert_allclose(rates.loc[expected.index, list(RATES)], expected)


def test_missing_values_form_group_and_undefined_rate_is_nan():
    rates = mlcore.group_rates([1, 1, 0, 1], [1, 0, 1, 1], ["a", "a", None, None])
    assert rates["n"].to_dict() == {"a": 2, "(missing)": 2}
    assert np.isnan(rates.loc["a", "fpr"])
    assert rates.loc["a", "fnr"] == 0.5


@pytest.mark.parametrize("flagged_count", [0, 7, 20])
def test_rate_interval_matches_wilson_interval(flagged_count):
    rates = mlcore.group_rates([0] * 20, np.arange(20) < flagged_count, ["a"] * 20)
    expected = binomtest(flagged_count, 20).proportion_ci(method="wilson")
    assert rates.loc["a", ["fpr_low", "fpr_high"]].tolist() == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize(
    ("y_pred", "error_pattern"), [([0.3, 0.8], "only 0 and 1"), ([1], "length")]
)
def test_group_rates_rejects_invalid_predictions(y_pred, error_pattern):
    with pytest.raises(mlcore.InputError, match=error_pattern):
        mlcore.group_rates([0, 1], y_pred, ["a", "b"])


def test_regression_mae_and_bias_by_sensitive_column():
    frame = generate_customer_table("regression")
    run = train_small_model(frame, sensitive=["city"], where=["income>40"])
    test_rows = frame.iloc[run.prepared_data.split.test_indices]
    error = run.predict(test_rows)["prediction"] - test_rows["y"]
    city = test_rows["city"].fillna("(missing)")
    table = mlcore.fairness(run, "city")
    assert "city" not in run.features
    assert table["bias"].to_dict() == pytest.approx(error.groupby(city).mean().to_dict())
    assert table["mae"].to_dict() == pytest.approx(error.abs().groupby(city).mean().to_dict())


def test_group_rates_rejects_negative_weights():
    with pytest.raises(mlcore.InputError, match="weights"):
        mlcore.group_rates([1, 0], [1, 0], ["a", "a"], [-1, 2])


def test_intersectional_group_metrics_match_fairlearn(attrition_run_and_rows):
    run, test_rows = attrition_run_and_rows
    y_true = test_rows["left"] == "yes"
    sensitive_features = test_rows[["gender", "contract"]]
    group_metrics = mlcore.fairness(run, "gender", crossed="contract")
    for name, metric, predictions in (
        ("auc", roc_auc_score, test_rows["probability_yes"]),
        (
            "fnr",
            lambda labels, outputs: 1 - recall_score(labels, outputs),
            test_rows["prediction"] == "yes",
        ),
        (
            "calibration",
            lambda labels, outputs: np.mean(outputs - labels),
            test_rows["probability_yes"],
        ),
    ):
        expected = MetricFrame(
            metrics=metric, y_true=y_true, y_pred=predictions, sensitive_features=sensitive_features
        ).by_group
        assert group_metrics[name].to_dict() == pytest.approx(
            {" × ".join(key): value for key, value in expected.items()}
        )
    assert (
        (group_metrics["auc_low"] < group_metrics["auc"])
        & (group_metrics["auc"] < group_metrics["auc_high"])
    ).all()


def test_group_rates_match_published_compas_rates(shared):
    table = pd.read_csv(shared / "suite" / "compas_two_years.csv")
    rates = mlcore.group_rates(table["two_year_recid"], table["decile_score"] >= 5, table["race"])
    error_rates = rates.loc[["African-American", "Caucasian"], ["fpr", "fnr"]].round(3)
    assert error_rates.to_numpy().tolist() == [[0.448, 0.280], [0.235, 0.477]]
