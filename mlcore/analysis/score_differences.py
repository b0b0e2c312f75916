"""Differences between cross-validation scores, relative to their variation over folds."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from mlcore.metrics.base import Metric
from mlcore.run import NestedScores, Run, TrialResult

_MIN_SIGNIFICANT_STANDARD_ERRORS = 2


class ScoreDifference(NamedTuple):
    """A paired difference over folds. It is positive if the first score is better."""

    mean: float
    standard_error: float

    @property
    def is_significant(self) -> bool:
        """Whether the first score is significantly better."""
        return self.mean > _MIN_SIGNIFICANT_STANDARD_ERRORS * self.standard_error


class NestedSummary(NamedTuple):
    inner_mean: float
    outer_mean: float
    optimism: ScoreDifference  # Of the inner scores over the outer ones.


class PreprocessingEffect(NamedTuple):
    """The comparison's rows for the best and the worst option of one step and one model."""

    best: pd.Series
    worst: pd.Series


def _compute_difference(
    metric: Metric, first_scores: tuple[float, ...], second_scores: tuple[float, ...]
) -> ScoreDifference:
    differences = metric.sign * pd.Series(np.subtract(first_scores, second_scores))
    return ScoreDifference(differences.mean(), differences.sem())


def compute_best_trial_margin(run: Run, trial: TrialResult) -> ScoreDifference:
    """Return the margin of the best trial of `run` over `trial`."""
    metric = run.task.metrics[run.prepared_data.selection_metric]
    return _compute_difference(metric, run.best_trial.scores, trial.scores)


def summarize_nested_scores(metric: Metric, scores: NestedScores) -> NestedSummary:
    return NestedSummary(
        inner_mean=pd.Series(scores.inner).mean(),
        outer_mean=pd.Series(scores.outer).mean(),
        optimism=_compute_difference(metric, scores.inner, scores.outer),
    )


def find_largest_preprocessing_effect(
    metric: Metric, comparison: pd.DataFrame
) -> PreprocessingEffect | None:
    """Return the largest score range within one step that exceeds the std over folds, if any.

    `comparison` is the result of `compare_preprocessing`, without missing values.
    """
    largest_effect = None
    largest_range = 0.0
    for _, option_scores in comparison.groupby(["step", "model"]):
        extremes = option_scores.sort_values("mean").iloc[[0, -1]]
        lowest = extremes.iloc[0]
        highest = extremes.iloc[1]
        score_range = highest["mean"] - lowest["mean"]
        if score_range > max(extremes["spread"].mean(), largest_range):
            best, worst = (highest, lowest) if metric.sign > 0 else (lowest, highest)
            largest_effect = PreprocessingEffect(best, worst)
            largest_range = score_range
    return largest_effect
