"""The Download page: the model, the model card and the bundle."""

import functools

import streamlit as st

from mlcore.bundle.privacy import describe_privacy_violation
from mlcore.bundle.writer import CARD_RENDERERS, build_bundle_files, serialize_zip
from mlcore.reporting.model_card.rendering import build_card_markdown
from mlcore.reporting.model_card.summary_sections import CardContext
from mlcore.run import Run
from mlcore.storage.run_store import build_run_labels
from mlcore.utils.escaping import escape_markdown
from pages.components.bound_widgets import Widget, build_run_key, render_bound_widget
from pages.components.download_button import render_download_button
from pages.components.elements import (
    render_lead,
    render_model_card,
    render_note,
    render_run_tabs,
    render_shell_commands,
)
from pages.components.job_progress import poll_job_done, poll_job_result
from pages.components.layout import render_refit_button, render_run_header
from pages.components.navigation import DOWNLOAD_PAGE, render_next_page_link
from pages.components.option_labels import get_widget_label
from pages.components.run_selector import render_run_selector
from pages.state.session import get_active_run, get_analyses, get_workspace
from pages.views.scored_file import get_campaign_file, resolve_benefit
from pages.views.task_views import get_task_views

BUNDLE_FILE_NAME = "bundle.zip"
DOWNLOAD_DESCRIPTIONS = {
    BUNDLE_FILE_NAME: (
        "Bundle",
        "Everything here, with scripts that predict and rebuild, and pinned requirements.",
    ),
    "model_summary.html": (
        "Summary",
        "For those who decide. It prints, with lines to sign.",
    ),
    "model.joblib": ("Model", "The fitted pipeline. It needs scikit-learn and pandas, not mlcore."),
    "model_card.html": ("Card as HTML", "One file with charts, which opens offline and prints."),
    "model_card.md": ("Card as Markdown", "The same text, for a repository or a model hub."),
}
CARD_TEXT_WIDGETS: dict[str, Widget] = {
    "name": st.text_input,
    "owner": st.text_input,
    "purpose": st.text_area,
    "excluded_uses": st.text_area,
}

workspace = get_workspace()
run = render_run_header(DOWNLOAD_PAGE)
render_lead("The model and its card stand without this app. The card holds no rows of your table.")


def render_card_field(widget: Widget, option: str, **arguments: object) -> None:
    def store_value(value: object) -> None:
        workspace.set_card_option(option, value or None)

    label = get_widget_label(option)
    render_bound_widget(widget, label, option, getattr(run.plan, option), store_value, **arguments)


def render_comparison_selector() -> str:
    """Render a selector of saved runs to compare with on the card, and return the id or ""."""
    active_metadata = get_active_run().metadata
    comparable_runs = [
        metadata
        for metadata in workspace.history.list_runs()
        if active_metadata
        and metadata.id != active_metadata.id
        and (metadata.table, metadata.objective)
        == (active_metadata.table, active_metadata.objective)
    ]
    if not comparable_runs:
        return ""
    run_labels = {"": "No other run"} | build_run_labels(comparable_runs)
    baseline = get_active_run().mitigation_baseline
    default_id = baseline.run_id if baseline and baseline.run_id in run_labels else ""
    key = build_run_key("comparison_run")
    return render_run_selector(
        "On the card, compare it with", key, run_labels, default_id, width=280
    )


if violation := describe_privacy_violation(run):
    st.warning(escape_markdown(f"This saved model {violation}, so it is not offered for download."))
    render_refit_button()
    st.stop()
with st.grid(2, min_column_width=280):
    for option, widget in CARD_TEXT_WIDGETS.items():
        render_card_field(widget, option, placeholder="not provided")
comparison_run_id = render_comparison_selector()
if run.has_holdout and run.task.is_supervised:
    help_text = "It usually helps a little. The scores still describe the earlier fit, and the card says so."
    render_card_field(st.toggle, "refit", help=help_text)

if not poll_job_done(
    get_analyses().submit_explanations(), "Finishing the explanations for the card…"
):
    st.stop()
model_files = poll_job_result(
    get_analyses().submit_model_files(), "Checking the model in a fresh process…"
)
if model_files is None:
    st.stop()
scored_file = get_campaign_file(run)
batch_warnings = scored_file.batch.warning_messages if scored_file else ()
benefit = resolve_benefit(run, scored_file)


def build_card_context() -> CardContext:
    comparison_run = workspace.history.open(comparison_run_id) if comparison_run_id else None
    return CardContext(
        comparison_run, benefit, get_active_run().mitigation_attempts, batch_warnings
    )


def build_file(name: str) -> bytes:
    if name in CARD_RENDERERS:
        return CARD_RENDERERS[name](run, build_card_context()).encode()
    if name == BUNDLE_FILE_NAME:
        return serialize_zip(build_bundle_files(run, build_card_context()))
    return model_files[name]


with st.grid(3, min_column_width=220):
    for name, (title, description) in DOWNLOAD_DESCRIPTIONS.items():
        with st.container(border=True, height="stretch", vertical_alignment="distribute"):
            st.markdown(f"**{title}**  \n:small[:gray[{description}]]")
            render_download_button(
                name,
                name,
                functools.partial(build_file, name),
                type="primary" if name == BUNDLE_FILE_NAME else "secondary",
            )
render_note(
    "predict.py was run without mlcore, and repeated the predictions. The model is a pickle, and "
    "loading a pickle can run code, so open only those from a source that you trust."
)


def render_usage_tab(run: Run) -> None:
    get_task_views(run).render_usage_preface(run)
    st.caption("From the unpacked bundle, on a CSV, Excel or Parquet file:")
    render_shell_commands(
        "pip install -r requirements.txt",
        "python predict.py new_rows.csv --cautions --out predictions.csv",
    )
    st.caption("Or with mlcore:")
    render_shell_commands(
        f"mlcore predict {BUNDLE_FILE_NAME} new_rows.csv --cautions --out predictions.csv"
    )


def render_card_preview_tab(run: Run) -> None:
    render_model_card(build_card_markdown(run, build_card_context()))


def render_train_script_tab(run: Run) -> None:
    st.code(model_files["train.py"].decode(), language=None)


tab_renderers = {
    "Using the model": render_usage_tab,
    "Preview the card": render_card_preview_tab,
    "The code that rebuilds it": render_train_script_tab,
}
render_run_tabs(run, tab_renderers, "download_tab")
render_next_page_link(DOWNLOAD_PAGE)
