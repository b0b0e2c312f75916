"""Compute the role of each row in each fold, for plotting the split."""

import numpy as np
import pandas as pd

from mlcore.analysis.sampling import (
    select_spaced_indices,
)
from mlcore.run import PreparedData

SPLIT_ROLE_LABELS = ("Not used", "Learned from", "Scored", "Held out")
UNUSED_ROLE, TRAIN_ROLE, VALIDATION_ROLE, TEST_ROLE = range(len(SPLIT_ROLE_LABELS))
MAX_SPLIT_LAYOUT_ROWS = 240


def build_split_layout(prepared_data: PreparedData) -> pd.DataFrame:
    """Return `SPLIT_ROLE_LABELS` indices for sampled rows, in each fold and in the final fit."""
    plan = prepared_data.plan
    split = prepared_data.split
    row_indices = np.r_[split.train_indices, split.test_indices]
    is_test = np.arange(len(row_indices)) >= len(split.train_indices)
    roles_by_fit = {}
    for fold_number, (train_indices, validation_indices) in enumerate(split.folds, start=1):
        roles = np.where(is_test, TEST_ROLE, UNUSED_ROLE)
        roles[train_indices] = TRAIN_ROLE
        roles[validation_indices] = VALIDATION_ROLE
        roles_by_fit[f"Fold {fold_number}"] = roles
    roles_by_fit["Last fit"] = np.where(is_test, TEST_ROLE, TRAIN_ROLE)
    sort_keys = row_indices
    if (sort_column := plan.time or plan.group) is not None:
        sort_values = prepared_data.table.frame[sort_column].iloc[row_indices]
        sort_keys = pd.factorize(sort_values, sort=True)[0]
    order = np.argsort(sort_keys, kind="stable")
    # Adjacent rows show that groups stay together; evenly spaced rows show the whole time range.
    if plan.group:
        displayed_indices = order[:MAX_SPLIT_LAYOUT_ROWS]
    else:
        displayed_indices = order[select_spaced_indices(len(order), MAX_SPLIT_LAYOUT_ROWS)]
    return pd.DataFrame(roles_by_fit, dtype=float).iloc[displayed_indices].T
