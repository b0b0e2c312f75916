"""Mask values of the test rows, and measure the prediction intervals' coverage and the log loss."""

from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import log_loss

import mlcore
from benchmarks.dataset_suite import DIRECTORY_HELP, read_manifest
from mlcore.runtime.outputs import predict_table

MISSING_RATES = (0.3, 0.6, 1)


def add_arguments(parser):
    parser.add_argument("directory", type=Path, help=DIRECTORY_HELP)


def compute_coverage(predictions, y_true):
    return np.mean((predictions["low"] <= y_true) & (y_true <= predictions["high"]))


def compute_relative_log_loss(predictions, y_true):
    """Return the log loss as a ratio to that of predicting the class frequencies."""
    probabilities = predictions.filter(like="probability_").to_numpy()
    frequencies = np.bincount(y_true) / len(y_true)
    loss = log_loss(y_true, probabilities, labels=range(probabilities.shape[1]))
    return loss / -np.log(frequencies[y_true]).mean()


def iter_masked_inputs(run):
    """Yield a description of each mask, and the test inputs with that mask applied."""
    inputs = run.prepared_data.test_set.inputs
    yield "nothing", inputs
    top_column = mlcore.importance(run, repeats=1)["column"][0]
    yield "top column", inputs.assign(**{top_column: None})
    random_values = np.random.default_rng(0).random(inputs.shape)
    for missing_rate in MISSING_RATES:
        yield f"{missing_rate:.0%}", inputs.mask(random_values < missing_rate)


def measure_dataset(directory, dataset_spec):
    """Yield (metric, mask description, value) records."""
    run = mlcore.train(
        directory / dataset_spec["file"],
        dataset_spec["target"],
        task=dataset_spec["task"],
        drop=dataset_spec.get("drop", []),
    )
    y_true = run.prepared_data.test_set.y_true
    for description, inputs in iter_masked_inputs(run):
        predictions = run.predict(inputs)
        if dataset_spec["task"] != "regression":
            yield "log loss", description, compute_relative_log_loss(predictions, y_true)
            continue
        task_metadata = run.task.get_prediction_metadata()
        unwidened_predictions = predict_table(run.pipeline, run.read(inputs).frame, task_metadata)
        yield "coverage", description, compute_coverage(predictions, y_true)
        yield "coverage, not widened", description, compute_coverage(unwidened_predictions, y_true)


def run_benchmark(directory):
    records = [
        record
        for dataset_spec in read_manifest(directory)
        for record in measure_dataset(directory, dataset_spec)
    ]
    table = pd.DataFrame(records, columns=["metric", "masked", "value"])
    summary = table.groupby(["metric", "masked"], sort=False).agg(["min", "median", "max"])
    print(summary.round(2).to_string())
