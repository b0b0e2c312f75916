"""Model-specific features added to the preprocessed matrix, using only scikit-learn classes."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from sklearn.compose import ColumnTransformer
from sklearn.preprocessing import FunctionTransformer, SplineTransformer

EXPANSION_SAMPLE_ROWS = 2_000
MIN_VALUE_INCREMENTS = 6
MAX_SPLINE_COLUMNS = 80  # With more columns, splines cost more than they gain.
TransformerBranch = tuple[str, Any, list[int]]


def _subsample_rows(matrix: np.ndarray) -> np.ndarray:
    return matrix[:: max(1, len(matrix) // EXPANSION_SAMPLE_ROWS)]


def find_continuous_columns(matrix: np.ndarray) -> list[int]:
    """Return the indices of the columns that have enough distinct values for a spline."""
    increment_counts = (np.diff(np.sort(_subsample_rows(matrix), axis=0), axis=0) > 0).sum(axis=0)
    return np.flatnonzero(increment_counts >= MIN_VALUE_INCREMENTS).tolist()


def _build_spline_branches(matrix: np.ndarray, knots: int) -> list[TransformerBranch]:
    columns = find_continuous_columns(matrix)
    if len(columns) > MAX_SPLINE_COLUMNS:
        return []
    splines = SplineTransformer(n_knots=max(knots, 2), degree=2, knots="quantile")
    return [("curves", splines, columns)] if columns else []


def _build_pair_branches(matrix: np.ndarray, pair_count: int) -> list[TransformerBranch]:
    """Return difference features for the `pair_count` most correlated pairs of columns.

    Trees approximate such a difference poorly. Negatively correlated columns are summed.
    """
    columns = find_continuous_columns(matrix)
    if len(columns) < 2:
        return []
    with np.errstate(all="ignore"):
        correlations = np.nan_to_num(np.corrcoef(_subsample_rows(matrix)[:, columns].T))
    first_indices, second_indices = np.triu_indices(len(columns), 1)
    branches: list[TransformerBranch] = []
    for pair_index in np.argsort(
        -np.abs(correlations[first_indices, second_indices]).round(9), kind="stable"
    )[:pair_count]:
        first = first_indices[pair_index]
        second = second_indices[pair_index]
        combine = np.subtract if correlations[first, second] >= 0 else np.add
        step = FunctionTransformer(combine.reduce, kw_args={"axis": 1, "keepdims": True})
        branches.append((f"pair_{len(branches)}", step, [columns[first], columns[second]]))
    return branches


# A model with one of these parameters gets the corresponding features.
FEATURE_EXPANSIONS: dict[str, Callable[[np.ndarray, int], list[TransformerBranch]]] = {
    "knots": _build_spline_branches,
    "pairs": _build_pair_branches,
}


def build_feature_expansion(
    parameters: Mapping[str, Any], matrix: np.ndarray
) -> ColumnTransformer | None:
    """Return the unfitted expansion step, or None if `parameters` add no feature."""
    added_branches = [
        branch
        for name, build_branches in FEATURE_EXPANSIONS.items()
        if parameters.get(name)
        for branch in build_branches(matrix, parameters[name])
    ]
    return (
        ColumnTransformer([("all", "passthrough", slice(0, None)), *added_branches])
        if added_branches
        else None
    )
