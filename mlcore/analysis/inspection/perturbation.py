"""Predict many rows at once, with some columns substituted from background rows.

Rows are encoded once. Each input column maps to a block of the encoded matrix, so substituting a
column copies its block from a background row. Only transformers that couple columns are
recomputed, and only rows that differ from their originals are predicted.
"""

import functools
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any, NamedTuple

import joblib
import numpy as np
import pandas as pd
import sklearn

from mlcore.analysis.inspection.tree_fast_path import (
    build_fast_path_model,
    find_used_feature_indices,
)
from mlcore.cache import cached
from mlcore.models.pipeline_view import PipelineView
from mlcore.parallel.thread_limits import limit_to_one_thread
from mlcore.run import Run

MAX_SUBSTITUTION_BATCH_CELLS = 3_000_000
MIN_ROWS_PER_THREAD = 4_000


@dataclass(frozen=True)
class EncodedRows:
    frame: pd.DataFrame
    matrix: np.ndarray


@dataclass(frozen=True)
class SubstitutionRequest:
    """For each i, row `row_indices[i]` with `columns` from row `background_indices[i]`."""

    columns: tuple[str, ...]
    row_indices: np.ndarray
    background_indices: np.ndarray


@cached
def _get_fast_path_model(run: Run) -> tuple[Any, np.ndarray | None]:
    estimator = PipelineView.from_run(run).estimator
    return build_fast_path_model(estimator), find_used_feature_indices(estimator)


class PredictionEngine:
    """Encodes and predicts rows, and maps each encoded column to its input columns."""

    def __init__(self, run: Run) -> None:
        view = PipelineView.from_run(run)
        self.task = run.task
        self.preprocessor = view.preprocessor
        self.model, used_indices = _get_fast_path_model(run)
        self.columns = run.features
        self.index_by_column = {name: index for index, name in enumerate(self.columns)}
        self.coupled_branches = [branch for branch in view.branches if branch.is_coupled]
        self._source_indices_by_output = [
            self.get_column_indices(sources)
            for branch in view.branches
            for sources in branch.list_output_sources()
        ]
        # An output with several sources is recomputed, so it does not matter which one is listed.
        self.source_column_indices = np.array(
            [indices[0] for indices in self._source_indices_by_output]
        )
        self.ignored_columns: set[str] = set()
        if used_indices is not None and not self.coupled_branches:
            self.ignored_columns = set(self.columns) - {
                self.columns[index] for index in self.source_column_indices[used_indices]
            }

    @property
    def attribution_matrix(self) -> np.ndarray:
        """The fraction of each encoded column (axis 0) attributed to each input column (axis 1)."""
        fractions = np.zeros((len(self._source_indices_by_output), len(self.columns)))
        for output_index, column_indices in enumerate(self._source_indices_by_output):
            fractions[output_index, column_indices] = 1 / len(column_indices)
        return fractions

    def get_column_indices(self, columns: Iterable[str]) -> list[int]:
        return [self.index_by_column[column] for column in columns]

    def encode(self, frame: pd.DataFrame) -> EncodedRows:
        return EncodedRows(
            frame, np.ascontiguousarray(self.preprocessor.transform(frame), dtype="float64")
        )

    def predict_encoded(self, matrix: np.ndarray) -> np.ndarray:
        """Predict `matrix`, in several threads if it is large, as trees and BLAS release the GIL."""

        def predict(batch: np.ndarray) -> np.ndarray:
            with limit_to_one_thread("openmp"), sklearn.config_context(assume_finite=True):
                return self.task.compute_fast_output(self.model, batch)

        thread_count = min(joblib.cpu_count(), len(matrix) // MIN_ROWS_PER_THREAD)
        with limit_to_one_thread():
            if thread_count < 2:
                return predict(matrix)
            with ThreadPoolExecutor(thread_count) as pool:
                return np.concatenate(list(pool.map(predict, np.array_split(matrix, thread_count))))


class _PendingRequest(NamedTuple):
    row_indices: np.ndarray
    unique_matrix: np.ndarray  # The distinct rows that the substitution changes.
    unique_indices: np.ndarray  # Each requested row's index in `unique_matrix`, or -1 if unchanged.


class ColumnSubstitution:
    """Base rows, and the background rows from which they take substituted values."""

    def __init__(
        self, engine: PredictionEngine, base: EncodedRows, background: EncodedRows
    ) -> None:
        self.engine = engine
        self.base = base
        self.background = background
        self._codes: dict[str, np.ndarray] = {}

    @functools.cached_property
    def baseline_output(self) -> np.ndarray:
        return self.engine.predict_encoded(self.base.matrix)

    def factorize_column(self, column: str) -> np.ndarray:
        """Return integer codes for the values of `column`: base rows, then background rows."""
        if column in self.engine.ignored_columns:  # The model treats all its values as equal.
            return np.zeros(len(self.base.frame) + len(self.background.frame), dtype=int)
        if column not in self._codes:
            combined_values = pd.concat(
                [self.base.frame[column], self.background.frame[column]], ignore_index=True
            )
            self._codes[column] = pd.factorize(combined_values, use_na_sentinel=False)[0]
        return self._codes[column]

    def predict_substitutions(
        self, requests: Iterable[SubstitutionRequest]
    ) -> Iterator[np.ndarray]:
        """Yield the model's output for each of `requests`, batching small ones into one call."""
        batch: list[_PendingRequest] = []
        for request in requests:
            batch.append(self._prepare_request(request))
            if sum(pending.unique_matrix.size for pending in batch) > MAX_SUBSTITUTION_BATCH_CELLS:
                yield from self._predict_batch(batch)
                batch.clear()
        if batch:
            yield from self._predict_batch(batch)

    def _predict_batch(self, batch: list[_PendingRequest]) -> Iterator[np.ndarray]:
        matrices = [pending.unique_matrix for pending in batch]
        matrix = np.concatenate(matrices) if len(matrices) > 1 else matrices[0]
        batch_output = (
            self.engine.predict_encoded(matrix) if len(matrix) else self.baseline_output[:0]
        )
        offset = 0
        for row_indices, unique_matrix, unique_indices in batch:
            is_changed = unique_indices >= 0
            output = self.baseline_output[row_indices]
            output[is_changed] = batch_output[offset + unique_indices[is_changed]]
            offset += len(unique_matrix)
            yield output

    def _prepare_request(self, request: SubstitutionRequest) -> _PendingRequest:
        codes = self.factorize_column(request.columns[0])
        for next_codes in map(self.factorize_column, request.columns[1:]):
            codes = pd.factorize(codes * (next_codes.max() + 1) + next_codes)[0]
        background_codes = codes[len(self.base.frame) :][request.background_indices]
        differs_mask = background_codes != codes[request.row_indices]
        keys = (
            request.row_indices[differs_mask] * (codes.max() + 1) + background_codes[differs_mask]
        )
        _, first_indices, inverse = np.unique(keys, return_index=True, return_inverse=True)
        row_indices = request.row_indices[differs_mask][first_indices]
        background_indices = request.background_indices[differs_mask][first_indices]

        substitution_mask = np.zeros(len(self.engine.columns), dtype=bool)
        substitution_mask[self.engine.get_column_indices(request.columns)] = True
        block_indices = np.flatnonzero(substitution_mask[self.engine.source_column_indices])
        matrix = self.base.matrix[row_indices]
        matrix[:, block_indices] = self.background.matrix[:, block_indices][background_indices]
        self._recompute_coupled_branches(
            matrix,
            row_indices,
            background_indices,
            np.broadcast_to(substitution_mask, (len(row_indices), len(substitution_mask))),
        )
        unique_indices = np.full(len(request.row_indices), -1)
        unique_indices[differs_mask] = inverse
        return _PendingRequest(request.row_indices, matrix, unique_indices)

    def predict_masked(
        self, row_indices: np.ndarray, background_indices: np.ndarray, substitution_mask: np.ndarray
    ) -> np.ndarray:
        """Predict each row with the columns in its row of `substitution_mask` from the background."""
        outputs = []
        batch_size = max(1, MAX_SUBSTITUTION_BATCH_CELLS // len(self.engine.source_column_indices))
        for start in range(0, len(row_indices), batch_size):
            batch = slice(start, start + batch_size)
            matrix = self.base.matrix[row_indices[batch]]
            np.copyto(
                matrix,
                self.background.matrix[background_indices[batch]],
                where=substitution_mask[batch][:, self.engine.source_column_indices],
            )
            self._recompute_coupled_branches(
                matrix, row_indices[batch], background_indices[batch], substitution_mask[batch]
            )
            outputs.append(self.engine.predict_encoded(matrix))
        return np.concatenate(outputs)

    def _recompute_coupled_branches(
        self,
        matrix: np.ndarray,
        row_indices: np.ndarray,
        background_indices: np.ndarray,
        substitution_mask: np.ndarray,
    ) -> None:
        for branch in self.engine.coupled_branches:
            branch_mask = substitution_mask[:, self.engine.get_column_indices(branch.columns)]
            if not branch_mask.any():
                continue
            combined_frame = pd.concat(
                [self.base.frame[branch.columns], self.background.frame[branch.columns]]
            )
            source_indices = np.where(
                branch_mask,
                len(self.base.frame) + background_indices[:, None],
                row_indices[:, None],
            )
            substituted_columns = {
                name: combined_frame[name].array.take(indices)
                for name, indices in zip(branch.columns, source_indices.T, strict=True)
            }
            matrix[:, branch.output_slice] = branch.transform(pd.DataFrame(substituted_columns))
