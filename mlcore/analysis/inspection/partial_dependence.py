"""Partial dependence on one column or two, ICE curves, and interaction strengths."""

import itertools
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import logit

from mlcore.analysis.inspection.correlated_features import find_correlated_columns
from mlcore.analysis.inspection.permutation_importance import (
    importance,
    predict_permutations,
)
from mlcore.analysis.inspection.perturbation import (
    ColumnSubstitution,
    PredictionEngine,
    SubstitutionRequest,
)
from mlcore.analysis.sampling import (
    sample_scored_rows,
    sample_train_set,
    select_spaced_indices,
)
from mlcore.cache import cached
from mlcore.data.privacy import MIN_GROUP_ROWS, compute_inner_bounds
from mlcore.data.profiling import to_float_array
from mlcore.run import Run
from mlcore.runtime.exceptions import InputError, build_unknown_name_error
from mlcore.runtime.formatting import quote_value

MAX_GRID_POINTS = 20
MAX_PAIR_GRID_POINTS = 10
MAX_GRID_SAMPLE_ROWS = 50_000
MAX_INTERACTION_COLUMNS = 6
MAX_INTERACTION_ROWS = 400
RARE_CATEGORY_FRACTION = 0.01
GRID_QUANTILE_BOUNDS = (0.02, 0.98)
PROBABILITY_EPSILON = 1e-4  # Keeps the log odds finite.
INTERACTION_REPEATS = 2
MIN_VARIANCE = 1e-300  # Avoids a division by zero for a constant prediction.


@dataclass(frozen=True)
class PartialDependence:
    column: str
    column_type: str
    output_description: str  # Describes the values, such as "probability of 'yes'".
    average: pd.Series  # Indexed by grid value, with NaN for "missing".
    individual: pd.DataFrame  # One ICE curve per row, with a column per grid value.
    row_fractions: pd.Series  # The fraction of the rows that is nearest to each grid value.
    public_values: pd.Index  # The grid values that the five-row rule allows a card to quote.

    @property
    def reportable_average(self) -> pd.Series:
        """The average without the missing value, and without rare categories if others remain."""
        valid_mask = self.average.index.notna()
        frequent_mask = valid_mask & (self.row_fractions.to_numpy() >= RARE_CATEGORY_FRACTION)
        omits_rare_values = self.column_type == "categorical" and frequent_mask.sum() > 1
        return self.average[frequent_mask if omits_rare_values else valid_mask]

    def centred(self) -> PartialDependence:
        """Return the curves shifted to zero at the first grid value, to show differences in slope."""
        ice_curves = self.individual.sub(self.individual.iloc[:, 0], axis=0)
        average = self.average - self.average.iloc[0]
        output_description = f"change in {self.output_description}"
        return replace(
            self, output_description=output_description, average=average, individual=ice_curves
        )


def build_value_grid(
    column_values: pd.Series, column_type: str, include_missing: bool
) -> tuple[pd.Series, np.ndarray]:
    """Return a grid of observed values, and the fraction of the rows nearest to each.

    The grid holds all unique values, the most frequent categories, or evenly spaced quantiles. It
    ends with a missing value if `include_missing` is true or `column_values` has one.
    """
    codes, unique_values = pd.factorize(column_values, sort=True)
    counts = np.bincount(codes + 1, minlength=len(unique_values) + 1)[1:]
    nearest_counts: np.ndarray
    if column_type == "categorical":
        grid_indices = np.argsort(-counts, kind="stable")[:MAX_GRID_POINTS]
        nearest_counts = counts[grid_indices]
    elif len(unique_values) <= MAX_GRID_POINTS:
        grid_indices = np.arange(len(unique_values))
        nearest_counts = counts
    else:
        # Cap the weights, or one value would fill the grid, as zero would in a sparse column.
        weights = np.minimum(counts, counts.sum() / MAX_GRID_POINTS)
        weights = np.minimum(weights, weights.sum() / MAX_GRID_POINTS).cumsum()
        quantiles = np.linspace(*GRID_QUANTILE_BOUNDS, MAX_GRID_POINTS)
        grid_indices = np.unique(np.searchsorted(weights, quantiles * weights[-1]))
        points = to_float_array(pd.Series(unique_values))
        midpoints = (points[grid_indices][1:] + points[grid_indices][:-1]) / 2
        nearest_counts = np.bincount(np.searchsorted(midpoints, points), counts)
    missing_count = len(column_values) - counts.sum()
    grid_size = len(grid_indices) + (1 if include_missing or missing_count else 0)
    grid_values = pd.Series(unique_values[grid_indices]).reindex(range(grid_size))
    return grid_values, np.append(nearest_counts, missing_count)[:grid_size] / len(column_values)


@dataclass(frozen=True)
class _GridContext:
    """The explained rows, and background rows whose columns hold each input column's grid."""

    substitution: ColumnSubstitution
    grids: dict[str, tuple[pd.Series, np.ndarray]]
    weights: np.ndarray | None


@cached
def _build_grid_context(run: Run, max_rows: int) -> _GridContext:
    sample = sample_scored_rows(run, max_rows)
    column_types = run.prepared_data.table.feature_types
    train_inputs = sample_train_set(run, MAX_GRID_SAMPLE_ROWS).inputs
    has_missing = sample.inputs.isna().any()
    grids = {
        name: build_value_grid(column_values, column_types[name], has_missing[name])
        for name, column_values in train_inputs.items()
    }
    grid_indices = np.arange(MAX_GRID_POINTS + 1)
    background = pd.DataFrame(
        {name: values.array.take(grid_indices % len(values)) for name, (values, _) in grids.items()}
    )
    engine = PredictionEngine(run)
    substitution = ColumnSubstitution(
        engine, engine.encode(sample.inputs), engine.encode(background)
    )
    return _GridContext(substitution, grids, sample.weights)


def _validate_input_columns(run: Run, *columns: str) -> None:
    for column in columns:
        if column not in run.features:
            raise build_unknown_name_error("input column", column, run.features)


def _build_cross_product_request(
    columns: tuple[str, ...], row_count: int, background_count: int
) -> SubstitutionRequest:
    return SubstitutionRequest(
        columns,
        np.repeat(np.arange(row_count), background_count),
        np.tile(np.arange(background_count), row_count),
    )


@cached
def _predict_over_grid(run: Run, column: str, max_rows: int) -> np.ndarray:
    """Return the outputs over the grid of `column`. All classes share these predictions."""
    context = _build_grid_context(run, max_rows)
    request = _build_cross_product_request(
        (column,), len(context.substitution.base.frame), len(context.grids[column][0])
    )
    [output] = context.substitution.predict_substitutions([request])
    return output


@cached
def dependence(run: Run, column: str, rows: int = 300, label: Any = None) -> PartialDependence:
    """Return the partial dependence of the prediction on `column`, with its ICE curves.

    Parameters
    ----------
    run : Run
        The trained run.
    column : str
        An input column.
    rows : int, default 300
        The maximum number of scored rows to average over.
    label : optional
        The class of a multiclass target, or the cluster. By default, the first.

    Returns
    -------
    PartialDependence
        `.average` is indexed by grid value, with NaN for "missing". `.individual` has one ICE curve
        per row. `.centred()` shifts both to start at zero.
    """
    _validate_input_columns(run, column)
    context = _build_grid_context(run, rows)
    grid_values, row_fractions = context.grids[column]
    row_index = context.substitution.base.frame.index
    output = _predict_over_grid(run, column, rows)
    ice_curves = run.task.select_explained_output(output, label).reshape(len(row_index), -1)
    grid_index = pd.Index(grid_values, name=column)
    column_type = run.prepared_data.table.feature_types[column]
    train_values = run.prepared_data.train_set.inputs[column]
    return PartialDependence(
        column,
        column_type,
        run.task.describe_outcome(label),
        pd.Series(np.average(ice_curves, axis=0, weights=context.weights), index=grid_index),
        pd.DataFrame(ice_curves, index=row_index, columns=grid_index),
        pd.Series(row_fractions, index=grid_index),
        _select_public_values(grid_index, train_values, column_type),
    )


def _select_public_values(grid_values: pd.Index, values: pd.Series, column_type: str) -> pd.Index:
    """Return the grid values that are neither a rare category nor among the most extreme."""
    if column_type == "categorical":
        counts = values.value_counts()
        return grid_values[grid_values.isin(counts.index[counts >= MIN_GROUP_ROWS])]
    if values.count() < MIN_GROUP_ROWS:
        return grid_values[:0]
    low, high = compute_inner_bounds(to_float_array(values.dropna()))
    points = to_float_array(pd.Series(grid_values))
    return grid_values[(low <= points) & (points <= high)]


@cached
def pair_dependence(
    run: Run, first: str, second: str, rows: int = 200, label: Any = None
) -> pd.DataFrame:
    """Return the two-way partial dependence of the prediction on `first` and `second`.

    Parameters
    ----------
    run : Run
        The trained run.
    first, second : str
        Two different input columns.
    rows : int, default 200
        The maximum number of scored rows to average over.
    label : optional
        The class of a multiclass target, or the cluster. By default, the first.

    Returns
    -------
    pandas.DataFrame
        The average prediction, with the values of `first` as index and of `second` as columns.
    """
    _validate_input_columns(run, first, second)
    if first == second:
        raise InputError(
            f"first and second are both {quote_value(first)}. Choose two different columns."
        )
    context = _build_grid_context(run, rows)
    engine = context.substitution.engine
    base = context.substitution.base
    first_grid, second_grid = (
        _downsample_grid(context.grids[name][0], run.prepared_data.table.feature_types[name])
        for name in (first, second)
    )
    grid_shape = (len(first_grid), len(second_grid))
    first_indices, second_indices = np.indices(grid_shape).reshape(2, -1)
    background = base.frame.iloc[np.zeros_like(first_indices)].reset_index(drop=True)
    background[first] = first_grid.array.take(first_indices)
    background[second] = second_grid.array.take(second_indices)
    request = _build_cross_product_request((first, second), len(base.frame), len(background))
    substitution = ColumnSubstitution(engine, base, engine.encode(background))
    [output] = substitution.predict_substitutions([request])
    values = run.task.select_explained_output(output, label).reshape(len(base.frame), *grid_shape)
    average = np.average(values, axis=0, weights=context.weights)
    return pd.DataFrame(
        average, pd.Index(first_grid, name=first), pd.Index(second_grid, name=second)
    )


def _downsample_grid(grid_values: pd.Series, column_type: str) -> pd.Series:
    """Keep the most frequent categories or evenly spaced values, and any missing value."""
    valid_count = grid_values.count()
    point_count = min(valid_count, MAX_PAIR_GRID_POINTS)
    if column_type == "categorical":
        indices = np.arange(point_count)
    else:
        indices = select_spaced_indices(valid_count, point_count)
    return grid_values.iloc[[*indices, *range(valid_count, len(grid_values))]]


def _select_interaction_pairs(run: Run, columns: list[str]) -> list[tuple[str, str]]:
    pairs = list(itertools.combinations(columns, 2))
    # Correlated columns show spurious interactions, in rows outside the data distribution.
    correlated_sets = [set(names) for names in find_correlated_columns(run)]
    uncorrelated_pairs = [
        pair for pair in pairs if not any(set(pair) <= names for names in correlated_sets)
    ]
    return uncorrelated_pairs or pairs


def _apply_link(run: Run, output: np.ndarray) -> np.ndarray:
    values = run.task.select_explained_outputs(output)
    if run.task.family != "classifier":
        return values
    return logit(np.clip(values, PROBABILITY_EPSILON, 1 - PROBABILITY_EPSILON))


@cached
def interactions(run: Run) -> pd.DataFrame:
    """Rank pairs of important columns by how far their joint effect is from being additive.

    Probabilities are compared as log odds, in which a linear model has no interactions.

    Parameters
    ----------
    run : Run
        The trained run.

    Returns
    -------
    pandas.DataFrame
        The columns `first` and `second` of each pair, by descending `strength`: the distance of
        their joint effect from the sum of their own, relative to the standard deviation of the
        prediction.
    """
    columns = list(importance(run)["column"][:MAX_INTERACTION_COLUMNS])
    pairs = _select_interaction_pairs(run, columns)
    inputs = sample_scored_rows(run, MAX_INTERACTION_ROWS).inputs
    column_sets = [*((column,) for column in columns), *pairs]
    baseline_output, outputs = predict_permutations(run, inputs, column_sets, INTERACTION_REPEATS)
    permuted = {
        names: _apply_link(run, output) for names, output in zip(column_sets, outputs, strict=True)
    }
    row_indices = np.tile(np.arange(len(inputs)), INTERACTION_REPEATS)
    baseline = _apply_link(run, baseline_output)[row_indices]
    # A residual sums four predictions, so this is its variance if they are independent.
    reference_variance = max(4 * baseline.var(axis=0).mean(), MIN_VARIANCE)
    strengths = []
    for first, second in pairs:
        residuals = permuted[first, second] - permuted[first,] - permuted[second,] + baseline
        strengths.append(np.sqrt(np.mean(residuals**2) / reference_variance))
    table = pd.DataFrame(pairs, columns=["first", "second"]).assign(strength=strengths)
    return table.sort_values("strength", ascending=False, ignore_index=True)
