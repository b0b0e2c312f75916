"""The content of the model card. `rendering` converts these sections to HTML and Markdown."""

from collections.abc import Callable

from mlcore.analysis.fairness.disparities import favourable_ratio
from mlcore.analysis.fairness.group_metrics import fairness
from mlcore.analysis.fairness.proxy_detection import proxies
from mlcore.analysis.inspection.importance_methods import importance_views
from mlcore.analysis.inspection.permutation_importance import importance, related_importance
from mlcore.analysis.leakage_audit.fitted_preprocessing import learned
from mlcore.data.privacy import MIN_GROUP_ROWS
from mlcore.reporting.card_blocks import Blocks, LeadParagraph, Sections
from mlcore.reporting.model_card.fact_sections import (
    iter_ethics_blocks,
    iter_evaluation_data_blocks,
    iter_factor_blocks,
    iter_intended_use_blocks,
    iter_model_details_blocks,
    iter_monitoring_blocks,
    iter_training_data_blocks,
)
from mlcore.reporting.model_card.summary_sections import (
    CardContext,
    build_summary_sections,
)
from mlcore.reporting.plots.explanations import MAX_DISPLAYED_FEATURES
from mlcore.reporting.presenters.registry import get_presenter
from mlcore.reporting.redaction import (
    list_public_findings,
    list_public_labels,
    select_public_disparities,
    select_public_groups,
)
from mlcore.reporting.text.explanations import (
    CAUSALITY_NOTE,
    IMPORTANCE_METHOD_LABELS,
    build_related_importance_table,
    describe_importance_caveats,
    describe_importance_disagreement,
)
from mlcore.reporting.text.fairness import (
    FAIRNESS_CAVEAT,
    MULTIPLE_COMPARISONS_NOTE,
    build_disparity_table,
    build_group_metrics_table,
    describe_disparities,
    describe_four_fifths_ratio,
    describe_proxies,
)
from mlcore.reporting.text.model_results import describe_leaderboard
from mlcore.reporting.text.score_tables import (
    build_leaderboard_table,
    build_score_table,
    describe_pipeline_steps,
    list_score_notes,
)
from mlcore.reporting.text.validation import (
    build_fitted_steps_table,
    describe_hyperparameter_search,
    describe_nested_cv,
)
from mlcore.run import Run
from mlcore.runtime.formatting import format_count, format_names, format_number, quote_value


def build_card_sections(run: Run, context: CardContext) -> Sections:
    """Return the summary sections, followed by the standard model card sections.

    Those follow Mitchell et al., "Model Cards for Model Reporting" (2019).
    """
    section_builders: dict[str, Callable[[Run], Blocks]] = {
        "Model details": iter_model_details_blocks,
        "Intended use": iter_intended_use_blocks,
        "Factors": iter_factor_blocks,
        "Metrics": iter_metric_blocks,
        "Training data": iter_training_data_blocks,
        "Evaluation data": iter_evaluation_data_blocks,
        "Pipeline and cross-validation": _iter_pipeline_blocks,
        "Results by group": _iter_fairness_blocks,
        "Explanations": _iter_importance_blocks,
        "Ethical considerations": iter_ethics_blocks,
        "Limits": _iter_limitation_blocks,
        "Monitoring": iter_monitoring_blocks,
    }
    return build_summary_sections(run, context) | {
        title: list(iter_blocks(run)) for title, iter_blocks in section_builders.items()
    }


def iter_metric_blocks(run: Run) -> Blocks:
    yield get_presenter(run).describe_primary_score()
    yield build_score_table(run)
    yield list_score_notes(run)
    yield from get_presenter(run).iter_metric_blocks()


def _iter_pipeline_blocks(run: Run) -> Blocks:
    yield describe_pipeline_steps(run)
    yield build_fitted_steps_table(run, learned(run), None)
    yield from iter_cross_validation_blocks(run)


def iter_cross_validation_blocks(run: Run) -> Blocks:
    yield describe_leaderboard(run)
    metric = run.task.metrics[run.prepared_data.selection_metric]
    yield build_leaderboard_table(run.leaderboard, metric).drop(columns="Seconds")
    if run.prepared_data.plan.search != "none":
        yield describe_hyperparameter_search(run)
    if run.model_selection.nested:
        yield describe_nested_cv(run)


def _iter_importance_blocks(run: Run) -> Blocks:
    presenter = get_presenter(run)
    importances = importance(run)
    views = importance_views(run)
    related_groups = related_importance(run)
    yield f"{presenter.describe_importances(importances)} {CAUSALITY_NOTE}"
    yield from presenter.iter_explanation_blocks()
    yield presenter.plot_importances(importances)
    methods_table = views.table.head(MAX_DISPLAYED_FEATURES).map(format_number, digits=3)
    yield methods_table.rename(columns=IMPORTANCE_METHOD_LABELS).reset_index(names="Column")
    yield f"{describe_importance_disagreement(views)} {describe_importance_caveats(views)}"
    if len(related_groups):
        yield build_related_importance_table(run, related_groups.head(MAX_DISPLAYED_FEATURES))


def _iter_fairness_blocks(run: Run) -> Blocks:
    if sensitive_columns := run.plan.sensitive:
        yield MULTIPLE_COMPARISONS_NOTE
        for column in sensitive_columns:
            yield from _iter_column_audit_blocks(run, column)
        if len(sensitive_columns) > 1 and len(run.task.audited_labels) == 1:
            yield from _iter_intersection_blocks(run, *sensitive_columns[:2])
        yield FAIRNESS_CAVEAT
    else:
        yield "No column was marked as sensitive, so this card does not compare groups."
    yield from get_presenter(run).iter_error_slice_blocks()


def _iter_intersection_blocks(run: Run, column: str, second_column: str) -> Blocks:
    subject = format_names([column, second_column], conjunction="crossed with")
    yield LeadParagraph(f"By {subject}. Only groups of {MIN_GROUP_ROWS} rows or more are shown.")
    group_metrics = select_public_groups(run, column, run.task.audited_labels[0], second_column)
    yield build_group_metrics_table(run, group_metrics)
    if run.plan.favourable is not None:
        yield describe_four_fifths_ratio(run, favourable_ratio(run, column, second_column))


def _iter_column_audit_blocks(run: Run, column: str) -> Blocks:
    presenter = get_presenter(run)
    column_name = quote_value(column)
    labels = run.task.audited_labels
    usage_text = "an input of" if column in run.features else "withheld from"
    yield LeadParagraph(f"By {column_name}. It is {usage_text} the model. Intervals are at 95%.")
    for label in list_public_labels(run):
        disparities = select_public_disparities(run, column, label)
        description = describe_disparities(column_name, disparities)
        if len(labels) > 1:
            description = f"For the {presenter.label_noun} {quote_value(label)}: {description}"
        yield description
        yield build_group_metrics_table(run, select_public_groups(run, column, label))
        if len(disparities):
            yield build_disparity_table(run, disparities)
    group_sizes = fairness(run, column, labels[0])["n"]
    if suppressed_count := (group_sizes < MIN_GROUP_ROWS).sum():
        groups_text = format_count(suppressed_count, "group")
        yield f"Not shown: {groups_text} of under {MIN_GROUP_ROWS} rows."
    yield from presenter.iter_audit_blocks(column)
    yield describe_proxies(column, proxies(run, column))


def _iter_limitation_blocks(run: Run) -> Blocks:
    yield [
        *(
            f"{finding.severity.capitalize()}: {finding.message}"
            for finding in list_public_findings(run)
        ),
        "The scores hold for rows like those in this table. They say nothing of other populations "
        "or of later changes.",
        "The intervals cover the luck of which rows were scored, not that of training.",
    ]
