"""Time each Python call and command on generated tables of extreme shapes."""

import tempfile
from pathlib import Path

import pandas as pd

import mlcore
from benchmarks.synthetic_data import TABLE_GENERATORS, TARGET
from benchmarks.timing import measure_command, time_call
from mlcore.parallel.executor import start_worker_pool
from mlcore.reporting.model_card.rendering import build_card_html
from mlcore.training.data_preparation import prepare_data


def add_arguments(parser):
    parser.add_argument(
        "--tables",
        dest="table_names",
        nargs="+",
        choices=TABLE_GENERATORS,
        default=list(TABLE_GENERATORS),
    )


def time_steps(frame, directory):
    """Return the seconds of each step. Each runs once, in session order, and may use a cache."""
    seconds_by_step = {}
    path = directory / "table.csv"
    bundle_directory = directory / "bundle"
    frame.to_csv(path, index=False)

    def time_step(step_name, function, *arguments):
        seconds_by_step[step_name], result = time_call(function, *arguments)
        return result

    table = time_step("Read", mlcore.read_table, path)
    time_step("Data checks", prepare_data, table, mlcore.Plan(target=TARGET))
    run = time_step("Training, with checks", mlcore.train, table, TARGET)
    time_step("Learning curve", mlcore.learning_curve, run)
    time_step("Permutation importance", mlcore.importance, run)
    time_step("PDP / ICE", mlcore.dependence, run, "x0")
    time_step("Interactions", mlcore.interactions, run)
    time_step("SHAP values, one row", mlcore.contributions, run, frame.head(1))
    time_step("SHAP summary", mlcore.importance_views, run)
    time_step("Error slices", mlcore.weak_slices, run)
    time_step("Disparities", mlcore.group_gaps, run, "c0")
    time_step("Proxies", mlcore.proxies, run, "c0")
    time_step("Model card", build_card_html, run)
    time_step("Export", mlcore.export, run, bundle_directory)
    time_step("Save", mlcore.save, run, directory / "run")
    time_step("Predicting every row", run.predict, path)
    for arguments in (
        ["--help"],
        ["inspect", path],
        ["train", path, "--target", TARGET, "--out", bundle_directory],
        ["predict", bundle_directory, path, "--out", directory / "predictions.csv"],
    ):
        seconds, _ = measure_command(*arguments, home_directory=directory)
        seconds_by_step[f"mlcore {arguments[0]}"] = seconds
    return seconds_by_step


def run_benchmark(table_names):
    for name in mlcore.__all__:
        getattr(mlcore, name)  # Imports are not timed.
    start_worker_pool()
    timings_by_table = {}
    for name in table_names:
        with tempfile.TemporaryDirectory() as directory:
            timings_by_table[name] = time_steps(TABLE_GENERATORS[name](), Path(directory))
    print(pd.DataFrame(timings_by_table).round(2).to_string())
