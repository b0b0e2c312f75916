"""Figures of the data split, the hyperparameter search and the preprocessing comparison."""

import pandas as pd
import plotly.graph_objects as go

from mlcore.analysis.leakage_audit.split_layout import SPLIT_ROLE_LABELS, build_split_layout
from mlcore.reporting.plots.performance import build_metric_axis
from mlcore.reporting.plots.style import (
    GRID_COLOR,
    ORANGE,
    build_axis,
    build_figure,
    build_list_axis,
    get_marker_symbol,
)
from mlcore.reporting.text.score_tables import get_preprocessing_label
from mlcore.run import PreparedData, Run, TrialStatus

_PARTITION_COLORS = (GRID_COLOR, "#9CC3E4", "#1F6CAB", ORANGE)
_OPTION_SPACING = 0.16  # On the y-axis, where models are 1 apart.


def plot_split(prepared_data: PreparedData) -> go.Figure:
    layout = build_split_layout(prepared_data)
    color_scale = [
        [edge / len(_PARTITION_COLORS), color]
        for index, color in enumerate(_PARTITION_COLORS)
        for edge in (index, index + 1)
    ]
    heatmap = go.Heatmap(
        z=layout.to_numpy(),
        colorscale=color_scale,
        zmin=-0.5,
        zmax=len(_PARTITION_COLORS) - 0.5,
        showscale=False,
        ygap=4,
        hoverinfo="skip",
    )
    legend_traces = [
        go.Scatter(
            x=[None],
            y=[None],
            mode="markers",
            name=name,
            marker={"color": color, "symbol": "square", "size": 12},
        )
        for partition, (name, color) in enumerate(
            zip(SPLIT_ROLE_LABELS, _PARTITION_COLORS, strict=True)
        )
        if (layout == partition).any().any()
    ]
    order_column = prepared_data.plan.time or prepared_data.plan.group
    order_text = f"in order of {order_column}" if order_column else "in the table's order"
    x_axis = build_axis(
        f"{layout.shape[1]} of the rows, {order_text}", showticklabels=False, showgrid=False
    )
    return build_figure(
        [heatmap, *legend_traces],
        x_axis,
        build_list_axis(list(layout.index)),
        90 + 26 * len(layout),
    )


def plot_search_trials(run: Run) -> go.Figure:
    table = pd.DataFrame(
        [
            (number, trial.label, trial.mean, trial.status == TrialStatus.DONE)
            for number, trial in enumerate(run.model_selection.trials, start=1)
        ],
        columns=["trial", "model", "score", "done"],
    )
    traces = [
        go.Scatter(
            x=trials["trial"],
            y=trials["score"],
            mode="markers",
            name=model,
            marker={
                "size": 8,
                "symbol": [
                    "circle" if is_complete else "x-thin-open" for is_complete in trials["done"]
                ],
            },
        )
        for model, trials in table.dropna().groupby("model", sort=False)
    ]
    return build_figure(
        traces,
        build_axis("Trial (a cross was stopped early)"),
        build_metric_axis(run),
        showlegend=True,
    )


def plot_preprocessing_comparison(run: Run, table: pd.DataFrame) -> go.Figure:
    """Plot the scores of one preprocessing step's options, with one row for each model."""
    models = list(table["model"].unique())
    options = table.groupby("option", sort=False)
    traces = [
        go.Scatter(
            x=scores["mean"],
            y=scores["model"].map(models.index)
            + _OPTION_SPACING * (index - (len(options) - 1) / 2),
            mode="markers",
            name=get_preprocessing_label(option).capitalize(),
            marker={"size": 9, "symbol": get_marker_symbol(index)},
            hovertemplate="%{x:,.4~r}",
        )
        for index, (option, scores) in enumerate(options)
    ]
    return build_figure(
        traces, build_metric_axis(run), build_list_axis(models), 130 + 52 * len(models)
    )
