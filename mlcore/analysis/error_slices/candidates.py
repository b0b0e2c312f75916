"""Select the rules and rule pairs whose rows have the highest excess loss."""

import numpy as np

from mlcore.analysis.error_slices.difficulty import MIN_STD

MAX_PAIRED_RULES = 250
MAX_RANKED_SLICES = 300
MAX_CANDIDATE_SLICES = 3
MAX_SLICE_FRACTION = 0.6
MIN_SLICE_Z_SCORE = 2.5
# The best of many pairs has selection bias, so a pair is penalized, and must beat both its rules.
PAIR_Z_SCORE_PENALTY = 1
MIN_PAIR_Z_SCORE_GAIN = 1.5

type RuleIndices = tuple[int, ...]


class CandidateSelector:
    """Scores slices by the z-score of their `excess_loss`. `masks` has a column for each rule."""

    def __init__(self, masks: np.ndarray, excess_loss: np.ndarray, min_rows: float) -> None:
        self.masks = masks
        self.excess_loss = excess_loss
        self.min_rows = min_rows
        self.loss_std = max(excess_loss.std(), MIN_STD)

    def select_candidates(self) -> tuple[list[RuleIndices], int]:
        """Return the candidate slices, and the number of slices that were tested."""
        ranked_slices, tested_count = self._rank_slices()
        candidates: list[RuleIndices] = []
        covered_mask = np.zeros(len(self.excess_loss), dtype=bool)
        for rule_indices in ranked_slices:
            mask = self.masks[:, rule_indices].all(axis=1)
            # The rows that no earlier candidate covers must be significant by themselves.
            uncovered_loss = self.excess_loss[mask & ~covered_mask]
            mean_loss = 0 if covered_mask.all() else self.excess_loss[~covered_mask].mean()
            z_score = self._compute_z_scores(
                (uncovered_loss - mean_loss).sum(), np.array(len(uncovered_loss))
            )
            penalty = PAIR_Z_SCORE_PENALTY if len(rule_indices) > 1 else 0
            if z_score > MIN_SLICE_Z_SCORE + penalty:
                candidates.append(rule_indices)
                covered_mask |= mask
            if len(candidates) == MAX_CANDIDATE_SLICES:
                break
        return candidates, tested_count

    def _compute_z_scores(self, loss_sums: np.ndarray, row_counts: np.ndarray) -> np.ndarray:
        """Return the z-score of each slice, or -inf if it has too few or too many rows."""
        total_count = len(self.excess_loss)
        max_rows = MAX_SLICE_FRACTION * total_count
        has_valid_size = (row_counts >= self.min_rows) & (row_counts <= max_rows)
        effective_counts = np.maximum(row_counts * (1 - row_counts / total_count), 1)
        z_scores = loss_sums / (self.loss_std * np.sqrt(effective_counts))
        return np.where(has_valid_size, z_scores, -np.inf)

    def _rank_slices(self) -> tuple[list[RuleIndices], int]:
        """Return the significant slices by descending z-score, and the number that were tested."""
        loss_sums = self.excess_loss @ self.masks
        row_counts = self.masks.sum(axis=0)
        rule_z_scores = self._compute_z_scores(loss_sums, row_counts)
        paired_indices = np.argsort(-loss_sums / np.sqrt(row_counts + 1))[:MAX_PAIRED_RULES]
        paired_masks = self.masks[:, paired_indices]
        pair_z_scores = self._compute_z_scores(
            paired_masks.T @ (paired_masks * self.excess_loss[:, None]),
            paired_masks.T @ paired_masks,
        )
        pair_z_scores[np.tri(len(paired_indices), dtype=bool)] = -np.inf  # Count each pair once.
        tested_count = int(np.isfinite(rule_z_scores).sum() + np.isfinite(pair_z_scores).sum())

        member_z_scores = rule_z_scores[paired_indices]
        best_member_z_scores = np.maximum.outer(member_z_scores, member_z_scores)
        pair_z_scores[pair_z_scores < best_member_z_scores + MIN_PAIR_Z_SCORE_GAIN] = -np.inf
        scored_slices: list[tuple[float, RuleIndices]] = [
            (rule_z_scores[index], (int(index),))
            for index in np.flatnonzero(rule_z_scores > MIN_SLICE_Z_SCORE)
        ]
        scored_slices += [
            (pair_z_scores[i, j] - PAIR_Z_SCORE_PENALTY, (paired_indices[i], paired_indices[j]))
            for i, j in np.argwhere(pair_z_scores > MIN_SLICE_Z_SCORE + PAIR_Z_SCORE_PENALTY)
        ]
        top_slices = sorted(scored_slices, reverse=True)[:MAX_RANKED_SLICES]
        return [rule_indices for _, rule_indices in top_slices], tested_count
