"""A drop-down of saved runs whose selection is a run id."""

from collections.abc import Mapping

import streamlit as st


def render_run_selector(
    label: str, key: str, labels: Mapping[str, str], default_id: str, width: int = 300
) -> str:
    """Return the selected id among `labels`, or `default_id` if none of them is selected.

    A selectbox identifies its value by the label, which a rename changes. So the id is stored
    under `key`, and the widget is replaced whenever the ids or their labels change.
    """
    selected_id = st.session_state.get(key, default_id)
    if selected_id not in labels:
        selected_id = default_id
    widget_key = f"{key}_{hash(tuple(labels.items()))}"

    def store_selection() -> None:
        st.session_state[key] = st.session_state[widget_key]

    st.session_state[widget_key] = selected_id
    st.selectbox(
        label,
        list(labels),
        format_func=labels.__getitem__,
        key=widget_key,
        on_change=store_selection,
        width=width,
    )
    return selected_id
