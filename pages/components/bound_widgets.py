"""Widgets that are bound to the workspace, and ignore input from a tab that is out of date."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import streamlit as st

from mlcore.run import Run
from mlcore.runtime.exceptions import InputError
from mlcore.runtime.readers.sources import Upload
from pages.components.elements import render_error
from pages.state.dataset import TableSource
from pages.state.session import get_workspace

type Widget = Callable[..., Any]


def guard_stale_callback(callback: Callable[[], object]) -> Callable[[], None]:
    """Wrap `callback` so that it is skipped if the table or run has changed since rendering."""
    workspace = get_workspace()
    rendered_table = workspace.table
    rendered_run_counter = workspace.run_counter

    def call_unless_stale() -> None:
        is_stale = (
            workspace.table is not rendered_table or workspace.run_counter != rendered_run_counter
        )
        st.session_state["is_stale"] = is_stale
        if is_stale:
            st.toast("Another tab had changed the table or the run, so that was not applied.")
            return
        try:
            callback()
        except InputError as error:
            render_error(error)

    return call_unless_stale


def render_guarded_button(
    label: str, callback: Callable[[], object] = lambda: None, **arguments: Any
) -> bool:
    """Render a button, and return whether it was clicked for the current table and run."""
    is_clicked = st.button(label, on_click=guard_stale_callback(callback), **arguments)
    return is_clicked and not st.session_state["is_stale"]


def render_bound_widget(
    widget: Widget,
    label: str,
    key: str,
    value: Any,
    store_value: Callable[[Any], object],
    /,
    **arguments: Any,
) -> Any:
    """Render `widget` with `value`, and pass each new value to `store_value`."""
    st.session_state[key] = value
    on_change = guard_stale_callback(lambda: store_value(st.session_state[key]))
    return widget(label, key=key, on_change=on_change, **arguments)


def render_file_uploader(
    label: str,
    key: str,
    on_upload: Callable[[TableSource], object],
    on_clear: Callable[[], object] = lambda: None,
    **arguments: Any,
) -> None:
    def handle_change() -> None:
        if file := st.session_state[key]:
            on_upload(TableSource(file.name, Upload(file.name, file.getvalue())))
        else:
            on_clear()

    max_size_mb = min(get_workspace().quota.table_mb, st.get_option("server.maxUploadSize"))
    st.file_uploader(
        label, key=key, on_change=handle_change, max_upload_size=math.ceil(max_size_mb), **arguments
    )


def build_run_key(name: str) -> str:
    """Return a widget key that changes with the active run, which resets the widget."""
    return f"{name}_{get_workspace().run_counter}"


def build_run_widget_arguments(name: str) -> dict[str, Any]:
    """Return the arguments of a widget that keeps its value until another run is activated."""
    return {"key": build_run_key(name), "persist_state": "session"}


def render_view_selector(label: str, key: str, options: Sequence[Any], **arguments: Any) -> Any:
    """Render a selectbox that only affects what a result page displays."""
    return st.selectbox(label, options, **build_run_widget_arguments(key), **arguments)


def render_class_selector(run: Run) -> Any:
    """Return the class to display, rendering a selector only if there are several."""
    labels = run.task.audited_labels
    if len(labels) == 1:
        return labels[0]
    title = "Class" if run.task.is_supervised else "Group"
    return render_view_selector(title, "class", labels, width=240)
