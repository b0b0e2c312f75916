import numpy as np
import pandas as pd
import pytest

import mlcore


def get_reported_findings(run, code):
    return [finding for finding in mlcore.report(run)["findings"] if finding["code"] == code]


def test_planted_slice_and_proxy_are_detected(attrition_run_and_rows):
    run, test_rows = attrition_run_and_rows
    [weak_slice] = get_reported_findings(run, "weak_slice")
    [proxy_finding] = get_reported_findings(run, "proxy")
    depot_rows = test_rows[test_rows["department"] == "Depot"]
    assert "'department' is 'Depot'" in weak_slice["message"]
    assert weak_slice["evidence"]["error"] == pytest.approx(
        (depot_rows["prediction"] != depot_rows["left"]).mean()
    )
    assert proxy_finding["columns"] == ["gender", "contract"]
    # The part-time rate is 72% for women and 8% for men.
    assert proxy_finding["evidence"]["auc"] == pytest.approx(0.5 + (0.72 - 0.08) / 2, abs=0.04)


def test_regression_slice_search_finds_two_column_slice():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"x": rng.normal(size=4_000), "age": rng.integers(20, 70, 4_000)})
    table["shop"] = rng.choice(list("abcd"), 4_000)
    noisy_mask = (table["shop"] == "c") & (table["age"] > 49)
    table["y"] = 3 * table["x"] + np.where(noisy_mask, 4, 1) * rng.normal(size=4_000)
    [weak_slice] = mlcore.weak_slices(mlcore.train(table, "y", models="linear", folds=2)).slices
    assert weak_slice.confirmed
    assert set(weak_slice.columns) == {"shop", "age"}


@pytest.mark.parametrize(("name", "target"), [("bank_churn", "churn"), ("house_prices", "price")])
def test_irreducible_error_confirms_no_slice(name, target):
    runs = [
        mlcore.train(mlcore.sample(name, 1_500, seed), target, models="boosting", folds=2)
        for seed in range(5)
    ]
    assert not any(
        error_slice.confirmed for run in runs for error_slice in mlcore.weak_slices(run).slices
    )


def test_error_by_sorts_descending_and_flags_small_groups(attrition_run_and_rows):
    run, test_rows = attrition_run_and_rows
    expected = (
        (test_rows["prediction"] != test_rows["left"]).groupby(test_rows["department"]).mean()
    )
    table = mlcore.error_by(run, "department")
    assert list(table.index) == list(expected.sort_values(ascending=False).index)
    assert table["error"].to_dict() == pytest.approx(expected.to_dict())
    small_run = mlcore.train(
        mlcore.sample("staff_attrition", 200), "left", models="linear", folds=2
    )
    assert mlcore.error_by(small_run, "department")["few"].all() and not table["few"].any()


def test_zeros_of_sparse_column_confirm_no_slice():
    rng = np.random.default_rng(0)
    x = rng.normal(size=8_000)
    gain = rng.uniform(1, 100, 8_000) * (rng.random(8_000) < 0.09)
    log_odds = 2 * x - 1 + np.select([gain > 50, gain > 0], [9, -9])
    table = pd.DataFrame({"x": x, "gain": gain, "y": log_odds + rng.logistic(size=8_000) > 0})
    run = mlcore.train(table, "y", models="boosting", folds=2, calibrate="none")
    assert not [
        error_slice.text for error_slice in mlcore.weak_slices(run).slices if error_slice.confirmed
    ]


def test_single_column_slice_is_formatted_as_range():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"x": rng.normal(size=3_000), "size": rng.integers(1, 10, 3_000)})
    noise = np.where(table["size"].between(4, 5), 4, 1) * rng.normal(size=3_000)
    run = mlcore.train(table.assign(y=3 * table["x"] + noise), "y", models="linear", folds=2)
    assert mlcore.weak_slices(run).slices[0].text == "'size' is over 3 and at most 5"
