"""Text and tables for predictions on new rows."""

import pandas as pd

from mlcore.analysis.drift import (
    PREDICTIONS_ROW_LABEL,
    VERDICT_DRIFTED,
    VERDICT_TOO_FEW_ROWS,
    NewScores,
)
from mlcore.analysis.inspection.row_explanations import explain_rows
from mlcore.analysis.inspection.what_if import (
    build_typical_row,
    compute_input_ranges,
)
from mlcore.analysis.inspection.what_if_prediction import (
    list_features_by_importance,
)
from mlcore.data.profiling import format_value_label, format_value_labels
from mlcore.reporting.text.explanations import list_top_contributions
from mlcore.reporting.text.score_tables import format_metric_heading, format_model_score
from mlcore.run import Run
from mlcore.runtime.exceptions import InputError
from mlcore.runtime.formatting import format_names, join_items

MAX_EXPLAINED_BATCH_ROWS = 20_000
_MAX_LISTED_CATEGORIES = 30


def _describe_training_range(run: Run, name: str) -> str:
    _, low, high = compute_input_ranges(run)[name]
    if low is not None:
        return " to ".join(format_value_labels(low, high))
    categories = (
        run.schema.columns_by_name[name].categories
        or run.prepared_data.train_set.inputs[name].dropna().unique()
    )
    return join_items(map(format_value_label, categories), _MAX_LISTED_CATEGORIES)


def build_column_guide_table(run: Run) -> pd.DataFrame:
    """Return each feature's typical value and training range, as a guide for manual input."""
    typical_values = build_typical_row(run)
    rows = []
    for name in list_features_by_importance(run):
        typical_value = typical_values[name]
        typical_text = "" if typical_value is None else format_value_label(typical_value)
        rows.append((name, typical_text, _describe_training_range(run, name)))
    return pd.DataFrame(rows, columns=["Column", "Typical", "Seen in training"])


def describe_batch_contributions(run: Run, inputs: pd.DataFrame) -> list[str]:
    """Describe the largest contributions for each row of `inputs`.

    For a multiclass task, they explain the row's predicted class.
    """
    if len(inputs) > MAX_EXPLAINED_BATCH_ROWS:
        raise InputError(
            f"The number of rows to explain ({len(inputs):,}) exceeds the maximum "
            f"({MAX_EXPLAINED_BATCH_ROWS:,}). Split the file."
        )
    return [
        join_items(list_top_contributions(run, explanation))
        for explanation in explain_rows(run.deployed, inputs)
    ]


def _list_drifted_names(drift_table: pd.DataFrame) -> list[str]:
    return drift_table.loc[drift_table["verdict"] == VERDICT_DRIFTED, "column"].tolist()


def list_drifted_columns(drift_table: pd.DataFrame) -> list[str]:
    return [name for name in _list_drifted_names(drift_table) if name != PREDICTIONS_ROW_LABEL]


def describe_drift(drift_table: pd.DataFrame) -> str:
    if drift_table["verdict"].iloc[0] == VERDICT_TOO_FEW_ROWS:
        return "There are too few new rows to tell whether they differ from the training rows."
    if columns := list_drifted_columns(drift_table):
        inputs_text = f"The new rows differ from the training rows in {format_names(columns)}."
    else:
        inputs_text = "No column has clearly drifted from the training rows."
    if PREDICTIONS_ROW_LABEL in _list_drifted_names(drift_table):
        return f"{inputs_text} The predictions have shifted."
    return f"{inputs_text} The predictions have not clearly shifted."


def build_new_scores_table(run: Run, result: NewScores) -> pd.DataFrame:
    original_title = f"{run.score.rows:,} {run.scored_on}"
    new_title = f"{result.scores[run.metric].rows:,} rows of this file"
    rows = [
        {
            "Measure": format_metric_heading(metric),
            original_title: format_model_score(metric, run.scores[name]),
            new_title: format_model_score(metric, result.scores[name]),
            "Baseline on this file": metric.format_score(result.scores[name].baseline),
        }
        for name, metric in run.task.metrics.items()
        if name in run.scores  # A saved run lacks metrics that were added later.
    ]
    return pd.DataFrame(rows)
