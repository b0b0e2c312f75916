"""Figures of group metrics and proxy features."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from mlcore.analysis.fairness.group_metrics import MIN_COMPARED_GROUP_ROWS
from mlcore.analysis.fairness.proxy_detection import ProxyResult
from mlcore.reporting.plots.explanations import MAX_DISPLAYED_FEATURES, build_outcome_axis
from mlcore.reporting.plots.style import (
    BLUE,
    GRAY,
    build_axis,
    build_error_bars,
    build_figure,
    build_list_axis,
    build_panel_figure,
    compute_list_height,
)
from mlcore.run import Run
from mlcore.runtime.formatting import quote_value

MIN_ROWS_FOR_AXIS_RANGE = 5  # The interval of a smaller group may exceed the axis range.
_AXIS_MARGIN = 0.05  # A fraction of the range, or an absolute margin if the range is 0.
_RANDOM_AUC = 0.5


def plot_group_metrics(run: Run, table: pd.DataFrame, titles: Mapping[str, str]) -> go.Figure:
    """Plot one panel for each measure in `titles`, with the groups on a shared y-axis."""
    small_mask = (table["n"] < MIN_COMPARED_GROUP_ROWS).to_numpy()
    range_mask = (table["n"] >= MIN_ROWS_FOR_AXIS_RANGE).to_numpy()
    traces = []
    panel_axes = []
    for panel_number, (measure, title) in enumerate(titles.items(), start=1):
        value, low, high = (
            table[measure + suffix].to_numpy(float) for suffix in ("", "_low", "_high")
        )
        range_values = np.r_[value, low[range_mask], high[range_mask], 0]
        min_value = np.nanmin(range_values)
        max_value = np.nanmax(range_values)
        margin = _AXIS_MARGIN * (max_value - min_value) or _AXIS_MARGIN
        x_range = [min_value - margin if min_value < 0 else min_value, max_value + margin]
        panel_axes.append(
            build_outcome_axis(run, title, range=x_range, zeroline=True, zerolinecolor=GRAY)
        )
        traces.append(
            go.Scatter(
                x=value,
                y=list(range(len(table))),
                xaxis=f"x{panel_number}",
                mode="markers",
                marker={
                    "size": 11,
                    "color": BLUE,
                    "symbol": np.where(small_mask, "circle-open", "circle"),
                },
                cliponaxis=False,
                error_x=build_error_bars(value, low, high),
                hovertemplate="%{x}<extra></extra>",
            )
        )
    names = [
        f"{name}{' (few)' if is_small else ''}"
        for name, is_small in zip(table.index, small_mask, strict=True)
    ]
    return build_panel_figure(traces, panel_axes, names)


def plot_proxy_scores(column: str, result: ProxyResult) -> go.Figure:
    top_aucs = result.auc_by_column.head(MAX_DISPLAYED_FEATURES)
    bars = go.Bar(
        x=top_aucs - _RANDOM_AUC,
        base=_RANDOM_AUC,
        orientation="h",
        customdata=top_aucs,
        hovertemplate="%{customdata:.2f}<extra></extra>",
    )
    x_axis = build_axis(
        f"ROC AUC for {quote_value(column, 30)} from this input alone (0.5 is chance)",
        range=[0.45, 1],
    )
    return build_figure(
        [bars], x_axis, build_list_axis(list(top_aucs.index)), compute_list_height(len(top_aucs))
    )
