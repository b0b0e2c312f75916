"""The Question page: select the target, the task and the features."""

import streamlit as st

from mlcore.analysis.target_distribution import compute_target_by_group, compute_target_distribution
from mlcore.option_specs import Section
from mlcore.reporting.plots.target import plot_target_by_feature, plot_target_distribution
from mlcore.run import PreparedData
from mlcore.runtime.exceptions import InputError
from mlcore.runtime.formatting import format_count
from pages.components.elements import (
    render_chart,
    render_error,
    render_fragment,
    render_lazy_expander,
    render_lead,
    render_note,
    render_section_heading,
)
from pages.components.layout import render_page_heading, require_loaded_table
from pages.components.navigation import TARGET_PAGE, render_next_page_link
from pages.components.option_labels import EXPANDER_TITLES
from pages.state.session import get_plan_editor
from pages.views.column_roles import render_role_editor
from pages.views.suggestions import render_findings_with_suggestions, render_reset_buttons
from pages.views.target_selection import render_task_controls
from pages.views.transformations import render_transformation_tabs


def render_target_by_column(prepared_data: PreparedData) -> None:
    feature_names = [feature.name for feature in prepared_data.features]
    column_names = [
        name
        for name in dict.fromkeys([*feature_names, *prepared_data.table.feature_types])
        if name != prepared_data.plan.target
    ]
    column = st.selectbox(
        "Column", column_names, key="grouping_column", label_visibility="collapsed"
    )
    target_by_group = compute_target_by_group(prepared_data, column)
    figure = plot_target_by_feature(prepared_data.task, column, target_by_group)
    render_chart(figure, "The target by group")


def render_target_charts(prepared_data: PreparedData) -> None:
    left, right = st.columns(2, gap="large")
    with left:
        render_note(
            f"In the {len(prepared_data.train_set):,} training rows. Held-out rows stay unseen."
        )
        distribution = compute_target_distribution(prepared_data)
        figure = plot_target_distribution(prepared_data.task, distribution)
        render_chart(figure, "The target's distribution")
    with right:
        render_fragment(render_target_by_column, prepared_data)


plan_editor = get_plan_editor()
table = require_loaded_table(TARGET_PAGE)
render_page_heading(TARGET_PAGE)
lead_container = st.container()
target = render_task_controls(table)
if not plan_editor.has_task:
    with lead_container:
        render_lead(
            "What should the model predict? To find groups instead, change the kind of answer."
        )
    st.stop()

prepared_data = None
try:
    prepared_data = plan_editor.get_prepared_data()
except InputError as error:
    render_error(error)
    render_reset_buttons()

render_lazy_expander(
    EXPANDER_TITLES[Section.TRANSFORMATIONS],
    render_transformation_tabs,
    table,
    target,
    expanded=plan_editor.has_settings_in(Section.TRANSFORMATIONS),
    icon=":material/tune:",
)

if prepared_data:
    with lead_container:
        render_lead(
            f"{prepared_data.task.describe_objective()} "
            f"The model uses {format_count(len(prepared_data.inputs), 'column')}."
        )
    render_findings_with_suggestions(prepared_data.findings)

render_section_heading("Columns")
render_note(
    "To change how a column is used, double-click its cell under Use as, or press Enter on it."
)
render_role_editor(prepared_data.findings if prepared_data else ())

if prepared_data and prepared_data.task.is_supervised:
    render_lazy_expander(
        "The target, and each column against it",
        render_target_charts,
        prepared_data,
        icon=":material/bar_chart:",
    )
if prepared_data:
    render_next_page_link(TARGET_PAGE)
