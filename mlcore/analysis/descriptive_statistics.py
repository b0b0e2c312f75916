"""Descriptive statistics of a run's datasets and of its predictions on the scored rows."""

import numpy as np
import pandas as pd

from mlcore.data.dataset import Dataset
from mlcore.run import Run
from mlcore.tasks.classification import Classification, TwoClassTask


def count_class_rows(task: Classification, dataset: Dataset) -> pd.Series:
    """Return the unweighted number of rows of `dataset` in each class, indexed by class name."""
    return pd.Series(np.bincount(dataset.y_true, minlength=len(task.classes)), task.class_names)


def compute_class_distribution(task: Classification, dataset: Dataset) -> pd.DataFrame:
    """Return the `row_count` and the weighted `fraction` of each class that is in `dataset`."""
    weights = dataset.effective_weights
    class_weights = pd.Series(weights).groupby(dataset.y_true).sum()
    row_counts = count_class_rows(task, dataset).iloc[class_weights.index]
    fractions = class_weights.to_numpy() / weights.sum()
    return pd.DataFrame({"row_count": row_counts, "fraction": fractions})


def count_scored_rows_by_label(run: Run) -> pd.Series:
    """Return the number of scored rows in each class or cluster, indexed by its label."""
    dataset, output = run.scored_results
    task = run.task
    if isinstance(task, Classification):
        return count_class_rows(task, dataset)
    return pd.Series(task.select_explained_outputs(output).sum(axis=0), task.audited_labels)


def compute_target_quantiles(dataset: Dataset, tail_fraction: float) -> np.ndarray:
    """Return the target's quantiles at `tail_fraction`, 0.5 and 1 - `tail_fraction`."""
    return np.quantile(dataset.y_true, [tail_fraction, 0.5, 1 - tail_fraction])


def compute_missing_rates(dataset: Dataset) -> pd.Series:
    """Return the missing rate of each feature that has missing values, in descending order."""
    missing_rates = dataset.inputs.isna().mean().sort_values(ascending=False)
    return missing_rates[missing_rates > 0]


def compute_selection_rate(task: TwoClassTask, output: np.ndarray) -> float:
    """Return the unweighted fraction of the rows of `output` that are predicted positive."""
    return float((task.predict_class_codes(output) == task.positive).mean())


def compute_median_relative_error(dataset: Dataset, y_pred: np.ndarray) -> float | None:
    """Return the weighted median of the relative errors, or None unless `y_true` is positive."""
    if dataset.y_true.min() <= 0:
        return None
    relative_errors = np.abs(y_pred - dataset.y_true) / dataset.y_true
    weights = dataset.effective_weights
    return float(np.quantile(relative_errors, 0.5, weights=weights, method="inverted_cdf"))


def compute_max_error(dataset: Dataset, y_pred: np.ndarray) -> float:
    return float(np.abs(y_pred - dataset.y_true).max())
