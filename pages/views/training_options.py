"""The Train page's settings: models, preprocessing and validation."""

import functools
from typing import Any

import streamlit as st

from mlcore.analysis.column_values import list_categories, list_orderable_columns
from mlcore.models.registry import get_model_spec, list_model_names
from mlcore.models.specs import ParameterSpec
from mlcore.option_specs import Section
from mlcore.reporting.plots.validation import plot_split
from mlcore.run import PreparedData
from mlcore.runtime.formatting import join_items
from mlcore.runtime.table import Table
from pages.components.bound_widgets import Widget, render_bound_widget, render_guarded_button
from pages.components.elements import render_chart, render_note
from pages.components.option_widgets import (
    build_choice_labels,
    render_option_grid,
    render_option_selectbox,
    render_option_widget,
    render_section_form,
)
from pages.state.session import get_plan_editor

MODEL_DEFAULT_PLACEHOLDER = "What suits each model"
TARGET_ENCODERS = ("target", "mixed")  # They need a target.


def render_effort_selector() -> None:
    labels = build_choice_labels("effort")
    render_option_widget(
        st.segmented_control,
        "effort",
        options=list(labels),
        format_func=labels.get,
        required=True,
        help="Thorough tries many more models, for a small gain in several times the wait.",
    )


def render_model_options(prepared_data: PreparedData) -> None:
    with render_section_form(Section.MODELS, prepared_data.task.name) as form:
        form.skip("effort")  # It is rendered beside the Train button.
        if prepared_data.plan.blend:
            _render_fixed_ensemble(prepared_data)
        else:
            _render_model_selector(prepared_data)


def _render_fixed_ensemble(prepared_data: PreparedData) -> None:
    labels = (get_model_spec(model).label.lower() for model in prepared_data.plan.blend)
    render_note(f"These settings fix a blend of {join_items(labels, max_items=12)}.")
    remove_ensemble = functools.partial(get_plan_editor().set_option, "blend", None)
    render_guarded_button("Choose the models anew", remove_ensemble, key="remove_ensemble")


def _render_model_selector(prepared_data: PreparedData) -> None:
    family = prepared_data.task.family
    selected_models = render_option_widget(
        st.pills,
        "models",
        options=dict.fromkeys([*list_model_names(family), *prepared_data.plan.models]),
        format_func=lambda model: get_model_spec(model).label,
        selection_mode="multi",
        help="With none chosen, models are picked to suit the table, and blended where that helps.",
    )
    if prepared_data.task.is_supervised and not selected_models:
        st.caption("Choose models to set their parameters yourself.")
        return
    specs = {model: get_model_spec(model) for model in selected_models or list_model_names(family)}
    tabs = st.tabs([spec.label for spec in specs.values()])
    for tab, (model, spec) in zip(tabs, specs.items(), strict=True):
        with tab:
            st.caption(spec.description)
            with render_option_grid():
                for parameter, parameter_spec in spec.get_parameter_specs(family).items():
                    _render_hyperparameter_input(model, parameter, parameter_spec)


def _render_hyperparameter_input(model: str, parameter: str, spec: ParameterSpec) -> None:
    plan_editor = get_plan_editor()
    value = plan_editor.get_option("parameters").get(model, {}).get(parameter, spec.default)
    arguments: dict[str, Any] = {"help": spec.help or None}
    widget: Widget
    if spec.choices:
        widget = st.selectbox
        value = str(value).lower()
        arguments["options"] = [str(choice).lower() for choice in spec.choices]
    else:
        widget = st.number_input
        arguments |= {"min_value": spec.low, "max_value": spec.high}
        if spec.none_label:
            arguments |= {"value": None, "placeholder": spec.none_label}
        if not spec.is_integer_valued:
            arguments["format"] = "%g"
    store_value = functools.partial(plan_editor.set_model_parameter, model, parameter)
    render_bound_widget(widget, spec.label, f"{model}.{parameter}", value, store_value, **arguments)


def render_preprocessing_options(prepared_data: PreparedData) -> None:
    encoder_labels = {
        encoder: label
        for encoder, label in build_choice_labels("encoder").items()
        if prepared_data.task.is_supervised or encoder not in TARGET_ENCODERS
    }
    with render_section_form(Section.PREPROCESSING, prepared_data.task.name) as form:
        with render_option_grid():
            imputer = form.render("imputer", placeholder=MODEL_DEFAULT_PLACEHOLDER)
            form.render("fill_value", is_visible=imputer == "constant", step=1.0)
            form.render("category_imputer")
            form.render("scaler", placeholder=MODEL_DEFAULT_PLACEHOLDER)
            form.render("encoder", choices=encoder_labels, placeholder=MODEL_DEFAULT_PLACEHOLDER)
        # With its own imputers, the automatic model always adds missing indicators.
        form.render("indicators", is_visible=bool(imputer) or not prepared_data.plan.is_automatic)
    _render_category_order(prepared_data)


def _render_category_order(prepared_data: PreparedData) -> None:
    columns = list_orderable_columns(prepared_data)
    if not columns:
        return
    plan_editor = get_plan_editor()
    orders = plan_editor.get_option("order")
    left, right = st.columns([1, 3])
    column = left.selectbox(
        "Put a column's categories in order",
        columns,
        index=next((columns.index(name) for name in orders if name in columns), None),
        placeholder="Such as low, medium, high",
        help="A column with an order is encoded as its rank, whatever the encoder.",
    )
    if column is None:
        return
    with right:
        render_bound_widget(
            st.multiselect,
            "Pick every category, from lowest to highest",
            f"order_{column}",
            list(orders.get(column, ())),
            lambda categories: plan_editor.set_mapping_value("order", column, categories or None),
            options=list_categories(prepared_data.table.frame[column]),
        )


def render_validation_options(table: Table, prepared_data: PreparedData | None) -> None:
    target = get_plan_editor().get_option("target")
    column_types = table.feature_types
    columns = [name for name in column_types if name != target]
    sortable_columns = [name for name in columns if column_types[name] != "categorical"]
    numeric_columns = [name for name in columns if column_types[name] == "numeric"]
    task_name = prepared_data.task.name if prepared_data else None
    with render_section_form(Section.VALIDATION, task_name) as form, render_option_grid():
        form.render("holdout", step=0.05)
        form.render("folds")
        form.render("seed")
        form.skip("metric")  # Its choices depend on the task.
        if prepared_data and prepared_data.task.is_supervised:
            metrics = prepared_data.task.metrics
            metric_labels = {name: metric.label for name, metric in metrics.items()}
            render_option_selectbox("metric", metric_labels, inferred_value=prepared_data.metric)
        form.render("split_column", choices=columns, placeholder="None")
        form.render("group", choices=columns, placeholder="None")
        form.render("time", choices=sortable_columns, placeholder="None")
        form.render("weight", choices=numeric_columns, placeholder="None")
        form.render("reweight", choices=columns, placeholder="None")
        form.render("repeats", placeholder=build_choice_labels("repeats")["drop"])
        form.render("calibrate")
    if prepared_data:
        render_chart(plot_split(prepared_data), "How the rows are split")
