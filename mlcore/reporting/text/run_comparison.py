"""Text and tables that compare two runs."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict
from typing import Any

import numpy as np
import pandas as pd

from mlcore.analysis.fairness.disparities import VERDICT_DIFFERS, group_gaps
from mlcore.analysis.run_comparison import RunComparison, compare
from mlcore.metrics.group_metrics import GROUP_METRICS
from mlcore.models.registry import get_model_spec
from mlcore.option_specs import Stage
from mlcore.plan import OPTION_SPECS, list_options
from mlcore.reporting.card_blocks import Sections
from mlcore.reporting.text.fairness import format_disparity
from mlcore.reporting.text.option_values import format_option_value
from mlcore.reporting.text.score_tables import (
    format_metric_interval,
    format_model_score,
    list_ensemble_weights,
)
from mlcore.run import Run
from mlcore.runtime.formatting import format_number, join_items, quote_value

_MAX_LISTED_ITEMS = 12


def describe_run_comparison(first: Run, names: tuple[str, str], comparison: RunComparison) -> str:
    """Describe the score difference in `comparison`. `names` are cased for mid-sentence use."""
    if comparison.incomparability_reason:
        return f"Their scores cannot be compared, as {comparison.incomparability_reason}."
    metric = first.task.metrics[first.metric]
    first_name, second_name = names
    if comparison.low == comparison.high == 0:
        return (
            f"They score exactly the same for {metric.inline_label}, on the same {first.scored_on}."
        )
    if comparison.low > 0:
        conclusion = f"{second_name} has the better score."
    elif comparison.high < 0:
        conclusion = f"{first_name} has the better score."
    else:
        conclusion = "Neither score is clearly better."
    sign = 1 if comparison.score_difference >= 0 else -1
    verb = "gains" if sign > 0 else "loses"
    difference_text = metric.format_score(abs(comparison.score_difference))
    low, high = sorted([sign * comparison.low, sign * comparison.high])
    return (
        f"{conclusion[0].upper()}{conclusion[1:]} On the same {first.score.rows:,} "
        f"{first.scored_on}, {second_name} {verb} {difference_text} in {metric.inline_label} "
        f"(95% interval {format_metric_interval(metric, low, high)})."
    )


def _iter_disparity_rows(runs: Sequence[Run], column: str, label: Any) -> Iterator[list[str]]:
    """Yield a table row for each disparity in `column` that is significant in either run.

    Both `runs` have the same scored rows, and therefore the same groups.
    """
    disparity_tables = [group_gaps(run, column, label) for run in runs]
    unit = ", in points" if runs[0].task.outcome_is_rate else ""
    is_significant = np.any(
        [table["verdict"] == VERDICT_DIFFERS for table in disparity_tables], axis=0
    )
    for index in np.flatnonzero(is_significant):
        before, after = (table.iloc[index] for table in disparity_tables)
        group_pair = " against ".join(quote_value(before[side]) for side in ("group", "against"))
        is_reversed = before["gap"] * after["gap"] < 0 and after["verdict"] == VERDICT_DIFFERS
        yield [
            f"{column} · {GROUP_METRICS[before['measure']].label}: {group_pair}{unit}",
            format_disparity(runs[0], before),
            format_disparity(runs[1], after) + (", reversed" if is_reversed else ""),
        ]
    if not is_significant.any():
        yield [column, "no clear gap", "no clear gap"]


def build_outcome_comparison_table(
    first: Run, second: Run, names: tuple[str, str], columns: Iterable[str], label: Any = None
) -> pd.DataFrame:
    """Return the scores and the disparities in `columns` of two runs on the same rows."""
    runs = (first, second)
    task = first.task
    label = task.audited_labels[0] if label is None else label
    metric = task.metrics[first.metric]
    score_texts = [format_model_score(metric, run.scores[first.metric]) for run in runs]
    rows = [[metric.label, *score_texts]]
    for column in dict.fromkeys(columns):
        rows += _iter_disparity_rows(runs, column, label)
    label_suffix = f" for {quote_value(label)}" if len(task.audited_labels) > 1 else ""
    return pd.DataFrame(rows, columns=[f"Outcome{label_suffix}", *names])


def describe_outcome_comparison(run: Run) -> str:
    return (
        f"On the {run.scored_on}, with 95% intervals. It lists the gaps between groups that are "
        "clear in either run. Nearer zero is more alike."
    )


def build_comparison_section(other: Run, run: Run) -> Sections:
    """Return the section of the model card of `run` that compares it with `other`."""
    relative_age = "earlier" if other.trained_at <= run.trained_at else "later"
    names = (f"The {relative_age} model", "This model")
    comparison = compare(other, run)
    blocks: list[str | pd.DataFrame] = [
        describe_run_comparison(other, (names[0].lower(), names[1].lower()), comparison),
        f"{names[0]} was trained on {other.trained_at:%Y-%m-%d at %H:%M} UTC.",
        build_configuration_diff_table(other, run, names),
    ]
    if not comparison.incomparability_reason:
        columns = filter(None, [*run.plan.sensitive, *other.plan.sensitive, run.plan.reweight])
        blocks += [
            build_outcome_comparison_table(other, run, names, columns),
            describe_outcome_comparison(run),
        ]
    return {f"Against the {relative_age} model": [block for block in blocks if len(block)]}


def _describe_model(run: Run) -> dict[str, str]:
    candidate = run.best_trial.candidate
    member_labels = (
        f"{get_model_spec(member.model).label} {weight_text}"
        for member, weight_text in list_ensemble_weights(candidate)
    )
    descriptions = {
        "Model chosen": join_items(member_labels, _MAX_LISTED_ITEMS) or run.best_trial.label
    }
    for step, setting in asdict(candidate.preprocessing).items():
        descriptions[f"{OPTION_SPECS[step].label}, as used"] = format_option_value(step, setting)
    for component in candidate.parts:
        model = get_model_spec(component.model)
        for key, parameter in model.get_parameter_specs(run.task.family).items():
            value_text = format_option_value("", component.parameters.get(key))
            descriptions[f"{model.label}: {parameter.label}"] = value_text
    return descriptions


def _describe_configuration(run: Run, other: Run) -> dict[str, str]:
    """Return the plan's options, followed by the values that training selected, as text."""
    plan_options = {
        OPTION_SPECS[option].label: format_option_value(option, value)
        for option, value in run.prepared_data.plan
        if option not in list_options(Stage.EXPORT)
    }
    exclusive_features = [name for name in run.features if name not in other.features]
    exclusive_text = join_items(exclusive_features, _MAX_LISTED_ITEMS) or "none"
    descriptions = {
        "Table": run.prepared_data.table.name,
        **plan_options,
        "Columns that only this one uses": exclusive_text,
        **_describe_model(run),
    }
    if (threshold := run.task.get_prediction_metadata().get("threshold")) is not None:
        descriptions["Threshold in use"] = format_number(threshold)
    return descriptions


def build_configuration_diff_table(first: Run, second: Run, names: tuple[str, str]) -> pd.DataFrame:
    first_configuration = _describe_configuration(first, second)
    second_configuration = _describe_configuration(second, first)
    rows = [
        (name, first_text, second_configuration[name])
        for name, first_text in first_configuration.items()
        if name in second_configuration and second_configuration[name] != first_text
    ]
    return pd.DataFrame(rows, columns=["What differs", *names])
