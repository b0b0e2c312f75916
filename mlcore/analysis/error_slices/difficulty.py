"""Estimate each row's difficulty, and the loss in excess of what that difficulty explains."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from sklearn.linear_model import Ridge
from sklearn.preprocessing import OneHotEncoder

from mlcore.data.dataset import Dataset
from mlcore.data.profiling import bin_column
from mlcore.run import Run

DIFFICULTY_STRATUM_COUNT = 8
DIFFICULTY_BIN_COUNT = 10
MAX_DIFFICULTY_CATEGORIES = 21
MIN_DIFFICULTY_PROBABILITY = 0.003  # Bounds the log probabilities.
MIN_STD = 1e-300  # Avoids a division by zero.


def _iter_bin_codes(values: pd.Series, column_type: str) -> Iterator[pd.Series]:
    limits = (DIFFICULTY_BIN_COUNT, MAX_DIFFICULTY_CATEGORIES)
    yield bin_column(values, column_type, *limits).cat.codes
    # In a column that is mostly zero, the deciles put all other values in one bin.
    counts = values.value_counts()
    is_continuous = column_type == "numeric" and len(counts) > DIFFICULTY_BIN_COUNT
    if is_continuous and counts.iloc[0] > len(values) / 2:
        yield bin_column(values.mask(values == counts.index[0]), column_type, *limits).cat.codes


def _compute_additive_margins(
    run: Run, inputs: pd.DataFrame, probabilities: np.ndarray, fit_row_count: int
) -> np.ndarray:
    """Return the top class's lead in an additive approximation of the log `probabilities`."""
    column_types = run.prepared_data.table.feature_types
    bin_codes = [
        codes
        for name, values in inputs.items()
        for codes in _iter_bin_codes(values, column_types[name])
    ]
    design_matrix = OneHotEncoder().fit_transform(np.column_stack(bin_codes))
    log_probabilities = np.log(np.clip(probabilities, MIN_DIFFICULTY_PROBABILITY, 1))
    additive_model = Ridge().fit(design_matrix[:fit_row_count], log_probabilities[:fit_row_count])
    sorted_scores = np.sort(additive_model.predict(design_matrix), axis=1)
    return sorted_scores[:, -1] - sorted_scores[:, -2]


def build_difficulty_basis(
    run: Run, inputs: pd.DataFrame, outputs: np.ndarray, fit_row_count: int
) -> np.ndarray:
    """Return a piecewise linear basis of row difficulty, fitted on the first `fit_row_count` rows.

    For regression, difficulty is the predicted value. For classification, it is the margin of an
    additive approximation of the model, so a region where the additive effects fail stands out.
    """
    difficulty = outputs
    if outputs.ndim > 1:
        difficulty = _compute_additive_margins(run, inputs, outputs, fit_row_count)
    fit_difficulty = difficulty[:fit_row_count]
    edges = np.quantile(fit_difficulty, np.linspace(0, 1, DIFFICULTY_STRATUM_COUNT + 1)[1:-1])
    membership = np.eye(DIFFICULTY_STRATUM_COUNT)[np.searchsorted(edges, difficulty)]
    standardized = (difficulty - fit_difficulty.mean()) / max(fit_difficulty.std(), MIN_STD)
    return np.hstack([membership, membership * standardized[:, None]])


def compute_residuals(values: np.ndarray, basis: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Return the residuals of a weighted least squares fit of `values` on `basis`."""
    sqrt_weights = np.sqrt(weights)
    coefficients = np.linalg.lstsq(basis * sqrt_weights[:, None], values * sqrt_weights)[0]
    return values - basis @ coefficients


def _compute_row_losses(run: Run, dataset: Dataset, output: np.ndarray) -> np.ndarray:
    """Return each row's error, or for a classifier its Brier score, which has more statistical power."""
    if output.ndim == 1:
        return run.task.compute_row_errors(dataset.y_true, output)
    return ((output - np.eye(output.shape[1])[dataset.y_true]) ** 2).sum(axis=1)


def compute_excess_loss(
    run: Run, dataset: Dataset, output: np.ndarray, basis: np.ndarray
) -> np.ndarray:
    """Return each row's weighted loss, less the loss that the difficulty `basis` predicts."""
    weights = dataset.effective_weights
    return weights * compute_residuals(_compute_row_losses(run, dataset, output), basis, weights)
