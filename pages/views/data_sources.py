"""Widgets that load a table from an uploaded file or a sample dataset."""

import streamlit as st

from mlcore.data.sample_datasets import SAMPLES
from pages.components.bound_widgets import render_file_uploader
from pages.components.navigation import TRAIN_PAGE, navigate_to
from pages.state.session import get_workspace

SAMPLE_ROW_COUNTS = [500, 2_000, 10_000, 50_000, 200_000]
DEFAULT_SAMPLE_ROW_COUNT = 2_000


def render_table_uploader() -> None:
    workspace = get_workspace()
    render_file_uploader(
        "Upload a CSV, Excel or Parquet file",
        "upload",
        workspace.try_load_source,
        workspace.dataset.clear_failure,
        help="The file stays on the machine that runs this app. It is saved there only with a run.",
    )


def render_sample_gallery() -> None:
    with st.container(horizontal=True, vertical_alignment="bottom"):
        st.subheader("Or try a sample", anchor=False)
        row_count = st.select_slider(
            "Rows in a generated sample",
            SAMPLE_ROW_COUNTS,
            value=DEFAULT_SAMPLE_ROW_COUNT,
            format_func="{:,}".format,
            key="sample_rows",
            persist_state="session",
            width=240,
        )
    with st.grid(4, min_column_width=230):
        for name, sample in SAMPLES.items():
            with st.container(border=True, height="stretch", vertical_alignment="distribute"):
                description = f":small[:gray[{sample.description}]]"
                st.markdown(f"**{sample.title}**  \n{sample.question}  \n{description}")
                with st.container(horizontal=True):
                    _render_sample_buttons(name, row_count)


def _render_sample_buttons(name: str, row_count: int) -> None:
    workspace = get_workspace()
    is_train_clicked = st.button(
        "Train", key=f"train_{name}", type="primary", disabled=workspace.is_training
    )
    if is_train_clicked and workspace.try_load_sample(name, row_count):
        workspace.train()
        navigate_to(TRAIN_PAGE)
    if st.button("Look first", key=f"load_{name}"):
        workspace.try_load_sample(name, row_count)
        st.rerun()


def render_source_selector() -> None:
    render_table_uploader()
    render_sample_gallery()
