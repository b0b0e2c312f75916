"""The layout shared by every page: the sidebar, the status, headings and prerequisites."""

from pathlib import Path
from typing import NoReturn

import streamlit as st

from mlcore.parallel.job_queue import JobState
from mlcore.run import Run
from mlcore.runtime.exceptions import InputError
from mlcore.runtime.formatting import format_count
from mlcore.runtime.table import Table
from mlcore.utils.escaping import escape_markdown
from pages.components.bound_widgets import render_guarded_button
from pages.components.elements import (
    render_error,
    render_info,
    render_model_card,
    render_note,
    render_warning,
)
from pages.components.job_progress import render_training_progress, render_until_job_ends
from pages.components.navigation import (
    DATA_PAGE,
    DOWNLOAD_PAGE,
    PAGES_BY_NAME,
    PERFORMANCE_PAGE,
    PREDICT_PAGE,
    RUNS_PAGE,
    SUMMARY_PAGE,
    TARGET_PAGE,
    THRESHOLD_PAGE,
    TRAIN_PAGE,
    Page,
    navigate_to,
    render_navigation,
    render_page_link,
)
from pages.state.active_run import ActiveRun
from pages.state.session import get_workspace, has_expired_token
from pages.state.workspace import SessionType

PAGE_STYLE_HTML = Path(__file__).with_name("page_style.html").read_text(encoding="utf-8")
EXPIRED_TOKEN_MESSAGE = (
    "The server has restarted, and no longer recognizes this browser as the owner. Your saved "
    "runs are intact. To get back to them, open the address that `mlcore app` printed at its "
    "latest start."
)
# A scored file has its own budget, so the captions of these pages omit the run's.
SCORED_FILE_PAGES = (SUMMARY_PAGE, THRESHOLD_PAGE, PREDICT_PAGE, DOWNLOAD_PAGE)


def render_layout() -> None:
    """Render the navigation and the current page."""
    page, script = render_navigation()
    workspace = get_workspace()
    if training := workspace.collect_finished_jobs():
        if page is TRAIN_PAGE:
            navigate_to(PAGES_BY_NAME[training.return_page_name or SUMMARY_PAGE.name])
        st.rerun()  # The new run may change which pages are visible.
    with st.sidebar:
        st.html(PAGE_STYLE_HTML, unsafe_allow_javascript=True)
        if (table := workspace.table) is not None:
            row_count, column_count = table.frame.shape
            shape_text = (
                f"{format_count(row_count, 'row')} · {format_count(column_count, 'column')}"
            )
            st.caption(f"**{escape_markdown(table.name)}**  \n{shape_text}")
    with st.container(key="page"):
        with st.container():  # On a small screen, the bottom of the sidebar is not visible.
            _render_status(page)
        try:
            script.run()
        except InputError as error:
            render_error(error)


def _render_status(page: Page) -> None:
    workspace = get_workspace()
    if workspace.session_type is SessionType.TAB:
        st.warning("Without cookies, your work lasts only until this tab closes or reloads.")
    if has_expired_token() and (workspace.table is None or page is RUNS_PAGE):
        st.warning(EXPIRED_TOKEN_MESSAGE, icon=":material/key:")
    if (training := workspace.training) and page is not TRAIN_PAGE:
        if training.is_pending:
            render_until_job_ends(training.job, render_training_progress)
        elif training.job.state == JobState.FAILED:
            st.page_link(TRAIN_PAGE.path, label="Training failed. See why", icon=":material/error:")


def render_page_heading(page: Page) -> None:
    st.title(page.title, anchor=False)


def _render_prerequisite_and_stop(page: Page, message: str, prerequisite_page: Page) -> NoReturn:
    render_page_heading(page)
    render_info(message)
    if prerequisite_page is DATA_PAGE and get_workspace().history.list_runs():
        render_page_link(RUNS_PAGE, "Reopen a saved run")
    render_page_link(prerequisite_page, f"Go to {prerequisite_page.title}")
    st.stop()


def require_loaded_table(page: Page) -> Table:
    table = get_workspace().table
    if table is None:
        _render_prerequisite_and_stop(page, "First upload a file or pick a sample.", DATA_PAGE)
    return table


def require_selected_target(page: Page) -> Table:
    table = require_loaded_table(page)
    if not get_workspace().plan_editor.has_task:
        _render_prerequisite_and_stop(page, "First choose the column to predict.", TARGET_PAGE)
    return table


def _require_active_run(page: Page) -> ActiveRun:
    workspace = get_workspace()
    if (active_run := workspace.active_run) is None:
        require_selected_target(page)
        message = "Training is under way." if workspace.is_training else "First train a model."
        _render_prerequisite_and_stop(page, message, TRAIN_PAGE)
    if not page.is_available:
        message = "This run's question has no threshold or budget to set."
        _render_prerequisite_and_stop(page, message, PERFORMANCE_PAGE)
    return active_run


def render_run_header(page: Page) -> Run:
    """Render a result page's heading and run caption, and return the run. Stop if there is none."""
    workspace = get_workspace()
    active_run = _require_active_run(page)
    run = active_run.run
    render_page_heading(page)
    run_name = active_run.metadata.name if active_run.metadata else "Unsaved run"
    if page in SCORED_FILE_PAGES:
        objective = run.task.describe_general_objective()
    else:
        objective = run.task.describe_objective()
    render_note(
        f"{run_name} · {run.best_trial.label} · {objective} · {run.prepared_data.table.name}"
    )
    if workspace.is_run_stale and not workspace.is_training:
        render_warning(
            "The table or the settings have changed since this run. Train again to see their effect.",
            ":material/history:",
        )
    if save_error := active_run.save_error:
        render_warning(
            t"This run could not be saved, so download it before you leave. {save_error}",
            ":material/save:",
        )
    if run.pipeline is None:
        _render_refit_prompt(page, active_run)
    return run


def render_refit_button() -> None:
    workspace = get_workspace()
    if render_guarded_button(
        "Refit it", key="refit_run", type="primary", disabled=workspace.is_training
    ):
        workspace.refit()
        navigate_to(TRAIN_PAGE)


def _render_refit_prompt(page: Page, active_run: ActiveRun) -> None:
    st.warning(
        "The saved model no longer loads, as happens after an upgrade. Its results are intact."
    )
    render_refit_button()
    if page.needs_model:
        metadata = active_run.metadata
        if card := metadata and get_workspace().history.read_card(metadata.id):
            render_model_card(card)
        st.stop()
