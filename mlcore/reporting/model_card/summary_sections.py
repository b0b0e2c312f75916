"""The sections of the one-page summary, which also open the model card."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from mlcore.analysis.fairness.mitigation import Mitigation
from mlcore.metrics.group_metrics import GROUP_METRICS
from mlcore.reporting.benefit_summary import BenefitSummary
from mlcore.reporting.card_blocks import Blocks, LeadParagraph, Sections
from mlcore.reporting.executive_summary import (
    describe_overall_result,
    list_key_drivers,
    list_summary_warnings,
    summarize_benefit,
)
from mlcore.reporting.presenters.registry import get_presenter
from mlcore.reporting.text.fairness import (
    MITIGATION_EVALUATION_NOTE,
    build_mitigation_table,
    describe_best_mitigation,
    list_mitigation_warnings,
)
from mlcore.reporting.text.run_comparison import build_comparison_section
from mlcore.run import Run
from mlcore.runtime.formatting import quote_value


class MitigationAttempt(NamedTuple):
    """The mitigations that were evaluated on `run` for one disparity."""

    run: Run
    column: str
    measure: str
    label: Any
    mitigation_results: Sequence[Mitigation]


class CardContext(NamedTuple):
    """Model card content that does not come from the card's own run."""

    comparison_run: Run | None = None
    benefit_summary: BenefitSummary | None = None  # For the user's batch. Replaces the test set's.
    mitigation_attempts: tuple[MitigationAttempt, ...] = ()
    batch_warnings: tuple[str, ...] = ()  # Warnings about that batch.


def build_summary_points(run: Run, batch_warnings: Sequence[str] = ()) -> dict[str, list[str]]:
    """Return the key drivers, the warnings and the next steps, in that order, by title."""
    presenter = get_presenter(run)
    return {
        presenter.drivers_title: list_key_drivers(run),
        "What to watch": list_summary_warnings(run, batch_warnings),
        "What to do next": presenter.list_next_steps(),
    }


def _iter_overview_blocks(run: Run, benefit: BenefitSummary) -> Blocks:
    yield LeadParagraph(
        f"{describe_overall_result(run)} {benefit.headline_text} {benefit.uncertainty_text}"
    )
    yield benefit
    if benefit.profit_text:
        yield LeadParagraph(benefit.profit_text)
    if column := run.plan.reweight:
        yield (
            "As a remedy, its training rows were weighted to balance the groups of "
            f"{quote_value(column)}."
        )


def _iter_mitigation_blocks(run: Run, attempts: Sequence[MitigationAttempt]) -> Blocks:
    for attempt_run, column, measure, label, mitigations in attempts:
        is_same_fit = attempt_run.trained_at == run.trained_at
        model_text = "this model" if is_same_fit else "an earlier model"
        measure_text = GROUP_METRICS[measure].label
        if len(attempt_run.task.audited_labels) > 1:
            measure_text += f" for {quote_value(label)}"
        yield LeadParagraph(
            f"{measure_text} by {quote_value(column)}, on {model_text}. "
            f"{describe_best_mitigation(attempt_run, mitigations)}"
        )
        if warnings := list_mitigation_warnings(mitigations, measure):
            yield warnings
        yield build_mitigation_table(attempt_run, mitigations)
    yield MITIGATION_EVALUATION_NOTE


def build_summary_sections(run: Run, context: CardContext) -> Sections:
    benefit = context.benefit_summary or summarize_benefit(run)
    sections: Sections = {"In short": list(_iter_overview_blocks(run, benefit))}
    for title, lines in build_summary_points(run, context.batch_warnings).items():
        sections[title] = [lines]
    if context.comparison_run:
        sections |= build_comparison_section(context.comparison_run, run)
    if attempts := context.mitigation_attempts:
        sections["Remedies that were tried"] = list(_iter_mitigation_blocks(run, attempts))
    return sections
