"""Distinguish duplicated rows from rows that are equal by coincidence."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from mlcore.checks.identifiers import is_identifier

MIN_DISTINCT_ROWS = 12  # With fewer, every row may occur twice by coincidence.
MIN_EXPECTED_DUPLICATES = 0.01  # Per row, if the columns were independent.
MAX_NEAR_DUPLICATE_ROWS = 20_000
UNIQUENESS_PRECHECK_ROWS = 1000
TILE_COUNTS = (4, 3, 2)  # How often a table may have been appended to itself, largest first.
MIN_TILE_ROWS = 30
MAX_TILE_PERIOD = 200  # The exclusive limit of the periods that a tile is tested for.
MIN_NEAR_DUPLICATE_RATE = 0.25


@dataclass(frozen=True)
class Duplicates:
    groups: np.ndarray  # A code per row, equal for a row and its duplicates.
    is_duplicate: np.ndarray  # True for all but the first row of each group.


def compute_row_codes(frame: pd.DataFrame) -> np.ndarray:
    """Return a code per row of `frame`, equal for equal rows."""
    return pd.factorize(pd.util.hash_pandas_object(frame, index=False))[0]


def find_duplicates(frame: pd.DataFrame) -> Duplicates | None:
    """Return the duplicates in `frame`, even if a row counter was added after the duplication."""
    codes = compute_row_codes(frame)
    unique_rows = frame if codes.max() + 1 == len(frame) else frame[~pd.Index(codes).duplicated()]
    without_counters = frame[[name for name in frame if not _is_counter(unique_rows[name])]]
    candidates = [_group_duplicates(frame, codes)]
    if 0 < without_counters.shape[1] < frame.shape[1]:
        candidates.append(_group_duplicates(without_counters, compute_row_codes(without_counters)))
    return max(
        filter(None, candidates), key=lambda duplicates: duplicates.is_duplicate.sum(), default=None
    )


def _group_duplicates(frame: pd.DataFrame, codes: np.ndarray) -> Duplicates | None:
    counts = np.bincount(codes)
    if counts.max() == 1:
        return None
    occurrence = pd.Series(codes).groupby(codes).cumcount().to_numpy()
    repeat_count = int(np.gcd.reduce(counts))
    if repeat_count == 1 or len(counts) < MIN_DISTINCT_ROWS:
        repeat_count = next((count for count in TILE_COUNTS if _is_tiled(codes, count)), 1)
    original_counts = counts // repeat_count
    original_mask = occurrence < original_counts[codes]
    if _are_coincidental(frame[original_mask], codes[original_mask]):
        if repeat_count == 1:
            return None
        groups = codes * counts.max() + occurrence % original_counts[codes]
        return Duplicates(pd.factorize(groups)[0], ~original_mask)
    return Duplicates(codes, occurrence > 0)


def _is_counter(column: pd.Series) -> bool:
    return (
        column.head(UNIQUENESS_PRECHECK_ROWS).is_unique
        and column.is_unique
        and is_identifier(column, len(column))
    )


def _is_tiled(codes: np.ndarray, repeat_count: int) -> bool:
    """Return whether `codes` is one aperiodic sequence, repeated `repeat_count` times."""
    if len(codes) % repeat_count or len(codes) < MIN_TILE_ROWS * repeat_count:
        return False
    blocks = codes.reshape(repeat_count, -1)
    shifts = range(1, min(blocks.shape[1] // 2, MAX_TILE_PERIOD))
    return bool((blocks == blocks[0]).all()) and not any(
        (blocks[0, shift:] == blocks[0, :-shift]).all() for shift in shifts
    )


def _are_coincidental(frame: pd.DataFrame, codes: np.ndarray) -> bool:
    """Return whether the equal rows are expected from the cardinalities, or near duplicates abound."""
    repeated_mask = np.bincount(codes)[codes] > 1
    if not repeated_mask.any():
        return True
    columns = _factorize_columns(frame)
    if _are_duplicates_expected(columns, repeated_mask):
        return True
    first_indices = np.unique(codes, return_index=True)[1]
    near_duplicate_mask = np.zeros(len(first_indices), dtype=bool)
    for duplicate_mask in _iter_near_duplicate_masks([column[first_indices] for column in columns]):
        near_duplicate_mask |= duplicate_mask
    return bool(near_duplicate_mask.sum() >= np.count_nonzero(repeated_mask[first_indices]))


def find_near_duplicates(frame: pd.DataFrame) -> tuple[str, float] | None:
    """Return a column in which alone unexpectedly many rows differ, and the fraction of such rows."""
    subsample = frame.head(MAX_NEAR_DUPLICATE_ROWS)
    names = [name for name in subsample if not _is_counter(subsample[name])]
    subsample = subsample[names].drop_duplicates()
    if subsample.shape[1] < 2:
        return None
    columns = _factorize_columns(subsample)
    for index, duplicate_mask in enumerate(_iter_near_duplicate_masks(columns)):
        if duplicate_mask.mean() < MIN_NEAR_DUPLICATE_RATE:
            continue
        other_columns = columns[:index] + columns[index + 1 :]
        if not _are_duplicates_expected(other_columns, duplicate_mask):
            return str(subsample.columns[index]), float(duplicate_mask.mean())
    return None


def _factorize_columns(frame: pd.DataFrame) -> list[np.ndarray]:
    return [pd.factorize(column, use_na_sentinel=False)[0] for _, column in frame.items()]


def _are_duplicates_expected(columns: list[np.ndarray], duplicate_mask: np.ndarray) -> bool:
    log_probabilities = sum(
        np.log(np.bincount(codes)[codes[duplicate_mask]] / len(codes)) for codes in columns
    )
    log_expected_count = np.median(log_probabilities) + np.log(len(duplicate_mask))
    return bool(log_expected_count > np.log(MIN_EXPECTED_DUPLICATES))


def _iter_near_duplicate_masks(columns: list[np.ndarray]) -> Iterator[np.ndarray]:
    """Yield, for each column, a mask of the rows that equal another row in all other columns."""
    rng = np.random.default_rng(0)
    keys = [rng.integers(2**63, size=codes.max() + 1, dtype=np.uint64) for codes in columns]
    row_hashes = sum(key[codes] for key, codes in zip(keys, columns, strict=True))
    for key, codes in zip(keys, columns, strict=True):
        yield pd.Series(row_hashes - key[codes]).duplicated(keep=False).to_numpy()
