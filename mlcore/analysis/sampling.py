"""Subsample a run's rows with its seed, to bound the cost of an analysis."""

import numpy as np

from mlcore.data.dataset import Dataset
from mlcore.run import Run
from mlcore.runtime.exceptions import InputError


def sample_train_set(run: Run, max_rows: int) -> Dataset:
    return run.prepared_data.train_set.sample_rows(max_rows, run.plan.seed)


def sample_scored_rows(run: Run, max_rows: int) -> Dataset:
    """Return up to `max_rows` test rows, or training rows if `run` has no test set."""
    if max_rows < 1:
        raise InputError(f"rows={max_rows} is invalid. Set rows to at least 1.")
    return run.scored_results[0].sample_rows(max_rows, run.plan.seed)


def select_spaced_indices(length: int, max_count: int) -> np.ndarray:
    """Return up to `max_count` evenly spaced indices from 0 to `length` - 1."""
    return np.unique(np.linspace(0, length - 1, max_count).round().astype(int))
