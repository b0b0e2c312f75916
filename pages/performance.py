"""The Performance page: test scores, cross-validation results and the learning curve."""

import streamlit as st

from mlcore.reporting.plots.performance import plot_leaderboard, plot_learning_curve
from mlcore.reporting.plots.validation import plot_search_trials
from mlcore.reporting.presenters.registry import get_presenter
from mlcore.reporting.text.model_results import (
    describe_leaderboard,
    describe_learning_curve,
    describe_split,
)
from mlcore.reporting.text.score_tables import (
    build_leaderboard_table,
    build_score_table,
    describe_pipeline_steps,
    format_metric_interval,
    list_score_notes,
)
from mlcore.reporting.text.validation import (
    build_trial_table,
    describe_hyperparameter_search,
    describe_nested_cv,
)
from mlcore.run import Run
from mlcore.runtime.formatting import format_percent
from pages.components.elements import (
    RunRenderer,
    render_bullet_list,
    render_chart,
    render_findings,
    render_lead,
    render_note,
    render_run_tabs,
    render_section_heading,
    render_table,
)
from pages.components.job_progress import poll_job_result
from pages.components.layout import render_run_header
from pages.components.navigation import PERFORMANCE_PAGE, render_next_page_link
from pages.state.session import get_analyses
from pages.views.task_views import get_task_views


def render_test_scores_tab(run: Run) -> None:
    render_table(build_score_table(run))
    render_note(" ".join(list_score_notes(run)))
    with st.expander("What the measures mean"):
        render_bullet_list(
            f"{task_metric.label}: {task_metric.description}"
            for task_metric in run.task.metrics.values()
        )


def render_cross_validation_tab(run: Run) -> None:
    render_lead(f"{describe_leaderboard(run)} {describe_split(run.prepared_data)}")
    render_chart(plot_leaderboard(run), "Scores of each model by fold")
    selection_metric = run.task.metrics[run.prepared_data.selection_metric]
    render_table(build_leaderboard_table(run.leaderboard, selection_metric))
    render_note("A model that does far better on its own training rows has partly memorised them.")
    with st.expander("The winner's pipeline"):
        render_bullet_list(
            f"{step}: {setting}" for step, setting in describe_pipeline_steps(run).items()
        )
    if run.model_selection.nested:
        render_section_heading("Was the choice optimistic?")
        render_lead(describe_nested_cv(run))
    if run.prepared_data.plan.search != "none":
        render_section_heading("The search")
        render_lead(describe_hyperparameter_search(run))
        render_chart(plot_search_trials(run), "Score of each trial")
        st.dataframe(build_trial_table(run), hide_index=True, placeholder="")


def render_learning_curve_tab(run: Run) -> None:
    description = "Fitting the model on growing parts of the training rows…"
    if curve := poll_job_result(get_analyses().submit_learning_curve(), description):
        render_lead(describe_learning_curve(run, curve))
        render_chart(plot_learning_curve(run, curve), "Learning curve")


run = render_run_header(PERFORMANCE_PAGE)
score = run.score
metric = run.task.metrics[run.metric]
render_lead(get_presenter(run).describe_primary_score())
with st.grid(4, min_column_width=190, border=True):
    with st.container(gap=None):
        st.metric(metric.label, metric.format_score(score.model), help=metric.description)
        render_note(f"95% interval: {format_metric_interval(metric, score.low, score.high)}")
    with st.container(gap=None):
        st.metric(
            "Baseline", metric.format_score(score.baseline), help="The score without any model."
        )
        render_note(score.baseline_name[0].upper() + score.baseline_name[1:])
    with st.container(gap=None):
        st.metric(
            "Gain",
            metric.format_score(score.gain),
            help="Model and baseline, on the same resampled rows.",
        )
        render_note(
            f"95% interval: {format_metric_interval(metric, score.gain_low, score.gain_high)}"
        )
    with st.container(gap=None):
        st.metric("Possible gain won", format_percent(score.share_won))
        render_note(f"Of the way from the baseline to a perfect {metric.format_score(score.best)}")
render_findings(run.findings)

tab_renderers: dict[str, RunRenderer] = {}
# A classifier's tabs need only the saved predictions.
if run.pipeline is not None or run.task.family == "classifier":
    tab_renderers |= get_task_views(run).performance_tabs
tab_renderers["All scores"] = render_test_scores_tab
tab_renderers["Models compared"] = render_cross_validation_tab
if run.task.is_supervised:
    tab_renderers["Would more data help?"] = render_learning_curve_tab
render_run_tabs(run, tab_renderers, "performance_tab")
render_next_page_link(PERFORMANCE_PAGE)
