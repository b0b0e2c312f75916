"""The Validation page: the split, the leakage audit and the fitted preprocessing."""

import streamlit as st

from mlcore.analysis.leakage_audit.fitted_preprocessing import learned
from mlcore.analysis.leakage_audit.holdout_isolation import prove
from mlcore.analysis.leakage_audit.preprocessing_ablation import (
    MAX_COMPARISON_ROWS,
    compare_preprocessing,
    list_default_comparison_models,
)
from mlcore.models.registry import get_model_spec, list_model_names
from mlcore.reporting.plots.validation import plot_preprocessing_comparison, plot_split
from mlcore.reporting.text.model_results import describe_split
from mlcore.reporting.text.validation import (
    build_fitted_steps_table,
    build_fitted_values_table,
    build_imputation_table,
    build_imputed_cells_table,
    describe_leakage_audit,
    describe_preprocessing_comparison,
)
from mlcore.run import Run
from pages.components.bound_widgets import build_run_widget_arguments, render_view_selector
from pages.components.elements import (
    render_bullet_list,
    render_chart,
    render_lazy_expander,
    render_lead,
    render_note,
    render_run_tabs,
    render_section_heading,
    render_table,
)
from pages.components.job_progress import poll_job_result
from pages.components.layout import render_run_header
from pages.components.navigation import VALIDATION_PAGE, render_next_page_link
from pages.state.session import get_analyses


def render_split_tab(run: Run) -> None:
    render_chart(plot_split(run.prepared_data), "How the rows are split")
    if not run.has_holdout:
        return
    render_section_heading("Held-out rows teach nothing")
    job = get_analyses().find_job(prove)
    if job is None:
        st.markdown("See for yourself: spoil the held-out rows, train again, and compare the two.")
        if st.button("Prove it", key="audit_leakage", type="primary"):
            get_analyses().submit(prove)
            st.rerun()
    elif leakage_audit := poll_job_result(job, "Training again with spoiled held-out rows…"):
        render_lead(describe_leakage_audit(run, leakage_audit))
        render_bullet_list(
            f"{component}: {'the same' if is_unchanged else 'changed'}"
            for component, is_unchanged in leakage_audit.unchanged_by_component.items()
        )


def render_fitted_preprocessing_tab(run: Run) -> None:
    fold_numbers = range(1, len(run.prepared_data.split.folds) + 1)
    folds_by_label = {"The last fit": None} | {f"Fold {number}": number for number in fold_numbers}
    fold = folds_by_label[render_view_selector("Fit", "fit", list(folds_by_label), width=240)]
    fitted_preprocessing = learned(run, fold)
    render_table(build_fitted_steps_table(run, fitted_preprocessing, fold))
    if len(fitted_preprocessing.imputed_counts):
        render_section_heading(
            "Gaps that were filled", "Inside the pipeline only. Your table keeps its gaps."
        )
        render_table(build_imputation_table(run, fold))
        render_lazy_expander(
            f"The first {len(fitted_preprocessing.imputed_cells):,} filled cells",
            lambda: st.dataframe(
                build_imputed_cells_table(fitted_preprocessing, fold), hide_index=True
            ),
        )
    if len(fitted_preprocessing.values):
        render_section_heading(
            "Frozen values", "Learned once, and applied unchanged to every other row."
        )
        st.dataframe(build_fitted_values_table(fitted_preprocessing), hide_index=True)


def render_preprocessing_comparison_tab(run: Run) -> None:
    default_models = list_default_comparison_models(run)
    models = st.pills(
        "Models",
        dict.fromkeys([*list_model_names(run.task.family), *default_models]),
        default=default_models,
        format_func=lambda name: get_model_spec(name).label,
        selection_mode="multi",
        **build_run_widget_arguments("compared_models"),
    )
    job = get_analyses().find_job(compare_preprocessing, frozenset(models))
    if job is None:
        st.markdown(
            "Score each model on the same folds, changing the scaler, imputer or encoder alone."
        )
        if st.button("Compare", key="compare", type="primary", disabled=not models):
            get_analyses().submit(compare_preprocessing, frozenset(models), models=models)
            st.rerun()
        return
    scores = poll_job_result(job, "Fitting each model with each setting…")
    if scores is not None:
        render_lead(describe_preprocessing_comparison(run, scores))
        for step, step_scores in scores.groupby("step", sort=False):
            render_section_heading(f"By {step}")
            render_chart(plot_preprocessing_comparison(run, step_scores), f"Scores by {step}")
        if len(run.prepared_data.train_set) > MAX_COMPARISON_ROWS:
            render_note(
                f"To be quick, each fold learned from its share of {MAX_COMPARISON_ROWS:,} training rows."
            )


run = render_run_header(VALIDATION_PAGE)
render_lead(describe_split(run.prepared_data))
tab_renderers = {"The split": render_split_tab, "What was learned": render_fitted_preprocessing_tab}
if run.task.is_supervised:
    tab_renderers["Does preprocessing matter?"] = render_preprocessing_comparison_tab
render_run_tabs(run, tab_renderers, "validation_tab")
render_next_page_link(VALIDATION_PAGE)
