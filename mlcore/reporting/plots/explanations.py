"""Figures of feature importance and partial dependence."""

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from mlcore.analysis.inspection.importance_methods import ImportanceViews
from mlcore.analysis.inspection.partial_dependence import PartialDependence
from mlcore.analysis.inspection.top_features import normalize_importances
from mlcore.data.profiling import MISSING_LABEL, format_value_label
from mlcore.reporting.plots.style import (
    BLUE,
    GRAY,
    HEATMAP_COLOR_SCALE,
    HEATMAP_TEXT_COLOR,
    ORANGE,
    TRANSLUCENT_BLUE,
    Axis,
    build_axis,
    build_category_axis,
    build_figure,
    build_list_axis,
    build_panel_figure,
    build_percent_axis,
    compute_list_height,
)
from mlcore.reporting.text.explanations import IMPORTANCE_METHOD_LABELS
from mlcore.run import Run

MAX_DISPLAYED_FEATURES = 15
_APPROXIMATE_ICE_CURVE_COUNT = 60
_MIN_IMPORTANCE_AXIS_MAX = 0.01  # Keeps the axis range valid if every importance is 0.


def build_outcome_axis(run: Run, title: str, **options: object) -> Axis:
    axis_builder = build_percent_axis if run.task.outcome_is_rate else build_axis
    return axis_builder(title[:1].upper() + title[1:], **options)


def plot_permutation_importance(table: pd.DataFrame, score_drop_label: str) -> go.Figure:
    top_features = table.head(MAX_DISPLAYED_FEATURES)
    repeats = top_features.filter(regex="^repeat_")
    boxes = go.Box(
        x=repeats.to_numpy().ravel(),
        y=np.repeat(np.arange(len(top_features)), repeats.shape[1]),
        orientation="h",
        boxpoints="all",
        pointpos=0,
        jitter=0,
        marker={"size": 4, "color": BLUE},
        width=0.5,
        line={"width": 1.5},
        hoverinfo="x",
        xhoverformat=",.3~r",
    )
    bars = go.Bar(
        x=top_features["mean"],
        orientation="h",
        marker={"color": TRANSLUCENT_BLUE},
        hoverinfo="skip",
    )
    return build_figure(
        [bars, boxes],
        build_axis(
            f"{score_drop_label[0].upper()}{score_drop_label[1:]} when the column is shuffled"
        ),
        build_list_axis(list(top_features["column"])),
        compute_list_height(len(top_features)),
        showlegend=False,
    )


def plot_importance_methods(result: ImportanceViews) -> go.Figure:
    """Plot one panel for each importance method, with shared features and a shared scale."""
    table = normalize_importances(result)
    top_features = table.max(axis=1).nlargest(MAX_DISPLAYED_FEATURES).index
    table = table.loc[top_features].sort_values("permutation", ascending=False)
    traces = [
        go.Bar(
            x=fractions,
            orientation="h",
            xaxis=f"x{panel_number}",
            hovertemplate="%{x:.1%}<extra></extra>",
        )
        for panel_number, (_, fractions) in enumerate(table.items(), start=1)
    ]
    x_range = [0, max(table.max().max(), _MIN_IMPORTANCE_AXIS_MAX)]
    panel_axes = [
        build_percent_axis(IMPORTANCE_METHOD_LABELS[method], side="top", range=x_range)
        for method in table
    ]
    return build_panel_figure(traces, panel_axes, list(table.index))


def plot_pair_dependence(run: Run, table: pd.DataFrame) -> go.Figure:
    heatmap = go.Heatmap(
        z=table.to_numpy(),
        text=table.map(run.task.format_outcome).to_numpy(),
        texttemplate="%{text}",
        textfont={"color": HEATMAP_TEXT_COLOR},
        colorscale=HEATMAP_COLOR_SCALE,
        showscale=False,
        xgap=1,
        ygap=1,
        hovertemplate="%{text}<extra></extra>",
    )
    x_axis, y_axis = (
        build_category_axis(map(format_value_label, grid_values), grid_values.name)
        for grid_values in (table.columns, table.index)
    )
    if run.prepared_data.table.feature_types[table.index.name] == "categorical":
        y_axis["autorange"] = "reversed"  # The most frequent category goes on top.
    return build_figure([heatmap], x_axis, y_axis, 120 + 36 * max(len(table), 4))


def plot_partial_dependence(run: Run, result: PartialDependence) -> go.Figure:
    """Plot the PDP and ICE curves above the column's histogram.

    Missing values have a separate panel on the right.
    """
    values = result.average.index
    is_present = np.asarray(values.notna())
    row_step = max(1, len(result.individual) // _APPROXIMATE_ICE_CURVE_COUNT)
    ice_curves = result.individual.iloc[::row_step].to_numpy()
    if result.column_type == "categorical":
        x_values = np.arange(is_present.sum())
        x_axis = build_category_axis(map(format_value_label, values[is_present]), result.column)
    else:
        x_values = values[is_present].astype(object).to_numpy()
        x_axis = build_axis(result.column)
    # One NaN-separated trace renders much faster than one trace per row.
    ice_values = np.column_stack(
        [ice_curves[:, is_present], np.full(len(ice_curves), np.nan)]
    ).ravel()
    ice_style = {"line": {"color": TRANSLUCENT_BLUE, "width": 1}, "hoverinfo": "skip"}
    average_style = {"line": {"color": ORANGE, "width": 3.5}, "marker": {"size": 9}}
    histogram_style = {
        "marker": {"color": GRAY, "opacity": 0.55},
        "yaxis": "y2",
        "name": "Share of rows",
    }
    traces = [
        go.Scatter(
            x=[*x_values, None] * len(ice_curves),
            y=ice_values,
            mode="lines",
            name="Single rows",
            **ice_style,
        ),
        go.Scatter(
            x=x_values,
            y=result.average[is_present],
            mode="markers" if result.column_type == "categorical" else "lines+markers",
            name="Average",
            **average_style,
        ),
        go.Bar(x=x_values, y=result.row_fractions[is_present], **histogram_style),
    ]
    layout = {"yaxis2": {"domain": [0, 0.13], "visible": False, "tickformat": ".0%"}}
    if not is_present.all():
        missing_panel_options = {"xaxis": "x2", "showlegend": False}
        point_style = {
            "mode": "markers",
            "marker": {"color": TRANSLUCENT_BLUE},
            "hoverinfo": "skip",
        }
        traces += [
            go.Scatter(
                x=[0] * len(ice_curves), y=ice_curves[:, -1], **point_style, **missing_panel_options
            ),
            go.Scatter(
                x=[0],
                y=result.average[~is_present],
                name="Average",
                **average_style,
                **missing_panel_options,
            ),
            go.Bar(
                x=[0],
                y=result.row_fractions[~is_present],
                width=0.4,
                **histogram_style,
                **missing_panel_options,
            ),
        ]
        x_axis["domain"] = [0, 0.88]
        layout["xaxis2"] = build_category_axis(
            [MISSING_LABEL], domain=[0.91, 1], anchor="y2", range=[-1, 1]
        )
    y_axis = build_outcome_axis(run, result.output_description, domain=[0.17, 1])
    return build_figure(traces, x_axis | {"anchor": "y2"}, y_axis, 440, **layout)
