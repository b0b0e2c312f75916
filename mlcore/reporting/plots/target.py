"""Figures of the target before training."""

import pandas as pd
import plotly.graph_objects as go

from mlcore.reporting.plots.style import (
    build_axis,
    build_category_axis,
    build_figure,
    build_percent_axis,
)
from mlcore.runtime.formatting import format_percent, quote_value
from mlcore.tasks.base import Task
from mlcore.utils.escaping import escape_chart_text

TARGET_FIGURE_HEIGHT = 320
_MAX_WIDELY_SPACED_BARS = 8


def plot_target_distribution(task: Task, counts: pd.Series) -> go.Figure:
    bar_options = {"hovertemplate": "%{y:,} rows<extra></extra>", "y": counts.to_numpy()}
    if pd.api.types.is_numeric_dtype(counts.index):
        bars = go.Bar(x=counts.index, **bar_options)
        x_axis = build_axis(task.target)
    else:
        percentages = [format_percent(fraction) for fraction in counts / counts.sum()]
        bars = go.Bar(text=percentages, **bar_options)
        x_axis = build_category_axis(counts.index, task.target)
    return build_figure(
        [bars],
        x_axis,
        build_axis("Rows"),
        TARGET_FIGURE_HEIGHT,
        bargap=0.08 if len(counts) > _MAX_WIDELY_SPACED_BARS else 0.4,
    )


def plot_target_by_feature(task: Task, column: str, table: pd.DataFrame) -> go.Figure:
    groups, row_counts = (table.index.get_level_values(level) for level in ("group", "rows"))
    bars = [
        go.Bar(
            x=values.to_numpy(),
            orientation="h",
            name=escape_chart_text(name, 20),
            customdata=row_counts,
            hovertemplate="%{x} in %{customdata:,} rows",
        )
        for name, values in table.items()
    ]
    if task.outcome_is_rate:
        is_single_series = len(bars) == 1
        x_axis = build_percent_axis(
            f"Share that is {quote_value(table.columns[0])}" if is_single_series else "Share"
        )
    else:
        x_axis = build_axis(f"Mean {task.target}")
    y_axis = build_category_axis(groups, column, range=[len(groups) - 0.5, -0.5])
    return build_figure(
        bars,
        x_axis,
        y_axis,
        TARGET_FIGURE_HEIGHT,
        barmode="stack",
        legend_traceorder="normal",
        bargap=0.3,
    )
