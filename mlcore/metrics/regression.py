"""Regression metrics."""

from typing import Any

import numpy as np

from mlcore.metrics.base import Metric, compute_weighted_mean


def _compute_rmse(
    _: Any, y_true: np.ndarray, output: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    return np.sqrt(compute_weighted_mean((output - y_true) ** 2, weights))


def _compute_mae(_: Any, y_true: np.ndarray, output: np.ndarray, weights: np.ndarray) -> np.ndarray:
    return compute_weighted_mean(np.abs(output - y_true), weights)


def _compute_r2(_: Any, y_true: np.ndarray, output: np.ndarray, weights: np.ndarray) -> np.ndarray:
    centered = y_true - np.median(y_true)
    variance = (
        compute_weighted_mean(centered**2, weights) - compute_weighted_mean(centered, weights) ** 2
    )
    return np.where(
        variance > 0, 1 - compute_weighted_mean((output - y_true) ** 2, weights) / variance, np.nan
    )


REGRESSION_METRICS = {
    "rmse": Metric(
        "RMSE",
        "The typical error in the target's units. Large errors count extra.",
        _compute_rmse,
        "root_loss",
        decimals=None,
    ),
    "mae": Metric(
        "MAE", "The mean error in the target's units.", _compute_mae, "loss", decimals=None
    ),
    "r2": Metric(
        "R²",
        "The share of the target's variation that the model accounts for.",
        _compute_r2,
        "below_one",
        "The target is the same in all these rows.",
    ),
}
