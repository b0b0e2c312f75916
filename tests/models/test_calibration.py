import numpy as np
import pandas as pd
import pytest

import mlcore

BALANCED_OPTIONS = {"models": "linear", "parameters": "linear.class_weight=balanced"}


def generate_table(row_count, seed=0):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame({"x": rng.normal(size=row_count), "day": np.sort(rng.random(row_count))})
    probability = 1 / (1 + np.exp(2 - 1.2 * table["x"]))
    return table.assign(
        shop=np.arange(row_count) // 4, y=rng.random(row_count) < probability
    ), probability


@pytest.mark.parametrize("split", [{}, {"group": "shop"}, {"time": "day"}])
def test_inflated_probabilities_are_calibrated(split):
    table, probability = generate_table(3_000)
    uncalibrated, calibrated = (
        mlcore.train(table, "y", features="x", calibrate=method, **BALANCED_OPTIONS, **split)
        for method in ("none", "auto")
    )
    assert calibrated.plan.calibrate == "sigmoid"
    assert (uncalibrated.predict(table)["probability_True"] - probability).abs().mean() > 0.2
    assert (calibrated.predict(table)["probability_True"] - probability).abs().mean() < 0.03
    # The threshold is tuned on calibrated probabilities, so the selection rate is preserved.
    assert calibrated.predict(table)["prediction"].mean() == pytest.approx(
        table["y"].mean(), abs=0.04
    )
    pd.testing.assert_frame_equal(
        mlcore.train(table, plan=calibrated.plan).predict(table), calibrated.predict(table)
    )


def test_well_calibrated_model_skips_calibration():
    assert (
        mlcore.train(generate_table(3_000)[0], "y", features="x", models="linear").plan.calibrate
        == "none"
    )


def test_multiclass_probabilities_are_calibrated():
    table = mlcore.sample("phone_plans", 1_200)
    uncalibrated, calibrated = (
        mlcore.train(table, "plan", models="knn", calibrate=method) for method in ("none", "auto")
    )
    assert calibrated.score.model < uncalibrated.score.model / 2


def test_uninformative_model_skips_calibration():
    table = generate_table(1_500)[0]
    table["y"] = np.random.default_rng(1).permutation(table["y"])
    run = mlcore.train(table, "y", features="x", **BALANCED_OPTIONS)
    assert run.plan.calibrate == "none"
    assert run.predict(table)["prediction"].any()


@pytest.mark.parametrize("split", [{}, {"time": "day"}])
def test_saturated_probabilities_do_not_flatten_calibration(split):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"x": rng.normal(size=3_000), "day": np.arange(3_000)})
    probability = 1 / (1 + np.exp(-2 * table["x"]))
    table["y"] = rng.random(3_000) < probability
    run = mlcore.train(table, "y", features="x", models="knn", calibrate="sigmoid", **split)
    calibrated = run.predict(table)["probability_True"]
    # A flat calibration curve would map 1 and 4 positive neighbors of 5 to the same
    # probability, and the correlation would be 0.77.
    assert calibrated.corr(probability) > 0.83
