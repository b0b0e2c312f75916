"""The Runs page: list, annotate, reopen, delete and compare saved runs."""

import functools

import pandas as pd
import streamlit as st

from mlcore.analysis.run_comparison import compare
from mlcore.reporting.text.run_comparison import (
    build_configuration_diff_table,
    build_outcome_comparison_table,
    describe_outcome_comparison,
    describe_run_comparison,
)
from mlcore.runtime.formatting import format_count, join_items, quote_value
from mlcore.storage.run_store import RunMetadata, build_run_labels
from mlcore.utils.escaping import escape_markdown
from pages.components.bound_widgets import build_run_key, render_bound_widget, render_guarded_button
from pages.components.elements import (
    render_info,
    render_lead,
    render_note,
    render_page_tabs,
    render_scrollable_table,
    render_table,
)
from pages.components.layout import render_page_heading
from pages.components.navigation import RUNS_PAGE, SUMMARY_PAGE, TARGET_PAGE, navigate_to
from pages.components.run_selector import render_run_selector
from pages.state.session import get_workspace, has_expired_token
from pages.state.workspace import SessionType

HISTORY_SCOPE_MESSAGES = {
    SessionType.OWNER: "This is the machine's own history, which `mlcore train` adds to as well.",
    SessionType.BROWSER: "Only this browser sees these runs, for as long as it keeps its cookies. The "
    "machine's own history opens at the address that `mlcore app` prints.",
    SessionType.TAB: "This browser takes no cookies, so these runs last only until this tab closes.",
}
UNSAVED_STATE_MESSAGE = (
    "A table or setting that is in no run yet may be gone once its tab has closed."
)
SELECTION_KEY = build_run_key("selected_run")
workspace = get_workspace()
history = workspace.history
metadata_by_id = {metadata.id: metadata for metadata in history.list_runs()}
run_labels = build_run_labels(list(metadata_by_id.values()))
render_page_heading(RUNS_PAGE)
scope_message = HISTORY_SCOPE_MESSAGES[workspace.session_type]
if workspace.session_type is not SessionType.OWNER:
    scope_message += (
        f" You have used {history.compute_size_mb():,.0f} of {history.max_size_mb:,g} MB."
    )
st.caption(f"{scope_message} {UNSAVED_STATE_MESSAGE}")


def restore_run(run_id: str) -> None:
    workspace.restore_run(run_id)
    st.session_state[SELECTION_KEY] = run_id


def render_deleted_runs() -> None:
    for metadata in deleted_runs:
        with st.container(horizontal=True, vertical_alignment="center", border=True):
            description = join_items(filter(None, [metadata.model, metadata.score]))
            st.markdown(escape_markdown(f"Deleted {quote_value(metadata.name)} ({description})."))
            restore = functools.partial(restore_run, metadata.id)
            render_guarded_button(
                "Undo", restore, key=f"undo_{metadata.id}", icon=":material/undo:"
            )
    if deleted_runs:
        render_note("A deletion can be undone for an hour. After that, the files are removed.")


deleted_runs = history.list_deleted_runs()
with st.container():
    render_deleted_runs()
if not metadata_by_id:
    if not (deleted_runs or has_expired_token()):
        render_info("Every run is saved here as it finishes. There is none yet.")
    st.stop()


def render_saved_run_selector(label: str, key: str, default_id: str) -> str:
    return render_run_selector(label, key, run_labels, default_id)


def render_deletion_prompt(metadata: RunMetadata) -> None:
    """Render a confirmation prompt. Any other action reruns the page without it."""
    with st.container(border=True):
        quoted_name = quote_value(run_labels[metadata.id])
        st.markdown(escape_markdown(f"Delete {quoted_name} and its copy of the table?"))
        with st.container(horizontal=True):
            delete = functools.partial(workspace.delete_run, metadata.id)
            render_guarded_button(
                "Yes, delete it", delete, key=f"confirm_{metadata.id}", type="primary"
            )
            st.button("Cancel", key=f"cancel_{metadata.id}")


def render_management_tab() -> None:
    default_id = next(iter(metadata_by_id))
    active_metadata = workspace.active_run.metadata if workspace.active_run else None
    if active_metadata and active_metadata.id in metadata_by_id:
        default_id = active_metadata.id
    metadata = metadata_by_id[render_saved_run_selector("Run", SELECTION_KEY, default_id)]
    # Pinned, so that a run that is saved or restored meanwhile does not move the selection.
    st.session_state[SELECTION_KEY] = metadata.id
    # Each key holds the run id, so a control that was rendered for another run does nothing.
    left, right = st.columns([1, 2])
    with left:
        render_bound_widget(
            st.text_input,
            "Name",
            f"run_name_{metadata.id}",
            metadata.name,
            lambda text: workspace.annotate_run(metadata.id, name=text.strip() or metadata.name),
        )
    with right:
        render_bound_widget(
            st.text_input,
            "Notes",
            f"run_notes_{metadata.id}",
            metadata.notes,
            lambda text: workspace.annotate_run(metadata.id, notes=text),
        )
    with st.container(horizontal=True):
        is_open_clicked = st.button(
            "Open", key=f"open_{metadata.id}", type="primary", disabled=workspace.is_training
        )
        help_text = "On the table that is loaded, or else on its own."
        is_reuse_clicked = st.button(
            "Reuse its settings", key=f"reuse_{metadata.id}", help=help_text
        )
        is_delete_clicked = st.button("Delete", key=f"delete_{metadata.id}")
    if is_delete_clicked:
        render_deletion_prompt(metadata)
    # Handled last, so that a run that fails to open can still be deleted.
    if is_open_clicked:
        workspace.open_run(metadata.id)
        navigate_to(SUMMARY_PAGE)
    if is_reuse_clicked:
        workspace.reuse_run_settings(metadata.id)
        navigate_to(TARGET_PAGE)


def render_comparison_tab() -> None:
    lead_container = st.container()
    with st.container(horizontal=True):
        run_ids = (
            render_saved_run_selector("First", "first_run", list(metadata_by_id)[1]),
            render_saved_run_selector("Second", "second_run", next(iter(metadata_by_id))),
        )
    first_run, second_run = (history.open(run_id) for run_id in run_ids)
    run_names = (run_labels[run_ids[0]], run_labels[run_ids[1]])
    run_comparison = compare(first_run, second_run)
    quoted_names = (quote_value(run_names[0]), quote_value(run_names[1]))
    with lead_container:
        render_lead(describe_run_comparison(first_run, quoted_names, run_comparison))
    titles = (f"First: {run_names[0]}", f"Second: {run_names[1]}")
    if len(differences := build_configuration_diff_table(first_run, second_run, titles)):
        render_table(differences)
    sensitive_columns = [*first_run.plan.sensitive, *second_run.plan.sensitive]
    if sensitive_columns and not run_comparison.incomparability_reason:
        render_table(
            build_outcome_comparison_table(first_run, second_run, titles, sensitive_columns)
        )
        render_note(describe_outcome_comparison(first_run))
    render_note(
        "Choosing among many runs by their held-out scores wears those rows out. Choose by cross-validation."
    )


render_lead(
    f"{format_count(len(metadata_by_id), 'run is', 'runs are')} saved on this machine, "
    "with a copy of each table."
)
display_rows = [
    metadata.to_display_row() | {"Run": run_labels[run_id]}
    for run_id, metadata in metadata_by_id.items()
]
render_scrollable_table(pd.DataFrame(display_rows))
tab_renderers = {"Open or change one": render_management_tab}
if len(metadata_by_id) > 1:
    tab_renderers["Compare two"] = render_comparison_tab
render_page_tabs(tab_renderers, "runs_tab")
