import pandas as pd
import pytest

import mlcore
from mlcore.analysis.leakage_audit.fitted_preprocessing import compute_leaky_fill_values


@pytest.mark.parametrize(
    ("train_values", "test_values", "fill_value"),
    [
        ([10, 20, 30, None], [100, 200, None], 20),
        ([10, 20, 30, None], [900, 200, None], 20),
        ([10, 20, 30, None, 0], [100, 200, None], 15),
    ],
)
def test_mean_imputer_uses_only_training_rows(train_values, test_values, fill_value):
    frames = [pd.DataFrame({"x": values}, dtype=float) for values in (train_values, test_values)]
    record = mlcore.learn_preprocessing(*frames, imputer="mean")
    assert (record.fitted_row_count, record.fitted_test_row_count, record.get_fill_value("x")) == (
        len(train_values),
        0,
        fill_value,
    )
    assert record.imputed_cells[["row", "side", "value"]].to_numpy().tolist() == [
        [4, "learned", fill_value],
        [len(train_values) + 3, "unseen", fill_value],
    ]
    assert [frame["x"].isna().sum() for frame in frames] == [1, 1]


def test_fold_preprocessing_uses_only_fold_training_rows(table):
    run = mlcore.train(table, "tampered", models="linear", imputer="mean")
    train_rows = table.iloc[run.prepared_data.split.train_indices]
    for fold_number, (train_indices, validation_indices) in enumerate(
        run.prepared_data.split.folds, start=1
    ):
        record = mlcore.learned(run, fold_number)
        rows = train_rows.iloc[train_indices]
        values = record.values.set_index(["column", "learned"])["value"]
        assert (record.fitted_row_count, record.fitted_test_row_count) == (len(rows), 0)
        assert values["meter_age", "fill"] == pytest.approx(rows["meter_age"].mean())
        assert values["garden_m2", "spread"] == pytest.approx(rows["garden_m2"].std(ddof=0))
        assert (
            record.imputed_counts.at["meter_age", "unseen"]
            == train_rows["meter_age"].iloc[validation_indices].isna().sum()
        )
    assert mlcore.learned(run).get_fill_value("meter_age") == pytest.approx(
        train_rows["meter_age"].mean()
    )
    assert compute_leaky_fill_values(run)["meter_age"] == pytest.approx(table["meter_age"].mean())


def test_knn_imputed_values_are_in_original_units(table):
    imputed = mlcore.learned(
        mlcore.train(table, "tampered", models="linear", imputer="neighbours", folds=2)
    ).imputed_cells
    assert list(imputed["row"] - 1) == list(table.index[table["meter_age"].isna()])
    assert imputed["value"].between(1, 20).all()
