"""The task-specific tabs of the Performance page."""

from collections.abc import Iterator
from typing import Any

import streamlit as st

from mlcore.analysis.cluster_profile import cluster_map, cluster_profile
from mlcore.analysis.decision_curves import compute_cumulative_gains, ordered_list
from mlcore.analysis.performance import MAX_RESIDUAL_ROWS, compute_confusion_matrix
from mlcore.reporting.plots.clusters import plot_cluster_map, plot_cluster_profile
from mlcore.reporting.plots.decisions import (
    plot_calibration_curve,
    plot_cumulative_gains,
    plot_prediction_intervals,
)
from mlcore.reporting.plots.performance import (
    plot_confusion_matrix,
    plot_precision_recall_curve,
    plot_predicted_vs_actual,
    plot_residuals,
    plot_roc_curve,
)
from mlcore.reporting.text.decisions import (
    CLUSTERING_CAVEAT,
    build_cluster_stability_table,
    describe_budget_hits,
    describe_calibration,
    describe_cluster_stability,
    describe_interval_coverage,
    describe_threshold,
)
from mlcore.reporting.text.score_tables import build_class_metrics_table
from mlcore.run import Run
from mlcore.runtime.formatting import format_percent
from mlcore.runtime.writers import serialize_csv
from mlcore.tasks.classification import Binary
from mlcore.tasks.ranking import Ranking
from pages.components.download_button import render_download_button
from pages.components.elements import (
    render_chart,
    render_lazy_expander,
    render_lead,
    render_note,
    render_section_heading,
    render_table,
)
from pages.components.navigation import PREDICT_PAGE, render_page_link
from pages.state.session import get_workspace

MAX_RANKED_PREVIEW_ROWS = 200


def _render_section_columns(*sections: tuple[str, str | None]) -> Iterator[Any]:
    for container, (title, help_text) in zip(
        st.columns(len(sections), gap="large"), sections, strict=True
    ):
        with container:
            render_section_heading(title, help_text)
        yield container


def render_confusion_matrix_tab(run: Run) -> None:
    metric_definitions = " ".join(
        f"{metric.label}: {metric.description}"
        for metric in map(run.task.metrics.__getitem__, ("precision", "recall"))
    )
    left, right = _render_section_columns(
        ("Right and wrong", "The confusion matrix. Colour is the share of each row."),
        ("By class", metric_definitions),
    )
    with left:
        render_chart(plot_confusion_matrix(compute_confusion_matrix(run)), "Confusion matrix")
    with right:
        render_table(build_class_metrics_table(run))
        if isinstance(run.task, Binary):
            render_note(describe_threshold(run.task))


def render_roc_pr_tab(run: Run) -> None:
    left, right = _render_section_columns(
        ("ROC curve", "Every possible threshold. Nearer the top left is better."),
        ("Precision and recall", "Finding more of a class makes more flags wrong."),
    )
    with left:
        render_chart(plot_roc_curve(run), "ROC curve")
    with right:
        render_chart(plot_precision_recall_curve(run), "Precision-recall curve")


def render_calibration_tab(run: Run) -> None:
    render_section_heading(
        "Can the probabilities be believed?", "The calibration curve, with 95% intervals."
    )
    render_note(describe_calibration(run))
    render_chart(plot_calibration_curve(run), "Calibration curve")


def render_regression_tab(run: Run) -> None:
    left, right = _render_section_columns(
        ("Predicted against actual", None),
        ("Errors", "A pattern here is something that the model has missed."),
    )
    with left:
        render_chart(plot_predicted_vs_actual(run), "Predicted against actual")
    with right:
        render_chart(plot_residuals(run), "Residuals")
    if run.score.rows > MAX_RESIDUAL_ROWS:
        render_note(
            f"The charts show a random {MAX_RESIDUAL_ROWS:,} of the {run.score.rows:,} rows."
        )
    render_section_heading(
        "How far off can one prediction be?", "Conformal intervals, wider where errors were larger."
    )
    render_lead(describe_interval_coverage(run))
    if run.has_holdout:
        render_lazy_expander(
            "Some rows with their intervals",
            lambda: render_chart(plot_prediction_intervals(run), "Prediction intervals"),
        )


def render_ranking_tab(run: Run) -> None:
    assert isinstance(run.task, Ranking)
    gain_curves = compute_cumulative_gains(run.task, *run.scored_results)
    render_lead(describe_budget_hits(run.task, gain_curves))
    if get_workspace().batch_scoring.is_campaign_file:
        render_note("This is the model's test. The figures for your own list are on the Summary.")
    render_chart(plot_cumulative_gains(run.task, gain_curves), "Gains curve")
    render_section_heading("The rows it was tested on")
    render_note(f"The {run.score.rows:,} {run.scored_on}, first to last, with what came of them.")
    render_page_link(PREDICT_PAGE, "Get the list to act on")
    ranked_rows = ordered_list(run)
    column_order = list(dict.fromkeys(["rank", "score", *ranked_rows.columns]))
    st.dataframe(
        ranked_rows.head(MAX_RANKED_PREVIEW_ROWS),
        hide_index=True,
        column_order=column_order,
        height=280,
        placeholder="",
    )
    render_download_button(
        "Download these test rows", "test_rows.csv", lambda: serialize_csv(ranked_rows)
    )


def render_clusters_tab(run: Run) -> None:
    profile = cluster_profile(run)
    projection = cluster_map(run)
    render_section_heading(
        "What each group is like",
        "Means of the training rows. Blue is above all rows, and orange below.",
    )
    render_chart(plot_cluster_profile(profile), "Profile of each group")
    render_note(CLUSTERING_CAVEAT)
    left, right = _render_section_columns(
        ("Map", "The two directions in which the scaled rows spread most (principal components)."),
        ("How firm they are", "The adjusted Rand index, and each group's Jaccard overlap."),
    )
    with left:
        render_chart(plot_cluster_map(projection), "Map of the groups")
        render_note(
            f"The map keeps {format_percent(projection.explained_variance_fraction)} of the "
            "spread, so groups may overlap only here."
        )
    with right:
        render_lead(describe_cluster_stability(run))
        render_table(build_cluster_stability_table(run, profile.sizes))
