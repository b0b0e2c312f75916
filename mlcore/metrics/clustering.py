"""Clustering metrics. An output has a row's cluster, its distance to the center and its silhouette."""

from typing import Any

import numpy as np

from mlcore.metrics.base import Metric, compute_weighted_mean

CLUSTER_COLUMN, DISTANCE_COLUMN, SILHOUETTE_COLUMN = range(3)


def _compute_mean_distance(
    _: Any, y_true: np.ndarray, output: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    return compute_weighted_mean(output[:, DISTANCE_COLUMN], weights)


def _compute_mean_silhouette(
    _: Any, y_true: np.ndarray, output: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    valid_mask = np.isfinite(output[:, SILHOUETTE_COLUMN])
    return compute_weighted_mean(output[valid_mask, SILHOUETTE_COLUMN], weights[:, valid_mask])


CLUSTERING_METRICS = {
    "centre_distance": Metric(
        "Distance to centre",
        "The mean distance of a row from the nearest centre, after scaling.",
        _compute_mean_distance,
        "loss",
    ),
    "silhouette": Metric(
        "Silhouette",
        "How much nearer a row is to its own group than to the next, from -1 to 1.",
        _compute_mean_silhouette,
        "unbounded",
        "These rows fall into one group, or each into its own.",
    ),
}
