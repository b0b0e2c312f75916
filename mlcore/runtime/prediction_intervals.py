"""Widen the prediction intervals of rows whose values the model cannot use.

The predictions themselves are never changed.
"""

from typing import Any

import numpy as np
import pandas as pd

from .input_validation import (
    EMPTY,
    MOSTLY_EMPTY,
    NEW_CATEGORY,
    OUT_OF_RANGE,
    InputWarnings,
    TrainingProfile,
    find_rows_with_caution,
)
from .outputs import predict_with_interval

IMPUTATION_SAMPLE_COUNT = 20  # The extremes of this many draws enclose 90% of further draws.
MAX_BATCH_CELLS = 4_000_000


def widen_intervals(
    predictions: pd.DataFrame,
    model: Any,
    inputs: pd.DataFrame,
    input_warnings: InputWarnings,
    profile: TrainingProfile,
) -> pd.DataFrame:
    """Return `predictions`, with `low` and `high` covering what each unusable value may be."""
    low = predictions["low"].to_numpy(copy=True)
    high = predictions["high"].to_numpy(copy=True)

    def extend_bounds(row_indices: np.ndarray, alternatives: pd.DataFrame) -> None:
        intervals = predict_with_interval(model, alternatives).reshape(-1, len(row_indices), 3)
        low[row_indices] = np.minimum(low[row_indices], intervals[..., 1].min(axis=0))
        high[row_indices] = np.maximum(high[row_indices], intervals[..., 2].max(axis=0))

    out_of_range_indices = np.flatnonzero(find_rows_with_caution(input_warnings, OUT_OF_RANGE))
    if len(out_of_range_indices):
        extend_bounds(
            out_of_range_indices, _clip_to_bounds(inputs.iloc[out_of_range_indices], profile)
        )

    names = [name for name, samples in profile.imputation_samples.items() if samples]
    is_new = input_warnings[NEW_CATEGORY].filter(profile.stable_columns)
    is_unusable = (input_warnings[MOSTLY_EMPTY] | input_warnings[EMPTY])[names]
    is_unusable |= is_new.reindex(columns=names, fill_value=False)
    unusable_indices = np.flatnonzero(is_unusable.any(axis=1))
    batch_size = max(1, MAX_BATCH_CELLS // (IMPUTATION_SAMPLE_COUNT * inputs.shape[1]))
    for start in range(0, len(unusable_indices), batch_size):
        batch = unusable_indices[start : start + batch_size]
        extend_bounds(batch, _impute_samples(inputs.iloc[batch], is_unusable.iloc[batch], profile))
    return predictions.assign(low=low, high=high)


def _clip_to_bounds(inputs: pd.DataFrame, profile: TrainingProfile) -> pd.DataFrame:
    numbers = inputs[list(profile.bounds)].astype(float).clip(*profile.bounds_array, axis=1)
    return pd.concat([inputs.drop(columns=numbers.columns), numbers], axis=1)[inputs.columns]


def _impute_samples(
    inputs: pd.DataFrame, is_unusable: pd.DataFrame, profile: TrainingProfile
) -> pd.DataFrame:
    """Return all rows with the first imputation sample, then all with the second, and so on."""
    sample_indices, row_indices = np.divmod(
        np.arange(IMPUTATION_SAMPLE_COUNT * len(inputs)), len(inputs)
    )
    imputed = inputs.iloc[row_indices].reset_index(drop=True)
    for name in is_unusable.columns[is_unusable.any()]:
        samples = pd.Series(profile.imputation_samples[name]).astype(imputed[name].dtype).array
        mask = is_unusable[name].to_numpy()[row_indices]
        imputed[name] = imputed[name].mask(mask, samples[sample_indices])
    return imputed
