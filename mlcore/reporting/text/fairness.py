"""Text and tables for error slices, group metrics, disparities and mitigation."""

import functools
from collections.abc import Callable, Iterator, Sequence

import numpy as np
import pandas as pd

from mlcore.analysis.error_slices.search import SliceSearch
from mlcore.analysis.fairness.disparities import (
    FOUR_FIFTHS,
    VERDICT_DIFFERS,
    VERDICT_INCONCLUSIVE,
    VERDICT_NO_CLEAR_DIFFERENCE,
    DisparateImpactRatio,
)
from mlcore.analysis.fairness.disparity_summary import find_widened_measures, partition_mitigations
from mlcore.analysis.fairness.group_metrics import MIN_COMPARED_GROUP_ROWS
from mlcore.analysis.fairness.mitigation import Mitigation
from mlcore.analysis.fairness.proxy_detection import ProxyResult
from mlcore.metrics.base import Metric
from mlcore.metrics.group_metrics import GROUP_METRICS
from mlcore.run import Run
from mlcore.runtime.formatting import (
    format_names,
    join_items,
    quote_value,
)

FAIRNESS_CAVEAT = (
    "A difference is a reason to look closer. Where groups really differ in the outcome, no model "
    "can equal them on every measure."
)
MITIGATION_EVALUATION_NOTE = (
    f"The gap is between the highest and the lowest group of {MIN_COMPARED_GROUP_ROWS} rows or "
    "more. It is judged out of fold on the training rows, so it can differ from the held-out one."
)
_MAX_LISTED_INCONCLUSIVE_GROUPS = 4
_MAX_LISTED_DISPARITIES = 10
_MAX_LISTED_GROUPS = 12
_DEFAULT_DECIMALS = 12  # For a metric in the target's units.
MULTIPLE_COMPARISONS_NOTE = (
    "The verdicts allow for the number of comparisons, so an interval can exclude zero without a "
    "clear difference. 'Too few rows to say' means that a large gap is not ruled out either."
)


def _format_estimate(
    format_value: Callable[[float], str], value: float, low: float, high: float
) -> str:
    """Format `value` with its interval, if that is defined. Return "" if `value` is NaN."""
    if np.isnan(value):
        return ""
    if not low <= high:
        return format_value(value)
    if high == np.inf:
        return f"{format_value(value)} (at least {format_value(low)})"
    return f"{format_value(value)} ({format_value(low)} to {format_value(high)})"


def _format_row_count(row_count: int) -> str:
    return f"{row_count:,} (few)" if row_count < MIN_COMPARED_GROUP_ROWS else f"{row_count:,}"


def _format_measure(run: Run, measure: str, value: float) -> str:
    if measure == "auc":
        return f"{value:.2f}"
    if measure == "calibration":
        return f"{100 * value:+z.1f}".replace("-", "−")
    return run.task.format_outcome(value)


def build_group_metrics_table(run: Run, table: pd.DataFrame) -> pd.DataFrame:
    columns = {"Group": table.index, "Rows": list(map(_format_row_count, table["n"]))}
    labels = {"error": run.task.error_name.capitalize()}
    labels |= {measure: metric.label for measure, metric in GROUP_METRICS.items()}
    for measure, label in labels.items():
        if measure in table:
            format_value = functools.partial(_format_measure, run, measure)
            estimates = table[[measure, f"{measure}_low", f"{measure}_high"]].to_numpy()
            columns[label] = [_format_estimate(format_value, *estimate) for estimate in estimates]
    return pd.DataFrame(columns)


def format_disparity(run: Run, row: pd.Series) -> str:
    def format_value(value: float) -> str:
        # The column heading or the sentence gives the unit.
        return run.task.format_outcome_change(value, signed=True).removesuffix(" points")

    return _format_estimate(format_value, row["gap"], row["gap_low"], row["gap_high"])


def build_disparity_table(run: Run, table: pd.DataFrame) -> pd.DataFrame:
    ratios = table[["ratio", "ratio_low", "ratio_high"]].to_numpy(dtype=float)
    disparity_title = "Gap in points" if run.task.outcome_is_rate else "Gap"
    return pd.DataFrame(
        {
            "Measure": [GROUP_METRICS[name].label for name in table["measure"]],
            "Group": table["group"],
            "Against": table["against"],
            disparity_title: [format_disparity(run, row) for _, row in table.iterrows()],
            "Ratio": [_format_estimate("{:.2f}".format, *estimate) for estimate in ratios],
            "Verdict": table["verdict"],
        }
    )


def describe_disparities(subject: str, table: pd.DataFrame) -> str:
    if table.empty:
        return f"The scored rows hold only one group of {subject}, so there is nothing to compare."
    differing_measures = [
        GROUP_METRICS[name].label.lower()
        for name in table.loc[table["verdict"] == VERDICT_DIFFERS, "measure"].unique()
    ]
    if differing_measures:
        return f"The groups of {subject} differ in {join_items(differing_measures)}."
    if (table["verdict"] == VERDICT_NO_CLEAR_DIFFERENCE).all():
        if table["group"].nunique() > 1:  # Each group is compared only with the largest.
            return f"No group of {subject} differs clearly from the largest."
        return f"These rows show no clear difference between the groups of {subject}."
    return f"For some groups of {subject} there are too few rows to say. No difference is clear."


def describe_measure_disparities(run: Run, table: pd.DataFrame, measure: str) -> str:
    """Describe the groups that differ significantly in `measure`, the largest first."""
    rows = table[table["measure"] == measure].dropna(subset="gap")
    if rows.empty:
        return "fewer than two groups have this measure."
    significant_rows = rows[rows["verdict"] == VERDICT_DIFFERS]
    if significant_rows.empty:
        inconclusive_groups = rows.loc[rows["verdict"] != VERDICT_NO_CLEAR_DIFFERENCE, "group"]
        if inconclusive_groups.empty:
            return f"{VERDICT_NO_CLEAR_DIFFERENCE}."
        groups_text = format_names(inconclusive_groups, _MAX_LISTED_INCONCLUSIVE_GROUPS)
        return f"{VERDICT_NO_CLEAR_DIFFERENCE}, but {VERDICT_INCONCLUSIVE} for {groups_text}."
    descriptions = (
        f"{quote_value(row['group'])} {format_disparity(run, row)}"
        for _, row in significant_rows.iterrows()
    )
    reference_group = quote_value(rows["against"].iloc[0])
    unit = ", in points" if run.task.outcome_is_rate else ""
    disparities_text = join_items(descriptions, _MAX_LISTED_DISPARITIES)
    return f"differs. Against {reference_group}{unit}: {disparities_text}."


def describe_four_fifths_ratio(run: Run, ratio: DisparateImpactRatio | None) -> str:
    if run.plan.favourable is None:
        return "No outcome was named as the favourable one, so the four-fifths ratio is not given."
    if ratio is None:
        return (
            f"The four-fifths ratio needs two groups of {MIN_COMPARED_GROUP_ROWS} rows, and "
            "the outcome in one."
        )
    if ratio.high < FOUR_FIFTHS:
        relation = "below"
    elif ratio.low > FOUR_FIFTHS:
        relation = "above"
    else:
        relation = "not clearly on either side of"
    text = (
        f"{quote_value(ratio.lowest)} gets the favourable {quote_value(run.plan.favourable)} "
        f"{ratio.value:.2f} times as often as {quote_value(ratio.highest)} ({ratio.low:.2f} to "
        f"{ratio.high:.2f}), which is {relation} four fifths."
    )
    if ratio.also_below:
        text += f" Also below it: {format_names(ratio.also_below, _MAX_LISTED_GROUPS)}."
    if ratio.maybe_below:
        groups_text = format_names(ratio.maybe_below, _MAX_LISTED_GROUPS)
        text += f" Below it, but not clearly: {groups_text}."
    return f"{text} That is a screening signal, not a ruling."


def describe_proxies(column: str, result: ProxyResult) -> str:
    name = quote_value(column)
    if np.isnan(result.auc):
        return (
            f"There are too few rows or other columns to tell whether the inputs give {name} away."
        )
    auc_text = (
        f"They tell its groups apart with a ROC AUC of {result.auc:.2f}, where 0.5 is chance."
    )
    if not result.is_detected:
        return f"The model's other inputs do not clearly give {name} away. {auc_text}"
    proxy_columns_text = (
        f", chiefly through {format_names(result.top_proxy_columns.index)}"
        if len(result.top_proxy_columns)
        else ""
    )
    return f"The model's other inputs give {name} away{proxy_columns_text}. {auc_text}"


def describe_error_slices(run: Run, search: SliceSearch) -> str:
    if not run.has_holdout:
        return "With no rows held out, a weak spot could not be confirmed, so none was sought."
    if not search.tried:
        return "There are too few rows to search for a weak spot."
    search_text = f"Of {search.tried:,} slices tried on training rows"
    if confirmed := [error_slice.text for error_slice in search.slices if error_slice.confirmed]:
        conditions = ", and where ".join(confirmed)
        return (
            f"The model is weak where {conditions}. {search_text}, the held-out rows confirm "
            f"{len(confirmed)}."
        )
    if search.slices:
        return (
            f"No weak spot was confirmed. {search_text}, {len(search.slices)} stood out. The "
            "error may be higher there, but on held-out rows not clearly higher than in other "
            "rows that are as hard to predict."
        )
    return (
        f"No weak spot was found. {search_text}, none does clearly worse than rows that look as "
        "hard."
    )


def build_error_slice_table(run: Run, search: SliceSearch) -> pd.DataFrame:
    format_error = run.task.format_outcome
    rows = [
        (
            error_slice.text,
            _format_row_count(error_slice.rows),
            _format_estimate(format_error, error_slice.error, error_slice.low, error_slice.high),
            format_error(error_slice.others),
            "confirmed" if error_slice.confirmed else "not confirmed",
        )
        for error_slice in search.slices
    ]
    columns = ["Where", "Held-out rows", run.task.error_name.capitalize(), "Elsewhere", "Verdict"]
    return pd.DataFrame(rows, columns=columns)


def list_mitigation_warnings(mitigations: Sequence[Mitigation], measure: str) -> list[str]:
    baseline = mitigations[0]
    messages = [
        f"{mitigation.title}, and the gap shrinks mainly because every group's figure does: the "
        f"lowest is then {mitigation.ratio:.2f} of the highest, against {baseline.ratio:.2f} today."
        for mitigation in partition_mitigations(mitigations).leveling_down
    ]
    are_all_below = all(mitigation.ratio < FOUR_FIFTHS for mitigation in mitigations)
    if measure == "selection_rate" and are_all_below:
        messages.append("None of them brings the lowest group to four fifths of the highest.")
    return messages


def _iter_mitigation_costs(run: Run, baseline: Mitigation, mitigation: Mitigation) -> Iterator[str]:
    score_changes = []
    for name, score in mitigation.scores.items():
        metric = run.task.metrics[name]
        before_text = metric.format_score(baseline.scores[name])
        after_text = metric.format_score(score)
        if after_text != before_text:
            score_changes.append(f"{metric.inline_label} from {before_text} to {after_text}")
    if score_changes:
        yield f"That takes {join_items(score_changes)}."
    else:
        yield "The scores stay as they are."
    format_change = run.task.format_outcome_change
    for measure in find_widened_measures(baseline, mitigation):
        yield (
            f"The gap in {GROUP_METRICS[measure].label.lower()} widens from "
            f"{format_change(baseline.other_gaps[measure])} to "
            f"{format_change(mitigation.other_gaps[measure])}."
        )
    if reversed_labels := [GROUP_METRICS[name].label.lower() for name in mitigation.reverses]:
        yield (
            f"The gap in {join_items(reversed_labels)} reverses: the lowest group becomes the "
            "highest."
        )


def describe_best_mitigation(run: Run, mitigations: Sequence[Mitigation]) -> str:
    baseline = mitigations[0]
    baseline_text = run.task.format_outcome_change(baseline.gap)
    effective = partition_mitigations(mitigations).effective
    if not effective:
        return f"No remedy makes the groups much more alike. They are {baseline_text} apart."
    best = min(effective, key=lambda mitigation: mitigation.gap)
    best_text = run.task.format_outcome_change(best.gap)
    costs_text = " ".join(_iter_mitigation_costs(run, baseline, best))
    return f"{best.title}, and the gap narrows from {baseline_text} to {best_text}. {costs_text}"


def _format_score_with_change(metric: Metric, score: float, baseline_score: float) -> str:
    # Round first, so that the change equals the difference of the displayed scores.
    decimals = metric.decimals or _DEFAULT_DECIMALS
    change = np.round(score, decimals) - np.round(baseline_score, decimals)
    change_text = metric.format_score(abs(change))
    if not np.isfinite(change) or change_text == metric.format_score(0):
        return metric.format_score(score)
    return f"{metric.format_score(score)} ({'−' if change < 0 else '+'}{change_text})"


def build_mitigation_table(run: Run, mitigations: Sequence[Mitigation]) -> pd.DataFrame:
    baseline = mitigations[0]
    format_change = run.task.format_outcome_change
    rows = []
    for mitigation in mitigations:
        row = {"Remedy": mitigation.title, "Gap": format_change(mitigation.gap)}
        if not np.isnan(baseline.ratio):
            ratio = mitigation.ratio
            row["Lowest over highest"] = "" if np.isnan(ratio) else f"{ratio:.2f}"
        for measure, disparity in mitigation.other_gaps.items():
            title = f"Gap in {GROUP_METRICS[measure].label.lower()}"
            row[title] = "" if np.isnan(disparity) else format_change(disparity)
            if measure in mitigation.reverses:
                row[title] += ", reversed"
        for name, score in mitigation.scores.items():
            metric = run.task.metrics[name]
            row[metric.label] = _format_score_with_change(metric, score, baseline.scores[name])
        rows.append(row)
    return pd.DataFrame(rows)
