"""Attribute each prediction to the input columns with interventional Shapley values.

An absent column takes its value from a background sample of training rows. With few columns,
every coalition is evaluated. With more, each background row is turned into the explained row one
column at a time, in random permutations and their reverses. In both cases the base value and the
Shapley values sum exactly to the prediction.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import comb

from mlcore.analysis.inspection.perturbation import (
    ColumnSubstitution,
    EncodedRows,
    PredictionEngine,
)
from mlcore.analysis.sampling import (
    sample_scored_rows,
)
from mlcore.cache import cached
from mlcore.models.registry import get_model_spec
from mlcore.run import Run
from mlcore.runtime.options import ReadOptions
from mlcore.runtime.outputs import append_columns
from mlcore.runtime.reader import DataSource, read_new_rows

MAX_EXACT_COLUMNS = 8
BACKGROUND_ROWS = 32
WIDE_TABLE_BACKGROUND_ROWS = 12
WIDE_TABLE_COLUMN_THRESHOLD = 60
BACKGROUND_POOL_ROWS = 640  # Training rows from which the background is selected.
BACKGROUND_MATCHING_PASSES = 2
PERMUTATIONS_PER_BACKGROUND_ROW = 4  # Two random permutations and their reverses.
HASH_BOUND = 2**63
MAX_BATCH_HASHES = 6_000_000
MAX_SUMMARY_PREDICTIONS = 500_000
MAX_SUMMARY_CELLS = 60_000_000
MIN_SUMMARY_ROWS = 12
MAX_SUMMARY_ROWS = 250


@dataclass(frozen=True)
class ShapleyValues:
    """Shapley values. The last axis of each array has an entry for each audited label of the task."""

    inputs: pd.DataFrame
    values: np.ndarray  # Shape (rows, columns, labels).
    base: np.ndarray  # The mean prediction for the background.
    error: np.ndarray  # The standard error of one value, by row and label; 0 if exact.
    is_exact: bool

    def to_label_frame(self, label_index: int) -> pd.DataFrame:
        return pd.DataFrame(self.values[..., label_index], self.inputs.index, self.inputs.columns)

    @property
    def mean_absolute(self) -> pd.Series:
        return pd.Series(np.abs(self.values).mean(axis=(0, 2)), self.inputs.columns)


def _match_pool_mean(
    standardized: np.ndarray, bins: list[np.ndarray], rng: np.random.Generator
) -> list[int]:
    """Return a row index from each of `bins`, such that the `standardized` rows sum to about 0."""
    selected_indices = [int(rng.choice(bin_indices)) for bin_indices in bins]
    for _ in range(BACKGROUND_MATCHING_PASSES):
        for bin_index, bin_indices in enumerate(bins):
            current_row = standardized[selected_indices[bin_index]]
            other_rows_sum = standardized[selected_indices].sum(axis=0) - current_row
            distances = np.linalg.norm(other_rows_sum + standardized[bin_indices], axis=1)
            selected_indices[bin_index] = bin_indices[distances.argmin()]
    return selected_indices


@cached
def _select_background(run: Run) -> EncodedRows:
    """Select one training row from each prediction bin, so that their means match the pool's."""
    train_set = run.prepared_data.train_set
    engine = PredictionEngine(run)
    rng = np.random.default_rng(run.plan.seed)
    is_wide = len(run.features) > WIDE_TABLE_COLUMN_THRESHOLD
    background_size = WIDE_TABLE_BACKGROUND_ROWS if is_wide else BACKGROUND_ROWS
    if train_set.weights is None:
        pool_indices = train_set.sample_indices(BACKGROUND_POOL_ROWS, run.plan.seed)
    else:
        probabilities = train_set.weights / train_set.weights.sum()
        pool_indices = rng.choice(len(train_set), BACKGROUND_POOL_ROWS, p=probabilities)
    pool = engine.encode(train_set.inputs.iloc[pool_indices])
    if len(pool_indices) <= background_size:
        return pool
    outputs = run.task.select_explained_outputs(engine.predict_encoded(pool.matrix))
    values = pd.DataFrame(np.column_stack([pool.matrix, outputs]))
    standardized = ((values - values.mean()) / values.std()).fillna(0).to_numpy(copy=True)
    # Each output weighs as much as all encoded columns together.
    encoded_column_count = pool.matrix.shape[1]
    standardized[:, encoded_column_count:] *= np.sqrt(encoded_column_count)
    prediction_order = np.lexsort((outputs.max(axis=1), outputs.argmax(axis=1)))
    bins = np.array_split(prediction_order, background_size)
    selected_indices = _match_pool_mean(standardized, bins, rng)
    return EncodedRows(pool.frame.iloc[selected_indices], pool.matrix[selected_indices])


def _enumerate_coalitions(column_count: int) -> tuple[np.ndarray, np.ndarray]:
    """Return every coalition of present columns, and its weight in each column's Shapley value."""
    present_mask = (np.arange(2**column_count)[:, None] >> np.arange(column_count) & 1).astype(bool)
    other_present_counts = present_mask.sum(axis=1, keepdims=True) - present_mask
    denominators = column_count * comb(column_count - 1, other_present_counts)
    return present_mask, np.where(present_mask, 1, -1) / denominators


def _sample_permutations(column_count: int, background_size: int, seed: int) -> np.ndarray:
    """Return column positions in two random permutations and their reverses, per background row."""
    rng = np.random.default_rng(seed)
    positions = rng.random((background_size, 2, column_count)).argsort(axis=2)
    with_reverses = np.stack([positions, column_count - 1 - positions], axis=2)
    shape = (background_size, PERMUTATIONS_PER_BACKGROUND_ROW, column_count)
    return with_reverses.reshape(shape).astype("int16")


class _AllCoalitions:
    """Every coalition of the columns, which gives exact Shapley values."""

    def __init__(self, column_count: int) -> None:
        present_mask, self.weights = _enumerate_coalitions(column_count)
        self._absent_mask = ~present_mask
        self.count = len(present_mask)

    def get_absent_mask(
        self, background_indices: np.ndarray, coalition_indices: np.ndarray
    ) -> np.ndarray:
        return self._absent_mask[coalition_indices]

    def sum_absent_hashes(self, hashes: np.ndarray) -> np.ndarray:
        """Sum `hashes` (row, background row, column) over the absent columns of each coalition."""
        return hashes @ self._absent_mask.T.astype(np.uint64)

    def compute_values(self, outputs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return Shapley values and their standard errors, given `_evaluate_coalitions`' result."""
        values = np.einsum("rsl,sc->rcl", outputs.mean(axis=1), self.weights)
        return values, np.zeros_like(values[:, 0])


class _PermutationCoalitions:
    """The coalitions along each background row's permutations, too many to list for a wide table."""

    def __init__(self, positions: np.ndarray) -> None:
        self.positions = positions
        self.step_count = positions.shape[2] + 1
        self.count = positions.shape[1] * self.step_count

    def get_absent_mask(
        self, background_indices: np.ndarray, coalition_indices: np.ndarray
    ) -> np.ndarray:
        permutation_indices, step_indices = np.divmod(coalition_indices, self.step_count)
        return self.positions[background_indices, permutation_indices] >= step_indices[:, None]

    def sum_absent_hashes(self, hashes: np.ndarray) -> np.ndarray:
        permuted_hashes = np.take_along_axis(
            hashes[:, :, None], self.positions.argsort(axis=2)[None], axis=3
        )
        sums = np.zeros((*permuted_hashes.shape[:3], self.step_count), dtype=np.uint64)
        sums[..., :-1] = permuted_hashes[..., ::-1].cumsum(axis=3)[..., ::-1]
        return sums.reshape(*hashes.shape[:2], -1)

    def compute_values(self, outputs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        background_size, permutation_count, _ = self.positions.shape
        shape = (len(outputs), background_size, permutation_count, self.step_count, -1)
        increments = np.diff(outputs.reshape(shape), axis=3)
        marginals = np.take_along_axis(increments, self.positions[None, ..., None], axis=3)
        # Each background row has two independent estimates, whose difference gives the error.
        half_differences = (marginals[:, :, :2].mean(axis=2) - marginals[:, :, 2:].mean(axis=2)) / 2
        errors = np.sqrt((half_differences**2).sum(axis=1).max(axis=1)) / background_size
        return marginals.mean(axis=(1, 2)), errors


def _evaluate_coalitions(
    run: Run,
    substitution: ColumnSubstitution,
    row_indices: np.ndarray,
    coalitions: _AllCoalitions | _PermutationCoalitions,
) -> np.ndarray:
    """Return the model's outputs by row, background row and coalition."""
    codes = np.column_stack(
        [substitution.factorize_column(column) for column in substitution.engine.columns]
    )
    differs_mask = codes[row_indices, None] != codes[None, len(substitution.base.frame) :]
    # Substituting an equal value changes nothing, so many coalitions give the same row.
    rng = np.random.default_rng(0)
    keys = coalitions.sum_absent_hashes(
        differs_mask * rng.integers(HASH_BOUND, size=codes.shape[1], dtype=np.uint64)
    )
    keys += (keys > 0) * rng.integers(HASH_BOUND, size=(differs_mask.shape[1], 1), dtype=np.uint64)
    keys += rng.integers(HASH_BOUND, size=len(row_indices), dtype=np.uint64)[:, None, None]
    inverse = pd.factorize(keys.ravel())[0]
    unique_indices = np.empty(inverse.max() + 1, dtype=int)
    unique_indices[inverse] = np.arange(len(inverse))
    batch_indices, background_indices, coalition_indices = np.unravel_index(
        unique_indices, keys.shape
    )
    absent_mask = coalitions.get_absent_mask(background_indices, coalition_indices)
    output = substitution.predict_masked(
        row_indices[batch_indices], background_indices, absent_mask
    )
    return run.task.select_explained_outputs(output)[inverse].reshape(*keys.shape, -1)


def compute_shapley_values(run: Run, inputs: pd.DataFrame) -> ShapleyValues:
    """Return the Shapley values of `inputs`. A row's values do not depend on the other rows."""
    engine = PredictionEngine(run)
    background = _select_background(run)
    substitution = ColumnSubstitution(engine, engine.encode(inputs), background)
    column_count = len(run.features)
    background_size = len(background.frame)
    is_exact = column_count <= MAX_EXACT_COLUMNS
    coalitions: _AllCoalitions | _PermutationCoalitions
    if is_exact:
        coalitions = _AllCoalitions(column_count)
    else:
        positions = _sample_permutations(column_count, background_size, run.plan.seed)
        coalitions = _PermutationCoalitions(positions)
    batch_size = max(1, MAX_BATCH_HASHES // (background_size * coalitions.count * column_count))
    batches = np.split(np.arange(len(inputs)), range(batch_size, len(inputs), batch_size))
    batch_results = [
        coalitions.compute_values(_evaluate_coalitions(run, substitution, row_indices, coalitions))
        for row_indices in batches
    ]
    values, errors = map(np.concatenate, zip(*batch_results, strict=True))
    base_outputs = run.task.select_explained_outputs(engine.predict_encoded(background.matrix))
    return ShapleyValues(inputs, values, base_outputs.mean(axis=0), errors, is_exact)


@cached
def compute_shapley_summary(run: Run) -> ShapleyValues:
    """Return Shapley values for as many test rows as a fixed prediction budget allows."""
    column_count = len(run.features)
    background_size, encoded_column_count = _select_background(run).matrix.shape
    if column_count <= MAX_EXACT_COLUMNS:
        coalition_count = 2**column_count
    else:
        coalition_count = PERMUTATIONS_PER_BACKGROUND_ROW * column_count
    members = run.best_trial.candidate.parts
    prediction_cost = sum(get_model_spec(member.model).prediction_cost for member in members)
    max_predictions = min(MAX_SUMMARY_PREDICTIONS, MAX_SUMMARY_CELLS / encoded_column_count)
    affordable_rows = max_predictions / prediction_cost / (background_size * coalition_count)
    row_count = int(np.clip(affordable_rows, MIN_SUMMARY_ROWS, MAX_SUMMARY_ROWS))
    return compute_shapley_values(run, sample_scored_rows(run, row_count).inputs)


def contributions(run: Run, data: DataSource, label: Any = None, **options: Any) -> pd.DataFrame:
    """Return the Shapley value of each input column for each row of `data`.

    Parameters
    ----------
    run : Run
        The trained run.
    data : path, DataFrame or Table
        The rows to explain.
    label : optional
        The class of a multiclass target, or the cluster. By default, the first.
    **options
        Read options for `data`.

    Returns
    -------
    pandas.DataFrame
        One row per input row, with each column's Shapley value and `base`, which sum to the
        prediction. `.attrs["error"]` is the largest standard error of a value, or 0 if the values
        are exact.
    """
    inputs = read_new_rows(data, run.schema, ReadOptions.from_dict(options)).frame
    result = compute_shapley_values(run, inputs)
    label_index = run.task.get_audited_label_index(label)
    table = append_columns(
        result.to_label_frame(label_index),
        pd.DataFrame({"base": np.full(len(result.inputs), result.base[label_index])}),
    )
    table = table.set_axis(data.index) if isinstance(data, pd.DataFrame) else table
    table.attrs["error"] = float(result.error[:, label_index].max())
    return table
