"""Compute disparities between groups: differences and ratios, with intervals and a verdict."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtri

from mlcore.analysis.fairness.group_metrics import MIN_COMPARED_GROUP_ROWS, fairness
from mlcore.cache import cached
from mlcore.metrics.confidence_intervals import NORMAL_QUANTILE_95
from mlcore.metrics.group_metrics import GROUP_METRICS
from mlcore.run import Run

VERDICT_DIFFERS = "differs"
VERDICT_NO_CLEAR_DIFFERENCE = "no clear difference"
VERDICT_INCONCLUSIVE = "too few rows to say"
LARGE_RATE_DISPARITY = 0.1
LARGE_REGRESSION_DISPARITY = 0.2  # As a fraction of the mean absolute error.
FOUR_FIFTHS = 0.8
MIN_DENOMINATOR_ROWS = 10
DISPARITY_TAIL_PROBABILITY = 0.025  # Per tail, before the Bonferroni correction.


@dataclass(frozen=True)
class DisparateImpactRatio:
    """The lowest favorable outcome rate divided by the highest, among groups with enough rows."""

    lowest: str
    highest: str
    value: float
    low: float
    high: float
    also_below: tuple[str, ...] = ()  # The other groups that are significantly below four fifths.
    maybe_below: tuple[str, ...] = ()  # Those below it, but not significantly.


def _get_estimates_with_bounds(table: pd.DataFrame, measure: str) -> np.ndarray:
    return table[[measure, f"{measure}_low", f"{measure}_high"]].to_numpy().T


def _estimate_denominator_rows(table: pd.DataFrame, measure: str) -> pd.Series:
    """Return the approximate row count behind `measure`: `fnr` counts only positive rows."""
    if measure not in ("fnr", "fpr"):
        return table["n"]
    class_fraction = table["base_rate"] if measure == "fnr" else 1 - table["base_rate"]
    return table["n"] * class_fraction.fillna(0)


def _compute_ratio_interval(
    numerator: np.ndarray, denominator: np.ndarray
) -> tuple[np.ndarray, ...]:
    """Return a ratio and its interval, from the intervals of its terms (Donner and Zou's method)."""
    a, a_low, a_high = numerator
    b, b_low, b_high = denominator
    with np.errstate(all="ignore"):
        bounds = []
        for sign, x, y in ((-1, a_low, b_high), (1, a_high, b_low)):
            root = np.sqrt(np.maximum((a * b) ** 2 - x * y * (2 * a - x) * (2 * b - y), 0))
            bounds.append((a * b + sign * root) / (y * (2 * b - y)))
        return tuple(
            np.where(b > 0, estimate, np.nan)
            for estimate in (a / b, np.maximum(bounds[0], 0), bounds[1])
        )


def _compare_with_reference(
    table: pd.DataFrame, measure: str, bonferroni_factor: float, large_disparity: float
) -> pd.DataFrame:
    """Return the rows of `group_gaps` for one `measure` of the group metrics in `table`."""
    denominator_rows = _estimate_denominator_rows(table, measure)
    has_enough_rows = (
        (table["n"] >= MIN_COMPARED_GROUP_ROWS)
        & (denominator_rows.round() >= MIN_DENOMINATOR_ROWS)
        & table[measure].notna()
    )
    group_sizes = table["n"][has_enough_rows] if has_enough_rows.any() else denominator_rows
    reference_group = group_sizes.idxmax()
    other_groups = table.drop(index=reference_group)
    is_comparable = has_enough_rows.drop(index=reference_group)
    estimates = _get_estimates_with_bounds(other_groups, measure)
    reference_estimates = _get_estimates_with_bounds(table.loc[[reference_group]], measure)
    value, low, high = estimates
    reference_value, reference_low, reference_high = reference_estimates

    disparity = value - reference_value
    # Newcombe's interval: each bound combines the matching bounds of the two groups' intervals.
    lower_margin = np.hypot(value - low, reference_high - reference_value)
    upper_margin = np.hypot(high - value, reference_value - reference_low)
    is_higher = disparity > bonferroni_factor * lower_margin
    is_lower = -disparity > bonferroni_factor * upper_margin
    is_bounded = np.maximum(lower_margin - disparity, disparity + upper_margin) <= large_disparity
    verdicts = np.select(
        [(is_higher | is_lower) & is_comparable, is_bounded & is_comparable],
        [VERDICT_DIFFERS, VERDICT_NO_CLEAR_DIFFERENCE],
        VERDICT_INCONCLUSIVE,
    )
    ratio, ratio_low, ratio_high = (
        _compute_ratio_interval(estimates, reference_estimates)
        if GROUP_METRICS[measure].has_ratio
        else (np.nan,) * 3
    )
    return pd.DataFrame(
        {
            "group": other_groups.index,
            "against": reference_group,
            "measure": measure,
            "gap": disparity,
            "gap_low": disparity - lower_margin,
            "gap_high": disparity + upper_margin,
            "ratio": ratio,
            "ratio_low": ratio_low,
            "ratio_high": ratio_high,
            "verdict": verdicts,
        }
    )


@cached
def group_gaps(
    run: Run, column: str, label: Any = None, crossed: str | None = None
) -> pd.DataFrame:
    """Compare each group with the largest group that has enough rows.

    The verdicts are Bonferroni-corrected for the number of comparisons.

    Parameters
    ----------
    run : Run
        The trained run.
    column : str
        Any column of the table.
    label : optional
        The class or the cluster that the metrics refer to.
    crossed : str, optional
        A second column, whose groups are intersected with those of `column`.

    Returns
    -------
    pandas.DataFrame
        One row per `group` and `measure`, with the reference group (`against`), the `gap` and the
        `ratio` with their intervals, and a `verdict`.
    """
    table = fairness(run, column, label, crossed)
    measures = run.task.group_measures
    comparison_count = max((len(table) - 1) * len(measures), 1)
    critical_value = ndtri(1 - DISPARITY_TAIL_PROBABILITY / comparison_count)
    bonferroni_factor = critical_value / NORMAL_QUANTILE_95
    if run.task.outcome_is_rate:
        large_disparity = LARGE_RATE_DISPARITY
    else:
        large_disparity = LARGE_REGRESSION_DISPARITY * np.average(table["mae"], weights=table["n"])
    comparisons = [
        _compare_with_reference(table, measure, bonferroni_factor, large_disparity)
        for measure in measures
    ]
    return pd.concat(comparisons, ignore_index=True)


def favourable_ratio(
    run: Run, column: str, crossed: str | None = None
) -> DisparateImpactRatio | None:
    """Return the disparate impact ratio of the four-fifths rule.

    Parameters
    ----------
    run : Run
        The trained run.
    column : str
        Any column of the table.
    crossed : str, optional
        A second column, whose groups are intersected with those of `column`.

    Returns
    -------
    DisparateImpactRatio or None
        The lowest rate of the favorable outcome divided by the highest, with its interval. None if
        the plan does not set `favourable`, fewer than two groups have enough rows, or every rate is
        zero.
    """
    if run.plan.favourable is None:
        return None
    table = fairness(run, column, run.plan.favourable, crossed)
    table = table[table["n"] >= MIN_COMPARED_GROUP_ROWS].sort_values("selection_rate")
    if len(table) < 2 or not table["selection_rate"].iloc[-1]:
        return None
    estimates = _get_estimates_with_bounds(table, "selection_rate")
    value, low, high = _compute_ratio_interval(estimates, estimates[:, -1:])
    other_groups = table.index[1:]
    is_significantly_below = high[1:] < FOUR_FIFTHS
    is_inconclusive = (value[1:] < FOUR_FIFTHS) & ~is_significantly_below
    return DisparateImpactRatio(
        lowest=table.index[0],
        highest=table.index[-1],
        value=float(value[0]),
        low=float(low[0]),
        high=float(high[0]),
        also_below=tuple(other_groups[is_significantly_below]),
        maybe_below=tuple(other_groups[is_inconclusive]),
    )
