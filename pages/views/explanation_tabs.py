"""The tabs of the Explain page."""

import pandas as pd
import streamlit as st

from mlcore.analysis.column_values import count_categories
from mlcore.analysis.inspection.derived_results import (
    compute_odds_ratios_per_std,
    get_predicted_label,
    mask_extreme_odds_ratios,
    select_important_feature_groups,
)
from mlcore.analysis.inspection.importance_methods import (
    ImportanceViews,
    coefficients,
    importance_views,
)
from mlcore.analysis.inspection.partial_dependence import dependence, interactions, pair_dependence
from mlcore.analysis.inspection.permutation_importance import importance, sample_importance_rows
from mlcore.analysis.inspection.row_explanations import (
    RowSelection,
    explain_table_rows,
    find_notable_rows,
)
from mlcore.analysis.inspection.shapley import compute_shapley_summary
from mlcore.reporting.plots.explanations import (
    plot_importance_methods,
    plot_pair_dependence,
    plot_partial_dependence,
)
from mlcore.reporting.plots.shapley import plot_shap_beeswarm, plot_shap_waterfall
from mlcore.reporting.presenters.registry import get_presenter
from mlcore.reporting.text.explanations import (
    CAUSALITY_NOTE,
    IMPORTANCE_METHOD_LABELS,
    build_coefficient_table,
    build_related_importance_table,
    describe_importance_caveats,
    describe_importance_disagreement,
    describe_interactions,
    describe_row_explanation,
    describe_shap_precision,
)
from mlcore.reporting.text.model_results import describe_partial_dependence
from mlcore.run import Run
from mlcore.runtime.formatting import format_number, quote_value
from pages.components.bound_widgets import (
    build_run_key,
    render_class_selector,
    render_view_selector,
)
from pages.components.elements import (
    render_chart,
    render_info,
    render_lazy_expander,
    render_lead,
    render_note,
    render_section_heading,
    render_table,
)
from pages.components.job_progress import poll_job_done
from pages.state.session import get_analyses
from pages.views.task_views import get_task_views

ANY_ROW_LABEL = "Any row"
SHAP_ERROR_TOLERANCE = 1e-9
STANDARD_ERRORS_PER_MARGIN = 2


def _poll_explanations_done() -> bool:
    job = get_analyses().submit_explanations()
    return poll_job_done(job, "Splitting predictions into their parts…")


def _describe_omitted_categories(run: Run, grid: pd.Index) -> str:
    category_count = count_categories(run, grid.name)
    displayed_count = len(grid.dropna())
    if category_count in (0, displayed_count):
        return ""
    name = quote_value(grid.name)
    return f" Of the {category_count:,} categories of {name}, the {displayed_count} commonest are shown."


def _build_coefficient_table(terms: pd.DataFrame) -> pd.DataFrame:
    if "odds_ratio" not in terms:
        return build_coefficient_table(terms)
    display_table = build_coefficient_table(mask_extreme_odds_ratios(terms))
    display_table["Odds ratio per standard deviation"] = [
        "" if pd.isna(ratio) else format_number(ratio)
        for ratio in compute_odds_ratios_per_std(terms)
    ]
    return display_table


def _render_importance_comparison(views: ImportanceViews) -> None:
    render_chart(plot_importance_methods(views), "Views of importance")
    render_note(describe_importance_caveats(views))


def _render_coefficients(run: Run) -> None:
    terms = coefficients(run, render_class_selector(run))
    st.dataframe(_build_coefficient_table(terms), hide_index=True)
    render_note(get_presenter(run).describe_coefficient_units())


def render_importance_tab(run: Run) -> None:
    importances = importance(run)
    get_task_views(run).render_importance_preface(run)
    render_section_heading(
        "What the model relies on", "Permutation importance. Each box spans five shuffles."
    )
    render_chart(get_presenter(run).plot_importances(importances), "Permutation importance")
    rows_description = "held-out rows" if run.has_holdout else "training rows"
    if run.task.is_supervised and not run.has_holdout:
        rows_description = "rows of the last fold, by a model that had not seen them"
    render_note(
        f"Measured on {len(sample_importance_rows(run)):,} {rows_description}. {CAUSALITY_NOTE}"
    )
    if not _poll_explanations_done():
        return
    if len(correlated_importances := select_important_feature_groups(run)):
        render_section_heading(
            "Columns that may hide each other", "Shuffle one, and the model can lean on its twin."
        )
        render_table(build_related_importance_table(run, correlated_importances))
    views = importance_views(run)
    render_section_heading("Do other views agree?", "Each view's share of its own total.")
    render_lead(describe_importance_disagreement(views))
    render_lazy_expander("The views side by side", _render_importance_comparison, views)
    render_lazy_expander(
        f"The figures for all {len(importances):,} columns",
        lambda: st.dataframe(
            views.table.rename(columns=IMPORTANCE_METHOD_LABELS).rename_axis("Column")
        ),
    )
    if "coefficients" in views.table:
        render_lazy_expander("Coefficients", _render_coefficients, run)


def render_partial_dependence_tab(run: Run) -> None:
    with st.container(horizontal=True, vertical_alignment="bottom"):
        column = render_view_selector(
            "Column", "dependence_column", list(importance(run)["column"]), width=320
        )
        label = render_class_selector(run)
        is_centered = st.toggle(
            "Start every line at zero", key="is_centered", persist_state="session"
        )
    partial_dependence = dependence(run, column, label=label)
    render_lead(describe_partial_dependence(run, partial_dependence))
    plotted_dependence = partial_dependence.centred() if is_centered else partial_dependence
    render_chart(plot_partial_dependence(run, plotted_dependence), "Partial dependence")
    render_note(
        "Partial dependence and ICE lines. One column is changed while the others stay, which can "
        "make rows that would never occur."
        f"{_describe_omitted_categories(run, partial_dependence.average.index)}"
    )


def render_interactions_tab(run: Run) -> None:
    pairs = interactions(run)
    columns = list(importance(run)["column"])
    render_lead(describe_interactions(pairs))
    with st.container(horizontal=True):
        first_column = render_view_selector(
            "Down", "first_column", columns, index=columns.index(pairs.at[0, "first"]), width=280
        )
        second_column = render_view_selector(
            "Across",
            "second_column",
            columns,
            index=columns.index(pairs.at[0, "second"]),
            width=280,
        )
        label = render_class_selector(run)
    if first_column == second_column:
        render_info("Choose two different columns.")
        return
    partial_dependence = pair_dependence(run, first_column, second_column, label=label)
    render_chart(plot_pair_dependence(run, partial_dependence), "Two columns")
    log_odds_note = " Interaction is judged in log odds, as any effect shrinks near 0% and 100%."
    render_note(
        f"Each cell is the average {run.task.describe_outcome(label)} with the two columns set so."
        + _describe_omitted_categories(run, partial_dependence.index)
        + _describe_omitted_categories(run, partial_dependence.columns)
        + (log_odds_note if run.task.family == "classifier" else "")
    )


def render_row_shap_tab(run: Run) -> None:
    row_categories = [*find_notable_rows(run), ANY_ROW_LABEL]
    with st.container(horizontal=True, vertical_alignment="bottom"):
        row_category = st.segmented_control(
            "Show",
            row_categories,
            default=row_categories[0],
            required=True,
            key=build_run_key("row_category"),
        )
        # For a multiclass error, explain the class that was wrongly predicted.
        is_multiclass_error = (
            row_category == RowSelection.HIGHEST_LOSS and len(run.task.audited_labels) > 1
        )
        label = None if is_multiclass_error else render_class_selector(run)
        row_numbers_by_category = find_notable_rows(run, label)
        if row_category == ANY_ROW_LABEL:
            row_number = st.number_input(
                "Row of the table",
                1,
                len(run.prepared_data.table.frame),
                key="row_number",
                width=200,
            )
        else:
            row_number = st.selectbox(
                "Row of the table",
                row_numbers_by_category[RowSelection(str(row_category))],
                format_func="{:,}".format,
                width=200,
            )
    if is_multiclass_error:
        label = get_predicted_label(run, row_number)
    [explanation] = explain_table_rows(run, (row_number,), label)
    render_lead(describe_row_explanation(run, explanation))
    render_chart(plot_shap_waterfall(run, explanation), "Contributions for one row")
    error_text = ""
    if explanation.error > SHAP_ERROR_TOLERANCE:
        margin = STANDARD_ERRORS_PER_MARGIN * explanation.error
        error_text = f", each within about {run.task.format_outcome_change(margin)}"
    render_note(
        f"Shapley values{error_text}. They add up exactly, from the mean prediction for a small sample "
        f"of training rows. {get_presenter(run).describe_actual_outcome(row_number)}"
    )
    get_task_views(run).render_row_shap_appendix(run)


def render_shap_summary_tab(run: Run) -> None:
    if _poll_explanations_done():
        summary = compute_shapley_summary(run)
        render_chart(plot_shap_beeswarm(run, summary, render_class_selector(run)), "Contributions")
        precision_text = describe_shap_precision(run, summary)
        render_note(f"A dot is one column's effect on one row's prediction. {precision_text}")
