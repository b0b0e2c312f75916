"""Association: the fraction of a target's variation that one column explains.

Rows are sorted by the column. If neighbors in that order nearly always have the same target, the
column determines the target, under any formula or encoding. Rows must be shuffled, so that ties are
broken at random.
"""

import numpy as np
import pandas as pd

MIN_EXPECTED_TRANSITIONS = 10  # With fewer, sampling noise can resemble leakage.
MAX_MISMATCH_RATE = 0.05  # The fraction of rows in which a copy of the target may differ from it.
DISCRETE_TIE_RATE = 0.9  # From this rate of tied neighbors, a column is treated as unordered.
MIN_TIE_RATE = 0.3  # Below it, an unordered column has no neighbor pairs.
MIN_DENOMINATOR = 1e-9


def compute_expected_transitions(y_true: np.ndarray) -> float:
    """Return the expected number of adjacent pairs that differ in class if `y_true` is shuffled."""
    return float(len(y_true) - (np.bincount(y_true) ** 2).sum() / max(len(y_true), 1))


def compute_class_association(values: np.ndarray, y_true: np.ndarray, is_ordered: bool) -> float:
    left_indices, right_indices = _find_neighbor_pairs(values, is_ordered)
    expected_transitions = compute_expected_transitions(y_true[left_indices])
    if expected_transitions < MIN_EXPECTED_TRANSITIONS:
        return 0.0
    value_differs = values[left_indices] != values[right_indices]
    if not value_differs.any():
        transitions = _compute_within_value_impurity(values, y_true) * len(left_indices)
        return float(1 - transitions / expected_transitions)
    class_differs = y_true[left_indices] != y_true[right_indices]
    boundary_count = min(int((class_differs & value_differs).sum()), len(np.unique(y_true)) - 1)
    return float(1 - (np.count_nonzero(class_differs) - boundary_count) / expected_transitions)


def compute_numeric_association(values: np.ndarray, y_true: np.ndarray, is_ordered: bool) -> float:
    left_indices, right_indices = _find_neighbor_pairs(values, is_ordered)
    if len(left_indices) < MIN_EXPECTED_TRANSITIONS:
        return 0.0
    ranks = _compute_ranks(y_true)
    associations = [
        _compute_similarity(target[left_indices], target[right_indices])
        for target in (y_true, ranks)
    ]
    rank_agreement = _compute_rank_agreement(_compute_ranks(values), ranks) if is_ordered else 0.0
    return max(*associations, rank_agreement)


def compute_between_value_association(
    values: np.ndarray, y_true: np.ndarray, is_classification: bool
) -> float:
    """Return the association on one row per value, which an entity's repeated rows cannot inflate."""
    y_true = y_true[np.unique(values, return_index=True)[1]]
    if not is_classification:
        ranks = _compute_ranks(y_true)
        return _compute_similarity(ranks[:-1], ranks[1:])
    expected_transitions = max(compute_expected_transitions(y_true), MIN_DENOMINATOR)
    return float(1 - np.count_nonzero(np.diff(y_true)) / expected_transitions)


def _find_neighbor_pairs(values: np.ndarray, is_ordered: bool) -> tuple[np.ndarray, np.ndarray]:
    """Return the indices of adjacent rows. Unless `is_ordered`, only equal values are adjacent."""
    order = np.argsort(values, kind="stable")
    tie_mask = values[order[1:]] == values[order[:-1]]
    if is_ordered and tie_mask.sum() < DISCRETE_TIE_RATE * len(tie_mask):
        return order[:-1], order[1:]
    tie_mask &= tie_mask.sum() >= MIN_TIE_RATE * len(tie_mask)
    return order[:-1][tie_mask], order[1:][tie_mask]


def _compute_within_value_impurity(values: np.ndarray, y_true: np.ndarray) -> float:
    """Return the probability that two rows with the same value differ in class."""
    level_codes = pd.factorize(values)[0]
    joint_codes = pd.factorize(level_codes * (y_true.max() + 1) + y_true)[0]
    same_level_counts = np.bincount(level_codes)[level_codes] - 1
    same_class_counts = np.bincount(joint_codes)[joint_codes] - 1
    impurities = (same_level_counts - same_class_counts) / (same_level_counts + 1)
    level_count = level_codes.max() + 1
    return float(impurities.sum() / (len(level_codes) - level_count))


def _compute_ranks(values: np.ndarray) -> np.ndarray:
    return pd.Series(values).rank().to_numpy()


def _compute_similarity(first: np.ndarray, second: np.ndarray) -> float:
    return float(1 - ((first - second) ** 2).mean() / (2 * first.var())) if first.var() else 0.0


def _compute_rank_agreement(ranks: np.ndarray, target_ranks: np.ndarray) -> float:
    """Return the agreement of `ranks` with `target_ranks`, ascending or descending.

    It needs few rows, and tolerates `MAX_MISMATCH_RATE` of mismatches.
    """
    errors = [
        np.sort((directed_ranks - target_ranks) ** 2)
        for directed_ranks in (ranks, len(ranks) + 1 - ranks)
    ]
    # If most rows are tied, the untied ones carry the evidence, so none is trimmed.
    is_mostly_tied = np.unique(target_ranks, return_counts=True)[1].max() > len(target_ranks) / 2
    kept_fraction = 1 if is_mostly_tied else 1 - MAX_MISMATCH_RATE
    kept_count = int(np.ceil(kept_fraction * len(target_ranks)))
    error = min(squared_errors[:kept_count].mean() for squared_errors in errors)
    return float(1 - error / target_ranks.var()) if target_ranks.var() else 0.0
