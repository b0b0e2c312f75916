import numpy as np
import pandas as pd
import pytest

import mlcore
from mlcore.analysis.inspection.what_if import build_typical_row, find_out_of_range_values
from mlcore.analysis.inspection.what_if_prediction import predict_what_if
from mlcore.reporting.text.predictions import describe_batch_contributions

Z_SCORE_90 = 1.645  # Normal quantile of a two-sided 90% interval.


def test_typical_row_and_out_of_range_detection(churn_run):
    row = build_typical_row(churn_run)
    train_inputs = churn_run.prepared_data.train_set.inputs
    assert (row["segment"], row["age"]) == (
        "Bireysel",
        pytest.approx(train_inputs["age"].median(), abs=0.5),
    )
    assert find_out_of_range_values(churn_run, row) == {}
    assert find_out_of_range_values(churn_run, row | {"age": 200, "balance": None}) == {
        "age": (18, train_inputs["age"].max())
    }
    [reason] = describe_batch_contributions(
        churn_run, churn_run.read(pd.DataFrame([row | {"complaints": 6}])).frame
    )
    assert reason.startswith("'complaints' at 6 raises")


def test_typical_row_is_missing_in_mostly_missing_columns():
    table = mlcore.sample("house_prices", 300)
    present_mask = np.arange(300) % 10 == 0
    table = table.assign(
        pool=np.where(present_mask, "good", None), depth=np.where(present_mask, table.index, np.nan)
    )
    row = build_typical_row(
        mlcore.train(table, "price", models="linear", keep=["pool", "depth"], folds=2)
    )
    assert [name for name, value in row.items() if value is None] == ["pool", "depth"]


def test_what_if_conditions_on_unspecified_columns():
    rng = np.random.default_rng(0)
    area, view = rng.normal(size=(2, 2_000))
    table = pd.DataFrame({"area": area, "cellar": area + rng.normal(0, 0.2, 2_000), "view": view})
    table["price"] = 100 + table @ [10, 10, 5] + rng.normal(size=2_000)
    run = mlcore.train(table, "price", models="linear")
    partial_result, _ = predict_what_if(run, (("area", 1.5),))
    assert partial_result["prediction"] == pytest.approx(130, abs=3)
    expected_std = np.sqrt(2**2 + 5**2 + 1)  # Terms: cellar, view and noise.
    assert partial_result["high"] - partial_result["low"] == pytest.approx(
        2 * Z_SCORE_90 * expected_std, rel=0.25
    )
    full_result, _ = predict_what_if(run, (("area", 1.5), ("cellar", 0.0), ("view", 0.0)))
    assert (
        full_result["prediction"] == pytest.approx(115, abs=0.5)
        and full_result["high"] - full_result["low"] < 4
    )
