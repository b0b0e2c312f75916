"""Figures of thresholds, budgets, calibration and prediction intervals."""

import pandas as pd
import plotly.graph_objects as go

from mlcore.analysis.decision_curves import (
    compute_calibration_curve,
    downsample_curve,
    sample_prediction_intervals,
)
from mlcore.reporting.plots.style import (
    BLUE,
    DASHED_LINE,
    GRAY,
    GREEN,
    ORANGE,
    Axis,
    build_axis,
    build_error_bars,
    build_figure,
    build_percent_axis,
)
from mlcore.run import Run
from mlcore.runtime.formatting import quote_value
from mlcore.tasks.ranking import Ranking
from mlcore.tasks.threshold_selection import Decision
from mlcore.utils.escaping import escape_chart_text


def _build_vertical_line(x: float) -> list[dict[str, object]]:
    line = {"color": ORANGE, "width": 2}
    return [{"type": "line", "x0": x, "x1": x, "y0": 0, "y1": 1, "yref": "paper", "line": line}]


def plot_threshold_tradeoff(table: pd.DataFrame, threshold: float) -> go.Figure:
    table = downsample_curve(table)
    flagged_counts = table["tp"] + table["fp"]
    lines = {
        "Flags that are right": (table["tp"] / flagged_counts, BLUE),
        "Class found": (table["tp"] / (table["tp"] + table["fn"]), GREEN),
        "Rows flagged": (flagged_counts / flagged_counts.max(), GRAY),
    }
    traces = [
        go.Scatter(x=table["threshold"], y=y, name=name, mode="lines", line={"color": color})
        for name, (y, color) in lines.items()
    ]
    x_axis = build_axis("Threshold", range=[0, 1])
    return build_figure(
        traces,
        x_axis,
        build_percent_axis("", range=[0, 1.02]),
        320,
        shapes=_build_vertical_line(threshold),
    )


def plot_threshold_profit(
    table: pd.DataFrame, decision: Decision, policy_counts: pd.DataFrame
) -> go.Figure:
    table = downsample_curve(table)
    _, all_positive_profit, all_negative_profit = decision.compute_profit(policy_counts)
    baseline_options = {"x": [0, 1], "mode": "lines"}
    traces = [
        go.Scatter(
            x=table["threshold"],
            y=decision.compute_profit(table),
            name="With the model",
            mode="lines",
        ),
        go.Scatter(
            y=[all_positive_profit] * 2,
            name="Act on everyone",
            line=DASHED_LINE,
            **baseline_options,
        ),
        go.Scatter(
            y=[all_negative_profit] * 2,
            name="On no one",
            line=DASHED_LINE | {"dash": "dot"},
            **baseline_options,
        ),
    ]
    x_axis = build_axis("Threshold", range=[0, 1])
    return build_figure(
        traces, x_axis, build_axis("Profit"), 320, shapes=_build_vertical_line(decision.threshold)
    )


def _plot_budget_curves(task: Ranking, table: pd.DataFrame, y_axis: Axis) -> go.Figure:
    line_styles = {
        "model": ("The model", {"color": BLUE, "width": 3}),
        "heuristic": (f"Sorting by {escape_chart_text(task.heuristic, 24)}", {"color": GREEN}),
        "random": ("A random order", DASHED_LINE),
        "ceiling": ("The ceiling", DASHED_LINE | {"dash": "dot"}),
    }
    traces = [
        go.Scatter(
            x=table.index,
            y=curve,
            mode="lines",
            name=line_styles[name][0],
            line=line_styles[name][1],
        )
        for name, curve in table.items()
    ]
    x_axis = build_axis(f"Rows acted on, of {task.population:,}")
    y_axis |= {"rangemode": "tozero", "hoverformat": ",.0f"}
    return build_figure(
        traces, x_axis, y_axis, shapes=_build_vertical_line(task.top_k), hovermode="x unified"
    )


def plot_cumulative_gains(task: Ranking, table: pd.DataFrame) -> go.Figure:
    return _plot_budget_curves(
        task, table, build_axis(f"Rows found with {quote_value(task.positive_name)}")
    )


def plot_campaign_profit(task: Ranking, gain_curves: pd.DataFrame) -> go.Figure:
    policy_hits = gain_curves.drop(columns="ceiling", errors="ignore")
    profits = task.economics.compute_profit(gain_curves.index.to_numpy()[:, None], policy_hits)
    return _plot_budget_curves(task, profits, build_axis("Profit"))


def plot_calibration_curve(run: Run) -> go.Figure:
    bins = compute_calibration_curve(run)
    error_bars = build_error_bars(bins["happened"], bins["happened_low"], bins["happened_high"])
    traces = [
        go.Scatter(
            x=bins["said"],
            y=bins["happened"],
            error_y=error_bars,
            name="Rows with like probabilities",
        ),
        go.Scatter(x=[0, 1], y=[0, 1], mode="lines", name="Perfect", line=DASHED_LINE),
    ]
    probability_label = (
        run.task.describe_outcome(None)
        if len(run.task.audited_labels) == 1
        else "probability of the predicted class"
    )
    return build_figure(
        traces,
        build_percent_axis(f"Stated {probability_label}", range=[-0.01, 1.01]),
        build_percent_axis("How often it was so", range=[-0.02, 1.02]),
    )


def _build_actual_trace(intervals: pd.DataFrame, name: str, **marker: object) -> go.Scatter:
    return go.Scatter(
        x=intervals.index, y=intervals["actual"], mode="markers", name=name, marker=marker
    )


def plot_prediction_intervals(run: Run) -> go.Figure:
    intervals = sample_prediction_intervals(run)
    is_covered = intervals["actual"].between(intervals["low"], intervals["high"])
    bar_options = {"marker": {"color": "rgba(42, 127, 193, 0.3)"}, "hoverinfo": "skip"}
    traces = [
        go.Bar(
            y=intervals["high"] - intervals["low"],
            base=intervals["low"],
            name="Interval",
            **bar_options,
        ),
        _build_actual_trace(intervals[is_covered], "Actual, inside", color=BLUE, size=5),
        _build_actual_trace(
            intervals[~is_covered], "Actual, outside", color=ORANGE, size=8, symbol="x"
        ),
    ]
    x_axis = build_axis(
        f"{len(intervals)} held-out rows, in order of prediction", showticklabels=False
    )
    return build_figure(traces, x_axis, build_axis(run.task.target))
