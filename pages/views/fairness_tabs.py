"""The tabs of the Fairness page."""

import functools
from collections.abc import Sequence
from typing import Any

import pandas as pd
import streamlit as st

from mlcore.analysis.error_slices.group_errors import error_by
from mlcore.analysis.error_slices.search import weak_slices
from mlcore.analysis.fairness.disparities import favourable_ratio, group_gaps
from mlcore.analysis.fairness.group_metrics import fairness, list_auditable_columns
from mlcore.analysis.fairness.mitigation import Mitigation, remedies
from mlcore.analysis.fairness.proxy_detection import proxies
from mlcore.analysis.run_comparison import describe_incomparability
from mlcore.metrics.group_metrics import GROUP_METRICS
from mlcore.parallel.job_queue import report_progress
from mlcore.reporting.model_card.summary_sections import MitigationAttempt
from mlcore.reporting.plots.fairness import plot_group_metrics, plot_proxy_scores
from mlcore.reporting.presenters.registry import get_presenter
from mlcore.reporting.text.fairness import (
    FAIRNESS_CAVEAT,
    MITIGATION_EVALUATION_NOTE,
    MULTIPLE_COMPARISONS_NOTE,
    build_disparity_table,
    build_error_slice_table,
    build_group_metrics_table,
    build_mitigation_table,
    describe_best_mitigation,
    describe_disparities,
    describe_error_slices,
    describe_four_fifths_ratio,
    describe_measure_disparities,
    describe_proxies,
    list_mitigation_warnings,
)
from mlcore.reporting.text.run_comparison import (
    build_outcome_comparison_table,
    describe_outcome_comparison,
)
from mlcore.run import Run
from mlcore.runtime.formatting import format_names, quote_value
from mlcore.tasks.classification import Classification
from mlcore.utils.escaping import escape_markdown
from pages.components.bound_widgets import (
    render_bound_widget,
    render_class_selector,
    render_view_selector,
)
from pages.components.elements import (
    render_bullet_list,
    render_chart,
    render_info,
    render_lazy_expander,
    render_lead,
    render_note,
    render_section_heading,
    render_table,
)
from pages.components.job_progress import poll_job_result
from pages.components.navigation import FAIRNESS_PAGE, TRAIN_PAGE, navigate_to
from pages.components.option_labels import get_widget_label
from pages.state.active_run import MitigationBaseline
from pages.state.session import get_active_run, get_analyses, get_workspace


def _render_group_column_selector(run: Run, label: str) -> Any:
    """Render a column selector. After a mitigation, it defaults to the mitigated column."""
    columns = list_auditable_columns(run)
    baseline = get_active_run().mitigation_baseline
    default_index = columns.index(baseline.column) if baseline and baseline.column in columns else 0
    return render_view_selector(label, "group_column", columns, index=default_index, width=260)


def _render_disparity_table(run: Run, disparities: pd.DataFrame) -> None:
    render_table(build_disparity_table(run, disparities))
    render_note(MULTIPLE_COMPARISONS_NOTE)


def render_mitigation_comparison(baseline: MitigationBaseline, run: Run) -> None:
    columns = [baseline.column, *run.plan.sensitive]
    with st.container(border=True):
        render_lead(f"With a remedy: {baseline.mitigation_title}.")
        if incomparability_reason := describe_incomparability(baseline.run, run):
            render_note(
                f"Before and after cannot be set side by side, as {incomparability_reason}."
            )
            return
        titles = ("Before", "After")
        render_table(
            build_outcome_comparison_table(baseline.run, run, titles, columns, baseline.label)
        )
        render_note(describe_outcome_comparison(run))


def _render_favorable_class_selector(run: Run, task: Classification) -> None:
    favorable_class = run.plan.favourable
    render_bound_widget(
        st.selectbox,
        get_widget_label("favourable"),
        "favourable",
        favorable_class and task.class_names[task.get_label_code(favorable_class)],
        functools.partial(get_workspace().set_card_option, "favourable"),
        options=task.class_names,
        index=None,
        placeholder="Not stated",
        help="The prediction that a person would want, such as being granted a loan.",
        width=240,
    )


def render_group_metrics_tab(run: Run) -> None:
    lead_container = st.container()
    with st.container(horizontal=True):
        column = _render_group_column_selector(run, "Compare groups of")
        crossed_column = render_view_selector(
            "Crossed with",
            "crossed_column",
            list_auditable_columns(run),
            index=None,
            placeholder="Nothing",
            width=200,
        )
        label = render_class_selector(run)
        if isinstance(run.task, Classification):
            _render_favorable_class_selector(run, run.task)
    group_metrics = fairness(run, column, label, crossed_column)
    disparities = group_gaps(run, column, label, crossed_column)
    audited_columns = dict.fromkeys(filter(None, [column, crossed_column]))
    with lead_container:
        subject = format_names(audited_columns, conjunction="crossed with")
        render_lead(
            f"{describe_disparities(subject, disparities)} {get_presenter(run).describe_flagging_rule(label)}"
        )
    if run.plan.favourable is not None:
        ratio = favourable_ratio(run, column, crossed_column)
        render_info(describe_four_fifths_ratio(run, ratio), ":material/balance:")

    metrics = {name: GROUP_METRICS[name] for name in run.task.group_measures}
    metric_labels = {name: metric.label for name, metric in metrics.items()}
    render_section_heading(
        "By group", " ".join(f"{label}: {definition}" for label, definition, _ in metrics.values())
    )
    render_chart(plot_group_metrics(run, group_metrics, metric_labels), "Each measure by group")
    render_bullet_list(
        f"{title}: {describe_measure_disparities(run, disparities, name)}"
        for name, title in metric_labels.items()
    )
    render_table(build_group_metrics_table(run, group_metrics), intervals_below=True)
    if len(disparities):
        render_lazy_expander(
            "Gaps and ratios, against the largest group", _render_disparity_table, run, disparities
        )
    feature_usage_text = " ".join(
        f"{quote_value(name)} {'is an input of' if name in run.features else 'was not given to'} the model."
        for name in audited_columns
    )
    render_note(
        f"On {run.score.rows:,} {run.scored_on}, with 95% intervals. A blank is undefined for that "
        f"group. {feature_usage_text} {FAIRNESS_CAVEAT}"
    )


def render_error_slices_tab(run: Run) -> None:
    with st.spinner("Searching for weak spots"):
        slice_search = weak_slices(run)
    render_lead(describe_error_slices(run, slice_search))
    if slice_search.slices:
        render_table(build_error_slice_table(run, slice_search))
    render_section_heading(f"{run.task.error_name.capitalize()} by any column")
    slice_columns = [name for error_slice in slice_search.slices for name in error_slice.columns]
    column = render_view_selector(
        "Column",
        "slice_column",
        list(dict.fromkeys([*slice_columns, *list_auditable_columns(run)])),
        width=260,
    )
    group_errors = error_by(run, column)
    left, right = st.columns(2, gap="large")
    with left:
        render_chart(
            plot_group_metrics(run, group_errors, {"error": run.task.error_name}), "Error by group"
        )
    with right:
        render_table(build_group_metrics_table(run, group_errors))


def render_proxies_tab(run: Run) -> None:
    lead_container = st.container()
    column = _render_group_column_selector(run, "Can the inputs tell")
    with st.spinner("Predicting it from the model's inputs"):
        proxy_scores = proxies(run, column)
    with lead_container:
        render_lead(describe_proxies(column, proxy_scores))
    if len(proxy_scores.auc_by_column):
        render_chart(
            plot_proxy_scores(column, proxy_scores), "How well each input tells the groups apart"
        )


def render_mitigation_tab(run: Run) -> None:
    analyses = get_analyses()
    render_lead("What would narrow a gap, and what would it cost?")
    with st.container(horizontal=True, vertical_alignment="bottom"):
        column = _render_group_column_selector(run, "Between groups of")
        metric_name = render_view_selector(
            "The gap in",
            "disparity_metric",
            run.task.group_measures,
            format_func=lambda name: GROUP_METRICS[name].label,
            width=220,
        )
        label = render_class_selector(run)
        job_key = (column, metric_name, label)
        job = analyses.find_job(remedies, job_key)
        if job is None and st.button(
            "Try the remedies", key="evaluate_mitigations", type="primary"
        ):
            analyses.submit(
                remedies,
                job_key,
                column=column,
                measure=metric_name,
                label=label,
                progress=report_progress,
            )
            st.rerun()
    if job is None or not (mitigations := poll_job_result(job, "Trying each remedy…")):
        return
    render_lead(describe_best_mitigation(run, mitigations))
    render_bullet_list(list_mitigation_warnings(mitigations, metric_name))
    render_table(build_mitigation_table(run, mitigations))
    attempt = MitigationAttempt(run, column, metric_name, label, mitigations)
    get_active_run().add_mitigation_attempts([attempt])
    render_note(
        f"{MITIGATION_EVALUATION_NOTE} This table goes on the card. Each button trains a new run."
    )
    with st.container(horizontal=True):
        _render_mitigation_buttons(
            run, mitigations[1:], column, label
        )  # The first is the run itself.


def _render_mitigation_buttons(
    run: Run, mitigations: Sequence[Mitigation], column: str, label: Any
) -> None:
    workspace = get_workspace()
    metadata = get_active_run().metadata
    run_id = metadata.id if metadata else ""
    for index, mitigation in enumerate(mitigations):
        title = mitigation.title
        if st.button(
            escape_markdown(title), key=f"mitigation_{index}", disabled=workspace.is_training
        ):
            baseline = MitigationBaseline(run, title, column, label, run_id)
            workspace.retrain(
                f"a remedy: {title}", mitigation.options, FAIRNESS_PAGE.name, baseline
            )
            navigate_to(TRAIN_PAGE)
