"""The shared chart style. The Okabe-Ito palette suits both light and dark themes."""

from collections.abc import Iterable, Sequence
from typing import Any

import plotly.graph_objects as go

from mlcore.utils.escaping import escape_chart_text

BLUE = "#2A7FC1"
ORANGE = "#E69F00"
GREEN = "#009E73"
GRAY = "#8A8F98"
PALETTE = (BLUE, ORANGE, GREEN, "#CC79A7", "#56B4E9", "#D55E00", "#B8A800", GRAY)
TRANSLUCENT_BLUE = "rgba(60, 140, 210, 0.25)"
# For heatmaps with text annotations.
HEATMAP_COLOR_SCALE = [[0, "#F3F8FC"], [1, "#5BA3DC"]]
HEATMAP_TEXT_COLOR = "#111820"
GRID_COLOR = "rgba(138, 143, 152, 0.2)"
DASHED_LINE = {"color": GRAY, "dash": "dash", "width": 1.5}
_MARKER_SYMBOLS = ("circle", "square", "diamond", "triangle-up", "cross")

type Axis = dict[str, Any]

_DEFAULT_TICK_LABEL_LENGTH = 5  # In characters.
# Sizes in pixels.
_DEFAULT_FONT_SIZE = 12
_LIST_BASE_HEIGHT = 110
_LIST_ROW_HEIGHT = 30
_LEFT_MARGIN = 36
_RIGHT_MARGIN = 28
_VERTICAL_MARGIN = 10
_Y_TITLE_WIDTH = 12
_LEGEND_HEIGHT = 36
_X_AXIS_HEIGHT = 45
_X_TICK_TEXT_HEIGHT = 8


def get_marker_symbol(index: int) -> str:
    return _MARKER_SYMBOLS[index % len(_MARKER_SYMBOLS)]


def build_axis(title: str = "", **options: Any) -> Axis:
    defaults = {
        "automargin": True,
        "gridcolor": GRID_COLOR,
        "zeroline": False,
        "separatethousands": True,
    }
    return defaults | {"title": {"text": escape_chart_text(title, 80), "standoff": 10}} | options


def build_percent_axis(title: str, **options: Any) -> Axis:
    return build_axis(title, tickformat=".1~%", **options)


def build_category_axis(names: Iterable[object], title: str = "", **options: Any) -> Axis:
    """Return an axis with `names` at 0, 1, 2..., so that Plotly parses none as a number or date."""
    labels = [escape_chart_text(name) for name in names]
    tick_positions = list(range(len(labels)))
    return build_axis(title, tickvals=tick_positions, ticktext=labels, showgrid=False, **options)


def build_list_axis(names: Sequence[object]) -> Axis:
    return build_category_axis(names, range=[len(names) - 0.5, -0.5])


def compute_list_height(row_count: int) -> int:
    return _LIST_BASE_HEIGHT + _LIST_ROW_HEIGHT * row_count


def build_error_bars(value: Any, low: Any, high: Any) -> dict[str, Any]:
    return {"array": high - value, "arrayminus": value - low, "thickness": 1.5, "width": 4}


def _compute_margins(x_axis: Axis, y_axis: Axis, has_legend: bool) -> dict[str, int]:
    """Return margins that fit the labels, because Plotly redraws to widen a small margin."""
    tick_label_length = (
        max(map(len, y_axis["ticktext"]), default=0)
        if "ticktext" in y_axis
        else _DEFAULT_TICK_LABEL_LENGTH
    )
    character_width = y_axis.get("tickfont", {}).get("size", _DEFAULT_FONT_SIZE) / 2
    title_width = _Y_TITLE_WIDTH if y_axis["title"]["text"] else 0
    margins = {
        "l": _LEFT_MARGIN + round(character_width * tick_label_length) + title_width,
        "r": _RIGHT_MARGIN,
        "t": _VERTICAL_MARGIN + (_LEGEND_HEIGHT if has_legend else 0),
        "b": _VERTICAL_MARGIN,
    }
    x_axis_height = _X_AXIS_HEIGHT + (_X_TICK_TEXT_HEIGHT if "ticktext" in x_axis else 0)
    margins["t" if x_axis.get("side") == "top" else "b"] += x_axis_height
    return margins


def build_figure(
    traces: Sequence[Any], x_axis: Axis, y_axis: Axis, height: int = 360, **layout: Any
) -> go.Figure:
    base_layout = {
        "template": "none",
        "height": height,
        "margin": _compute_margins(x_axis, y_axis, layout.get("showlegend", len(traces) > 1)),
        # Without this, Plotly treats Streamlit's themed copy of the figure as new data.
        "datarevision": 1,
        "colorway": PALETTE,
        "paper_bgcolor": "rgba(0,0,0,0)",
        "plot_bgcolor": "rgba(0,0,0,0)",
        "legend": {"orientation": "h", "x": 0, "y": 1.01, "yanchor": "bottom"},
        "hoverlabel": {"namelength": -1},
    }
    return go.Figure(list(traces), base_layout | {"xaxis": x_axis, "yaxis": y_axis} | layout)


def build_panel_figure(
    traces: Sequence[Any], panel_axes: Sequence[Axis], names: Sequence[object]
) -> go.Figure:
    """Return a figure with one panel for each of `panel_axes`, and `names` on a shared y-axis.

    Each trace selects its panel through its `xaxis`: "x1", "x2" and so on.
    """
    spacing = 0.04
    step = (1 + spacing) / len(panel_axes)
    axes = {
        f"xaxis{index + 1}": panel_axis
        | {"domain": [index * step, min((index + 1) * step - spacing, 1)]}
        for index, panel_axis in enumerate(panel_axes)
    }
    first_axis = axes.pop("xaxis1")
    height = compute_list_height(len(names))
    return build_figure(
        traces, first_axis, build_list_axis(names), height, showlegend=False, **axes
    )
