"""Text and tables for model selection, and for the rows on which each step was fitted."""

from collections.abc import Iterator
from typing import Any

import pandas as pd

from mlcore.analysis.leakage_audit.fitted_preprocessing import (
    PreprocessingRecord,
    compute_leaky_fill_values,
    learned,
)
from mlcore.analysis.leakage_audit.holdout_isolation import LeakageAudit
from mlcore.analysis.score_differences import (
    find_largest_preprocessing_effect,
    summarize_nested_scores,
)
from mlcore.data.profiling import format_value_label
from mlcore.model_selection.search_spaces import PREPROCESSING_PARAMETERS
from mlcore.reporting.text.score_tables import get_preprocessing_label
from mlcore.run import Run, TrialStatus
from mlcore.runtime.formatting import format_count, join_items

_MAX_LISTED_VALUES = 8


def describe_hyperparameter_search(run: Run) -> str:
    search_trials = run.model_selection.trials
    pruned_count = sum(trial.status == TrialStatus.STOPPED for trial in search_trials)
    trials_text = format_count(len(search_trials), "setting")
    text = f"The {run.prepared_data.plan.search} search tried {trials_text}"
    text += f", and stopped {pruned_count:,} of them early." if pruned_count else "."
    if run.model_selection.nested is None:
        text += " The best of many tries looks better than it is."
    return text


def describe_nested_cv(run: Run) -> str:
    assert run.model_selection.nested is not None
    metric = run.task.metrics[run.prepared_data.selection_metric]
    inner_mean, outer_mean, optimism = summarize_nested_scores(metric, run.model_selection.nested)
    verdict = "not optimistic"
    if optimism.mean > 0:
        verdict = f"optimistic by {metric.format_score(optimism.mean)}"
    return (
        f"Nested cross-validation gives {metric.inline_label} {metric.format_score(outer_mean)}. "
        f"Inside the same folds the choice claimed {metric.format_score(inner_mean)} for itself, "
        f"so it was {verdict} (standard error {metric.format_score(optimism.standard_error)})."
    )


def build_trial_table(run: Run) -> pd.DataFrame:
    metric = run.task.metrics[run.prepared_data.selection_metric]
    rows = [
        {
            "Trial": number,
            "Model": trial.label,
            metric.label: trial.mean,
            "Outcome": trial.reason or "Ran all folds.",
            **{
                step.capitalize(): getattr(trial.candidate.preprocessing, step)
                for step in PREPROCESSING_PARAMETERS
            },
            "Parameters": ", ".join(
                f"{name}={value}"
                for name, value in trial.candidate.parameters.items()
                if value is not None
            ),
        }
        for number, trial in enumerate(run.model_selection.trials, start=1)
    ]
    return pd.DataFrame(rows)


def _format_fitted_value(value: Any) -> str:
    if isinstance(value, tuple):
        return join_items(map(format_value_label, value), _MAX_LISTED_VALUES)
    return format_value_label(value)


def _iter_post_fit_steps(run: Run) -> Iterator[str]:
    """Yield the steps that were fitted on out-of-fold outputs."""
    if run.model_selection.calibration.method != "none":
        yield "Calibration"
    has_threshold = "threshold" in run.task.get_prediction_metadata()
    if has_threshold and run.prepared_data.plan.threshold is None:
        yield "Threshold"
    if hasattr(run.pipeline, "interval_"):
        yield "Prediction intervals"


def build_fitted_steps_table(
    run: Run, record: PreprocessingRecord, fold: int | None
) -> pd.DataFrame:
    """Return each fitted step with the number of training and test rows that it was fitted on."""
    steps = [*record.values["step"].unique(), run.best_trial.label]
    if fold is None:
        steps = ["Checks on columns", "Choice of model", *steps]
    row_counts = dict.fromkeys(steps, record.fitted_row_count)
    if fold is None:
        out_of_fold_count = len(run.prepared_data.split.out_of_fold_indices)
        row_counts |= dict.fromkeys(_iter_post_fit_steps(run), out_of_fold_count)
    rows = [
        (step, f"{row_count:,}", f"{record.fitted_test_row_count:,}")
        for step, row_count in row_counts.items()
    ]
    return pd.DataFrame(
        rows, columns=["Step", "Training rows learned from", "Held-out rows learned from"]
    )


def build_fitted_values_table(record: PreprocessingRecord) -> pd.DataFrame:
    value_texts = record.values["value"].map(_format_fitted_value)
    return record.values.assign(value=value_texts).rename(columns=str.capitalize)


def build_imputation_table(run: Run, fold: int | None) -> pd.DataFrame:
    record = learned(run, fold)
    all_rows_fill_values = compute_leaky_fill_values(run)
    evaluation_label = "held-out" if fold is None else "scored"
    rows = [
        {
            "Column": column,
            "Filled with": _format_fitted_value(record.get_fill_value(column)),
            "Cells in the rows learned from": f"{counts['learned']:,}",
            f"Cells in the {evaluation_label} rows": f"{counts['unseen']:,}",
            "All rows would have given": _format_fitted_value(all_rows_fill_values.get(column)),
        }
        for column, counts in record.imputed_counts.iterrows()
    ]
    return pd.DataFrame(rows)


def build_imputed_cells_table(record: PreprocessingRecord, fold: int | None) -> pd.DataFrame:
    partition_labels = {
        "learned": "learned from",
        "unseen": "held out" if fold is None else "scored",
    }
    imputed_cells = record.imputed_cells
    labeled_values = imputed_cells["value"].map(
        lambda value: f"{_format_fitted_value(value)} (filled)"
    )
    return imputed_cells.assign(
        side=imputed_cells["side"].map(partition_labels), value=labeled_values
    ).rename(columns=str.capitalize)


def describe_leakage_audit(run: Run, result: LeakageAudit) -> str:
    metric = run.task.metrics[run.metric]
    changed_steps = [
        step.lower()
        for step, is_unchanged in result.unchanged_by_component.items()
        if not is_unchanged
    ]
    verdict = (
        "Nothing that was learned has moved."
        if result.has_passed
        else f"These moved: {join_items(changed_steps)}."
    )
    return (
        f"{verdict} {result.changed_cell_count:,} held-out cells were altered, which took the "
        f"held-out {metric.inline_label} from {metric.format_score(run.score.model)} to "
        f"{metric.format_score(result.score)}."
    )


def describe_preprocessing_comparison(run: Run, table: pd.DataFrame) -> str:
    """Describe the largest score difference within one step that exceeds the std over folds."""
    table = table.dropna()
    if table.empty:
        return "No model could be scored with these settings."
    metric = run.task.metrics[run.metric]
    effect = find_largest_preprocessing_effect(metric, table)
    if effect is None:
        return (
            "Preprocessing hardly matters here. No score moves by more than its spread over folds."
        )
    best_text, worst_text = (
        f"{metric.format_score(row['mean'])} with '{get_preprocessing_label(row['option'])}'"
        for row in effect
    )
    verdict = f"The {effect.best['step']} matters most, for {effect.best['model'].lower()}."
    return f"{verdict} Its {metric.inline_label} is {best_text} and {worst_text}."
