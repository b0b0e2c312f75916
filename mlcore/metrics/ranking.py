"""Ranking metrics, which score the top `task.top_k_fraction` of the rows."""

from typing import Any

import numpy as np

from mlcore.metrics.base import Metric, compute_weighted_mean
from mlcore.metrics.classification import PROBABILITY_METRICS, aggregate_weights_by_score

HIT_COUNT_DECIMALS = 9  # Removes the rounding error from a whole number of hits.


def _compute_precision_at_k(
    task: Any, y_true: np.ndarray, output: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    _, positive_weights, negative_weights = aggregate_weights_by_score(
        y_true == task.positive, output[:, task.positive], weights
    )
    tie_weights = positive_weights + negative_weights
    budget = task.top_k_fraction * tie_weights.sum(axis=1, keepdims=True)
    # If the cutoff falls among tied rows, each is equally likely to be selected.
    selected_weights = np.clip(budget - (tie_weights.cumsum(axis=1) - tie_weights), 0, tie_weights)
    return np.nansum(selected_weights * positive_weights / tie_weights, axis=1) / budget[:, 0]


def _compute_hits_at_k(
    task: Any, y_true: np.ndarray, output: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    return np.round(
        task.top_k * _compute_precision_at_k(task, y_true, output, weights), HIT_COUNT_DECIMALS
    )


def _compute_lift_at_k(
    task: Any, y_true: np.ndarray, output: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    base_rate = compute_weighted_mean(y_true == task.positive, weights)
    return _compute_precision_at_k(task, y_true, output, weights) / base_rate


RANKING_METRICS = {
    "hits_at_k": Metric(
        "Hits within the budget",
        "How many of the rows that can be acted on belong to the class.",
        _compute_hits_at_k,
        "proportion",
        decimals=1,
    ),
    "precision_at_k": Metric(
        "Precision within the budget",
        "The share of the rows that can be acted on that belongs to the class.",
        _compute_precision_at_k,
        "proportion",
    ),
    "lift_at_k": Metric(
        "Lift within the budget",
        "How many times the hits of a random order those rows hold.",
        _compute_lift_at_k,
        "unbounded",
        "No row belongs to the class.",
        decimals=2,
    ),
    **{name: PROBABILITY_METRICS[name] for name in ("roc_auc", "average_precision", "log_loss")},
}
# The metrics that depend only on the order of the rows, and so apply to a heuristic too.
ORDER_METRICS = tuple(name for name in RANKING_METRICS if name != "log_loss")
