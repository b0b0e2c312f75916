"""Tests for the detection of training rows in a scored file."""

import numpy as np
import pandas as pd
import pytest

import mlcore
from mlcore.analysis.batch_scoring import Budget
from mlcore.reporting.batch_scoring import Batch
from mlcore.runtime.options import ReadOptions


def generate_table(row_count):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(row_count, 3)).round(2)).add_prefix("x")
    table["visits"] = rng.integers(0, 9, row_count)
    table["member"] = rng.random(row_count) < 0.5
    return table.assign(left=table["x0"] + rng.normal(size=row_count) > 0.5)


@pytest.mark.parametrize("column", ["visits", "member"])
def test_missing_value_does_not_hide_training_overlap(column):
    table = generate_table(400)
    run = mlcore.train(table, "left", models="linear")
    new_rows = table.astype({column: object})
    new_rows.loc[run.prepared_data.split.test_indices[0], column] = None
    batch = Batch.from_data(run, new_rows, ReadOptions())
    assert list(np.flatnonzero(batch.is_training_row)) == list(
        run.prepared_data.split.train_indices
    )


@pytest.mark.parametrize(
    ("row_count", "options"), [(11_000, {"thin_folds": True}), (800, {"time": "x1"})]
)
def test_rows_skipped_by_folds_are_scored_out_of_fold(row_count, options):
    table = generate_table(row_count)
    parameters = {"tree": {"max_depth": 100, "min_samples_leaf": 1}}
    run = mlcore.train(
        table, "left", top_k=50, models="tree", parameters=parameters, calibrate="none", **options
    )
    skipped_indices = np.delete(
        run.prepared_data.split.train_indices, run.prepared_data.split.out_of_fold_indices
    )
    assert len(skipped_indices) > 0.1 * row_count
    batch = Batch.from_data(run, table, ReadOptions())
    y_true = table["left"].to_numpy()[skipped_indices]
    assert (batch.scored.predictions["score"][skipped_indices] == y_true).all()
    assert (batch.ranking_scores[skipped_indices] == y_true).mean() < 0.8


def test_ranked_list_is_unbiased_for_training_rows():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(3_000, 6))).add_prefix("x")
    probability = 1 / (1 + np.exp(1 - 1.5 * table["x0"]))
    table["left"] = np.where(rng.random(3_000) < probability, "yes", "no")
    run = mlcore.train(table, "left", top_k=100, models="extra_trees")
    negative_rows = table[table["left"] == "no"].drop(columns="left")
    budget = Budget(300, within_budget_only=True)
    batch = Batch.from_data(run, negative_rows, ReadOptions())
    selected_indices = negative_rows.index[batch.select_output_indices(budget)]
    assert selected_indices.isin(run.prepared_data.split.train_indices).mean() == pytest.approx(
        0.75, abs=0.06
    )
    assert batch.compute_expected_gains(budget).at[300, "model"] == pytest.approx(
        probability[selected_indices].sum(), rel=0.1
    )
    assert batch.build_download("csv", None, budget)[0]["score_unseen"].is_monotonic_decreasing
    in_sample_top_indices = negative_rows.index[run.predict(negative_rows)["rank"] <= 300]
    assert in_sample_top_indices.isin(
        run.prepared_data.split.train_indices
    ).mean() != pytest.approx(0.75, abs=0.06)
