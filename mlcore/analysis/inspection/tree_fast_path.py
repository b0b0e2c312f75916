"""Predict with boosted trees by table lookup, which is faster than traversing each tree per row.

A tree's leaves are the bits of a mask, left to right. A split that sends a row right clears the
leaves on its left, and the row's exit leaf is the first that no split clears (QuickScorer, by
Lucchese et al.). The splits on one column collapse into one table, with a row per value interval.
"""

import copy
from typing import Any

import numpy as np

from mlcore.analysis.inspection import _compat
from mlcore.models.builder import unwrap_estimators

MAX_MASK_BYTES = 130  # Per row and tree. Above this, tree traversal is faster.
MAX_TREE_LEAVES = 64  # The width of the largest integer mask.
MAX_BATCH_LEAVES = 200_000


class QuickScorer:
    """Computes the raw predictions of a histogram gradient boosting model."""

    def __init__(self, model: Any, trees: list[np.ndarray], mask_dtype: np.dtype) -> None:
        self.baseline_prediction = _compat.get_baseline_prediction(model)
        self.tree_count = len(trees)
        nodes = np.concatenate(trees)
        node_counts = np.array(list(map(len, trees)))
        tree_indices = np.repeat(np.arange(len(trees)), node_counts)
        root_indices = np.repeat(node_counts.cumsum() - node_counts, node_counts)
        is_leaf = nodes["is_leaf"].astype(bool)
        # Nodes are stored depth first, so this numbers the leaves from left to right.
        preceding_leaves = is_leaf.cumsum() - is_leaf
        self.leaf_values = nodes["value"][is_leaf]
        self.leaf_offsets = preceding_leaves[node_counts.cumsum() - node_counts].astype("int32")
        tree_offsets = preceding_leaves[root_indices]
        left, right = (
            (preceding_leaves[root_indices + nodes[child]] - tree_offsets).astype(mask_dtype)
            for child in ("left", "right")
        )
        masks = ~((mask_dtype.type(1) << right) - (mask_dtype.type(1) << left))

        self.tables = {}
        for column in np.unique(nodes["feature_idx"][~is_leaf]):
            split_indices = np.flatnonzero(~is_leaf & (nodes["feature_idx"] == column))
            thresholds, threshold_ranks = np.unique(
                nodes["num_threshold"][split_indices], return_inverse=True
            )
            table = np.full((len(thresholds) + 2, len(trees)), np.iinfo(mask_dtype).max, mask_dtype)
            np.bitwise_and.at(
                table, (threshold_ranks + 1, tree_indices[split_indices]), masks[split_indices]
            )
            table[:-1] = np.bitwise_and.accumulate(table[:-1])
            missing_right_indices = split_indices[nodes["missing_go_to_left"][split_indices] == 0]
            np.bitwise_and.at(
                table[-1], tree_indices[missing_right_indices], masks[missing_right_indices]
            )
            # NaN sorts after infinity, so it selects the last row.
            self.tables[column] = (np.r_[thresholds, np.inf], table)

    def __call__(self, matrix: np.ndarray, n_threads: int | None = None) -> np.ndarray:
        lookups = [
            (table, np.searchsorted(thresholds, matrix[:, column]))
            for column, (thresholds, table) in self.tables.items()
        ]
        class_count = self.baseline_prediction.shape[1]
        tree_to_class = np.tile(np.eye(class_count), (self.tree_count // class_count, 1))
        sums = []
        batch_size = max(1, MAX_BATCH_LEAVES // self.tree_count)
        for start in range(0, len(matrix), batch_size):
            batch = slice(start, start + batch_size)
            reachable_leaves = lookups[0][0].take(lookups[0][1][batch], axis=0)
            for table, interval_indices in lookups[1:]:
                reachable_leaves &= table.take(interval_indices[batch], axis=0)
            # The number of trailing zeros is the index of the first reachable leaf.
            exit_leaves = np.bitwise_count(~reachable_leaves & (reachable_leaves - 1))
            sums.append(self.leaf_values.take(self.leaf_offsets + exit_leaves) @ tree_to_class)
        return self.baseline_prediction + np.concatenate(sums)


def build_fast_path_model(model: Any) -> Any:
    """Return a faster copy of `model` that predicts the same, or `model` if it has no boosting."""
    estimators = unwrap_estimators(model)
    if not any(map(_compat.is_boosting_model, estimators)):
        return model
    # The copy shares the trees and the other estimators, and leaves the exported model unmodified.
    shared_objects = [
        _compat.get_predictors(estimator) if _compat.is_boosting_model(estimator) else estimator
        for estimator in estimators
    ]
    fast_model = copy.deepcopy(model, {id(shared): shared for shared in shared_objects})
    for estimator in filter(_compat.is_boosting_model, unwrap_estimators(fast_model)):
        trees = _compat.list_tree_nodes(estimator)
        max_leaf_count = max(len(nodes) // 2 + 1 for nodes in trees)
        mask_dtype = np.min_scalar_type(2 ** min(max_leaf_count, MAX_TREE_LEAVES) - 1)
        mask_bytes = estimator.n_features_in_ * mask_dtype.itemsize
        if 1 < max_leaf_count <= MAX_TREE_LEAVES and mask_bytes <= MAX_MASK_BYTES:
            _compat.override_raw_predict(estimator, QuickScorer(estimator, trees, mask_dtype))
    return fast_model


def find_used_feature_indices(model: Any) -> np.ndarray | None:
    """Return the column indices that a boosted model splits on, or None for any other model."""
    model = model.estimator_ if hasattr(model, "threshold") else model
    if not _compat.is_boosting_model(model):
        return None
    nodes = np.concatenate(_compat.list_tree_nodes(model))
    return np.unique(nodes["feature_idx"][nodes["is_leaf"] == 0])
