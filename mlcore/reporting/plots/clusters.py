"""Figures of the k-means clusters."""

import plotly.graph_objects as go

from mlcore.analysis.cluster_profile import ClusterProfile, ClusterProjection
from mlcore.reporting.plots.style import (
    build_axis,
    build_category_axis,
    build_figure,
    build_list_axis,
    get_marker_symbol,
)
from mlcore.utils.escaping import escape_chart_text

MAX_PROFILE_FEATURES = 15
_MAX_ANNOTATED_COLUMNS = 13
_MAX_COLORED_DIFFERENCE = 1.5  # The standardized difference at which the color saturates.


def plot_cluster_profile(result: ClusterProfile) -> go.Figure:
    """Plot each cluster's typical values in original units, colored by contrast with all rows."""
    typical_values = result.typical_values.head(MAX_PROFILE_FEATURES)
    heatmap = go.Heatmap(
        z=result.standardized_differences.head(MAX_PROFILE_FEATURES).assign(all=0).to_numpy(),
        text=typical_values.map(lambda text: escape_chart_text(text, 20)).to_numpy(),
        texttemplate="%{text}" if typical_values.shape[1] <= _MAX_ANNOTATED_COLUMNS else None,
        colorscale=[[0, "#F0B64D"], [0.5, "#F3F5F8"], [1, "#6FAEDF"]],
        textfont={"color": "#1C2430"},
        zmin=-_MAX_COLORED_DIFFERENCE,
        zmax=_MAX_COLORED_DIFFERENCE,
        showscale=False,
        xgap=2,
        ygap=2,
        hovertemplate="%{text}<extra></extra>",
    )
    names = [f"Group {cluster} ({fraction:.0%})" for cluster, fraction in result.sizes.items()]
    return build_figure(
        [heatmap],
        build_category_axis([*names, "All rows"], side="top"),
        build_list_axis(list(typical_values.index)),
        50 + 34 * len(typical_values),
    )


def plot_cluster_map(result: ClusterProjection) -> go.Figure:
    traces = [
        go.Scatter(
            x=points["x"],
            y=points["y"],
            mode="markers",
            name=f"Group {cluster}",
            marker={
                "size": 6,
                "opacity": 0.6,
                "symbol": get_marker_symbol(cluster),
            },
            hoverinfo="name",
        )
        for cluster, points in result.points.groupby("cluster")
    ]
    axis_options = {"showticklabels": False, "showgrid": False}
    return build_figure(
        traces,
        build_axis("Widest direction", **axis_options),
        build_axis("Next widest", **axis_options),
        400,
    )
