"""Render a scored file's preview and download button."""

import math
from typing import Any

import streamlit as st

from mlcore.analysis.batch_scoring import Budget
from mlcore.reporting.batch_scoring import UNSEEN_SCORE, Batch
from mlcore.reporting.text.predictions import describe_batch_contributions
from mlcore.runtime.formatting import format_count, quote_value, split_first_sentence
from mlcore.runtime.writers import OutputFormat
from mlcore.tasks.ranking import Ranking
from mlcore.utils.escaping import escape_markdown
from pages.components.bound_widgets import Widget, render_bound_widget
from pages.components.download_button import render_download_button
from pages.components.elements import (
    build_grid_size_arguments,
    render_bullet_list,
    render_lead,
    render_note,
)
from pages.components.job_progress import poll_job_result
from pages.components.option_labels import get_widget_label
from pages.components.option_widgets import build_number_arguments
from pages.state.scored_file import ScoredFile
from pages.state.session import get_analyses, get_workspace

MAX_PREVIEW_HEIGHT_PX = 280
PREVIEW_SIGNIFICANT_DIGITS = 4
OUTPUT_FORMATS_BY_LABEL: dict[str, OutputFormat] = {"CSV": "csv", "Excel": "xlsx"}


def _build_column_config(batch: Batch) -> dict[str, Any]:
    """Return the preview's number formats, which have fewer decimals than the download."""
    float_predictions = batch.scored.predictions.select_dtypes(float)
    if batch.run.task.name != "regression":
        return dict.fromkeys(
            [*float_predictions, UNSEEN_SCORE], st.column_config.NumberColumn(format="%.3f")
        )
    max_magnitude = float_predictions["prediction"].abs().max() or 1
    integer_digit_count = math.floor(math.log10(max_magnitude)) + 1
    decimals = max(0, PREVIEW_SIGNIFICANT_DIGITS - integer_digit_count)
    titles = {"prediction": "prediction", "low": "low (90% range)", "high": "high (90% range)"}
    return {
        name: st.column_config.NumberColumn(title, format=f"%,.{decimals}f")
        for name, title in titles.items()
    }


def _render_budget_controls(batch: Batch, budget: Budget, task: Ranking) -> None:
    def render_budget_field(widget: Widget, label: str, name: str, **arguments: Any) -> None:
        def store_value(value: object) -> None:
            get_workspace().batch_scoring.update_budget(**{name: value})

        render_bound_widget(widget, label, name, getattr(budget, name), store_value, **arguments)

    with st.container(horizontal=True, vertical_alignment="bottom"):
        arguments = build_number_arguments("top_k", max_value=len(batch), step=10)
        render_budget_field(
            st.number_input, get_widget_label("top_k"), "row_count", width=200, **arguments
        )
        if batch.can_exclude_positive:
            row_count_text = format_count(int(batch.is_already_positive.sum()), "row")
            label = f"Exclude the {row_count_text} already known to be {quote_value(task.positive_name)}"
            render_budget_field(st.toggle, escape_markdown(label), "exclude_positive")
        render_budget_field(st.toggle, "List only those within the budget", "within_budget_only")


def _render_expected_benefit(scored_file: ScoredFile) -> None:
    if benefit := scored_file.summarize_benefit():
        render_lead(f"{benefit.headline_text} {benefit.profit_text}")
        if get_workspace().batch_scoring.is_campaign_file:
            summary_note = "The Summary speaks of this list."
        else:
            summary_note = "For a Summary of this list, choose it on Decide."
        render_note(f"{split_first_sentence(benefit.uncertainty_text)[0]} {summary_note}")


def _poll_reasons(batch: Batch, budget: Budget | None) -> list[str] | None:
    """Return each output row's top contributions as text, or None while their job is running."""
    inputs = batch.scored.inputs.frame.iloc[batch.select_output_indices(budget)]
    job_key = (
        batch.scored.inputs.fingerprint,
        len(inputs),
        budget and budget.exclude_positive,
        batch.run.exports_refit,
    )
    job = get_analyses().submit(describe_batch_contributions, job_key, inputs=inputs)
    return poll_job_result(job, f"Explaining {format_count(len(inputs), 'row')}…")


def render_predictions(scored_file: ScoredFile) -> None:
    batch = scored_file.batch
    budget = scored_file.budget
    if budget and isinstance(task := batch.run.task, Ranking):
        _render_budget_controls(batch, budget, task)
    _render_expected_benefit(scored_file)
    preview_container = st.container()
    with st.container(horizontal=True, vertical_alignment="center"):
        format_label = st.segmented_control(
            "Format",
            list(OUTPUT_FORMATS_BY_LABEL),
            default="CSV",
            required=True,
            label_visibility="collapsed",
            key="output_format",
            persist_state="session",
        )
        button_container = st.container(width="content")
        with_reasons = st.toggle(
            "With each row's top reasons", key="with_reasons", persist_state="session"
        )
        reasons = _poll_reasons(batch, budget) if with_reasons else None
    file_format = OUTPUT_FORMATS_BY_LABEL[str(format_label)]
    output = scored_file.get_output(file_format, reasons)
    with button_container:
        render_download_button(
            "Download the predictions",
            f"predictions.{file_format}",
            output.serialize,
            type="primary",
            disabled=with_reasons and not reasons,
        )
    preview_container.dataframe(
        output.preview,
        hide_index=True,
        placeholder="",
        column_config=_build_column_config(batch),
        **build_grid_size_arguments(len(batch), MAX_PREVIEW_HEIGHT_PX),
    )
    render_bullet_list(batch.list_notes(budget))
