"""The Data page: load a table, and show its profile and how it was parsed."""

import streamlit as st

from mlcore.analysis.column_values import compute_missing_rate
from mlcore.data.sample_datasets import SAMPLES
from mlcore.runtime.formatting import format_count, format_percent
from pages.components.elements import (
    build_grid_size_arguments,
    render_bullet_list,
    render_lazy_expander,
    render_lead,
    render_note,
    render_section_heading,
)
from pages.components.layout import render_page_heading
from pages.components.navigation import (
    DATA_PAGE,
    RUNS_PAGE,
    render_next_page_link,
    render_page_link,
)
from pages.state.session import get_workspace
from pages.views.data_sources import (
    render_sample_gallery,
    render_source_selector,
    render_table_uploader,
)
from pages.views.read_options import render_new_file_error, render_read_options, render_reread_error

MAX_PREVIEW_ROWS = 200
MAX_PREVIEW_COLUMNS = 50
MAX_PROFILE_HEIGHT_PX = 460
PREVIEW_HEIGHT_PX = 260

workspace = get_workspace()
loaded = workspace.dataset.loaded
if loaded is None:
    st.title("From a table to a model you can defend", anchor=False)
    st.markdown(
        "See how much better than guessing it is, how sure that is, why it decides as it does, "
        "and whom it fails."
    )
    render_table_uploader()
    render_new_file_error()
    render_sample_gallery()
    if workspace.history.list_runs():
        render_page_link(RUNS_PAGE, "Or reopen a saved run")
    st.stop()

table = loaded.table
render_page_heading(DATA_PAGE)
missing_rate = compute_missing_rate(loaded.profile)
missing_text = (
    f"Gaps make up {format_percent(missing_rate)} of its cells."
    if missing_rate
    else "It has no gaps."
)
render_lead(
    f"{table.name} has {format_count(len(table.frame), 'row')} and "
    f"{format_count(len(table.feature_types), 'column')}. {missing_text}"
)
if loaded.source.sample_name:
    sample = SAMPLES[loaded.source.sample_name]
    render_note(f"{sample.description} What a good model should find: {sample.ground_truth}")
render_lazy_expander(  # The key makes a new table collapse the expander.
    "Use another table",
    render_source_selector,
    icon=":material/swap_horiz:",
    key=f"source_selector_{id(table)}",
)
render_new_file_error()

render_section_heading("Columns")
st.dataframe(
    loaded.profile.assign(
        gaps=loaded.profile["gaps"].map(lambda rate: format_percent(rate) if rate else "")
    ),
    hide_index=True,
    column_config={
        "column": "Column",
        "kind": "Kind",
        "gaps": "Gaps",
        "distinct": st.column_config.NumberColumn("Distinct", format="localized"),
        "values": "Range or commonest",
        "shape": st.column_config.BarChartColumn("Distribution", y_min=0, color="blue"),
    },
    **build_grid_size_arguments(len(loaded.profile), MAX_PROFILE_HEIGHT_PX),
)
render_section_heading("First rows")
preview = table.frame.head(MAX_PREVIEW_ROWS)
if preview.shape[1] > MAX_PREVIEW_COLUMNS and not st.toggle(
    f"Show all {preview.shape[1]:,} columns, not the first {MAX_PREVIEW_COLUMNS}", key="all_columns"
):
    preview = preview.iloc[:, :MAX_PREVIEW_COLUMNS]
date_column_config = {
    name: st.column_config.DateColumn(format="YYYY-MM-DD")
    for name, values in preview.select_dtypes(["datetime", "datetimetz"]).items()
    if values.equals(values.dt.normalize())
}
st.dataframe(
    preview,
    hide_index=True,
    height=PREVIEW_HEIGHT_PX,
    placeholder="",
    column_config=date_column_config,
)

render_section_heading("How it was read")
render_bullet_list(table.notes or ["The columns came with their types."])
render_lazy_expander(
    "Read it differently", render_read_options, loaded.source, table, icon=":material/tune:"
)
render_reread_error()
render_next_page_link(DATA_PAGE)
