"""A form for one row, whose prediction and explanation update on each change."""

from typing import Any

import pandas as pd
import streamlit as st

from mlcore.analysis.column_values import (
    compute_input_step,
    get_row_values,
    list_frequent_categories,
)
from mlcore.analysis.inspection.what_if import find_out_of_range_values
from mlcore.analysis.inspection.what_if_prediction import (
    DEFAULT_WHAT_IF_FEATURE_COUNT,
    explain_what_if,
    get_default_what_if_inputs,
    list_features_by_importance,
    predict_what_if,
)
from mlcore.data.profiling import format_value_label
from mlcore.reporting.plots.shapley import plot_shap_waterfall
from mlcore.reporting.presenters.registry import get_presenter
from mlcore.reporting.text.explanations import list_top_contributions
from mlcore.run import Run
from mlcore.runtime.formatting import format_count, format_names, join_items, quote_value
from mlcore.runtime.value_parsing import format_cell
from mlcore.utils.escaping import escape_markdown
from pages.components.bound_widgets import build_run_key
from pages.components.elements import (
    render_chart,
    render_lazy_expander,
    render_lead,
    render_note,
    render_warning,
)
from pages.components.job_progress import poll_job_done, wait_for_deployed_run
from pages.state.session import get_analyses

MAX_FORM_FIELDS = 100
DATE_INPUT_BOUNDS = (pd.Timestamp("1900"), pd.Timestamp("2200"))


def _render_feature_input(
    run: Run, name: str, initial_value: Any, key: str, placeholder: str
) -> None:
    column_type = run.prepared_data.table.feature_types[name]
    label = escape_markdown(name)
    initial_value = None if pd.isna(initial_value) else initial_value
    widget_arguments: dict[str, Any] = {"key": key, "persist_state": "session"}
    if key not in st.session_state and column_type != "date":
        # A field initialized through session state can still be cleared to a missing value.
        is_number = initial_value is not None and column_type != "categorical"
        st.session_state[key] = float(initial_value) if is_number else initial_value
    if column_type == "categorical":
        categories = list_frequent_categories(run, name)
        if initial_value is not None and initial_value not in categories:
            categories = [*categories, initial_value]
        st.selectbox(
            label, categories, None, format_cell, placeholder=placeholder, **widget_arguments
        )
    elif column_type == "date":
        st.date_input(label, initial_value, *DATE_INPUT_BOUNDS, **widget_arguments)
    else:
        st.number_input(
            label,
            value=None,
            step=compute_input_step(run, name),
            format="%.10g",
            placeholder=placeholder,
            **widget_arguments,
        )


def _get_input_value(run: Run, name: str, initial_value: Any, key: str) -> Any:
    """Return the value of the widget `key`, which persists while its expander is collapsed."""
    if key not in st.session_state:
        return initial_value
    value = st.session_state[key]
    if value is None or run.prepared_data.table.feature_types[name] != "date":
        return value
    # Preserve the time of day of `initial_value`.
    day = pd.Timestamp(value, tz=run.prepared_data.train_set.inputs[name].dt.tz)
    return day if pd.isna(initial_value) else day + (initial_value - initial_value.normalize())


def _render_row_form(run: Run) -> dict[str, Any]:
    """Render an input for each feature. Return the row, without the features to be imputed."""
    columns = list_features_by_importance(run)
    row_number = st.number_input(
        "Start from row",
        1,
        len(run.prepared_data.table.frame),
        None,
        placeholder="A typical row",
        key="start_row",
        persist_state="session",
    )
    if row_number is None:
        initial_values = dict(get_default_what_if_inputs(run))
    else:
        initial_values = get_row_values(run, row_number)
    widget_keys = {
        name: build_run_key(f"what_if_{row_number}_{feature_index}")
        for feature_index, name in enumerate(run.features)
    }

    def render_inputs(names: list[str]) -> None:
        with st.grid(2, min_column_width=150):
            for name in names:
                placeholder = "Missing" if name in initial_values else "As in like rows"
                _render_feature_input(
                    run, name, initial_values.get(name), widget_keys[name], placeholder
                )

    render_inputs(columns[:DEFAULT_WHAT_IF_FEATURE_COUNT])
    if remaining_columns := columns[DEFAULT_WHAT_IF_FEATURE_COUNT:MAX_FORM_FIELDS]:
        title = format_count(len(remaining_columns), "less important column")
        render_lazy_expander(title, render_inputs, remaining_columns)
    row = {}
    for name in columns:
        value = _get_input_value(run, name, initial_values.get(name), widget_keys[name])
        if name in initial_values or value is not None:
            row[name] = value
    if imputed_count := len(columns) - len(row):
        render_note(
            f"The most similar training rows fill in the {format_count(imputed_count, 'column')} "
            "not given. To change one column and hold the rest, start from a row."
        )
    return row


def _render_row_prediction(run: Run, deployed_run: Run, row: dict[str, Any]) -> None:
    row_items = tuple(row.items())
    prediction, missing_columns = predict_what_if(deployed_run, row_items)
    value, detail = get_presenter(run).format_row_prediction(prediction)
    title = run.task.target if run.task.is_supervised else "Placed in"
    st.metric(escape_markdown(title), escape_markdown(value))
    if missing_columns:
        render_warning(
            f"The training rows hardly ever lack {format_names(missing_columns, 4, 'or')}, so "
            "this prediction is less certain than it looks."
        )
    # Slower, so it follows the prediction.
    explanation = explain_what_if(deployed_run, row_items)
    reasons_text = join_items(list_top_contributions(run, explanation))
    render_lead(f"{detail} Against the average, {reasons_text}." if reasons_text else detail)
    for name, (low, high) in find_out_of_range_values(run, row).items():
        render_warning(
            f"{quote_value(name)} is outside the {format_value_label(low)} to "
            f"{format_value_label(high)} seen in training."
        )
    render_chart(plot_shap_waterfall(run, explanation), "Reasons for this row")


def render_what_if_tab(run: Run) -> None:
    if not poll_job_done(get_analyses().submit_importance(), "Ordering the columns…"):
        return
    deployed_run = wait_for_deployed_run(run)
    left, right = st.columns([5, 6], gap="large")
    with left:
        row = _render_row_form(run)
    with right:
        _render_row_prediction(run, deployed_run, row)
