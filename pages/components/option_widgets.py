"""Widgets for the options of a `Plan`, built from `OPTION_SPECS` and stored by the `PlanEditor`."""

import contextlib
import functools
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import streamlit as st

from mlcore.option_specs import Section
from mlcore.plan import OPTION_SPECS
from mlcore.reporting.text.option_values import format_option_value
from pages.components.bound_widgets import Widget, render_bound_widget
from pages.components.option_labels import get_widget_label
from pages.state.plan_editor import list_section_options
from pages.state.session import get_plan_editor

DEFAULT_FLOAT_RESOLUTION = 0.01
UNSET_PLACEHOLDER = "Automatic"


def build_choice_labels(option: str) -> dict[str, str]:
    """Return the label of each choice of `option`. Those in `choice_labels` come first."""
    spec = OPTION_SPECS[option]
    labels = dict(spec.choice_labels)
    for choice in spec.choices:
        label = format_option_value(option, choice)
        labels.setdefault(choice, label[:1].upper() + label[1:])
    return labels


def build_number_arguments(
    option: str, resolution: float = DEFAULT_FLOAT_RESOLUTION, **overrides: Any
) -> dict[str, Any]:
    """Return the bounds and the format of an `st.number_input` for `option`, with `overrides`.

    A float stays `resolution` away from an exclusive bound.
    """
    spec = OPTION_SPECS[option]
    if spec.number_type is int:
        min_value, max_value = spec.get_bounds(1)
        return {"min_value": min_value, "max_value": max_value, "step": 1} | overrides
    min_value, max_value = (
        None if bound is None else float(bound) for bound in spec.get_bounds(resolution)
    )
    return {"min_value": min_value, "max_value": max_value, "format": "%g"} | overrides


def render_option_widget(
    widget: Widget, option: str, inferred_value: Any = None, **arguments: Any
) -> Any:
    """Render `widget` for `option`, and return its value. It shows `inferred_value` if unset."""
    plan_editor = get_plan_editor()
    value = plan_editor.get_option(option)
    if value is None:
        value = inferred_value
    elif isinstance(value, tuple):
        value = list(value)
    store_value = functools.partial(plan_editor.set_option, option)
    label = get_widget_label(option)
    return render_bound_widget(widget, label, option, value, store_value, **arguments)


def render_option_selectbox(
    option: str, choices: Iterable[Any] | None = None, **arguments: Any
) -> Any:
    """Render a selectbox for `option`. It can be left empty if `arguments` has a `placeholder`.

    `choices` are values, or labels by value. They default to those of the option's spec.
    """
    if choices is None:
        choices = build_choice_labels(option)
    if isinstance(choices, Mapping):
        arguments["format_func"] = choices.get
    if "placeholder" in arguments:
        arguments["index"] = None
    return render_option_widget(st.selectbox, option, options=list(choices), **arguments)


def render_option_number_input(
    option: str, resolution: float = DEFAULT_FLOAT_RESOLUTION, **arguments: Any
) -> Any:
    if OPTION_SPECS[option].default is None:
        arguments["value"] = None  # Allows an empty input.
    arguments = build_number_arguments(option, resolution, **arguments)
    return render_option_widget(st.number_input, option, **arguments)


def render_option(option: str, **arguments: Any) -> Any:
    """Render the widget that suits the type of the scalar `option`, and return its value."""
    spec = OPTION_SPECS[option]
    if spec.default is None:
        arguments.setdefault("placeholder", UNSET_PLACEHOLDER)
    if spec.is_boolean and spec.default is None:
        return render_option_selectbox(option, {True: "Yes", False: "No"}, **arguments)
    if spec.is_boolean:
        return render_option_widget(st.toggle, option, **arguments)
    if spec.number_type:
        return render_option_number_input(option, **arguments)
    if spec.choices or "choices" in arguments:
        return render_option_selectbox(option, **arguments)
    return render_option_widget(st.text_input, option, **arguments)


class SectionForm:
    """Tracks which scalar options of a section have been laid out explicitly.

    `task_name` is None while the settings are invalid.
    """

    def __init__(self, section: Section, task_name: str | None) -> None:
        self._task_name = task_name
        self._remaining_options = [
            option
            for option in list_section_options(section)
            if not OPTION_SPECS[option].is_collection
        ]

    def _supports_task(self, option: str) -> bool:
        spec = OPTION_SPECS[option]
        return spec.supports_task(self._task_name) if self._task_name else not spec.tasks

    def skip(self, option: str) -> None:
        self._remaining_options.remove(option)

    def render(self, option: str, is_visible: bool = True, **arguments: Any) -> Any:
        """Render `option` and return its value. If it is hidden, return its default."""
        self.skip(option)
        if is_visible and self._supports_task(option):
            return render_option(option, **arguments)
        return OPTION_SPECS[option].default

    def render_remaining(self) -> None:
        if options := list(filter(self._supports_task, self._remaining_options)):
            with render_option_grid():
                for option in options:
                    self.render(option, help=OPTION_SPECS[option].field_info.description)


@contextlib.contextmanager
def render_section_form(section: Section, task_name: str | None) -> Iterator[SectionForm]:
    """Yield a form. On exit, render a generic widget for each option that it has not laid out."""
    form = SectionForm(section, task_name)
    yield form
    form.render_remaining()


def render_option_grid(**arguments: Any) -> Any:
    return st.grid(4, min_column_width=200, **arguments)
