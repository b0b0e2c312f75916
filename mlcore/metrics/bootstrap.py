"""Bootstrap resamples as rows of a weight matrix, so that one call of a metric scores many."""

from collections.abc import Iterator

import numpy as np

from mlcore.data.dataset import Dataset

MAX_RESAMPLES = 1_000
MIN_RESAMPLES = 60
MAX_RESAMPLED_ELEMENTS = 4_000_000  # Large datasets have narrow intervals, and need few resamples.
RESAMPLE_BATCH_ELEMENTS = 200_000
MIN_RESAMPLES_PER_BATCH = 6  # Amortizes the sort of the rows, which each batch repeats.


def compute_unit_codes(dataset: Dataset) -> np.ndarray:
    """Return a code per row of `dataset`. Rows with the same code are resampled together."""
    if dataset.groups is None:
        return np.arange(len(dataset))
    return np.unique(dataset.groups, return_inverse=True)[1]


def iter_bootstrap_weights(dataset: Dataset, seed: int) -> Iterator[np.ndarray]:
    """Yield batches of weights, a row per bootstrap resample. The first row is the original sample."""
    unit_codes = compute_unit_codes(dataset)
    unit_count = unit_codes.max() + 1
    rng = np.random.default_rng(seed)
    resample_count = int(
        np.clip(MAX_RESAMPLED_ELEMENTS // len(dataset), MIN_RESAMPLES, MAX_RESAMPLES)
    )
    max_batch_size = max(
        1,
        RESAMPLE_BATCH_ELEMENTS // len(dataset),
        min(MIN_RESAMPLES_PER_BATCH, MAX_RESAMPLED_ELEMENTS // len(dataset)),
    )
    for start in range(0, resample_count, max_batch_size):
        batch_size = min(max_batch_size, resample_count - start)
        draws = (
            rng.integers(unit_count, size=(batch_size, unit_count))
            + unit_count * np.arange(batch_size)[:, None]
        )
        counts = np.bincount(draws.ravel(), minlength=batch_size * unit_count).reshape(
            batch_size, unit_count
        )
        if start == 0:
            counts[0] = 1
        if dataset.groups is not None:
            counts = counts.take(unit_codes, axis=1)
        yield counts * dataset.effective_weights
