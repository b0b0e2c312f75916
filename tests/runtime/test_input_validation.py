"""Check that rows with missing or unseen values get no overconfident prediction."""

import json

import numpy as np
import pandas as pd
import pytest

import mlcore
from mlcore.runtime import prediction_intervals
from mlcore.runtime.outputs import predict_table
from tests.helpers.bundles import predict_with_bundle
from tests.helpers.scripts import patch_verification_process

FEATURE_NAMES = ["size", "rooms", "smoker", "insured", "since"]


def build_cost_table(row_count, seed):
    rng = np.random.default_rng(seed)
    size = rng.normal(size=row_count)
    days = rng.integers(0, 700, row_count)
    table = pd.DataFrame(
        {
            "size": size,
            "rooms": np.round(4 + size + rng.normal(0, 0.5, row_count)).astype(int),
            "smoker": rng.choice(["yes", "no"], row_count, p=[0.3, 0.7]),
            "insured": rng.random(row_count) < 0.5,
            "since": pd.Timestamp("2020", tz="Europe/Berlin") + pd.to_timedelta(days, unit="D"),
        }
    )
    signal = 5 * size + 3 * table["rooms"] + 20 * (table["smoker"] == "yes")
    return table.assign(cost=signal + 3 * table["insured"] + rng.normal(size=row_count))


def export_bundle(run, directory):
    with patch_verification_process():
        return mlcore.export(run, directory)


def binarize_cost(table):
    return table.assign(cost=table["cost"] > 27)


@pytest.fixture(scope="module")
def regression_run():
    return mlcore.train(build_cost_table(1_500, 0), "cost", models="linear")


@pytest.fixture(scope="module")
def classification_run():
    return mlcore.train(binarize_cost(build_cost_table(1_500, 0)), "cost", models="linear")


@pytest.mark.parametrize(
    "invalid_values",
    [
        {"smoker": None},
        {"smoker": "sometimes"},
        {"size": None, "rooms": None},
        dict.fromkeys(FEATURE_NAMES),
    ],
)
def test_interval_keeps_90_percent_coverage_on_invalid_inputs(regression_run, invalid_values):
    new_rows = build_cost_table(2_000, 1)
    predicted = regression_run.predict(new_rows.assign(**invalid_values))
    assert new_rows["cost"].between(predicted["low"], predicted["high"]).mean() > 0.89
    assert predicted["prediction"].between(predicted["low"], predicted["high"]).all()


def test_missing_value_widens_interval_by_feature_effect_and_keeps_prediction(regression_run):
    new_rows = build_cost_table(200, 1)

    def compute_mean_width(rows):
        predicted = regression_run.predict(rows)
        pipeline_predictions = regression_run.pipeline.predict(regression_run.read(rows).frame)
        np.testing.assert_allclose(predicted["prediction"], pipeline_predictions)
        return (predicted["high"] - predicted["low"]).mean()

    complete_width = compute_mean_width(new_rows)
    assert compute_mean_width(new_rows.assign(since=None)) == pytest.approx(complete_width, abs=1)
    assert compute_mean_width(new_rows.assign(insured=None)) == pytest.approx(
        complete_width + 3, abs=0.3
    )
    assert compute_mean_width(new_rows.assign(smoker=None)) == pytest.approx(
        complete_width + 20, abs=0.5
    )


def test_extrapolated_interval_covers_linear_and_constant_trends(regression_run):
    row = build_cost_table(1, 1)
    largest = np.ceil(10 * regression_run.prepared_data.train_set.inputs["size"].max()) / 10
    extrapolated, boundary = (
        regression_run.predict(row.assign(size=size)).iloc[0] for size in (30.0, largest)
    )
    assert extrapolated["prediction"] - boundary["prediction"] == pytest.approx(
        5 * (30 - largest), rel=0.05
    )
    assert (
        extrapolated["low"] == pytest.approx(boundary["low"])
        and extrapolated["high"] > extrapolated["prediction"]
    )


def test_mostly_empty_row_gets_pipeline_probability_and_caution(classification_run):
    new_rows = binarize_cost(build_cost_table(400, 1))
    sparse = new_rows.assign(size=None, rooms=None, since=None)
    inputs = classification_run.read(sparse).frame
    expected = classification_run.pipeline.predict_proba(inputs)[:, 1]
    np.testing.assert_array_equal(classification_run.predict(sparse)["probability_True"], expected)
    assert "most inputs are empty" in classification_run.cautions(sparse)[0]
    mixed_rows = pd.concat([new_rows.head(50), sparse.head(7)])
    assert mlcore.new_scores(classification_run, mixed_rows).unscored_row_count == 7


def test_missing_dominant_feature_gets_pipeline_probability_and_caution():
    table = build_cost_table(1_500, 0).eval("large = size > -0.3").drop(columns=["rooms", "cost"])
    run = mlcore.train(table, "large", keep="size", models="tree")
    new_rows = table.head(50).assign(size=None)
    predicted = run.predict(new_rows, cautions=True)
    expected = run.pipeline.predict_proba(run.read(new_rows).frame)[:, 1]
    np.testing.assert_array_equal(predicted["probability_True"], expected)
    assert set(predicted["caution"]) == {"empty"}


def test_rare_missing_training_values_do_not_cause_overconfidence():
    table = binarize_cost(build_cost_table(1_500, 0))
    unlikely_positives = table[table["cost"]].nsmallest(3, "size").index
    table.loc[unlikely_positives, "rooms"] = None
    run = mlcore.train(table, "cost", models="linear", indicators=True, holdout=0)
    new_rows = binarize_cost(build_cost_table(1_000, 1))
    probabilities = run.predict(new_rows.assign(rooms=None))["probability_True"]
    assert probabilities.mean() == pytest.approx(new_rows["cost"].mean(), abs=0.03)


def test_nullable_integers_accept_fractional_imputation_samples(regression_run):
    new_rows = build_cost_table(2, 1).assign(size=pd.array([1, None], "Int64"))
    assert regression_run.predict(new_rows).equals(
        regression_run.predict(new_rows.astype({"size": float}))
    )


def test_rare_missing_training_values_still_raise_empty_caution():
    table = build_cost_table(1_500, 0)
    table.loc[:3, "size"] = None
    run = mlcore.train(table, "cost", models="linear")
    new_rows = build_cost_table(2, 1).assign(size=[0, None])
    assert run.prepared_data.train_set.inputs["size"].hasnans
    predicted = run.predict(new_rows, cautions=True)
    complete_width, missing_width = predicted["high"] - predicted["low"]
    assert list(predicted["caution"]) == ["", "empty"] and missing_width > 3 * complete_width


def test_common_missing_values_leave_predictions_unchanged():
    table = build_cost_table(1_500, 0)
    table.loc[::5, "size"] = None
    run = mlcore.train(table, "cost", models="boosting", folds=2)
    expected = predict_table(run.model, run.read(table).frame, run.task.get_prediction_metadata())
    missing_mask = table["size"].isna()
    np.testing.assert_allclose(run.predict(table)[missing_mask], expected[missing_mask])


@pytest.mark.parametrize("run_fixture", ["regression_run", "classification_run"])
def test_single_row_batch_and_bundle_predictions_match(run_fixture, request, tmp_path, monkeypatch):
    run = request.getfixturevalue(run_fixture)
    new_rows = build_cost_table(12, 2)[FEATURE_NAMES].astype(object)
    missing_mask = np.random.default_rng(0).random(new_rows.shape) < 0.5
    new_rows = new_rows.mask(missing_mask).set_axis([7] * 12)
    batch_predictions = run.predict(new_rows)
    single_row_predictions = pd.concat([run.predict(new_rows.iloc[[row]]) for row in range(12)])
    pd.testing.assert_frame_equal(single_row_predictions, batch_predictions)
    monkeypatch.setattr(prediction_intervals, "MAX_BATCH_CELLS", 200)
    bundle_predictions = predict_with_bundle(export_bundle(run, tmp_path), new_rows)
    pd.testing.assert_frame_equal(
        bundle_predictions[batch_predictions.columns].set_axis(new_rows.index), batch_predictions
    )


def test_bundle_stores_percentiles_and_no_training_row(regression_run, tmp_path):
    schema = json.loads((export_bundle(regression_run, tmp_path) / "schema.json").read_text())
    imputation_samples = pd.DataFrame(schema["training"]["familiar"]["stand_ins"])
    train_inputs = regression_run.prepared_data.train_set.inputs
    percentiles = train_inputs["size"].quantile((np.arange(20) + 0.5) / 20)
    np.testing.assert_allclose(np.sort(imputation_samples["size"]), percentiles, atol=0.02)
    assert imputation_samples.merge(train_inputs.astype({"since": "str"})).empty
