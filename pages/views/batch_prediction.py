"""Score a file of new rows, and report its drift from the training data."""

from collections.abc import Sequence

import pandas as pd
import streamlit as st

from mlcore.analysis.inspection.what_if_prediction import list_features_by_importance
from mlcore.reporting.batch_scoring import Batch
from mlcore.reporting.executive_summary import summarize_benefit
from mlcore.reporting.text.predictions import (
    build_column_guide_table,
    build_new_scores_table,
    describe_drift,
)
from mlcore.run import Run
from mlcore.runtime.exceptions import MissingColumnsError, Undecided
from mlcore.runtime.formatting import format_count, format_names
from mlcore.runtime.writers import serialize_csv
from mlcore.tasks.ranking import Ranking
from mlcore.utils.escaping import escape_markdown
from pages.components.bound_widgets import render_file_uploader, render_guarded_button
from pages.components.download_button import render_download_button
from pages.components.elements import (
    render_error,
    render_info,
    render_lazy_expander,
    render_lead,
    render_note,
    render_scrollable_table,
    render_section_heading,
    render_table,
    render_warning,
)
from pages.components.job_progress import poll_job_done
from pages.components.navigation import PREDICT_PAGE, TRAIN_PAGE, navigate_to
from pages.state.session import get_analyses, get_workspace
from pages.views.prediction_table import render_predictions
from pages.views.read_options import render_ambiguity_prompt
from pages.views.scored_file import get_scored_file


def _count_remaining_columns(run: Run, missing_columns: Sequence[str]) -> int:
    features = run.prepared_data.select_features_without(missing_columns)
    return len({name for feature in features for name in feature.sources})


def _render_retrain_prompt(run: Run, missing_columns: Sequence[str]) -> None:
    workspace = get_workspace()
    remaining_columns_text = format_count(_count_remaining_columns(run, missing_columns), "column")
    render_info(
        f"This file has no values for {format_names(missing_columns, 4, 'or')}. Add or rename "
        "them, or train a model that does without, and see how good that one is."
    )
    label = f"Train again on the {remaining_columns_text} that this file has"
    if render_guarded_button(
        label, key="retrain_without_missing", type="primary", disabled=workspace.is_training
    ):
        changes = run.prepared_data.build_exclusion_options(missing_columns)
        workspace.retrain(f"only {remaining_columns_text}", changes, PREDICT_PAGE.name)
        navigate_to(TRAIN_PAGE)


def _render_batch_checks(batch: Batch) -> None:
    run = batch.run
    if overlap_count := int(batch.is_training_row.sum()):
        render_note(
            f"The model learned from {overlap_count:,} of these rows, or from copies. It "
            "does better on those than on new ones, so this file cannot test it."
        )
    elif batch.scores and batch.scores.has_constant_target:
        render_note("These rows all have the same outcome, so they cannot test the model.")
    elif batch.scores:
        render_section_heading("How well it does on them")
        render_table(build_new_scores_table(run, batch.scores))
        if isinstance(task := run.task, Ranking):
            render_note(
                f"Both count hits as for a budget of {task.top_k:,} in {task.population:,}."
            )
        if batch.scores.unscored_row_count:
            row_count_text = format_count(batch.scores.unscored_row_count, "row")
            render_note(f"Left out: {row_count_text} without a known target, or mostly empty.")
    render_section_heading(
        "Are they like the training rows?",
        "Moved is the share of rows that would have to change for the two to match.",
    )
    render_lead(describe_drift(batch.drift_table))
    render_lazy_expander("Column by column", _render_drift_table, batch.drift_table)


def _render_drift_table(table: pd.DataFrame) -> None:
    progress_column = st.column_config.ProgressColumn(format="percent", min_value=0, max_value=1)
    display_table = table.rename(columns=str.capitalize).round(2)
    st.dataframe(display_table, hide_index=True, column_config={"Moved": progress_column})


def _render_source_controls(run: Run) -> None:
    workspace = get_workspace()
    select_source = workspace.batch_scoring.select_source
    required_columns_text = format_names(list_features_by_importance(run), max_items=6)
    st.markdown(
        escape_markdown(
            f"It needs {required_columns_text}, in any order. Other columns are carried through."
        )
    )
    with st.container(horizontal=True, vertical_alignment="center"):
        render_file_uploader("A CSV, Excel or Parquet file", "new_rows", select_source)
        if loaded := workspace.dataset.loaded:
            st.button(
                "Use the loaded table",
                key="score_loaded_table",
                on_click=select_source,
                args=(loaded.source,),
            )
        # No example row: if left in the file, its values would be scored as real data.
        template = pd.DataFrame(columns=list_features_by_importance(run))
        help_text = (
            "The columns that it needs, the most important first. Leave empty what you don't know."
        )
        render_download_button(
            "A template", "template.csv", lambda: serialize_csv(template), help=help_text
        )
    render_lazy_expander(
        "What each column takes", lambda: render_scrollable_table(build_column_guide_table(run))
    )


def render_batch_prediction_tab(run: Run) -> None:
    if not poll_job_done(get_analyses().submit_importance(), "Ordering the columns…"):
        return
    _render_source_controls(run)
    batch_scoring = get_workspace().batch_scoring
    if (source := batch_scoring.source) is None:
        return
    try:
        with st.spinner("Scoring the rows"):
            scored_file = get_scored_file(run, source)
    except Undecided as ambiguity:
        render_ambiguity_prompt(source, ambiguity, batch_scoring.select_source)
        return
    except MissingColumnsError as error:
        if _count_remaining_columns(run, error.columns):
            _render_retrain_prompt(run, error.columns)
        else:
            render_error(t"{source.name}: {error}")
        return
    batch = scored_file.batch
    render_section_heading(f"{format_count(len(batch), 'row')} of {scored_file.source.name}")
    for caution in batch.scored.cautions:
        render_warning(caution)
    if batch.empty_columns and _count_remaining_columns(run, batch.empty_columns):
        _render_retrain_prompt(run, batch.empty_columns)
    if run.task.is_supervised and not isinstance(run.task, Ranking) and not batch.empty_columns:
        render_note(summarize_benefit(run).headline_text)
    render_predictions(scored_file)
    with st.spinner("Checking the rows"):  # Last, so that the predictions render first.
        _render_batch_checks(batch)
