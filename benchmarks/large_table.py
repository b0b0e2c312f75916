"""Time `mlcore train` from a large CSV to a bundle, against one default boosting fit."""

import tempfile
from pathlib import Path

from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor

from benchmarks.synthetic_data import TARGET, generate_large_table
from benchmarks.timing import measure_command, time_call

CLASS_COUNT_BY_TASK = {"binary": 2, "regression": 0}
MAX_BOOSTING_BINS = 255  # A native categorical feature must have fewer categories.


def add_arguments(parser):
    parser.add_argument(
        "--rows", dest="row_counts", type=int, nargs="+", default=[100_000, 1_000_000]
    )


def time_boosting_fit(table, class_count):
    """Return the seconds of one default fit on the in-memory `table`, with text as categories."""
    inputs = table.drop(columns=TARGET)
    for name in inputs.select_dtypes("str"):
        values = inputs[name].astype("category")
        is_native = len(values.cat.categories) < MAX_BOOSTING_BINS
        inputs[name] = values if is_native else values.cat.codes
    model_class = HistGradientBoostingClassifier if class_count else HistGradientBoostingRegressor
    return time_call(model_class(random_state=0).fit, inputs, table[TARGET])[0]


def measure_table(task, row_count, directory):
    path = directory / "table.csv"
    table = generate_large_table(row_count, CLASS_COUNT_BY_TASK[task])
    table.to_csv(path, index=False)
    fit_seconds = time_boosting_fit(table, CLASS_COUNT_BY_TASK[task])
    del table  # Frees memory for the command.
    train_seconds, peak_gb = measure_command(
        "train", path, "--target", TARGET, "--out", directory / "bundle", home_directory=directory
    )
    print(
        f"{task}, {row_count:,} rows: {train_seconds:.1f} s, "
        f"or {train_seconds / fit_seconds:.1f} fits of {fit_seconds:.1f} s; {peak_gb:.2f} GB",
        flush=True,
    )


def run_benchmark(row_counts):
    for task in CLASS_COUNT_BY_TASK:
        for row_count in row_counts:
            with tempfile.TemporaryDirectory() as directory:
                measure_table(task, row_count, Path(directory))
