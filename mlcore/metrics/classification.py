"""Classification metrics, of probabilities and of predicted labels."""

from collections.abc import Callable
from typing import Any

import numpy as np

from mlcore.metrics.base import Metric, MetricFunction, compute_weighted_mean

SINGLE_CLASS_REASON = "These rows hold only one class."


def aggregate_weights_by_score(
    y_true: np.ndarray, y_score: np.ndarray, weights: np.ndarray
) -> tuple[np.ndarray, ...]:
    """Return the distinct scores, descending, and the positive and negative weight at each."""
    if y_score.min() == y_score.max():  # A baseline's scores are constant.
        return y_score[:1], (weights @ y_true)[:, None], (weights @ ~y_true)[:, None]
    order = np.argsort(-y_score)
    sorted_scores = y_score[order]
    tie_starts = np.flatnonzero(np.r_[True, sorted_scores[1:] != sorted_scores[:-1]])
    sorted_weights = weights.take(order, axis=1)
    positive_weights = sorted_weights * y_true[order]
    negative_weights = sorted_weights - positive_weights
    if len(tie_starts) < len(y_score):
        positive_weights, negative_weights = (
            np.add.reduceat(class_weights, tie_starts, axis=1)
            for class_weights in (positive_weights, negative_weights)
        )
    return sorted_scores[tie_starts], positive_weights, negative_weights


def _compute_cumulative_weights(
    mask: np.ndarray, y_score: np.ndarray, weights: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the negated, sorted scores within `mask`, and the total weight before each index."""
    order = np.flatnonzero(mask)[np.argsort(-y_score[mask])]
    cumulative_weights = np.zeros((len(weights), len(order) + 1))
    np.cumsum(weights.take(order, axis=1), axis=1, out=cumulative_weights[:, 1:])
    return -y_score[order], cumulative_weights


def compute_roc_auc(y_true: np.ndarray, y_score: np.ndarray, weights: np.ndarray) -> np.ndarray:
    pair_weights = (weights @ y_true) * (weights @ ~y_true)
    if y_score.min() == y_score.max():
        return np.where(pair_weights > 0, 0.5, np.nan)
    if 2 * y_true.sum() < len(y_true):  # The sums below run over the negative rows.
        y_true = ~y_true
        y_score = -y_score
    sorted_scores, cumulative_weights = _compute_cumulative_weights(y_true, y_score, weights)
    negative_indices = np.flatnonzero(~y_true)
    insertion_points = (
        sorted_scores.searchsorted(-y_score[negative_indices], side) for side in ("left", "right")
    )
    doubled_weights_above = sum(
        cumulative_weights.take(indices, axis=1) for indices in insertion_points
    )
    negative_weights = weights.take(negative_indices, axis=1)
    return np.einsum("ij,ij->i", doubled_weights_above, negative_weights) / (2 * pair_weights)


def compute_average_precision(
    y_true: np.ndarray, y_score: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    positive_total = weights @ y_true
    if y_score.min() == y_score.max():
        return np.where(positive_total > 0, compute_weighted_mean(y_true, weights), np.nan)
    positive_indices = np.flatnonzero(y_true)

    def sum_weights_from_top(mask: np.ndarray) -> np.ndarray:
        """Return, for each positive row, the weight in `mask` that scores at least as high."""
        sorted_scores, cumulative_weights = _compute_cumulative_weights(mask, y_score, weights)
        return cumulative_weights.take(
            sorted_scores.searchsorted(-y_score[positive_indices], "right"), axis=1
        )

    predicted_positives = sum_weights_from_top(np.ones_like(y_true))
    precisions = sum_weights_from_top(y_true) / np.maximum(
        predicted_positives, np.finfo(float).tiny
    )
    return (
        np.einsum("ij,ij->i", precisions, weights.take(positive_indices, axis=1)) / positive_total
    )


def compute_precision(y_true: np.ndarray, y_pred: np.ndarray, weights: np.ndarray) -> np.ndarray:
    return weights @ (y_true & y_pred) / (weights @ y_pred)


def compute_recall(y_true: np.ndarray, y_pred: np.ndarray, weights: np.ndarray) -> np.ndarray:
    return weights @ (y_true & y_pred) / (weights @ y_true)


def compute_f1(y_true: np.ndarray, y_pred: np.ndarray, weights: np.ndarray) -> np.ndarray:
    return 2 * (weights @ (y_true & y_pred)) / (weights @ y_true + weights @ y_pred)


def _build_macro_metric(
    binary_metric: Callable[..., np.ndarray], uses_labels: bool, all_classes: bool = False
) -> MetricFunction:
    """Return `binary_metric` of the positive class, or its mean over the classes that occur."""

    def compute(
        task: Any, y_true: np.ndarray, output: np.ndarray, weights: np.ndarray
    ) -> np.ndarray:
        y_pred = task.predict_class_codes(output) if uses_labels else None
        codes = range(len(task.classes)) if all_classes else task.scored_class_codes
        values = []
        for code in codes:
            class_output = y_pred == code if uses_labels else output[:, code]
            value = binary_metric(y_true == code, class_output, weights)
            if len(codes) > 1:
                # A class that occurs and is never predicted has a precision of 0.
                value = np.nan_to_num(value) if uses_labels else value
                value = np.where(weights @ (y_true == code) > 0, value, np.nan)
            values.append(value)
        defined_count = np.isfinite(np.array(values)).sum(axis=0)
        return np.where(
            defined_count >= min(len(codes), 2), np.nansum(values, axis=0) / defined_count, np.nan
        )

    return compute


def _compute_log_loss(
    task: Any, y_true: np.ndarray, output: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    return compute_weighted_mean(task.compute_row_losses(y_true, output), weights)


def _compute_brier_score(
    task: Any, y_true: np.ndarray, output: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    squared_errors = ((output[:, code] - (y_true == code)) ** 2 for code in task.scored_class_codes)
    return compute_weighted_mean(sum(squared_errors, np.zeros(len(y_true))), weights)


def _compute_accuracy(
    task: Any, y_true: np.ndarray, output: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    return compute_weighted_mean(task.predict_class_codes(output) == y_true, weights)


PROBABILITY_METRICS = {
    "roc_auc": Metric(
        "ROC AUC",
        "How often a row of the class is ranked above a row that is not. Guessing gives 0.5.",
        _build_macro_metric(compute_roc_auc, uses_labels=False),
        "proportion",
        SINGLE_CLASS_REASON,
    ),
    "average_precision": Metric(
        "Average precision",
        "The share of flagged rows that are right, averaged over every cut-off.",
        _build_macro_metric(compute_average_precision, uses_labels=False),
        "proportion",
        "No row belongs to the class.",
    ),
    "log_loss": Metric(
        "Log loss",
        "How far the probabilities are from what happened. Confident mistakes cost the most.",
        _compute_log_loss,
        "loss",
    ),
    "brier": Metric(
        "Brier score", "The mean squared error of the probabilities.", _compute_brier_score, "loss"
    ),
}
DECISION_METRICS = {
    "accuracy": Metric(
        "Accuracy", "The share of rows given the right class.", _compute_accuracy, "proportion"
    ),
    "balanced_accuracy": Metric(
        "Balanced accuracy",
        "The share of each class that is recognised, averaged over the classes.",
        _build_macro_metric(compute_recall, uses_labels=True, all_classes=True),
        "proportion",
        SINGLE_CLASS_REASON,
    ),
    "precision": Metric(
        "Precision",
        "Of the rows given a class, the share that belong to it.",
        _build_macro_metric(compute_precision, uses_labels=True),
        "proportion",
        "No row is flagged.",
    ),
    "recall": Metric(
        "Recall",
        "Of the rows in a class, the share that are found.",
        _build_macro_metric(compute_recall, uses_labels=True),
        "proportion",
        "No row belongs to the class.",
    ),
    "f1": Metric(
        "F1",
        "Precision and recall in one figure: their harmonic mean.",
        _build_macro_metric(compute_f1, uses_labels=True),
        "proportion",
        "No row belongs to the class or is flagged.",
    ),
}
