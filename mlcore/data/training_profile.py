"""Summarize the training inputs for the checks of new rows, under the five-row rule."""

import math
from collections.abc import Collection
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from mlcore.data.privacy import (
    MIN_GROUP_ROWS,
    compute_inner_bounds,
    compute_public_bounds,
    list_named_categories,
)
from mlcore.data.profiling import OTHER_LABEL
from mlcore.runtime.input_validation import TrainingProfile, compute_missing_mask
from mlcore.runtime.prediction_intervals import IMPUTATION_SAMPLE_COUNT
from mlcore.runtime.schema import Column, Schema

RARE_RATE = 0.01  # The fraction of a column's values below which a missing value is unusual.
MOSTLY_MISSING_RATE = 0.5
MAX_SAMPLED_ROWS = 4_000


def build_input_schema(schema: Schema, inputs: pd.DataFrame) -> Schema:
    """Return `schema` for the columns of `inputs`, with the metadata for parsing new rows."""
    columns = schema.columns_by_name
    categories = {
        name: tuple(list_named_categories(values)) if columns[name].value_type == "text" else ()
        for name, values in inputs.items()
    }
    selected_columns = schema.select_columns(categories).columns
    return Schema(
        file_format=schema.file_format,
        columns=tuple(
            _add_magnitudes(column, inputs[column.name])
            if column.value_type == "number"
            else column
            for column in selected_columns
        ),
    )


def is_binary_column(values: pd.Series) -> bool:
    """Return whether `values` are numbers, and each is 0, 1 or missing."""
    return values.dtype.kind in "if" and bool(((values == 0) | (values == 1) | values.isna()).all())


def _add_magnitudes(column: Column, values: pd.Series) -> Column:
    numbers = values.to_numpy(dtype="float64")
    nonzero = numbers[(numbers != 0) & ~np.isnan(numbers)]
    column = replace(column, is_binary=is_binary_column(values))
    if len(nonzero) < MIN_GROUP_ROWS:
        return column
    magnitudes = np.abs(nonzero)
    min_magnitude = 10.0 ** math.floor(math.log10(magnitudes.min()))
    median = float(f"{np.median(magnitudes):.2g}")
    max_magnitude = compute_public_bounds(magnitudes)[1]
    return replace(column, magnitudes=(min_magnitude, median, max_magnitude))


def build_training_profile(
    inputs: pd.DataFrame, categorical_columns: Collection[str], y_true: np.ndarray | None
) -> TrainingProfile:
    """Return the profile of `inputs`. Imputation samples are drawn only if `y_true` is given."""
    missing_mask = compute_missing_mask(inputs)
    missing_rates = missing_mask.mean()
    pooled_masks = {
        name: inputs[name].notna() & ~inputs[name].isin(list_named_categories(inputs[name]))
        for name in inputs
        if name in categorical_columns
    }
    pooled_rates = pd.Series(
        {name: mask.mean() for name, mask in pooled_masks.items()}, dtype=float
    )
    unknown_rates = missing_rates.add(pooled_rates, fill_value=0)
    pooled_columns = list(pooled_rates.index[pooled_rates > 0])
    public_inputs = inputs.copy(deep=False)
    for name in pooled_columns:
        placeholder = OTHER_LABEL if inputs[name].dtype == "str" else None
        public_inputs[name] = inputs[name].mask(pooled_masks[name], placeholder)
    mostly_complete_columns = list(missing_rates.index[missing_rates < MOSTLY_MISSING_RATE])
    samples = (
        {}
        if y_true is None
        else _draw_imputation_samples(public_inputs[mostly_complete_columns], y_true)
    )
    numbers = {
        name: values.dropna().to_numpy(dtype="float64")
        for name, values in public_inputs.select_dtypes("number").items()
    }
    return TrainingProfile.model_validate(
        {
            "complete_columns": list(missing_rates.index[missing_rates < RARE_RATE]),
            "stable_columns": list(unknown_rates.index[unknown_rates < RARE_RATE]),
            "pooled_columns": pooled_columns,
            "max_missing_count": int(missing_mask[mostly_complete_columns].sum(axis=1).max()),
            "bounds": {
                name: compute_public_bounds(values)
                for name, values in numbers.items()
                if len(values) >= 2 * MIN_GROUP_ROWS
            },
            "imputation_samples": {name: samples.get(name, []) for name in mostly_complete_columns},
        }
    )


def _draw_imputation_samples(inputs: pd.DataFrame, y_true: np.ndarray) -> dict[str, list[Any]]:
    """Return evenly spaced percentiles of each column, aligned into synthetic rows.

    Each synthetic row follows a random mixture of all rows' ranks, which preserves the rank
    correlations between columns and copies no row.
    """
    rng = np.random.default_rng(0)
    row_indices = rng.choice(len(y_true), min(len(y_true), MAX_SAMPLED_ROWS), replace=False)
    mixtures = rng.normal(size=(IMPUTATION_SAMPLE_COUNT, len(row_indices)))
    samples = {}
    for name, column in inputs.iloc[row_indices].items():
        non_missing_mask = column.notna().to_numpy()
        values = column[non_missing_mask]
        if values.empty:
            continue
        keys = pd.factorize(values, sort=True)[0]
        is_text = values.dtype == "str"
        if is_text:  # Categories are ordered by their target means.
            target_sums = np.bincount(keys, y_true[row_indices][non_missing_mask])
            keys = (target_sums / np.bincount(keys))[keys]
        ranks = pd.Series(keys).rank().to_numpy()
        sample_ranks = (mixtures[:, non_missing_mask] @ (ranks - ranks.mean())).argsort().argsort()
        indices = ((sample_ranks + 0.5) / IMPUTATION_SAMPLE_COUNT * len(keys)).astype(int)
        if not is_text:
            indices = indices.clip(*compute_inner_bounds(np.arange(len(keys))))
        percentiles = values.iloc[keys.argsort(kind="stable")[indices]]
        is_date = values.dtype.kind == "M"
        samples[name] = (percentiles.astype("str") if is_date else percentiles).tolist()
    return samples
