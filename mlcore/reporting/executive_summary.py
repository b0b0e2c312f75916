"""The non-technical, one-screen summary of a run for decision makers."""

from collections.abc import Iterator, Sequence

import pandas as pd

from mlcore.analysis.fairness.disparities import (
    FOUR_FIFTHS,
    DisparateImpactRatio,
    favourable_ratio,
)
from mlcore.analysis.fairness.disparity_summary import find_disparate_measures
from mlcore.analysis.fairness.group_metrics import fairness
from mlcore.analysis.fairness.proxy_detection import proxies
from mlcore.findings import Finding, FindingCode
from mlcore.metrics.group_metrics import GROUP_METRICS
from mlcore.reporting.benefit_summary import BenefitSummary
from mlcore.reporting.presenters.registry import get_presenter
from mlcore.run import Run
from mlcore.runtime.formatting import format_names, format_percent, join_items, quote_value
from mlcore.training.evaluation import has_signal

_MAX_LISTED_GROUPS = 4
# A measure that is not listed is called by its label.
_DISPARITY_DESCRIPTIONS = {
    "selection_rate": "how often they are picked",
    "fpr": "how often they are picked by mistake",
    "fnr": "how often they are missed",
    "mae": "how far off it is",
    "bias": "whether it guesses high or low",
    "in_cluster": "the group that they land in",
}
# A finding that is not listed is shown with its own message if its severity is high.
_WARNINGS_BY_FINDING_CODE: dict[str, str] = {
    FindingCode.FEW_ROWS: "It learned from few rows.",
    FindingCode.OPTIMISTIC: (
        "No rows were kept back to test it, so these figures are on the hopeful side."
    ),
    FindingCode.SAMPLED: "It learned from only a sample of the rows, for lack of time.",
    FindingCode.HEURISTIC_AS_GOOD: "It is not clearly better than the way people sort today.",
    FindingCode.SPLIT_OVERLAP: (
        "Some test rows also appear among the rows it learned from, which flatters it."
    ),
    FindingCode.PRECISION_UNREACHABLE: "It cannot be right as often as was required.",
    FindingCode.IDENTIFIER_TARGET: (
        "What it predicts looks like a number that only names the rows."
    ),
    FindingCode.RARE_CLASS: "Some outcomes are too rare to learn or to judge.",
}
_LEAK_DESCRIPTIONS: dict[str, str] = {
    FindingCode.LEAK: "gives the answer away",
    FindingCode.POSSIBLE_LEAK: "is suspiciously telling",
}


def describe_overall_result(run: Run) -> str:
    return get_presenter(run).describe_overall_result()


def summarize_benefit(run: Run) -> BenefitSummary:
    return get_presenter(run).summarize_benefit()


def list_key_drivers(run: Run) -> list[str]:
    if not has_signal(run):
        return ["Nothing in these columns has been shown to matter."]
    return get_presenter(run).list_key_drivers()


def _describe_finding(finding: Finding) -> str | None:
    """Return the summary's warning for `finding`, or None if the summary omits it."""
    if finding.code in _WARNINGS_BY_FINDING_CODE:
        return _WARNINGS_BY_FINDING_CODE[finding.code]
    if finding.left_out or finding.code == FindingCode.NO_SIGNAL:
        return None
    if leak_text := _LEAK_DESCRIPTIONS.get(finding.code):
        return f"{format_names(finding.columns)} {leak_text}. Make sure that it is known in time."
    return finding.message if finding.severity == "high" else None


def _format_rates_against_last(rates: pd.Series) -> str:
    *other_texts, reference_text = map(format_percent, rates)
    return f"{join_items(other_texts)} against {reference_text}"


def _describe_four_fifths_violation(run: Run, column: str, ratio: DisparateImpactRatio) -> str:
    group_metrics = fairness(run, column, run.plan.favourable)
    groups_below = [ratio.lowest, *ratio.also_below]
    listed_metrics = group_metrics.loc[[*groups_below[:_MAX_LISTED_GROUPS], ratio.highest]]
    verb = "get" if ratio.also_below else "gets"
    return (
        f"{format_names(groups_below, _MAX_LISTED_GROUPS)} {verb} "
        f"{quote_value(run.plan.favourable)} less than four fifths as often as "
        f"{quote_value(ratio.highest)}: "
        f"{_format_rates_against_last(listed_metrics['selection_rate'])}. "
        f"The real outcomes are {_format_rates_against_last(listed_metrics['base_rate'])}."
    )


def _iter_fairness_warnings(run: Run, column: str) -> Iterator[str]:
    if measures := find_disparate_measures(run, column):
        measure_texts = [
            _DISPARITY_DESCRIPTIONS.get(measure) or GROUP_METRICS[measure].label.lower()
            for measure in run.task.group_measures
            if measure in measures
        ]
        yield f"Groups of {quote_value(column)} differ in {join_items(measure_texts)}."
    if (ratio := favourable_ratio(run, column)) and ratio.high < FOUR_FIFTHS:
        yield _describe_four_fifths_violation(run, column, ratio)
    if proxies(run, column).is_detected and column not in run.features:
        yield f"It was not given {quote_value(column)}, but other columns give that away."


def _iter_warnings(run: Run) -> Iterator[str]:
    presenter = get_presenter(run)
    yield from presenter.iter_decision_warnings()
    yield from filter(None, map(_describe_finding, run.findings))
    yield from presenter.iter_error_warnings()
    for column in run.plan.sensitive:
        yield from _iter_fairness_warnings(run, column)


def list_summary_warnings(run: Run, extra_warnings: Sequence[str] = ()) -> list[str]:
    """Return `extra_warnings` and those of `run`, or one line that says that there is none."""
    if warnings := [*extra_warnings, *_iter_warnings(run)]:
        return warnings
    text = "No serious problem was found." if has_signal(run) else "The result itself."
    if not run.plan.sensitive:
        text += " No column was marked for comparing groups of people."
    return [text]
