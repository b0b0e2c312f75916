"""Figures of model performance."""

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from mlcore.analysis.learning_curve import LearningCurve
from mlcore.analysis.performance import compute_residual_table, compute_roc_and_pr_curves
from mlcore.reporting.plots.style import (
    BLUE,
    DASHED_LINE,
    HEATMAP_COLOR_SCALE,
    HEATMAP_TEXT_COLOR,
    ORANGE,
    PALETTE,
    Axis,
    build_axis,
    build_category_axis,
    build_error_bars,
    build_figure,
    build_list_axis,
    build_percent_axis,
)
from mlcore.run import Run, TrialStatus
from mlcore.utils.escaping import escape_chart_text

_MAX_LEADERBOARD_TRIALS = 12
_MAX_ANNOTATED_CLASSES = 15


def build_metric_axis(run: Run) -> Axis:
    metric = run.task.metrics[run.prepared_data.selection_metric]
    return build_axis(f"{metric.label} ({metric.direction})")


def plot_leaderboard(run: Run) -> go.Figure:
    completed_trials = [trial for trial in run.leaderboard if trial.status == TrialStatus.DONE]
    completed_trials = completed_trials[:_MAX_LEADERBOARD_TRIALS]
    y_positions = list(range(len(completed_trials)))
    scatter_options = {"mode": "markers", "hovertemplate": "%{x:,.4~r}"}
    traces = [
        go.Scatter(
            x=[score for trial in completed_trials for score in trial.scores],
            y=[index for index, trial in enumerate(completed_trials) for _ in trial.scores],
            name="One fold",
            marker={"color": BLUE, "opacity": 0.35, "size": 8},
            **scatter_options,
        ),
        go.Scatter(
            x=[trial.mean for trial in completed_trials],
            y=y_positions,
            name="Mean of the folds",
            marker={"color": BLUE, "size": 14, "symbol": "diamond"},
            **scatter_options,
        ),
        go.Scatter(
            x=[trial.training_mean for trial in completed_trials],
            y=y_positions,
            name="On its own training rows",
            marker={
                "color": ORANGE,
                "size": 11,
                "symbol": "square-open",
                "line": {"width": 2},
            },
            **scatter_options,
        ),
    ]
    y_axis = build_list_axis([trial.label for trial in completed_trials])
    return build_figure(traces, build_metric_axis(run), y_axis, 130 + 40 * len(completed_trials))


def plot_confusion_matrix(counts: pd.DataFrame) -> go.Figure:
    row_fractions = counts.div(counts.sum(axis=1), axis=0).fillna(0)
    # With a gap of 0, Plotly renders one pixel per cell.
    cell_gap = 2 if len(counts) <= _MAX_ANNOTATED_CLASSES else 0
    heatmap = go.Heatmap(
        z=row_fractions.to_numpy(),
        text=counts.map("{:,.0f}".format).to_numpy(),
        texttemplate="%{text}" if cell_gap else None,
        textfont={"size": 18 if len(counts) < 5 else 12, "color": HEATMAP_TEXT_COLOR},
        colorscale=HEATMAP_COLOR_SCALE,
        zmin=0,
        zmax=1,
        showscale=False,
        xgap=cell_gap,
        ygap=cell_gap,
        hovertemplate="%{text} rows, %{z:.0%} of the actual class<extra></extra>",
    )
    return build_figure(
        [heatmap],
        build_category_axis(counts.columns, "Predicted"),
        build_category_axis(counts.index, "Actual", autorange="reversed"),
        min(max(320, 120 + 40 * len(counts)), 720),
    )


def _build_class_curves(
    run: Run, x_column: str, y_column: str, line_shape: str
) -> list[go.Scatter]:
    points_by_class = compute_roc_and_pr_curves(run).groupby("class", sort=False)
    return [
        go.Scatter(
            x=points[x_column],
            y=points[y_column],
            name=escape_chart_text(name, 20),
            mode="lines",
            line={"shape": line_shape, "dash": "solid" if index < len(PALETTE) else "dot"},
        )
        for index, (name, points) in enumerate(points_by_class)
    ]


def _build_baseline_trace(y: list[float]) -> go.Scatter:
    return go.Scatter(x=[0, 1], y=y, name="Guessing", mode="lines", line=DASHED_LINE)


def plot_roc_curve(run: Run) -> go.Figure:
    return build_figure(
        [*_build_class_curves(run, "fpr", "recall", "linear"), _build_baseline_trace([0, 1])],
        build_percent_axis("Others flagged by mistake", range=[-0.01, 1]),
        build_percent_axis("Class found (recall)", range=[0, 1.02]),
    )


def plot_precision_recall_curve(run: Run) -> go.Figure:
    traces = _build_class_curves(run, "recall", "precision", "vh")
    if len(traces) == 1:
        base_rate = traces[0].y[-1]  # The precision when every row is flagged.
        traces.append(_build_baseline_trace([base_rate, base_rate]))
    return build_figure(
        traces,
        build_percent_axis("Class found (recall)", range=[0, 1.01]),
        build_percent_axis("Flags that are right (precision)", range=[0, 1.02]),
    )


def _build_scatter(x: np.ndarray, y: np.ndarray) -> go.Scatter:
    marker = {"color": BLUE, "opacity": 0.45, "size": 6}
    return go.Scatter(x=x, y=y, mode="markers", name="A row", marker=marker)


def plot_predicted_vs_actual(run: Run) -> go.Figure:
    residual_table = compute_residual_table(run)
    target = run.task.target
    bounds = [residual_table["actual"].min(), residual_table["actual"].max()]
    identity_line = go.Scatter(x=bounds, y=bounds, mode="lines", name="Perfect", line=DASHED_LINE)
    scatter = _build_scatter(residual_table["actual"], residual_table["predicted"])
    return build_figure(
        [scatter, identity_line], build_axis(f"Actual {target}"), build_axis(f"Predicted {target}")
    )


def plot_residuals(run: Run) -> go.Figure:
    residual_table = compute_residual_table(run)
    bounds = [residual_table["predicted"].min(), residual_table["predicted"].max()]
    zero_line = go.Scatter(x=bounds, y=[0, 0], mode="lines", name="No error", line=DASHED_LINE)
    scatter = _build_scatter(residual_table["predicted"], residual_table["residual"])
    return build_figure(
        [scatter, zero_line],
        build_axis(f"Predicted {run.task.target}"),
        build_axis("Actual minus predicted"),
    )


def plot_learning_curve(run: Run, curve: LearningCurve) -> go.Figure:
    points = curve.points
    mean = points["validation"]
    std = points["spread"]
    line_options = {
        "x": points["rows"],
        "mode": "lines+markers",
        "hovertemplate": "%{y:,.4~r} with %{x:,} rows",
    }
    traces = [
        go.Scatter(
            y=mean,
            error_y=build_error_bars(mean, mean - std, mean + std),
            name="On unseen rows, with the spread over folds",
            **line_options,
        ),
        go.Scatter(
            y=points["training"],
            name="On its own training rows",
            line={"dash": "dot"},
            **line_options,
        ),
    ]
    return build_figure(
        traces, build_axis("Rows learned from", rangemode="tozero"), build_metric_axis(run)
    )
