"""Render read errors, prompts for ambiguous formats, and overrides of inferred read options."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import streamlit as st

from mlcore.plan import OPTION_SPECS
from mlcore.runtime.exceptions import Undecided
from mlcore.runtime.options import ALL_COLUMNS
from mlcore.runtime.readers.sources import Upload
from mlcore.runtime.table import Table
from mlcore.runtime.type_inference.columns import FORMAT_DESCRIPTIONS
from mlcore.utils.escaping import escape_markdown
from pages.components.bound_widgets import Widget, render_bound_widget, render_guarded_button
from pages.components.elements import render_error, render_warning
from pages.components.option_labels import COLUMN_FORMAT_LABEL, get_widget_label
from pages.state.dataset import LoadFailure, TableSource
from pages.state.session import get_workspace

TEXT_FILE_CHOICE_LABELS = {
    "encoding": {
        "utf-8": "UTF-8",
        "utf-16": "UTF-16",
        "cp1254": "Turkish (1254)",
        "cp1252": "Western (1252)",
    },
    "delimiter": {",": "Comma", ";": "Semicolon", "\t": "Tab", "|": "Bar"},
    "quote": {'"': "Double quotes", "'": "Single quotes", "none": "Nothing"},
    "ragged": {"pad": "Pad short ones", "skip": "Leave out"},
}
FORMAT_OPTIONS_BY_COLUMN_TYPE = {
    "number": ("decimal", (".", ",")),
    "date": ("date_order", ("day", "month", "year")),
}
INFERRED_PLACEHOLDER = "As guessed"


@dataclass(frozen=True)
class _ReadOptionForm:
    """Widgets that load `source` again whenever one of its read options changes."""

    source: TableSource
    key_prefix: str

    def render(self, widget: Widget, option: str, **arguments: Any) -> None:
        def store_value(value: Any) -> None:
            get_workspace().try_load_source(self.source.with_options(**{option: value}))

        default: list[str] | None = [] if OPTION_SPECS[option].is_collection else None
        value = self.source.read_options.get(option, default)
        key = f"{self.key_prefix}_{option}"
        arguments.setdefault("placeholder", INFERRED_PLACEHOLDER)
        render_bound_widget(widget, get_widget_label(option), key, value, store_value, **arguments)

    def render_row_count(self, option: str) -> None:
        min_value, _ = OPTION_SPECS[option].get_bounds(1)
        self.render(st.number_input, option, min_value=min_value, step=1, value=None)


def render_new_file_error() -> None:
    """Render the read error of a new file, with widgets to override its read options."""
    dataset = get_workspace().dataset
    if (failure := dataset.failure) and not dataset.is_loaded(failure.source):
        _render_load_failure(failure)
        with st.expander("Say how to read it", key="rejected_file_options"):
            _render_file_options(_ReadOptionForm(failure.source, "rejected"), None)


def render_reread_error() -> None:
    """Render the error from rereading the loaded table. Only an ambiguity persists across reruns."""
    dataset = get_workspace().dataset
    if (failure := dataset.failure) and dataset.is_loaded(failure.source):
        _render_load_failure(failure)
        if not isinstance(failure.error, Undecided):
            dataset.clear_failure()


def render_ambiguity_prompt(
    source: TableSource, ambiguity: Undecided, on_resolved: Callable[[TableSource], object]
) -> None:
    """Render the choices of `ambiguity`, and call `on_resolved` with the updated `source`."""
    render_warning(t"{source.name}: {ambiguity.question}", ":material/help:")
    with st.container(horizontal=True):
        for value, description in ambiguity.choices.items():
            label = value if ambiguity.option == "sheet" else description.capitalize()
            if render_guarded_button(escape_markdown(label), key=f"choice_{value}"):
                if ambiguity.column is None:
                    on_resolved(source.with_options(**{ambiguity.option: value}))
                else:
                    on_resolved(source.with_column_format(ambiguity.option, ALL_COLUMNS, value))
                st.rerun()


def _render_load_failure(failure: LoadFailure) -> None:
    source, error = failure
    if isinstance(error, Undecided):
        render_ambiguity_prompt(source, error, get_workspace().try_load_source)
    else:
        render_error(t"{source.name}: {error}")


def render_read_options(source: TableSource, table: Table) -> None:
    form = _ReadOptionForm(source, "read")
    if isinstance(source.data, Upload) and table.schema.file_format.container != "parquet":
        _render_file_options(form, table)
    left, right = st.columns(2)
    with left:
        form.render(
            st.multiselect,
            "gaps",
            options=source.read_options.get("gaps", []),
            accept_new_options=True,
            placeholder="Such as -999",
        )
    with right:
        text_columns = [
            column.name for column in table.schema.columns if column.value_type == "text"
        ]
        columns = dict.fromkeys([*text_columns, *source.read_options.get("keep_case", [])])
        form.render(st.multiselect, "keep_case", options=list(columns), placeholder="No column")
    if isinstance(source.data, Upload):
        _render_column_format(source, table)
    if render_guarded_button(
        "Go back to the guesses",
        key="reset_read_options",
        icon=":material/undo:",
        help="Undoes these choices, and the kinds that were set on the Question page.",
        disabled=all(value in (None, [], {}) for value in source.read_options.values()),
    ):
        get_workspace().try_load_source(replace(source, read_options={}))
        st.rerun()


def _render_file_options(form: _ReadOptionForm, table: Table | None) -> None:
    sheet_names = table.grid.sheet_names if table and table.grid else ()
    with st.grid(3, min_column_width=200):
        if len(sheet_names) > 1:
            form.render(st.selectbox, "sheet", options=sheet_names, index=None)
        if table is None or table.schema.file_format.container == "text":
            for option, labels in TEXT_FILE_CHOICE_LABELS.items():
                form.render(
                    st.selectbox, option, options=list(labels), format_func=labels.get, index=None
                )
        form.render_row_count("header")
        form.render_row_count("footer")


def _render_column_format(source: TableSource, table: Table) -> None:
    columns = {
        column.name: column
        for column in table.schema.columns
        if column.value_type in FORMAT_OPTIONS_BY_COLUMN_TYPE
    }
    left, right = st.columns(2)
    name = left.selectbox(
        COLUMN_FORMAT_LABEL,
        list(columns),
        index=None,
        key="format_column",
        placeholder="A column of numbers or dates",
    )
    if name is None:
        return
    option, formats = FORMAT_OPTIONS_BY_COLUMN_TYPE[columns[name].value_type]

    def store_format(value: str) -> None:
        get_workspace().try_load_source(source.with_column_format(option, name, value))

    with right:
        render_bound_widget(
            st.selectbox,
            "So that",
            "format",
            getattr(columns[name], option),
            store_format,
            options=formats,
            format_func=FORMAT_DESCRIPTIONS.get,
        )
