import itertools
import math

import numpy as np
import pandas as pd
import pytest

import mlcore
from mlcore.analysis.inspection.row_explanations import explain_table_rows, find_notable_rows
from mlcore.analysis.inspection.shapley import MAX_EXACT_COLUMNS, _select_background


def compute_exact_shapley_values(predict, row, background):
    """Return the Shapley values of `row` by calling `predict` for every column subset."""
    columns = list(background)
    subsets = [
        frozenset(combination)
        for size in range(len(columns) + 1)
        for combination in itertools.combinations(columns, size)
    ]
    frames = [
        background.assign(**{name: row[name].iloc[0] for name in subset}) for subset in subsets
    ]
    means = predict(pd.concat(frames)).reshape(len(subsets), -1).mean(axis=1)
    subset_values = dict(zip(subsets, means, strict=True))
    return [
        sum(
            (subset_values[subset | {name}] - subset_values[subset])
            / math.comb(len(columns) - 1, len(subset))
            for subset in subsets
            if name not in subset
        )
        / len(columns)
        for name in columns
    ]


@pytest.mark.parametrize(
    "options",
    [
        {"models": "boosting"},
        {"models": "linear", "imputer": "neighbours", "indicators": True, "encoder": "target"},
        {"models": "tree", "derive": "ratio:area_m2,building_age"},
    ],
)
def test_exact_shap_values_match_definition(options):
    table = mlcore.sample("house_prices", 400)
    run = mlcore.train(table, "price", folds=2, **options)
    rows = pd.concat([table.head(1), table[table["building_age"].isna()].head(1)])
    values = mlcore.contributions(run, rows)
    assert values.attrs["error"] == 0
    for index in rows.index:
        expected = compute_exact_shapley_values(
            run.pipeline.predict, rows.loc[[index]], _select_background(run).frame
        )
        assert list(values.loc[index, run.features]) == pytest.approx(expected, abs=1e-6)


@pytest.fixture(scope="module")
def wide_table_and_run():
    table = mlcore.sample("water_subscribers", 800)
    return table, mlcore.train(table, "tampered", models="boosting", positive="no", folds=2)


def test_sampled_shap_values_are_additive_and_within_reported_error(wide_table_and_run):
    table, run = wide_table_and_run
    assert len(run.features) > MAX_EXACT_COLUMNS
    rows = table.dropna().head(3)
    values = mlcore.contributions(run, rows)
    assert list(values.sum(axis=1)) == pytest.approx(
        list(run.predict(rows)["probability_no"]), abs=1e-12
    )
    for index in rows.index:
        expected = compute_exact_shapley_values(
            lambda frame: run.pipeline.predict_proba(frame)[:, 0],
            rows.loc[[index]],
            _select_background(run).frame,
        )
        assert (
            0
            < np.abs(values.loc[index, run.features] - expected).max()
            < 4 * values.attrs["error"]
            < 0.04
        )


def test_single_row_shap_values_match_batch(wide_table_and_run):
    table, run = wide_table_and_run
    single_row, batch = (
        mlcore.contributions(run, rows).loc[7] for rows in (table.loc[[7]], table.head(20))
    )
    assert list(single_row) == pytest.approx(list(batch), abs=1e-12)
    [explanation] = explain_table_rows(run, (8,))
    assert explanation.shapley_values.to_dict() == pytest.approx(batch.drop("base").to_dict())


@pytest.mark.parametrize("column_count", [4, 14])
def test_linear_shap_values_equal_coefficient_times_centered_input(column_count):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(900, column_count)))
    coefficients = np.linspace(3, 0, column_count)
    run = mlcore.train(
        table.assign(y=table @ coefficients + rng.normal(0, 0.1, 900)),
        "y",
        models="linear",
        folds=2,
    )
    values = mlcore.contributions(run, table.head(20))
    train_rows = table.iloc[run.prepared_data.split.train_indices]
    np.testing.assert_allclose(
        values.drop(columns="base"), (table.head(20) - train_rows.mean()) * coefficients, atol=0.35
    )
    assert values["base"].iloc[0] == pytest.approx((train_rows @ coefficients).mean(), abs=0.25)
    assert values.attrs["error"] == pytest.approx(0, abs=1e-9)


def test_shap_values_support_class_and_cluster_labels():
    table = mlcore.sample("phone_plans", 500)
    multiclass_run = mlcore.train(table, "plan", models="tree", folds=2)
    clustering_run = mlcore.train(table, clusters=3, folds=2)
    rows = table.head(6)
    family_totals = mlcore.contributions(multiclass_run, rows, label="Family").sum(axis=1)
    assert list(family_totals) == pytest.approx(
        list(multiclass_run.predict(rows)["probability_Family"])
    )
    cluster_totals = mlcore.contributions(clustering_run, rows, label=1).sum(axis=1)
    assert list(cluster_totals) == pytest.approx(
        list((clustering_run.predict(rows)["cluster"] == 1) * 1.0), abs=1e-12
    )


def test_column_named_base_keeps_its_shap_values():
    table = mlcore.sample("house_prices", 300).rename(columns={"area_m2": "base"})
    values = mlcore.contributions(
        mlcore.train(table, "price", models="linear", folds=2), table.head(9)
    )
    assert values["base"].nunique() == 1
    assert values["base_input"].corr(table["base"].head(9)) == pytest.approx(1)


def test_notable_rows_are_highest_lowest_and_largest_error(wide_table_and_run):
    table, run = wide_table_and_run
    test_rows = table.iloc[run.prepared_data.split.test_indices]
    probability = run.predict(test_rows)["probability_no"]
    notable_indices = {
        name: row_numbers[0] - 1 for name, row_numbers in find_notable_rows(run).items()
    }
    absolute_errors = (probability - (test_rows["tampered"] == "no")).abs()
    assert notable_indices == {
        "Highest": probability.idxmax(),
        "Lowest": probability.idxmin(),
        "Most wrong": absolute_errors.idxmax(),
    }
