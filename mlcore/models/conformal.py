"""Conformal prediction intervals for regression, computed from out-of-fold residuals."""

from typing import Any

import numpy as np
from sklearn.ensemble import HistGradientBoostingRegressor

from mlcore.data.dataset import Dataset
from mlcore.splitters import build_folds

INTERVAL_COVERAGE = 0.9
# This fraction of the mean absolute residual is added, so that no target is zero.
RESIDUAL_OFFSET_FRACTION = 0.05
MIN_SCALE_MODEL_ROWS = 150
MAX_SCALE_MODEL_ROWS = 50_000
SCALE_MODEL_FOLDS = 3
SCALE_MODEL_ROWS_PER_LEAF = 300
LEAF_COUNT_BOUNDS = (3, 12)
LOG_EPSILON = 1e-300


def _fit_scale_model(
    inputs: np.ndarray, absolute_residuals: np.ndarray, dataset: Dataset, seed: int
) -> Any:
    """Fit a small model of `absolute_residuals`. Its predictions are always positive."""
    model = HistGradientBoostingRegressor(
        loss="gamma",
        max_iter=30,
        max_leaf_nodes=int(
            np.clip(len(absolute_residuals) // SCALE_MODEL_ROWS_PER_LEAF, *LEAF_COUNT_BOUNDS)
        ),
        min_samples_leaf=30,
        l2_regularization=10,
        early_stopping=False,
        random_state=seed,
    )
    binnable_inputs = np.where(np.isnan(inputs).all(axis=0), 0, inputs)
    return model.fit(
        binnable_inputs,
        absolute_residuals + RESIDUAL_OFFSET_FRACTION * absolute_residuals.mean(),
        sample_weight=dataset.weights,
    )


def _cross_fit_scales(
    inputs: np.ndarray, absolute_residuals: np.ndarray, dataset: Dataset, seed: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return row indices, and each row's scale from a model that was not fitted on it.

    Both are empty if a fold has no nonzero residual to fit.
    """
    strata = np.zeros(len(dataset), dtype=int)
    folds = build_folds(SCALE_MODEL_FOLDS, strata, dataset.groups, dataset.times, seed)
    if not folds or not all(absolute_residuals[train_indices].any() for train_indices, _ in folds):
        return np.empty(0, dtype=int), np.empty(0)
    scales = []
    for train_indices, validation_indices in folds:
        model = _fit_scale_model(
            inputs[train_indices],
            absolute_residuals[train_indices],
            dataset.take(train_indices),
            seed,
        )
        scales.append(model.predict(inputs[validation_indices]))
    return np.concatenate([indices for _, indices in folds]), np.concatenate(scales)


def _has_higher_likelihood(absolute_residuals: np.ndarray, scales: np.ndarray) -> bool:
    """Return whether `scales` fit the residuals better than a constant, under a Laplace model."""
    scaled_loss = np.log(np.mean(absolute_residuals / scales)) + np.log(scales).mean()
    return scaled_loss < np.log(absolute_residuals.mean() + LOG_EPSILON)


def fit_prediction_interval(
    matrix: np.ndarray | None, dataset: Dataset, out_of_fold: np.ndarray, seed: int
) -> dict[str, Any]:
    """Return the interval parameters: the margin is `factor` times the `spread` model's output.

    They contain only built-in and scikit-learn objects, for the runtime's predictions. If the
    preprocessed `matrix` is None, or `dataset` has few rows, the margin is constant.
    """
    lower_bound = 0.0 if dataset.y_true.min() >= 0 else -np.inf
    absolute_residuals = np.abs(dataset.y_true - out_of_fold)
    scale_model = None
    conformity_scores = absolute_residuals
    calibration_set = dataset
    if matrix is not None and len(dataset) >= MIN_SCALE_MODEL_ROWS and absolute_residuals.any():
        sample_indices = dataset.sample_indices(MAX_SCALE_MODEL_ROWS, seed)
        sample = dataset.take(sample_indices)
        sample_residuals = absolute_residuals[sample_indices]
        inputs = np.column_stack([matrix[sample_indices], out_of_fold[sample_indices]])
        indices, scales = _cross_fit_scales(inputs, sample_residuals, sample, seed)
        if len(indices) and _has_higher_likelihood(sample_residuals[indices], scales):
            conformity_scores = sample_residuals[indices] / scales
            calibration_set = sample.take(indices)
            scale_model = _fit_scale_model(inputs, sample_residuals, sample, seed)
    quantile_level = min(
        1.0, INTERVAL_COVERAGE * (len(conformity_scores) + 1) / len(conformity_scores)
    )
    factor = np.quantile(
        conformity_scores,
        quantile_level,
        weights=calibration_set.effective_weights,
        method="inverted_cdf",
    )
    return {
        "level": INTERVAL_COVERAGE,
        "factor": float(factor),
        "spread": scale_model,
        "floor": lower_bound,
    }
