"""Detect drift between the training rows and new rows, and score the model on new rows."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from mlcore.analysis.inspection.permutation_importance import importance
from mlcore.analysis.sampling import (
    sample_train_set,
)
from mlcore.checks.split_checks import compute_distribution_shift
from mlcore.data.dataset import Dataset
from mlcore.data.training_profile import is_binary_column
from mlcore.run import Run
from mlcore.runtime.exceptions import InputError
from mlcore.runtime.input_validation import compute_missing_mask, find_mostly_empty_rows
from mlcore.runtime.options import ReadOptions
from mlcore.runtime.reader import DataSource, read_new_rows
from mlcore.runtime.schema import Schema
from mlcore.runtime.table import Table
from mlcore.runtime.value_parsing import format_cell
from mlcore.tasks.classification import Classification
from mlcore.tasks.scoring import Score, compute_all_scores

MAX_DRIFT_ROWS = 50_000
VERDICT_DRIFTED = "drifted"
VERDICT_NO_DRIFT = "no clear drift"
VERDICT_TOO_FEW_ROWS = "too few rows to say"
MIN_DRIFT_ROWS = 30
MIN_DRIFT_DISTANCE = 0.1
DRIFT_SIGNIFICANCE_LEVEL = 0.01
DRIFT_BIN_COUNT = 10
PREDICTIONS_ROW_LABEL = "(predictions)"


@dataclass(frozen=True)
class NewScores:
    scores: dict[str, Score]
    unscored_row_count: int  # Mostly empty rows, and those with a missing or unknown target.
    has_constant_target: bool


def _test_column_drift(
    reference_values: pd.Series, new_values: pd.Series, column_type: str, test_count: int
) -> tuple[float, str]:
    """Return the total variation distance between the two samples, and the drift verdict."""
    distance, p_value = compute_distribution_shift(
        reference_values, new_values, column_type, DRIFT_BIN_COUNT
    )
    if len(new_values) < MIN_DRIFT_ROWS:
        return distance, VERDICT_TOO_FEW_ROWS
    is_significant = p_value < DRIFT_SIGNIFICANCE_LEVEL / test_count  # Bonferroni correction.
    has_drifted = is_significant and distance >= MIN_DRIFT_DISTANCE
    return distance, VERDICT_DRIFTED if has_drifted else VERDICT_NO_DRIFT


def _summarize_output(run: Run, output: np.ndarray) -> tuple[pd.Series, str]:
    """Return one prediction per row, and its column type. With several labels, it is the likeliest."""
    values = run.task.select_explained_outputs(output)
    if values.shape[1] > 1:
        return pd.Series(values.argmax(axis=1)), "categorical"
    return pd.Series(values[:, 0]), "numeric"


def drift(run: Run, data: DataSource, **options: object) -> pd.DataFrame:
    """Test the predictions and each input column for drift.

    Inputs are compared with the training rows, and predictions with those for the scored rows.

    Parameters
    ----------
    run : Run
        The trained run.
    data : path, DataFrame or Table
        The new rows.
    **options
        Read options for `data`.

    Returns
    -------
    pandas.DataFrame
        One row for the predictions, then one per input `column` in order of importance. `moved` is
        the fraction of rows that would have to change bin for the distributions to match, and
        `verdict` says whether that is drift.
    """
    new_inputs = read_new_rows(data, run.schema, ReadOptions.from_dict(options)).frame
    new_inputs = new_inputs.sample(min(len(new_inputs), MAX_DRIFT_ROWS), random_state=0)
    train_inputs = sample_train_set(run, MAX_DRIFT_ROWS).inputs
    column_types = run.prepared_data.table.feature_types
    reference_predictions, prediction_type = _summarize_output(run, run.scored_results[1])
    new_predictions, _ = _summarize_output(run, run.task.compute_fast_output(run.model, new_inputs))
    comparisons = [(PREDICTIONS_ROW_LABEL, reference_predictions, new_predictions, prediction_type)]
    comparisons += [
        (name, train_inputs[name], new_inputs[name], column_types[name])
        for name in importance(run)["column"]
    ]
    records = [
        (name, *_test_column_drift(reference_values, new_values, column_type, len(comparisons)))
        for name, reference_values, new_values, column_type in comparisons
    ]
    return pd.DataFrame(records, columns=["column", "moved", "verdict"])


def extract_new_targets(run: Run, table: Table) -> tuple[np.ndarray, np.ndarray] | None:
    """Return `y_true` for `table` and the mask of its valid rows, or None if it has no target."""
    plan = run.plan
    task = run.task
    if not task.is_supervised or (target := _read_optional_column(run, table, plan.target)) is None:
        return None
    valid_mask = target.notna().to_numpy()
    if plan.yes_if is not None:
        # The predicate matches its values against the column, so include the training table's.
        table_target = run.prepared_data.table.frame[plan.target]
        is_yes = plan.yes_if.compute_mask(pd.concat([table_target, target], ignore_index=True))
        target = is_yes.iloc[-len(target) :].map({True: "yes", False: "no"})
    if isinstance(task, Classification):
        # Match by name, as a batch may contain only the integer-valued classes.
        class_names = target.astype(object).map(format_cell, na_action="ignore")
        y_true = pd.Index(task.class_names).get_indexer(class_names)
        return y_true, valid_mask & (y_true >= 0)
    return task.encode_target(target), valid_mask


def new_scores(run: Run, data: DataSource, **options: object) -> NewScores | None:
    """Score the model on new rows that contain the target.

    Parameters
    ----------
    run : Run
        The trained run.
    data : path, DataFrame or Table
        The new rows.
    **options
        Read options for `data`.

    Returns
    -------
    NewScores or None
        The scores by metric and the number of unscored rows. None if `data` lacks the target or has
        fewer than two rows that can be scored.
    """
    deployed = run.deployed
    table = read_new_rows(data, deployed.schema, ReadOptions.from_dict(options))
    if (targets := extract_new_targets(run, table)) is None:
        return None
    y_true, valid_mask = targets
    profile = deployed.predictor.schema.training.profile
    valid_mask = valid_mask & ~find_mostly_empty_rows(compute_missing_mask(table.frame), profile)
    weights = None
    if (weight_column := _read_optional_column(run, table, run.plan.weight)) is not None:
        weights = weight_column.to_numpy(float)
        valid_mask &= weights > 0
    if valid_mask.sum() < 2:
        return None
    dataset = Dataset(table.frame, y_true, weights).take(np.flatnonzero(valid_mask))
    output = run.task.compute_output(deployed.model, dataset.inputs)
    train_set = run.prepared_data.train_set
    scores = compute_all_scores(run.task, run.model, train_set, dataset, output, run.plan.seed)
    return NewScores(scores, int((~valid_mask).sum()), len(np.unique(dataset.y_true)) == 1)


def _read_optional_column(run: Run, table: Table, name: str | None) -> pd.Series | None:
    """Return column `name` of `table`, typed as in training, or None if it is absent or invalid."""
    if name is None:
        return None
    training_table = run.prepared_data.table
    categories = (
        tuple(training_table.frame[name].dropna().unique())
        if training_table.schema.columns_by_name[name].value_type == "text"
        else ()
    )
    [column] = training_table.schema.select_columns({name: categories}).columns
    column = replace(column, is_binary=is_binary_column(training_table.frame[name]))
    schema = Schema(file_format=training_table.schema.file_format, columns=(column,))
    try:
        return read_new_rows(table, schema, ReadOptions()).frame[name]
    except InputError:
        return None
