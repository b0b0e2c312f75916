"""Summarize the target, alone and by column, before training and on training rows only."""

import numpy as np
import pandas as pd

from mlcore.data.profiling import bin_column
from mlcore.run import PreparedData
from mlcore.tasks.classification import Classification

TARGET_HISTOGRAM_BINS = 30
FEATURE_BIN_COUNT = 8


def compute_target_distribution(prepared_data: PreparedData) -> pd.Series:
    """Return the row count of each class, or of each bin of a numeric target by bin center."""
    task = prepared_data.task
    y_true = prepared_data.train_set.y_true
    if isinstance(task, Classification):
        return pd.Series(np.bincount(y_true, minlength=len(task.classes)), task.class_names)
    values, counts = np.unique(y_true, return_counts=True)
    if len(values) <= TARGET_HISTOGRAM_BINS:
        return pd.Series(counts, values)
    counts, edges = np.histogram(y_true, TARGET_HISTOGRAM_BINS)
    return pd.Series(counts, (edges[1:] + edges[:-1]) / 2)


def compute_target_by_group(prepared_data: PreparedData, column: str) -> pd.DataFrame:
    """Return each evaluated class's rate, or the mean target, indexed by group and row count."""
    task = prepared_data.task
    train_set = prepared_data.train_set
    derived = {feature.name: feature.derived for feature in prepared_data.features}.get(column)
    if derived:
        groups = bin_column(derived.compute_values(train_set.inputs), "numeric", FEATURE_BIN_COUNT)
    else:
        values = prepared_data.table.frame[column].iloc[prepared_data.split.train_indices]
        groups = bin_column(values, prepared_data.table.feature_types[column], FEATURE_BIN_COUNT)
    targets = {task.target: train_set.y_true}
    if isinstance(task, Classification):
        targets = {
            task.class_names[code]: train_set.y_true == code for code in task.scored_class_codes
        }
    codes = groups.cat.codes.to_numpy()
    group_weights = np.bincount(codes, train_set.effective_weights)
    means = {
        name: np.bincount(codes, train_set.effective_weights * target_values) / group_weights
        for name, target_values in targets.items()
    }
    index = pd.MultiIndex.from_arrays(
        [groups.cat.categories, np.bincount(codes)], names=["group", "rows"]
    )
    return pd.DataFrame(means, index)
