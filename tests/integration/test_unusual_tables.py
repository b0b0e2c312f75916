"""Check that any table gives a bundle that predicts as its run does, or raises `InputError`."""

import json

import numpy as np
import pandas as pd
import pytest

import mlcore
from tests.helpers.bundles import predict_with_bundle

EDGE_CASE_NAMES = [
    "prediction",
    "base",
    "remainder__x",
    "score",
    "cluster",
    "low",
    "=1+1",
    "</script>",
    "a\nb",
]
COLUMN_GENERATORS = {
    "numbers": lambda rng, row_count: rng.normal(size=row_count),
    "huge": lambda rng, row_count: rng.lognormal(20, 4, row_count),
    "infinities": lambda rng, row_count: rng.choice([-np.inf, np.inf, *range(12)], row_count),
    "constant with missing values": lambda rng, row_count: rng.choice([np.nan, 7.0], row_count),
    "mostly zero": lambda rng, row_count: (
        rng.exponential(size=row_count) * (rng.random(row_count) < 0.2)
    ),
    "nullable": lambda rng, row_count: pd.array(rng.choice([None, *range(9)], row_count), "Int64"),
    "booleans": lambda rng, row_count: pd.array(
        rng.choice([None, True, False], row_count), "boolean"
    ),
    "strings": lambda rng, row_count: rng.choice([None, "NA", "@x", "<b>", "-"], row_count),
    "high cardinality": lambda rng, row_count: [f"w{n}" for n in rng.integers(25, size=row_count)],
    "dates": lambda rng, row_count: pd.to_datetime(rng.integers(900, size=row_count), unit="D"),
    "empty": lambda rng, row_count: np.full(row_count, np.nan),
}
TARGET_GENERATORS = {
    "binary": lambda rng, row_count: np.sort(rng.random(row_count) < 0.4),
    "multiclass": lambda rng, row_count: [*rng.choice(["a", "b", "=c"], row_count - 1), "alone"],
    "regression": lambda rng, row_count: rng.lognormal(size=row_count),
    "ranking": lambda rng, row_count: rng.choice(["yes", "no"], row_count),
    "clustering": None,
}


def build_edge_case_table(task, row_count, column_count, seed):
    rng = np.random.default_rng(seed)
    names = [*rng.permutation(EDGE_CASE_NAMES), *(f"x{n}" for n in range(column_count))]
    column_types = np.resize(rng.permutation(list(COLUMN_GENERATORS)), column_count)
    table = pd.DataFrame(
        {
            name: COLUMN_GENERATORS[column_type](rng, row_count)
            for name, column_type in zip(names[:column_count], column_types, strict=True)
        }
    )
    if generate_target := TARGET_GENERATORS[task]:
        table["y"] = generate_target(rng, row_count)
    return table


def assert_bundle_matches_run(table, task, directory):
    run = mlcore.train(table, "y" if TARGET_GENERATORS[task] else None, task=task, folds=3)
    bundle = mlcore.export(run, directory / "bundle")
    assert json.loads((bundle / "report.json").read_text()) == mlcore.report(run)
    expected = run.predict(table)
    actual = predict_with_bundle(bundle, table)[expected.columns]
    pd.testing.assert_frame_equal(actual, expected, check_dtype=False)
    assert np.isfinite(expected.select_dtypes("number")).all(axis=None)


@pytest.mark.parametrize("task", TARGET_GENERATORS)
@pytest.mark.parametrize(("row_count", "column_count"), [(90, 11), (24, 30)])
def test_every_edge_case_column_type_trains(task, row_count, column_count, tmp_path):
    assert_bundle_matches_run(
        build_edge_case_table(task, row_count, column_count, seed=row_count), task, tmp_path
    )


@pytest.mark.parametrize("seed", range(15))
def test_tiny_table_exports_or_raises_input_error(seed, tmp_path):
    rng = np.random.default_rng(seed)
    task = list(TARGET_GENERATORS)[seed % len(TARGET_GENERATORS)]
    table = build_edge_case_table(task, rng.integers(3, 20), rng.integers(1, 4), seed)
    try:
        assert_bundle_matches_run(table, task, tmp_path)
    except mlcore.InputError as error:
        assert "No model could be trained" not in str(error)
        assert not (tmp_path / "bundle").exists()


@pytest.mark.parametrize(
    ("transform", "message"),
    [
        (lambda table: table.head(2), "usable rows"),
        (lambda table: table.assign(y="same"), "only the value"),
        (lambda table: table[["y"]].assign(fixed=1, empty=np.nan), "No usable feature column"),
    ],
)
def test_unlearnable_table_is_rejected(transform, message):
    with pytest.raises(mlcore.InputError, match=message):
        mlcore.train(transform(build_edge_case_table("binary", 60, 11, seed=0)), "y")
