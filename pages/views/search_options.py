"""The Train page's widgets for the hyperparameter search and the time limit."""

import functools

import streamlit as st

from mlcore.analysis.training_preview import list_search_ranges
from mlcore.model_selection.search import DEFAULT_TRIAL_COUNT
from mlcore.models.registry import get_model_spec
from mlcore.option_specs import Section
from mlcore.run import PreparedData
from pages.components.bound_widgets import render_bound_widget
from pages.components.option_widgets import render_option_grid, render_section_form
from pages.state.session import get_plan_editor


def render_search_options(prepared_data: PreparedData) -> None:
    with render_section_form(Section.SEARCH, prepared_data.task.name) as form:
        with render_option_grid():
            search_method = form.render("search")
            is_time_limited = prepared_data.plan.time_limit and search_method != "halving"
            form.render(
                "trials",
                is_visible=search_method not in ("none", "grid"),
                placeholder="Until the time is up" if is_time_limited else str(DEFAULT_TRIAL_COUNT),
            )
            form.render("time_limit", resolution=1, step=10.0, placeholder="No limit")
        form.render(
            "nested",
            help="Repeats the whole choice inside each fold, to show how optimistic its best score is.",
        )
    if search_method != "none":
        _render_search_ranges(prepared_data)


def _render_search_ranges(prepared_data: PreparedData) -> None:
    st.caption("Write a span as `2..8` and a list as `a|b`. An empty box is not searched.")
    ranges_by_model = list_search_ranges(prepared_data)
    tabs = st.tabs([f"{get_model_spec(model).label} ranges" for model in ranges_by_model])
    for tab, (model, search_ranges) in zip(tabs, ranges_by_model.items(), strict=True):
        with tab, render_option_grid():
            for parameter, label, range_text in search_ranges:
                name = f"{model}.{parameter}"
                store_range = functools.partial(get_plan_editor().set_mapping_value, "ranges", name)
                render_bound_widget(st.text_input, label, f"range_{name}", range_text, store_range)
