"""Evaluate, out of fold, what each mitigation of a disparity between groups costs in score."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from mlcore.analysis.fairness.group_metrics import MIN_COMPARED_GROUP_ROWS
from mlcore.analysis.fairness.proxy_detection import proxies
from mlcore.analysis.preconditions import validate_supervised
from mlcore.data.dataset import Dataset
from mlcore.data.profiling import bin_column
from mlcore.metrics.group_metrics import GROUP_METRICS
from mlcore.model_selection.candidates import build_trial
from mlcore.model_selection.cross_validation import CrossValidator
from mlcore.models.builder import ModelBuilder
from mlcore.models.calibration import select_calibration
from mlcore.run import Feature, Run, TrialStatus
from mlcore.runtime.exceptions import InputError, build_unknown_name_error
from mlcore.runtime.formatting import quote_value
from mlcore.tasks.base import Task
from mlcore.tasks.classification import Binary, Classification
from mlcore.tasks.threshold_selection import Decision
from mlcore.training.row_selection import compute_reweighting_groups

# Multiples of the current selection rate. They are bounded, as selecting no rows has no disparity.
SELECTION_RATE_MULTIPLIERS = np.geomspace(0.5, 2, 13)
MAX_SELECTION_RATE = 0.9
THRESHOLD_DECIMALS = 3
MAX_DROPPED_PROXIES = 2


@dataclass(frozen=True)
class Mitigation:
    title: str
    options: dict[str, Any]  # The plan options to change; empty for the unmodified run.
    gap: float  # The highest group's value minus the lowest group's.
    scores: dict[str, float]
    ratio: float = np.nan  # The lowest group's value divided by the highest group's.
    other_gaps: dict[str, float] = field(default_factory=dict)  # For the other measures.
    reverses: tuple[str, ...] = ()  # The measures in which the lowest group becomes the highest.


def _select_comparable_rates(group_metrics: pd.DataFrame, measure: str) -> pd.Series:
    return group_metrics.loc[group_metrics["n"] >= MIN_COMPARED_GROUP_ROWS, measure].dropna()


def _is_order_reversed(before: pd.DataFrame, after: pd.DataFrame, measure: str) -> bool:
    rates_before = _select_comparable_rates(before, measure)
    rates_after = _select_comparable_rates(after, measure)
    return (
        rates_before.nunique() > 1
        and rates_after.nunique() > 1
        and rates_before.idxmin() == rates_after.idxmax()
    )


def _compute_disparity(group_metrics: pd.DataFrame, measure: str) -> tuple[float, float]:
    """Return max - min and min / max of `measure` across groups, ignoring small groups."""
    rates = _select_comparable_rates(group_metrics, measure)
    if len(rates) < 2:
        return np.nan, np.nan
    has_ratio = GROUP_METRICS[measure].has_ratio and rates.max() > 0
    ratio = float(rates.min() / rates.max()) if has_ratio else np.nan
    return float(rates.max() - rates.min()), ratio


class _MitigationEvaluator:
    """Measures the disparity and the scores of out-of-fold outputs, by the groups of `column`."""

    def __init__(self, run: Run, column: str, measure: str, label: Any) -> None:
        self.run = run
        self.measure = measure
        self.label = label
        self.validation_set, self.output = run.out_of_fold_results
        table = run.prepared_data.table
        column_values = table.frame[column].loc[self.validation_set.inputs.index]
        self.groups = bin_column(column_values, table.feature_types[column])
        self.metrics = [run.metric]
        if "balanced_accuracy" in run.task.metrics and run.metric != "balanced_accuracy":
            self.metrics.append("balanced_accuracy")
        self.baseline_group_metrics = self._compute_group_metrics(run.task, self.output)

    def _compute_group_metrics(self, task: Task, output: np.ndarray) -> pd.DataFrame:
        return task.compute_group_metrics(self.validation_set, output, self.groups, self.label)

    def evaluate_output(
        self, title: str, options: dict[str, Any], task: Task, output: np.ndarray
    ) -> Mitigation:
        group_metrics = self._compute_group_metrics(task, output)
        disparity, ratio = _compute_disparity(group_metrics, self.measure)
        other_disparities = {
            measure: _compute_disparity(group_metrics, measure)[0]
            for measure in task.group_measures
            if measure != self.measure
        }
        scores = {
            metric: task.compute_score(metric, self.validation_set, output)
            for metric in self.metrics
        }
        reversed_measures = tuple(
            measure
            for measure in task.group_measures
            if _is_order_reversed(self.baseline_group_metrics, group_metrics, measure)
        )
        return Mitigation(
            title, options, disparity, scores, ratio, other_disparities, reversed_measures
        )

    def evaluate_thresholds(self, task: Binary) -> list[Mitigation]:
        current_rate = np.mean(task.predict_class_codes(self.output) == task.positive)
        selection_rates = np.minimum(SELECTION_RATE_MULTIPLIERS * current_rate, MAX_SELECTION_RATE)
        quantiles = np.quantile(self.output[:, task.positive], 1 - selection_rates)
        return [
            self.evaluate_output(
                f"Move the threshold to {threshold:g}",
                {"threshold": threshold},
                replace(task, decision=Decision("fixed", threshold)),
                self.output,
            )
            for threshold in np.unique(quantiles.round(THRESHOLD_DECIMALS)).tolist()
        ]

    def evaluate_exclusion(self, column: str) -> Mitigation | None:
        prepared_data = self.run.prepared_data
        features = prepared_data.select_features_without([column])
        if not features:
            return None
        title = f"Leave {quote_value(column)} out"
        options = prepared_data.build_exclusion_options([column])
        return self._evaluate_refit(title, options, features, prepared_data.train_set)

    def evaluate_reweighting(self, column: str) -> Mitigation | None:
        prepared_data = self.run.prepared_data
        groups = compute_reweighting_groups(
            prepared_data.table, column, prepared_data.split.train_indices
        )
        train_set = replace(prepared_data.train_set, reweighting_groups=groups)
        title = f"Reweight the groups of {quote_value(column)}"
        return self._evaluate_refit(title, {"reweight": column}, prepared_data.features, train_set)

    def _evaluate_refit(
        self, title: str, options: dict[str, Any], features: tuple[Feature, ...], train_set: Dataset
    ) -> Mitigation | None:
        """Cross-validate the best model. Return None if it cannot be fitted with these arguments."""
        run = self.run
        trial = build_trial(run.best_trial.candidate, train_set)
        if trial.status != TrialStatus.WAITING:
            return None
        builder = replace(ModelBuilder.from_run(run), features=features)
        folds = run.prepared_data.split.folds
        [result] = CrossValidator(builder, train_set, folds).cross_validate_trials([trial])
        if (output := result.out_of_fold) is None:
            return None
        if isinstance(run.task, Classification):
            estimator = builder.build_estimator(trial.candidate, train_set)
            _, output = select_calibration(
                run.task, run.plan.calibrate, estimator, self.validation_set, folds, output
            )
        task = run.prepared_data.task.tune_decision(self.validation_set, output)
        return self.evaluate_output(title, options, task, output)


def remedies(
    run: Run,
    column: str,
    measure: str | None = None,
    label: Any = None,
    progress: Callable[[float], object] = lambda fraction: None,
) -> list[Mitigation]:
    """Evaluate each applicable mitigation of the disparity between the groups of `column`.

    Parameters
    ----------
    run : Run
        The trained run. It must have a target.
    column : str
        Any column of the table.
    measure : str, optional
        The group metric whose disparity is to be reduced. By default, the task's first.
    label : optional
        The class that `measure` refers to.
    progress : callable, optional
        Called with the fraction of the work that is complete.

    Returns
    -------
    list of Mitigation
        The unmodified run, then each mitigation, with its out-of-fold `gap` and `scores` and the
        plan `options` that apply it.
    """
    validate_supervised(run, "Mitigation", "it trades a prediction score against a disparity")
    task = run.task
    measure = measure or task.group_measures[0]
    if measure not in task.group_measures:
        raise build_unknown_name_error("measure", measure, task.group_measures)
    columns_to_drop = [column] if column in run.features else []
    columns_to_drop += list(proxies(run, column).top_proxy_columns.index[:MAX_DROPPED_PROXIES])
    evaluator = _MitigationEvaluator(run, column, measure, label)
    baseline = evaluator.evaluate_output("As it is", {}, task, evaluator.output)
    if np.isnan(baseline.gap):
        raise InputError(
            f"The disparity in {measure} is undefined: fewer than two groups of {quote_value(column)} "
            f"have at least {MIN_COMPARED_GROUP_ROWS} training rows and a value of that measure. "
            "Choose another column."
        )
    mitigations: list[Mitigation | None] = [baseline]
    if isinstance(task, Binary):
        candidates = evaluator.evaluate_thresholds(task)
        improvements = [candidate for candidate in candidates if candidate.gap < baseline.gap]
        mitigations.append(min(improvements, key=lambda candidate: candidate.gap, default=None))
    step_count = len(columns_to_drop) + 2  # The first is proxy detection, and the last reweighting.
    for completed_count, name in enumerate(columns_to_drop, start=1):
        progress(completed_count / step_count)
        mitigations.append(evaluator.evaluate_exclusion(name))
    progress(1 - 1 / step_count)
    if column not in (run.plan.reweight, run.plan.target):
        mitigations.append(evaluator.evaluate_reweighting(column))
    return [mitigation for mitigation in mitigations if mitigation is not None]
