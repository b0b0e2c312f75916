"""The Train page: configure models, preprocessing, search and validation, and start training."""

import streamlit as st

from mlcore.analysis.training_preview import TrainingPreview, build_training_preview
from mlcore.models.registry import get_model_spec
from mlcore.option_specs import Section
from mlcore.parallel.job_queue import Job, JobState
from mlcore.reporting.text.model_results import describe_split
from mlcore.reporting.text.score_tables import build_leaderboard_table
from mlcore.run import PreparedData
from mlcore.runtime.exceptions import InputError
from mlcore.runtime.formatting import format_count, join_items
from mlcore.tasks.registry import METRICS
from mlcore.utils.escaping import escape_markdown
from pages.components.bound_widgets import render_guarded_button
from pages.components.elements import (
    render_error,
    render_findings,
    render_lazy_expander,
    render_lead,
    render_section_heading,
    render_table,
)
from pages.components.job_progress import describe_queue_position, render_until_job_ends
from pages.components.layout import render_page_heading, require_selected_target
from pages.components.navigation import TRAIN_PAGE, render_next_page_link
from pages.components.option_labels import EXPANDER_TITLES
from pages.state.session import get_workspace
from pages.views.search_options import render_search_options
from pages.views.suggestions import render_reset_button, render_reset_buttons
from pages.views.training_options import (
    render_effort_selector,
    render_model_options,
    render_preprocessing_options,
    render_validation_options,
)

workspace = get_workspace()


def render_job_progress(job: Job) -> None:
    progress = job.progress
    status = progress.status_message if progress else describe_queue_position(job) or "Starting"
    with st.container(horizontal=True, vertical_alignment="bottom"):
        st.progress(progress.completed_fraction if progress else 0.0, escape_markdown(status))
        st.button("Cancel", key="cancel", on_click=job.cancel)
    if progress:
        render_table(build_leaderboard_table(progress.leaderboard, METRICS[progress.metric]))


def describe_training(preview: TrainingPreview, is_automatic: bool) -> str:
    labels = dict.fromkeys(get_model_spec(model).label.lower() for model in preview.models)
    if is_automatic:
        models_text = f"{', '.join(labels)} and more, and to blend the best"
    else:
        models_text = join_items(labels, max_items=8)
    qualifier = "at most " if preview.is_upper_bound else ""
    return (
        f"Ready to compare {models_text}, in {qualifier}{format_count(preview.fit_count, 'fit')}."
    )


def render_training_controls(prepared_data: PreparedData, preview: TrainingPreview) -> None:
    plan = prepared_data.plan
    render_lead(f"{describe_training(preview, plan.is_automatic)} {describe_split(prepared_data)}")
    if plan.is_automatic:
        render_effort_selector()
    if plan.threshold is not None:  # Set on the Decide page, for an earlier model.
        render_reset_button("threshold")
    render_guarded_button(
        "Train", workspace.train, key="train", type="primary", icon=":material/play_arrow:"
    )
    render_findings(finding for finding in prepared_data.findings if finding.severity == "high")


table = require_selected_target(TRAIN_PAGE)
render_page_heading(TRAIN_PAGE)
training = workspace.training
if training and training.is_pending:
    render_until_job_ends(training.job, render_job_progress)
    st.stop()

prepared_data = None
with st.container():
    try:
        prepared_data = workspace.plan_editor.get_prepared_data()
        preview = build_training_preview(prepared_data)
    except InputError as error:
        render_error(error)
        render_reset_buttons()
    else:
        render_training_controls(prepared_data, preview)
    if training and training.job.state == JobState.FAILED:
        render_error(training.job.error)
    elif training:
        st.info("Training was cancelled. Your table and settings are as you left them.")

render_section_heading("Settings", "The defaults suit most tables.")
if prepared_data:
    render_lazy_expander(
        "Models", render_model_options, prepared_data, icon=":material/account_tree:"
    )
    render_lazy_expander(
        EXPANDER_TITLES[Section.PREPROCESSING],
        render_preprocessing_options,
        prepared_data,
        icon=":material/cleaning_services:",
    )
    render_lazy_expander(
        EXPANDER_TITLES[Section.SEARCH],
        render_search_options,
        prepared_data,
        icon=":material/search:",
    )
render_lazy_expander(
    EXPANDER_TITLES[Section.VALIDATION],
    render_validation_options,
    table,
    prepared_data,
    icon=":material/call_split:",
)
if workspace.run:
    render_next_page_link(TRAIN_PAGE)
