"""Compute the error of each group of rows, with its confidence interval."""

import numpy as np
import pandas as pd

from mlcore.analysis.fairness.group_metrics import assign_scored_groups
from mlcore.analysis.preconditions import validate_supervised
from mlcore.data.dataset import Dataset
from mlcore.metrics.group_metrics import GroupAggregator
from mlcore.run import Run

MIN_SLICE_ROWS = 30


def compute_group_errors(
    run: Run, dataset: Dataset, output: np.ndarray, labels: pd.Series
) -> pd.DataFrame:
    aggregator = GroupAggregator(labels, dataset.effective_weights, dataset.groups)
    errors = run.task.compute_row_errors(dataset.y_true, output)
    if run.task.outcome_is_rate:
        aggregator.add_rate("error", errors)
    else:
        aggregator.add_mean("error", errors, floor=0)
    return aggregator.table


def error_by(run: Run, column: str) -> pd.DataFrame:
    """Return the error of the scored rows in each group of `column`.

    Parameters
    ----------
    run : Run
        The trained run. It must have a target.
    column : str
        Any column of the table.

    Returns
    -------
    pandas.DataFrame
        One row per group, by descending `error`. `few` marks the groups with fewer than
        `MIN_SLICE_ROWS` rows.
    """
    validate_supervised(run, "Error analysis", "clusters have no true labels")
    table = compute_group_errors(run, *run.scored_results, assign_scored_groups(run, column))
    return table.assign(few=table["n"] < MIN_SLICE_ROWS).sort_values("error", ascending=False)
