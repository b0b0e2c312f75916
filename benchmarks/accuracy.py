"""Compare the automatic model's test error and training time with AutoGluon's."""

import json
import subprocess
import sys
import venv
from pathlib import Path

import pandas as pd
from scipy.stats import gmean

import mlcore
from benchmarks.dataset_suite import (
    DIRECTORY_HELP,
    compute_test_error,
    load_train_test_split,
    read_manifest,
)
from benchmarks.timing import run_module, time_call
from mlcore.parallel.executor import start_worker_pool
from tests.processes import ROOT

AUTOGLUON_REQUIREMENT = "autogluon.tabular[lightgbm,catboost,xgboost]==1.6.3"
AUTOGLUON_VENV_DIRECTORY = ROOT / ".venv-peer"
OPTIONS_BY_EFFORT = {"quick": {}, "thorough": {"effort": "thorough", "time_limit": 30}}
MANIFEST_BASELINE_BY_EFFORT = {"quick": "autogluon", "thorough": "autogluon_best"}


def add_arguments(parser):
    parser.add_argument("directory", type=Path, help=DIRECTORY_HELP)
    parser.add_argument("--effort", choices=OPTIONS_BY_EFFORT, default="quick")
    parser.add_argument("--seed", type=int, default=0, help="the seed of the train/test split")
    parser.add_argument(
        "--autogluon-python", type=Path, help="an interpreter that has AutoGluon installed"
    )
    parser.add_argument(
        "--skip-autogluon",
        action="store_true",
        help="compare only with the errors that the manifest records",
    )


def install_autogluon():
    """Install AutoGluon in its own virtual environment, and return that interpreter."""
    relative_path = "Scripts/python.exe" if sys.platform == "win32" else "bin/python"
    python = AUTOGLUON_VENV_DIRECTORY / relative_path
    if not python.exists():
        venv.create(AUTOGLUON_VENV_DIRECTORY, with_pip=True)
    subprocess.run([python, "-m", "pip", "install", "--quiet", AUTOGLUON_REQUIREMENT], check=True)
    return python


def measure_dataset(directory, dataset_spec, seed, effort):
    """Return the test error and the training seconds of one dataset.

    With quick `effort`, it trains twice: with a cold worker pool, then with a warm one.
    """
    train_set, test_set = load_train_test_split(directory, dataset_spec, seed)
    target = dataset_spec["target"]
    task = dataset_spec["task"]
    options = {"task": task, "holdout": 0, **OPTIONS_BY_EFFORT[effort]}
    seconds, run = time_call(mlcore.train, train_set, target, **options)
    timings = {"cold_seconds": seconds}
    if effort == "quick":
        start_worker_pool()
        timings["warm_seconds"], run = time_call(mlcore.train, train_set, target, **options)
    predictions = run.predict(test_set)
    probabilities = predictions.filter(like="probability_")
    y_pred = predictions["prediction"] if task == "regression" else probabilities
    test_error = compute_test_error(task, test_set[target], y_pred.to_numpy())
    return {"file": dataset_spec["file"], "error": test_error, **timings}


def measure_mlcore(directory, seed, effort):
    """Return a row for each dataset, each measured in a fresh process."""
    records = []
    for dataset_spec in read_manifest(directory):
        arguments = json.dumps([str(directory), dataset_spec, seed, effort])
        records += run_module(sys.executable, __name__, arguments)
    return pd.DataFrame(records).set_index("file")


def read_recorded_errors(directory, baseline_name):
    errors_by_file = {
        dataset_spec["file"]: dataset_spec.get("peers", {}).get(baseline_name, {}).get("error")
        for dataset_spec in read_manifest(directory)
    }
    return pd.Series(errors_by_file, dtype=float)


def run_benchmark(directory, effort, seed, autogluon_python, skip_autogluon):
    directory = directory.absolute()
    table = measure_mlcore(directory, seed, effort)
    if seed == 0:  # The manifest's errors are for this split.
        recorded_errors = read_recorded_errors(directory, MANIFEST_BASELINE_BY_EFFORT[effort])
        table["ratio_to_recorded"] = table["error"] / recorded_errors
    if effort == "quick" and not skip_autogluon:
        python = autogluon_python.absolute() if autogluon_python else install_autogluon()
        records = run_module(python, "benchmarks.autogluon_baseline", directory, seed)
        autogluon_table = pd.DataFrame(records).set_index("file")
        table["error_ratio"] = table["error"] / autogluon_table["error"]
        table["autogluon_seconds"] = autogluon_table["seconds"]
        table["cold_speedup"] = table["autogluon_seconds"] / table["cold_seconds"]
        table["warm_speedup"] = table["autogluon_seconds"] / table["warm_seconds"]
    table = table.dropna(axis=1)
    table.loc["Geometric mean"] = gmean(table)
    print(table.round(3).to_string())


if __name__ == "__main__":  # The fresh process of `measure_mlcore`.
    print(json.dumps(measure_dataset(*json.loads(sys.argv[1]))))
