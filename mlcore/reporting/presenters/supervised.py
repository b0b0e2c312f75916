"""The base presenter of the tasks that have a target."""

from collections.abc import Callable, Iterator
from dataclasses import asdict
from typing import Any

import pandas as pd

from mlcore.analysis.error_slices.search import weak_slices
from mlcore.analysis.fairness.disparity_summary import find_disparate_measures
from mlcore.analysis.inspection.permutation_importance import select_importance_metric
from mlcore.data.profiling import format_value_label
from mlcore.metrics.base import Metric
from mlcore.reporting.card_blocks import Blocks
from mlcore.reporting.presenters.base import Presenter
from mlcore.reporting.text.fairness import build_error_slice_table, describe_error_slices
from mlcore.reporting.text.key_drivers import describe_feature_drivers
from mlcore.runtime.formatting import quote_value
from mlcore.tasks.base import SupervisedTask
from mlcore.training.evaluation import has_signal

_MIN_CLEAR_GAIN_FRACTION = 0.15  # Of the distance from the baseline to a perfect score.
_MIN_WHOLE_PERCENT_FRACTION = 0.02  # Smaller fractions are shown with one decimal.
_MIN_ERROR_DIVISOR = 1e-12


def format_per_hundred(fraction: float | None) -> str:
    if fraction is None:
        return "none"
    decimals = 1 if 0 < fraction < _MIN_WHOLE_PERCENT_FRACTION else 0
    return f"{100 * fraction:.{decimals}f}"


class SupervisedPresenter[TaskType: SupervisedTask](Presenter[TaskType]):
    drivers_title = "What drives it"
    label_noun = "class"
    rescoring_instruction = "When outcomes are known, score them"

    def describe_overall_result(self) -> str:
        if not has_signal(self.run):
            return "This model is not clearly better than guessing. Do not use it."
        is_small_gain = (self.run.score.share_won or 0) < _MIN_CLEAR_GAIN_FRACTION
        degree = "only slightly" if is_small_gain else "clearly"
        return f"This model is {degree} better than guessing."

    def describe_uncertainty(
        self, metric: str, format_value: Callable[[float], str], unit: str = ""
    ) -> str:
        """Describe the scored rows and the confidence interval of `metric`, followed by `unit`."""
        score = self.run.scores[metric]
        if self.run.has_holdout:
            rows_text = f"Tested on {score.rows:,} rows that it had not learned from."
        else:
            rows_text = f"Tested on {score.rows:,} rows, each left out of the learning in turn."
        if score.low is None or score.high is None:
            return f"{rows_text} That is too few to say how sure this is."
        return (
            f"{rows_text} On many more like them, expect between {format_value(score.low)} and "
            f"{format_value(score.high)}{unit}."
        )

    def list_key_drivers(self) -> list[str]:
        return describe_feature_drivers(self.run)

    def iter_error_warnings(self) -> Iterator[str]:
        if not has_signal(self.run):
            return
        for error_slice in weak_slices(self.run).slices:
            if error_slice.confirmed:
                ratio = error_slice.error / max(error_slice.others, _MIN_ERROR_DIVISOR)
                yield f"Where {error_slice.text}, it is {ratio:.1f} times as wrong as elsewhere."

    def list_next_steps(self) -> list[str]:
        if not has_signal(self.run):
            return [
                "Look for columns that bear on the outcome, or gather more rows.",
                "Decide as you do today until then.",
            ]
        steps = []
        if any(find_disparate_measures(self.run, column) for column in self.run.plan.sensitive):
            steps.append(
                "Before using it on people, decide whether the gaps between groups are justified."
            )
        return [
            *steps,
            "Try it on new rows beside today's way of deciding, before relying on it.",
            "Check it against real outcomes at regular times, as rows change.",
        ]

    @property
    def is_deployable(self) -> bool:
        return has_signal(self.run)

    def describe_primary_score(self) -> str:
        score = self.run.score
        metric = self.task.metrics[self.run.metric]
        rows_text = f"{score.rows:,} {self.run.scored_on}"
        if score.model is None:
            return f"{metric.label} is unavailable on the {rows_text}. {score.unavailable}"
        comparison_text = "clearly beats" if has_signal(self.run) else "is not clearly better than"
        text = (
            f"The model {comparison_text} {score.baseline_name}. On {rows_text} it scores "
            f"{metric.format_score(score.model)} for {metric.inline_label}"
        )
        if score.baseline is None:
            return f"{text}, which is undefined for the baseline."
        text += f", against {metric.format_score(score.baseline)} ({metric.direction})."
        if score.heuristic is not None:
            heuristic_name = quote_value(self.run.plan.heuristic)
            text += f" Sorting by {heuristic_name} scores {metric.format_score(score.heuristic)}."
        return text

    def describe_target_column(self) -> str:
        if self.run.plan.yes_if:
            return f"yes where {self.task.target}"
        return f"the column {quote_value(self.run.plan.target)}"

    def iter_error_slice_blocks(self) -> Blocks:
        search = weak_slices(self.run)
        yield describe_error_slices(self.run, search)
        if search.slices:
            yield build_error_slice_table(self.run, search)

    @property
    def _importance_metric(self) -> Metric:
        return self.task.metrics[select_importance_metric(self.run)]

    @property
    def score_drop_label(self) -> str:
        return f"worsening of {self._importance_metric.inline_label}"

    def describe_score_drop(self, score_drop: float) -> str:
        metric = self._importance_metric
        return f"{metric.inline_label} worsens by {metric.format_score(score_drop)}"

    def describe_importances(self, importances: pd.DataFrame) -> str:
        if not has_signal(self.run):
            return "No column can be said to matter, as the model has not clearly learned anything."
        return super().describe_importances(importances)

    def build_report_fields(self) -> dict[str, Any]:
        return {"slices": asdict(weak_slices(self.run))}

    def describe_actual_outcome(self, row_number: int) -> str:
        target = self.run.plan.target
        y_true = self.run.prepared_data.table.frame[target].iloc[row_number - 1]
        text = f"Its actual {quote_value(target)} is {format_value_label(y_true)}."
        return f"{text} {super().describe_actual_outcome(row_number)}".strip()
