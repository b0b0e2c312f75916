"""Widgets that transform the table: a binarized target, derived columns and a row filter."""

import functools
from collections.abc import Callable
from typing import Any

import pandas as pd
import streamlit as st

from mlcore.analysis.column_values import list_frequent_values
from mlcore.data.derived_columns import DERIVED_NAME_TEMPLATES, DerivedColumn
from mlcore.runtime.conditions import Condition, Predicate
from mlcore.runtime.exceptions import InputError
from mlcore.runtime.table import Table
from mlcore.runtime.value_parsing import format_cell
from mlcore.utils.escaping import escape_markdown
from pages.components.bound_widgets import render_guarded_button
from pages.components.elements import render_error, render_note
from pages.components.option_labels import get_widget_label
from pages.state.session import get_plan_editor

ORDER_OPERATOR_LABELS = {"<=": "is at most", "<": "is below", ">=": "is at least", ">": "is above"}
EQUALITY_OPERATOR_LABELS = {"=": "is", "!=": "is not"}
OPERATOR_LABELS_BY_COLUMN_TYPE = {
    "numeric": ORDER_OPERATOR_LABELS | EQUALITY_OPERATOR_LABELS,
    "categorical": EQUALITY_OPERATOR_LABELS,
    "date": ORDER_OPERATOR_LABELS,
}
OPERATION_LABELS = {
    "ratio": "Ratio",
    "difference": "Difference",
    "product": "Product",
    "log": "Logarithm",
    "days": "Days between",
}
MAX_FILTER_VALUES = 1_000


def render_transformation_tabs(table: Table, target: str | None) -> None:
    renderers: dict[str, Callable[[], None]] = {}
    if target:
        renderers["yes_if"] = functools.partial(_render_target_binarization, table, target)
    renderers["derive"] = functools.partial(_render_derived_columns, table, target)
    renderers["where"] = functools.partial(_render_row_filter, table)
    tabs = st.tabs([get_widget_label(option) for option in renderers])
    for tab, render in zip(tabs, renderers.values(), strict=True):
        with tab:
            render()


def _render_predicate_inputs(table: Table, column: str, key_prefix: str) -> dict[str, Any] | None:
    """Render inputs for a predicate on `column`. Return its fields, or None if they are unset."""
    column_values = table.frame[column]
    column_type = table.feature_types[column]
    operator_labels = OPERATOR_LABELS_BY_COLUMN_TYPE[column_type]
    key = f"{key_prefix}_{column}"
    operator = st.selectbox(
        "Condition",
        list(operator_labels),
        format_func=operator_labels.__getitem__,
        key=f"{key}_operator",
        width=160,
    )
    if operator in EQUALITY_OPERATOR_LABELS:
        choices = list(map(format_cell, list_frequent_values(column_values, MAX_FILTER_VALUES)))
        values = st.multiselect("Any of", choices, key=f"{key}_values")
    else:
        cutoff = _render_cutoff_input(column_values, column_type, key)
        values = [] if cutoff is None else [format_cell(cutoff)]
    return {"sign": operator, "values": values} if values else None


def _render_cutoff_input(column_values: pd.Series, column_type: str, key: str) -> Any:
    if column_type != "date":
        return st.number_input("Value", value=None, format="%g", key=f"{key}_value")
    dates = column_values.dropna()
    min_date, max_date = (dates.min(), dates.max()) if len(dates) else (None, None)
    return st.date_input("Date", None, min_date, max_date, key=f"{key}_date")


def _render_horizontal_container() -> Any:
    return st.container(horizontal=True, vertical_alignment="bottom")


def _render_remove_button(label: str, key: str, remove: Callable[[], object]) -> None:
    render_guarded_button(
        escape_markdown(label), remove, key=key, icon=":material/close:", help="Remove"
    )


def _render_target_binarization(table: Table, target: str) -> None:
    plan_editor = get_plan_editor()
    if predicate := plan_editor.get_option("yes_if"):
        remove = functools.partial(plan_editor.set_option, "yes_if", None)
        _render_remove_button(f"Yes where {predicate.describe(target)}", "remove_yes_if", remove)
        return
    render_note(f"Count a row as 'yes' where {target}…")
    with _render_horizontal_container():
        fields = _render_predicate_inputs(table, target, "yes_if")
        if render_guarded_button("Apply", key="add_yes_if", disabled=fields is None) and fields:
            plan_editor.set_option("yes_if", Predicate.from_dict(fields))
            st.rerun()


def _render_row_filter(table: Table) -> None:
    plan_editor = get_plan_editor()
    with _render_horizontal_container():
        for index, condition in enumerate(plan_editor.get_option("where")):
            remove = functools.partial(plan_editor.remove_value, "where", condition)
            label = condition.describe(condition.column)
            _render_remove_button(label, f"remove_where_{index}", remove)
    with _render_horizontal_container():
        column = st.selectbox("Use only rows where", list(table.feature_types), key="where_column")
        fields = _render_predicate_inputs(table, column, "where")
        if render_guarded_button("Add", key="add_where", disabled=fields is None) and fields:
            plan_editor.add_value("where", Condition.from_dict(fields | {"column": column}))
            st.rerun()


def _render_derived_columns(table: Table, target: str | None) -> None:
    plan_editor = get_plan_editor()
    with _render_horizontal_container():
        for index, definition in enumerate(plan_editor.get_option("derive")):
            remove = functools.partial(plan_editor.remove_derived_column, definition)
            _render_remove_button(definition.name, f"remove_derived_{index}", remove)
    with _render_horizontal_container():
        operation = st.selectbox(
            "New column",
            list(DERIVED_NAME_TEMPLATES),
            format_func=OPERATION_LABELS.__getitem__,
            key="operation",
        )
        operand_type = "date" if operation == "days" else "numeric"
        operand_count = DERIVED_NAME_TEMPLATES[operation].count("{}")
        eligible_columns = [
            name
            for name, column_type in table.feature_types.items()
            if column_type == operand_type and name != target
        ]
        columns = [
            st.selectbox(label, eligible_columns, index=None, key=f"{operand_type}_operand_{index}")
            for index, label in enumerate(["Of", "And"][:operand_count])
        ]
        is_clicked = render_guarded_button("Add", key="add_derived", disabled=None in columns)
    if is_clicked:
        try:
            definition = DerivedColumn.from_dict({"operation": operation, "columns": columns})
            definition.validate_sources(table)
        except InputError as error:
            render_error(error)
        else:
            plan_editor.add_value("derive", definition)
            st.rerun()
