"""Figures of SHAP values."""

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from mlcore.analysis.inspection.row_explanations import RowExplanation
from mlcore.analysis.inspection.shapley import ShapleyValues
from mlcore.data.profiling import format_value_label, to_float_array
from mlcore.reporting.plots.explanations import build_outcome_axis
from mlcore.reporting.plots.style import (
    BLUE,
    GRAY,
    GREEN,
    ORANGE,
    build_figure,
    build_list_axis,
    compute_list_height,
)
from mlcore.run import Run
from mlcore.utils.escaping import escape_chart_text

MAX_BEESWARM_FEATURES = 12
MAX_WATERFALL_FEATURES = 8
_BEESWARM_BIN_COUNT = 90
_MIN_BIN_WIDTH = 1e-12
# Vertical distances in the beeswarm plot, where features are 1 apart.
_MAX_POINT_SPACING = 0.07
_MAX_POINT_OFFSET = 0.38
_WATERFALL_MARGIN_FRACTION = 0.16
_MIN_WATERFALL_RANGE = 1e-9


def _compute_swarm_offsets(values: np.ndarray, bin_width: float) -> np.ndarray:
    """Return vertical offsets that stack the `values` of each bin on alternating sides of zero."""
    index_in_bin = pd.Series(values).groupby(np.round(values / bin_width)).cumcount().to_numpy()
    offsets = np.ceil(index_in_bin / 2) * np.where(index_in_bin % 2, 1, -1)
    return offsets * min(_MAX_POINT_SPACING, _MAX_POINT_OFFSET / max(np.abs(offsets).max(), 1))


def _compute_color_levels(values: pd.Series) -> np.ndarray:
    """Return the dense ranks of `values`, scaled to [0, 1].

    With dense ranks, zero is low even in a column that is mostly zero.
    """
    ranks = pd.Series(to_float_array(values)).rank(method="dense").to_numpy() - 1
    return ranks / max(values.nunique() - 1, 1)


def plot_shap_beeswarm(run: Run, result: ShapleyValues, label: object) -> go.Figure:
    table = result.to_label_frame(run.task.get_audited_label_index(label))
    columns = table.abs().mean().nlargest(MAX_BEESWARM_FEATURES).index
    bin_width = max(np.ptp(table.to_numpy()) / _BEESWARM_BIN_COUNT, _MIN_BIN_WIDTH)
    point_tables = []
    for index, name in enumerate(columns):
        values = result.inputs[name]
        is_ordered = run.prepared_data.table.feature_types[name] != "categorical"
        level = _compute_color_levels(values) if is_ordered else np.nan
        text = [
            f"{escape_chart_text(name)}: {escape_chart_text(format_value_label(value))}"
            for value in values.astype(object)
        ]
        y = index + _compute_swarm_offsets(table[name].to_numpy(), bin_width)
        point_tables.append(
            pd.DataFrame({"x": table[name].to_numpy(), "y": y, "level": level, "text": text})
        )
    points = pd.concat(point_tables)
    color_scale = {
        "colorscale": [[0, BLUE], [0.5, "#B9BEC6"], [1, ORANGE]],
        "colorbar": {
            "tickvals": [0, 1],
            "ticktext": ["Low value", "High value"],
            "thickness": 10,
            "len": 0.6,
        },
        "cmin": 0,
        "cmax": 1,
    }
    traces = [
        go.Scatter(
            x=subset["x"],
            y=subset["y"],
            text=subset["text"],
            mode="markers",
            marker={"size": 6, "opacity": 0.85}
            | ({"color": subset["level"], **color_scale} if has_level else {"color": GREEN}),
            name="A category or a gap: point at it to read it",
            showlegend=not has_level,
            hovertemplate="%{text}<br>%{x}<extra></extra>",
        )
        for has_level, subset in points.groupby(points["level"].notna())
    ]
    x_axis = build_outcome_axis(
        run, f"effect on the {run.task.describe_outcome(label)}", zeroline=True, zerolinecolor=GRAY
    )
    return build_figure(traces, x_axis, build_list_axis(list(columns)), 120 + 42 * len(columns))


def plot_shap_waterfall(run: Run, explanation: RowExplanation) -> go.Figure:
    contributions = explanation.shapley_values
    # A bar for the other features is useful only if it merges at least two.
    has_merged_bar = len(contributions) > MAX_WATERFALL_FEATURES + 1
    feature_count = MAX_WATERFALL_FEATURES if has_merged_bar else len(contributions)
    names = [
        f"{name} = {format_value_label(explanation.input_values[name])}"
        for name in contributions.index[:feature_count]
    ]
    steps = contributions.to_numpy()[:feature_count]
    if has_merged_bar:
        other_contributions = contributions.iloc[feature_count:]
        names.append(f"{len(other_contributions):,} other columns")
        steps = np.append(steps, other_contributions.sum())
    cumulative_values = explanation.base + np.r_[0, steps.cumsum()]
    bars = go.Bar(
        x=steps,
        base=cumulative_values[:-1],
        y=np.arange(len(steps)) + 1,
        orientation="h",
        marker={"color": np.where(steps > 0, ORANGE, BLUE)},
        text=[run.task.format_outcome_change(step, signed=True) for step in steps],
        textposition="outside",
        cliponaxis=False,
        hoverinfo="skip",
    )
    endpoint_markers = go.Scatter(
        x=cumulative_values[[0, -1]],
        y=[0, len(steps) + 1],
        mode="markers+text",
        text=[run.task.format_outcome(value) for value in cumulative_values[[0, -1]]],
        textposition="middle right",
        marker={"color": GRAY, "size": 12, "symbol": "diamond"},
        cliponaxis=False,
        hoverinfo="skip",
    )
    margin = _WATERFALL_MARGIN_FRACTION * max(np.ptp(cumulative_values), _MIN_WATERFALL_RANGE)
    x_axis = build_outcome_axis(
        run,
        explanation.output_description,
        range=[cumulative_values.min() - margin, cumulative_values.max() + margin],
    )
    labels = ["On average", *names, "This row"]
    return build_figure(
        [bars, endpoint_markers],
        x_axis,
        build_list_axis(labels),
        compute_list_height(len(labels)),
        showlegend=False,
    )
