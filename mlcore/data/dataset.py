"""The rows that a model is fitted on or scored on."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd


@dataclass(frozen=True, eq=False)
class Dataset:
    """A subset of a table's rows: the model's inputs, and the arrays that scoring needs."""

    inputs: pd.DataFrame
    y_true: np.ndarray
    weights: np.ndarray | None = None
    groups: np.ndarray | None = None
    times: np.ndarray | None = None
    heuristic: np.ndarray | None = None  # The existing ranking's priorities, highest first.
    reweighting_groups: np.ndarray | None = None  # They weight the fit, but not the scores.

    def __len__(self) -> int:
        return len(self.inputs)

    def take(self, indices: np.ndarray) -> Dataset:
        optional_arrays = (
            self.weights,
            self.groups,
            self.times,
            self.heuristic,
            self.reweighting_groups,
        )
        return Dataset(
            self.inputs.iloc[indices],
            self.y_true[indices],
            *(None if values is None else values[indices] for values in optional_arrays),
        )

    def with_inputs(self, column_names: list[str]) -> Dataset:
        return replace(self, inputs=self.inputs[column_names])

    def sample_indices(self, max_rows: int, seed: int) -> np.ndarray:
        """Return the sorted indices of all rows, or of a seeded sample of `max_rows` rows."""
        if len(self) <= max_rows:
            return np.arange(len(self))
        return np.sort(np.random.default_rng(seed).choice(len(self), max_rows, replace=False))

    def sample_rows(self, max_rows: int, seed: int) -> Dataset:
        return self.take(self.sample_indices(max_rows, seed))

    @property
    def effective_weights(self) -> np.ndarray:
        return np.ones(len(self)) if self.weights is None else self.weights
