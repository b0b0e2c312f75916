"""Render text, charts, tables and findings. Text arguments are plain text, and are escaped here."""

import functools
import html
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import pandas as pd
import streamlit as st

from mlcore.findings import Finding
from mlcore.run import Run
from mlcore.runtime.exceptions import InputError
from mlcore.runtime.formatting import remove_control_characters, split_first_sentence
from mlcore.utils.escaping import escape_markdown, format_cell_html
from pages.components.option_labels import format_for_dashboard
from pages.state.session import get_workspace

ALERTS_BY_SEVERITY = {
    "high": (st.error, ":material/report:"),
    "medium": (st.warning, ":material/warning:"),
    "low": (st.info, ":material/info:"),
}
TABLE_STYLE = """<style>
.plain-table { overflow-x: auto; }
.plain-table table { width: 100%; border-collapse: collapse; font-size: 0.875rem; }
.plain-table th, .plain-table td { padding: 0.4rem 0.75rem 0.4rem 0; text-align: left; }
.plain-table th { font-weight: 400; color: color-mix(in srgb, currentColor 65%, transparent); }
.plain-table td { border-top: 1px solid rgba(138, 143, 152, 0.25); }
</style>"""
COMMAND_STYLE = (
    "margin: 0; padding: 0.75rem 1rem; border-radius: 0.55rem; font-size: 0.875rem; "
    "overflow-x: auto; background: rgba(138, 143, 152, 0.12); user-select: all"
)
MAX_UNSCROLLED_ROWS = 10
SCROLLED_TABLE_HEIGHT_PX = 400
GRID_HEADER_HEIGHT_PX = 38
GRID_ROW_HEIGHT_PX = 35

type RunRenderer = Callable[[Run], None]


def _format_message(message: object) -> str:
    """Return a string, template or exception as Markdown, with each option named by its widget."""
    return escape_markdown(format_for_dashboard(message))


def render_lead(text: str) -> None:
    """Render `text` with its first sentence in bold."""
    first_sentence, remaining_text = split_first_sentence(text)
    st.markdown(f"**{escape_markdown(first_sentence)}** {escape_markdown(remaining_text)}".rstrip())


def render_note(text: str) -> None:
    st.caption(_format_message(text))


def render_bullet_list(lines: Iterable[str]) -> None:
    st.markdown("\n".join(f"- {_format_message(line)}" for line in lines))


def render_section_heading(title: str, help_text: str | None = None) -> None:
    st.subheader(escape_markdown(title), anchor=False, help=help_text)


def render_chart(figure: Any, description: str) -> None:
    st.plotly_chart(figure, key=description, alt=description, config={"displayModeBar": False})


def render_table(frame: pd.DataFrame, intervals_below: bool = False) -> None:
    """Render `frame` as a short HTML table, whose cells wrap instead of being truncated."""
    escape = format_cell_html if intervals_below else html.escape

    def format_row(tag: str, values: Iterable[object]) -> str:
        cells_html = "".join(
            f"<{tag}>{escape(remove_control_characters(value))}</{tag}>" for value in values
        )
        return f"<tr>{cells_html}</tr>"

    # st.table makes the browser parse each cell as Markdown, which is slower than a chart.
    rows_html = format_row("th", frame.columns) + "".join(
        format_row("td", values) for values in frame.to_numpy(object)
    )
    st.html(f'<div class="plain-table">{TABLE_STYLE}<table>{rows_html}</table></div>')


def render_scrollable_table(frame: pd.DataFrame) -> None:
    is_long = len(frame) > MAX_UNSCROLLED_ROWS
    with st.container(height=SCROLLED_TABLE_HEIGHT_PX if is_long else "content", border=False):
        render_table(frame)


def build_grid_size_arguments(row_count: int, max_height_px: int) -> dict[str, Any]:
    """Return the arguments that fit an `st.dataframe` or `st.data_editor` to its rows."""
    height = GRID_HEADER_HEIGHT_PX + GRID_ROW_HEIGHT_PX * row_count
    return {"height": min(height, max_height_px), "row_height": GRID_ROW_HEIGHT_PX}


def render_finding(finding: Finding) -> None:
    render_alert, icon = ALERTS_BY_SEVERITY[finding.severity]
    render_alert(_format_message(finding.full_message), icon=icon)


def render_findings(findings: Iterable[Finding]) -> None:
    """Render high and medium severity findings as alerts, and the rest in an expander."""
    low_severity_messages = []
    for finding in findings:
        if finding.severity == "low":
            low_severity_messages.append(finding.full_message)
        else:
            render_finding(finding)
    if low_severity_messages:
        title = f"Notes on the data ({len(low_severity_messages)})"
        with st.expander(title, icon=":material/info:"):
            render_bullet_list(low_severity_messages)


def render_lazy_expander[*Args](
    title: str, render: Callable[[*Args], object], *render_args: *Args, **arguments: Any
) -> None:
    """Render an expander that calls `render(*render_args)` only while it is open."""
    expander = st.expander(title, on_change="rerun", **arguments)
    if expander.open:
        with expander:
            render(*render_args)


def render_error(message: object) -> None:
    st.error(_format_message(message), icon=":material/error:")


def render_warning(message: object, icon: str = ":material/warning:") -> None:
    st.warning(_format_message(message), icon=icon)


def render_info(message: object, icon: str = ":material/info:") -> None:
    st.info(_format_message(message), icon=icon)


def render_fragment[*Args](render: Callable[[*Args], object], *render_args: *Args) -> None:
    """Call `render(*render_args)` in a fragment, so that its widgets rerun only that fragment."""
    workspace = get_workspace()
    run = workspace.run

    @st.fragment
    def render_content() -> None:
        if workspace.run is not run:  # `render` still references the previous run.
            st.rerun()
        if run is not None:
            workspace.get_active_run().analyses.collect_results()
        try:
            render(*render_args)
        except InputError as input_error:
            render_error(input_error)

    render_content()


def render_run_tabs(
    run: Run, tab_renderers: Mapping[str, RunRenderer], key: str, default_tab: str | None = None
) -> None:
    """Render tabs in a fragment. The renderer of the open tab receives `run`."""
    bound_renderers = {
        title: functools.partial(render, run) for title, render in tab_renderers.items()
    }
    render_fragment(render_page_tabs, bound_renderers, key, default_tab)


def render_page_tabs(
    tab_renderers: Mapping[str, Callable[[], object]], key: str, default_tab: str | None = None
) -> None:
    """Render tabs, computing only the open one. Their widgets rerun the whole page."""
    tabs = st.tabs(list(tab_renderers), default=default_tab, key=key, on_change="rerun")
    for tab, render in zip(tabs, tab_renderers.values(), strict=True):
        if tab.open:
            with tab:
                render()


def render_model_card(text: str) -> None:
    """Render the model card `text`, which is already escaped Markdown, without its front matter."""
    st.markdown(text.split("\n---\n", 1)[1])


def render_shell_commands(*lines: str) -> None:
    """Render shell commands. Avoids `st.code`, whose highlighter loads slower than a whole page."""
    text = html.escape("\n".join(lines))
    st.html(f'<pre style="{COMMAND_STYLE}">{text}</pre>')
