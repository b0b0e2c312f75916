"""Compare scores with published results and with independent implementations."""

import numpy as np
import pandas as pd
import pytest

import mlcore
from tests.training.tables import train_small_model


def train_on_reference_data(shared, name, target, **options):
    return train_small_model(
        shared / "known" / f"{name}.csv", target, split_column="split", **options
    )


def test_bank_churn_roc_auc_matches_reference(shared):
    preprocessing = {"imputer": "median", "scaler": "standard", "encoder": "onehot"}
    run = train_on_reference_data(shared, "bank_churn", "churn", **preprocessing)
    assert run.scores["roc_auc"].model == pytest.approx(0.801, abs=5e-4)


@pytest.mark.parametrize(
    ("model", "scaler", "accuracy"),
    [
        ("linear", "none", 0.741),
        ("linear", "standard", 0.741),
        ("knn", "none", 0.613),
        ("knn", "standard", 0.706),
    ],
)
def test_wine_accuracy_matches_reference(shared, model, scaler, accuracy):
    uncalibrated_options = {"threshold": 0.5, "calibrate": "none"}
    run = train_on_reference_data(
        shared, "wine_poor", "poor", models=[model], scaler=scaler, **uncalibrated_options
    )
    assert run.scores["accuracy"].model == pytest.approx(accuracy, abs=6e-4)


@pytest.fixture(scope="module")
def subscribers(shared):
    return pd.read_csv(shared / "known" / "subscribers.csv")


def test_subscribers_regression_matches_reference(subscribers):
    features = ["household_size", "satisfaction", "readings", "region"]
    run = train_small_model(subscribers, "mean_use", features=features, split_column="split")
    mae = run.scores["mae"]
    assert mlcore.report(run)["rows"] == {"train": 883, "test": 377}
    assert mae.model == pytest.approx(4.1275, abs=5e-4)
    assert round(mae.baseline, 4) == 5.2165
    assert mae.baseline_name == "always saying the training median"


def test_subscribers_classification_matches_reference(subscribers):
    run = mlcore.train(
        subscribers, "suspicious", drop=["region"], threshold=0.5, split_column="split"
    )
    assert len(run.prepared_data.split.train_indices) == 883
    assert len(run.prepared_data.split.test_indices) == 377
    assert len(run.features) == 9
    assert run.scores["accuracy"].baseline == pytest.approx(0.7533, abs=5e-5)
    assert run.scores["accuracy"].model >= 0.85


def test_subscribers_clustering_matches_reference(subscribers):
    features = subscribers.columns.drop(["subscriber_id", "region", "suspicious", "split"])
    score = mlcore.train(subscribers, features=features, clusters=4, split_column="split").score
    assert 2.155 <= score.model <= 2.2
    assert score.baseline == pytest.approx(2.77, abs=0.05)


def test_subscribers_ranking_matches_reference(subscribers):
    score = mlcore.train(
        subscribers, "suspicious", top_k=100, heuristic="mean_use", split_column="split"
    ).score
    assert (score.heuristic, round(score.baseline, 1), score.best) == (30, 24.7, 93)
    assert score.model >= 71


def test_compas_error_rates_match_reference(shared):
    table = pd.read_csv(shared / "suite" / "compas_two_years.csv")
    rates = mlcore.group_rates(table["two_year_recid"], table["decile_score"] >= 5, table["race"])
    actual = rates.loc[["African-American", "Caucasian"], ["fpr", "fnr"]]
    np.testing.assert_allclose(actual, [[0.448, 0.280], [0.235, 0.477]], atol=6e-4)


def test_diabetes_top_features_are_s5_and_bmi():
    run = train_small_model(
        mlcore.sample("diabetes"), "progression", models=["random_forest"], folds=2
    )
    assert set(mlcore.importance(run)["column"][:2]) == {"s5", "bmi"}


def test_mean_imputer_uses_only_training_rows():
    frame = pd.DataFrame(
        {
            "x": [10, 20, 30, None, 100, 200, None],
            "y": [1.5, 2.1, 2.9, 2.4, 9.1, 20.3, 2.2],
            "split": ["train"] * 4 + ["test"] * 3,
        }
    )
    run = train_small_model(frame, split_column="split", imputer="mean", scaler="none")
    assert run.pipeline[:-1].transform(frame)[[3, 6], 0].tolist() == [20, 20]
