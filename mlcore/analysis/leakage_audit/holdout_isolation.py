"""Audit for test set leakage: perturb the test set, retrain, and compare the two runs."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from mlcore.analysis.leakage_audit.fitted_preprocessing import learned
from mlcore.analysis.sampling import (
    sample_train_set,
)
from mlcore.run import Run
from mlcore.runtime.exceptions import InputError
from mlcore.runtime.messages import OptionName
from mlcore.runtime.outputs import predict_table
from mlcore.runtime.schema import Column
from mlcore.training.data_preparation import prepare_data
from mlcore.training.trainer import train_prepared_data

MAX_COMPARED_ROWS = 2_000
PERTURBATION_SCALE = 9
PERTURBATION_OFFSET = 100
PERTURBATION_DAYS = 400


@dataclass(frozen=True)
class LeakageAudit:
    changed_cell_count: int
    unchanged_by_component: dict[str, bool]  # Whether each learned component is unchanged.
    score: float | None  # On the perturbed test set, to show that it did change.

    @property
    def has_passed(self) -> bool:
        return all(self.unchanged_by_component.values())


def _perturb_column(values: pd.Series, column_type: str, rng: np.random.Generator) -> pd.Series:
    shuffled = pd.Series(values.array.take(rng.permutation(len(values))), values.index)
    if column_type == "numeric":
        return shuffled * PERTURBATION_SCALE + PERTURBATION_OFFSET
    return shuffled + pd.Timedelta(days=PERTURBATION_DAYS) if column_type == "date" else shuffled


def _perturb_test_set(run: Run, test_frame: pd.DataFrame) -> pd.DataFrame:
    plan = run.prepared_data.plan
    perturbed_frame = test_frame.copy()
    for index, (name, column_type) in enumerate(run.prepared_data.table.feature_types.items()):
        if name in (plan.weight, plan.time):
            continue
        is_class_target = name == plan.target and run.task.family == "classifier"
        rng = np.random.default_rng([plan.seed, index])
        perturbed_frame[name] = _perturb_column(
            test_frame[name], "categorical" if is_class_target else column_type, rng
        )
    return perturbed_frame


def prove(run: Run) -> LeakageAudit:
    """Verify that perturbing the test set changes nothing that the run learned.

    The checks, the model selection and the fit are all repeated on the same split. If the run had
    a `time_limit`, only the best model is refitted.

    Parameters
    ----------
    run : Run
        The trained run. It must have a test set.

    Returns
    -------
    LeakageAudit
        Whether each learned component is unchanged, the number of perturbed cells, and the score on
        the perturbed test set.
    """
    if not run.has_holdout:
        raise InputError(
            t"The leakage audit perturbs the test set, and this run has none. "
            t"Train with {OptionName('holdout')} above 0."
        )
    original_test = run.prepared_data.table.frame.iloc[run.prepared_data.split.test_indices]
    perturbed_test = _perturb_test_set(run, original_test)
    retrained_run = _retrain_with_test_set(run, perturbed_test)
    unchanged_by_component = _compare_learned_components(run, retrained_run)
    if not all(unchanged_by_component.values()) and retrained_run.versions != run.versions:
        # Different library versions alone change the results, so compare with a control run.
        control_run = _retrain_with_test_set(run, original_test)
        unchanged_by_component = _compare_learned_components(control_run, retrained_run)
    has_value = original_test.notna() | perturbed_test.notna()
    changed_cell_count = int(((original_test != perturbed_test) & has_value).sum().sum())
    return LeakageAudit(changed_cell_count, unchanged_by_component, retrained_run.score.model)


def _retrain_with_test_set(run: Run, test_frame: pd.DataFrame) -> Run:
    """Train with the same request and training rows as `run`, and `test_frame` as the test set."""
    prepared_data = run.prepared_data
    table = prepared_data.table
    split = prepared_data.split
    # A time limit would stop model selection at another trial, so then refit only the best one.
    plan = run.plan if prepared_data.plan.time_limit else prepared_data.plan
    frame = pd.concat([table.frame.iloc[split.train_indices], test_frame], ignore_index=True)

    # These names are longer than any column's, so they cannot collide.
    split_column, group_column = (
        prefix + "_" * max(map(len, table.feature_types)) for prefix in ("side", "group")
    )
    frame[split_column] = ["train"] * len(split.train_indices) + ["test"] * len(split.test_indices)
    groups = prepared_data.train_set.groups
    frame[group_column] = np.r_[
        np.zeros(len(split.train_indices)) if groups is None else groups,
        -1 - np.arange(len(test_frame)),
    ]
    added_columns = (Column(split_column, "text"), Column(group_column, "number"))
    schema = table.schema.model_copy(update={"columns": (*table.schema.columns, *added_columns)})
    role_columns = {plan.split_column, plan.group} - {None, *plan.keep, *plan.features}
    plan = plan.with_options(
        task=run.task.name,
        split_column=split_column,
        group=None if groups is None else group_column,
        drop=[*plan.drop, group_column, *role_columns],
        repeats="keep",
        where=None,
        most_rows=None,
        nested=None,
    )
    return train_prepared_data(prepare_data(replace(table, frame=frame, schema=schema), plan))


def _compare_learned_components(first: Run, second: Run) -> dict[str, bool]:
    inputs = sample_train_set(first, MAX_COMPARED_ROWS).inputs
    first_metadata, second_metadata = (
        run.task.get_prediction_metadata() for run in (first, second)
    )
    has_same_features = first.prepared_data.features == second.prepared_data.features
    has_same_predictions = has_same_features and _are_predictions_close(
        predict_table(first.pipeline, inputs, first_metadata),
        predict_table(second.pipeline, inputs, second_metadata),
    )
    return {
        "The columns used": has_same_features,
        "Fill values, scales and categories": learned(first).values.equals(learned(second).values),
        "The model and its settings": first.best_trial.candidate == second.best_trial.candidate,
        "The threshold and other decisions": first_metadata == second_metadata,
        "The predictions": has_same_predictions,
    }


def _are_predictions_close(first: pd.DataFrame, second: pd.DataFrame) -> bool:
    """Return whether the tables are equal up to rounding, which depends on the summation order."""
    float_columns = first.select_dtypes("float").columns
    if not np.allclose(first[float_columns], second[float_columns], rtol=1e-9):
        return False
    return first.drop(columns=float_columns).equals(second.drop(columns=float_columns))
