"""Widgets for the target, the task and the task-specific options."""

import streamlit as st

from mlcore.runtime.table import Table
from mlcore.tasks.base import Task
from mlcore.tasks.classification import TwoClassTask
from mlcore.tasks.ranking import Ranking
from mlcore.tasks.registry import TASKS
from pages.components.bound_widgets import render_bound_widget
from pages.components.option_labels import get_widget_label
from pages.components.option_widgets import (
    render_option,
    render_option_grid,
    render_option_number_input,
    render_option_selectbox,
    render_option_widget,
)
from pages.state.session import get_plan_editor


def render_task_controls(table: Table) -> str | None:
    """Render the target and task widgets, and return the target column's name or None."""
    plan_editor = get_plan_editor()
    prepared_data = plan_editor.try_get_prepared_data() if plan_editor.has_task else None
    task = prepared_data.task if prepared_data else None
    task_name = plan_editor.get_option("task") or (task.name if task else None)
    is_clustering = task_name == "clustering"
    target = None
    with render_option_grid():
        if not is_clustering:
            columns = list(table.feature_types)
            target = render_option_selectbox("target", columns, placeholder="Choose the target")
        # Unlike `render_option_selectbox` with a placeholder, this cannot be cleared.
        render_option_widget(
            st.selectbox,
            "task",
            inferred_value=task_name,
            options=list(TASKS),
            format_func=lambda name: TASKS[name].label,
            placeholder="Guessed from the target",
        )
        if isinstance(task, TwoClassTask):
            render_option_selectbox(
                "positive",
                task.class_names,
                inferred_value=task.positive_name,
                help="The class that the model looks for, and that precision and recall refer to.",
            )
        if is_clustering:
            render_option("clusters", placeholder="Chosen from the data")
        if target or is_clustering:
            _render_sensitive_selector(table, target)
    if task_name == "binary":
        st.caption(
            "Can you act on only so many rows? Then choose 'Whom first' as the kind of answer."
        )
    if task_name == "ranking" and target:
        with render_option_grid(vertical_alignment="bottom"):
            _render_ranking_options(table, target, task)
    return target


def _render_sensitive_selector(table: Table, target: str | None) -> None:
    plan_editor = get_plan_editor()
    selected_columns = list(plan_editor.get_option("sensitive"))
    render_bound_widget(
        st.multiselect,
        get_widget_label("sensitive"),
        "sensitive",
        selected_columns,
        plan_editor.set_sensitive_columns,
        options=[
            name for name in table.feature_types if name != target or name in selected_columns
        ],
        placeholder="Such as sex or age",
        help="These columns are withheld from the model, and their groups are compared on the "
        "Fairness page and the card.",
    )


def _render_ranking_options(table: Table, target: str, task: Task | None) -> None:
    ranking = task if isinstance(task, Ranking) else None
    render_option_number_input("top_k", inferred_value=ranking.top_k if ranking else None, step=10)
    render_option_number_input(
        "population",
        inferred_value=ranking.population if ranking else None,
        step=10,
        help="The size of the list in real use.",
    )
    sortable_columns = [
        name
        for name, column_type in table.feature_types.items()
        if column_type != "categorical" and name != target
    ]
    if render_option_selectbox("heuristic", sortable_columns, placeholder="Nothing"):
        render_option("heuristic_ascending")
