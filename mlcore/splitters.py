"""Split rows into training and test sets, and the training set into folds."""

import numpy as np
import pandas as pd

from mlcore.data.dataset import Dataset
from mlcore.run import Fold
from mlcore.runtime.exceptions import InputError
from mlcore.runtime.formatting import format_names, quote_value

IS_TEST_BY_LABEL = {"train": False, "training": False, "test": True, "testing": True}
EPSILON = 1e-9  # Keeps a whole number from being floored to the one below.
MIN_FOLD_REDUCTION_ROWS = 8_000
REDUCED_FOLD_COUNT = 3
# With fewer rows in a class, a threshold or a score needs all of them.
MIN_SUBSAMPLED_CLASS_ROWS = 200
MAX_FOLD_TRAIN_ROWS = 50_000
MAX_FOLD_VALIDATION_ROWS = 30_000


def parse_split_column(values: pd.Series) -> np.ndarray:
    """Return the test mask of a split column whose `values` are `train` and `test`."""
    test_mask = values.astype("str").str.lower().map(IS_TEST_BY_LABEL)
    if test_mask.isna().any():
        invalid_values = values[test_mask.isna()].astype("str").fillna("missing").unique()
        raise InputError(
            f"The split column {quote_value(values.name)} must hold train or test in every row, "
            f"but also holds {format_names(invalid_values, max_items=3)}. "
            "Correct those rows, or filter them out."
        )
    if test_mask.all():
        raise InputError(f"The split column {quote_value(values.name)} marks no row as train.")
    return test_mask.to_numpy(dtype=bool)


def _compute_shuffled_ranks(strata: np.ndarray, groups: np.ndarray | None, seed: int) -> np.ndarray:
    """Return each row's rank in an order shuffled within `strata`. A group shares one rank."""
    group_codes = np.arange(len(strata)) if groups is None else pd.factorize(groups)[0]
    # A group takes the stratum of its rarest class, which most needs an even distribution.
    frequency_ranks = np.bincount(strata).argsort(kind="stable").argsort()
    group_strata = np.full(group_codes.max() + 1, len(frequency_ranks))
    np.minimum.at(group_strata, group_codes, frequency_ranks[strata])
    order = np.lexsort((np.random.default_rng(seed).permutation(len(group_strata)), group_strata))
    return order.argsort()[group_codes]


def _is_class_in_one_partition(strata: np.ndarray, partition: np.ndarray) -> np.ndarray:
    """Return, for each row, whether all rows of its class have the same `partition` value."""
    partitions_by_class = pd.Series(partition).groupby(strata)
    return (partitions_by_class.transform("min") == partitions_by_class.transform("max")).to_numpy()


def select_test_mask(
    test_size: float,
    strata: np.ndarray,
    groups: np.ndarray | None,
    times: np.ndarray | None,
    seed: int,
) -> np.ndarray:
    """Return the test mask: the latest rows if `times` is set, otherwise a stratified sample.

    The stratified sample leaves at least one training row in every class.
    """
    if test_size == 0:
        return np.zeros(len(strata), dtype=bool)
    if times is not None:
        unique_times, counts = np.unique(times, return_counts=True)
        train_fractions = counts.cumsum()[: max(len(counts) - 1, 1)] / len(times)
        last_train_index = np.abs(train_fractions - (1 - test_size)).argmin()
        return times > unique_times[last_train_index]
    ranks = _compute_shuffled_ranks(strata, groups, seed)
    test_mask = np.floor((ranks + 1) * test_size + EPSILON) > np.floor(ranks * test_size + EPSILON)
    if groups is not None:
        # Groups differ in size: select each one that brings the test size closer to `test_size`.
        group_sizes = np.bincount(ranks)
        row_deficit = test_size * group_sizes[group_sizes > test_size * len(ranks)].sum()
        is_selected = np.zeros(len(group_sizes), dtype=bool)
        for rank in np.flatnonzero(group_sizes <= test_size * len(ranks)):
            row_deficit += test_size * group_sizes[rank]
            is_selected[rank] = row_deficit >= group_sizes[rank] / 2
            row_deficit -= group_sizes[rank] * is_selected[rank]
        test_mask = is_selected[ranks] if is_selected.any() else test_mask
    for stratum in np.unique(strata[test_mask & _is_class_in_one_partition(strata, test_mask)]):
        test_mask[ranks == ranks[strata == stratum].min()] = False
    return test_mask


def build_folds(
    fold_count: int,
    strata: np.ndarray,
    groups: np.ndarray | None,
    times: np.ndarray | None,
    seed: int,
) -> tuple[Fold, ...]:
    """Return up to `fold_count` pairs of training indices and validation indices."""
    if times is not None:
        earlier_row_counts = pd.Series(times).rank(method="min").to_numpy() - 1
        fold_ids = np.floor(earlier_row_counts * (fold_count + 1) / len(times))
        folds = [
            (fold_ids < validation_id, fold_ids == validation_id)
            for validation_id in np.unique(fold_ids)[1:]
        ]
        if strata.any():
            folds = [fold for fold in folds if len(np.unique(strata[fold[0]])) > 1]
    else:
        ranks = _compute_shuffled_ranks(strata, groups, seed)
        group_counts = pd.Series(ranks).groupby(strata).nunique()
        if len(group_counts) == 2 and group_counts.min() > 1:
            # Every validation fold then contains both classes.
            fold_count = min(fold_count, group_counts.min())
        fold_ids = ranks % fold_count
        # A class that falls entirely in one fold stays in the training rows of every fold.
        fold_ids[np.isin(ranks, ranks[_is_class_in_one_partition(strata, fold_ids)])] = -1
        folds = [
            (fold_ids != fold, fold_ids == fold) for fold in np.unique(fold_ids[fold_ids >= 0])
        ]
    return tuple(
        (np.flatnonzero(train_mask), np.flatnonzero(validation_mask))
        for train_mask, validation_mask in folds
    )


def select_subsample_indices(
    dataset: Dataset, strata: np.ndarray, row_count: float, seed: int
) -> np.ndarray:
    """Return the sorted indices of `row_count` rows, stratified by `strata`.

    Takes the latest rows if `dataset.times` is set, and whole groups if `dataset.groups` is set.
    For one `seed`, a smaller subsample is a subset of a larger one.
    """
    rng = np.random.default_rng(seed)
    if dataset.times is not None:
        priority = -dataset.times
    elif dataset.groups is not None:
        group_codes = pd.factorize(dataset.groups)[0]
        priority = rng.random(group_codes.max() + 1)[group_codes]
    else:
        random_values = rng.random(len(dataset))
        values_by_class = pd.Series(random_values).groupby(strata)
        priority = (
            (values_by_class.rank() - 1 + random_values) / values_by_class.transform("size")
        ).mask(values_by_class.rank() == 1, 0)
    return np.sort(np.argsort(np.asarray(priority), kind="stable")[: round(row_count)])


def _count_rarest_class(strata: np.ndarray) -> int:
    return int(np.unique(strata, return_counts=True)[1].min())


def reduce_fold_count(folds: tuple[Fold, ...], strata: np.ndarray) -> tuple[Fold, ...]:
    """Return only the last folds of a large table, where they have enough validation rows."""
    is_large = (
        len(strata) >= MIN_FOLD_REDUCTION_ROWS
        and _count_rarest_class(strata) >= MIN_SUBSAMPLED_CLASS_ROWS
    )
    return folds[-REDUCED_FOLD_COUNT:] if is_large else folds


def subsample_folds(
    folds: tuple[Fold, ...], dataset: Dataset, strata: np.ndarray, seed: int
) -> tuple[Fold, ...]:
    """Return `folds`, each subsampled to the row count that model selection needs."""
    min_row_count = MIN_SUBSAMPLED_CLASS_ROWS * len(dataset) / _count_rarest_class(strata)
    dataset = dataset.with_inputs([])

    def subsample(indices: np.ndarray, max_row_count: float) -> np.ndarray:
        if len(indices) <= max_row_count:
            return indices
        return indices[
            select_subsample_indices(dataset.take(indices), strata[indices], max_row_count, seed)
        ]

    return tuple(
        (
            subsample(train_indices, max(MAX_FOLD_TRAIN_ROWS, min_row_count)),
            subsample(validation_indices, max(MAX_FOLD_VALIDATION_ROWS, min_row_count)),
        )
        for train_indices, validation_indices in folds
    )
