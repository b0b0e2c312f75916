"""Rates and means within groups of rows, with 95% confidence intervals."""

from typing import Literal, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from mlcore.metrics.confidence_intervals import UPPER_QUANTILE, compute_wilson_interval

SEARCH_SIDES: tuple[Literal["left", "right"], ...] = ("left", "right")  # A tie counts as half.
MIN_VARIANCE = 1e-12
MIN_EFFECTIVE_SIZE = 1.001  # Above one unit, with a tolerance for rounding.


class GroupMetric(NamedTuple):
    label: str
    description: str
    has_ratio: bool = True


GROUP_METRICS = {
    "base_rate": GroupMetric(
        "Actual share", "The share of the group that really belongs to the class."
    ),
    "selection_rate": GroupMetric(
        "Selection rate", "The share of the group that is flagged, or is within the budget."
    ),
    "fpr": GroupMetric(
        "False-positive rate", "Of those not in the class, the share flagged anyway."
    ),
    "fnr": GroupMetric(
        "False-negative rate", "Of those in the class, the share that the model misses."
    ),
    "precision": GroupMetric("Precision", "Of those flagged, the share really in the class."),
    "auc": GroupMetric("ROC AUC", "How well the model orders the rows within the group."),
    "calibration": GroupMetric(
        "Overstated by (points)", "The mean probability less the actual share.", False
    ),
    "in_cluster": GroupMetric(
        "Share in the group", "The share of these rows that is placed in the group."
    ),
    "make_up": GroupMetric("Share of the group", "The share of the group that these rows make up."),
    "actual": GroupMetric("Actual mean", "The group's mean of the target."),
    "mae": GroupMetric("Mean error", "How far predictions are from the truth, either way."),
    "bias": GroupMetric(
        "Bias", "Predicted minus actual. Above zero, the model overestimates.", False
    ),
}


class GroupAggregator:
    """Weighted means by group. Rows with the same code in `units` count as one observation."""

    def __init__(self, labels: pd.Series, weights: np.ndarray, units: np.ndarray | None) -> None:
        self.codes, unique_labels = pd.factorize(labels, sort=True)
        self.weights = weights
        self.table = pd.DataFrame(
            {"n": np.bincount(self.codes)}, pd.Index(list(unique_labels), name="group")
        )
        unit_codes = np.arange(len(labels)) if units is None else units
        self.pair_codes, unique_pairs = pd.factorize(unit_codes * len(unique_labels) + self.codes)
        self.group_codes_by_pair = unique_pairs % len(unique_labels)

    def _compute_moments(self, values: np.ndarray, mask: np.ndarray) -> tuple[np.ndarray, ...]:
        """Return each group's mean of `values`, that mean's variance, and its effective size."""
        pair_weights = np.bincount(self.pair_codes, self.weights * mask)
        pair_totals = np.bincount(self.pair_codes, self.weights * mask * values)

        def sum_by_group(pair_values: np.ndarray) -> np.ndarray:
            return np.bincount(self.group_codes_by_pair, pair_values)

        with np.errstate(all="ignore"):
            mean = sum_by_group(pair_totals) / sum_by_group(pair_weights)
            residual = pair_totals - pair_weights * mean[self.group_codes_by_pair]
            variance = sum_by_group(residual**2) / sum_by_group(pair_weights) ** 2
            return mean, variance, sum_by_group(pair_weights) ** 2 / sum_by_group(pair_weights**2)

    def add_rate(self, name: str, indicator: np.ndarray, mask: np.ndarray | None = None) -> None:
        rate, variance, effective_size = self._compute_moments(
            indicator, np.ones(len(indicator)) if mask is None else mask
        )
        with np.errstate(all="ignore"):
            effective_size = np.where(
                variance > MIN_VARIANCE, rate * (1 - rate) / variance, effective_size
            )
        self._add_columns(name, rate, *compute_wilson_interval(rate, effective_size))

    def add_mean(self, name: str, values: np.ndarray, floor: float = -np.inf) -> None:
        mean, variance, effective_size = self._compute_moments(values, np.ones(len(values)))
        degrees_of_freedom = np.where(
            effective_size > MIN_EFFECTIVE_SIZE, effective_size - 1, np.nan
        )
        margin = stdtrit(degrees_of_freedom, UPPER_QUANTILE) * np.sqrt(
            variance * effective_size / degrees_of_freedom
        )
        self._add_columns(name, mean, np.maximum(mean - margin, floor), mean + margin)

    def add_auc(self, y_true: np.ndarray, y_score: np.ndarray) -> None:
        """Add each group's ROC AUC, with DeLong's variance.

        A row's placement is its quantile among the other class's rows in its group.
        """
        placements = np.zeros(len(y_score))
        for code in range(len(self.table)):
            for class_mask in (y_true, ~y_true):
                own_mask = (self.codes == code) & class_mask
                other_mask = (self.codes == code) & ~class_mask
                order = np.argsort(y_score[other_mask])
                cumulative_weights = np.r_[0, self.weights[other_mask][order].cumsum()]
                doubled_weight_below = sum(
                    cumulative_weights[
                        np.searchsorted(y_score[other_mask][order], y_score[own_mask], side)
                    ]
                    for side in SEARCH_SIDES
                )
                placements[own_mask] = doubled_weight_below / (2 * cumulative_weights[-1] or 1)
        auc, variance, effective_size = self._compute_moments(placements, y_true)
        _, negative_variance, negative_size = self._compute_moments(placements, ~y_true)
        auc = np.where(np.isnan(negative_size), np.nan, auc)
        with np.errstate(all="ignore"):
            effective_size = np.where(
                variance + negative_variance > MIN_VARIANCE,
                auc * (1 - auc) / (variance + negative_variance),
                np.minimum(effective_size, negative_size),
            )
        self._add_columns("auc", auc, *compute_wilson_interval(auc, effective_size))

    def add_composition(self, mask: np.ndarray) -> None:
        """Add each group's fraction of the rows in `mask`."""
        weights = np.bincount(self.pair_codes, self.weights * mask)
        with np.errstate(all="ignore"):
            fraction = np.bincount(self.group_codes_by_pair, weights) / weights.sum()
            self._add_columns(
                "make_up",
                fraction,
                *compute_wilson_interval(fraction, weights.sum() ** 2 / (weights**2).sum()),
            )

    def _add_columns(self, name: str, value: np.ndarray, low: np.ndarray, high: np.ndarray) -> None:
        self.table[[name, f"{name}_low", f"{name}_high"]] = np.column_stack([value, low, high])


def compute_decision_rates(
    y_true: np.ndarray,
    y_pred: np.ndarray,
    labels: pd.Series,
    weights: np.ndarray,
    units: np.ndarray | None,
) -> GroupAggregator:
    aggregator = GroupAggregator(labels, weights, units)
    aggregator.add_rate("base_rate", y_true)
    aggregator.add_rate("selection_rate", y_pred)
    aggregator.add_rate("fpr", y_pred, mask=~y_true)
    aggregator.add_rate("fnr", ~y_pred, mask=y_true)
    aggregator.add_rate("precision", y_true, mask=y_pred)
    return aggregator
