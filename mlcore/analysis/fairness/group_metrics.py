"""Compute metrics for the groups of any column, whether or not it is an input of the model."""

import re
from typing import Any

import numpy as np
import pandas as pd

from mlcore.cache import cached
from mlcore.data.profiling import MISSING_LABEL, bin_column
from mlcore.metrics.group_metrics import compute_decision_rates
from mlcore.run import Run
from mlcore.runtime.exceptions import InputError
from mlcore.runtime.formatting import quote_value
from mlcore.runtime.table import require_columns

MIN_COMPARED_GROUP_ROWS = 30
CROSSED_BIN_COUNT = 3
MAX_CROSSED_CATEGORIES = 6
SENSITIVE_NAME_PATTERN = re.compile(
    r"sex|gender|race|ethnic|relig|cinsiyet|^age|^yaş", re.IGNORECASE
)


def _validate_decision_arrays(arrays: dict[str, pd.Series]) -> None:
    """Validate the arguments of `group_rates`, which `arrays` holds by name."""
    if len(set(map(len, arrays.values()))) > 1:
        lengths = ", ".join(f"len({name})={len(values)}" for name, values in arrays.items())
        raise InputError(f"The arguments must have the same length, but {lengths}.")
    for name in ("actual", "predicted"):
        invalid_values = arrays[name][~arrays[name].isin([0, 1, True, False])]
        if len(invalid_values):
            raise InputError(
                f"{name} must contain only 0 and 1, or False and True, but it contains "
                f"{quote_value(invalid_values.iloc[0])}."
            )
    if (weights := arrays.get("weights")) is not None:
        invalid_weights = weights[~(np.isfinite(weights) & (weights >= 0))]
        if len(invalid_weights):
            raise InputError(
                f"weights must be finite and non-negative, but it contains {invalid_weights.iloc[0]:g}."
            )


def group_rates(actual: Any, predicted: Any, groups: Any, weights: Any = None) -> pd.DataFrame:
    """Return the rates of binary decisions by group, with 95% confidence intervals.

    Parameters
    ----------
    actual, predicted : array-like
        The true outcomes and the decisions, as 0 and 1 or as False and True.
    groups : array-like
        The group of each row. Missing values form a group of their own.
    weights : array-like, optional
        Non-negative sample weights.

    Returns
    -------
    pandas.DataFrame
        One row per group, with `n`, `base_rate`, `selection_rate`, `fpr`, `fnr` and `precision`. An
        undefined rate is NaN.
    """
    arguments = {"actual": actual, "predicted": predicted, "groups": groups}
    if weights is not None:
        arguments["weights"] = np.asarray(weights, dtype="float64")
    arrays = {name: pd.Series(values).reset_index(drop=True) for name, values in arguments.items()}
    _validate_decision_arrays(arrays)
    y_true = arrays["actual"].to_numpy(bool)
    y_pred = arrays["predicted"].to_numpy(bool)
    labels = arrays["groups"].astype(object).where(arrays["groups"].notna(), MISSING_LABEL)
    sample_weight = arguments.get("weights", np.ones(len(y_true)))
    return compute_decision_rates(y_true, y_pred, labels.rename("group"), sample_weight, None).table


def list_auditable_columns(run: Run) -> list[str]:
    """Return every column: the sensitive ones first, then those whose names suggest that they are."""
    table = run.prepared_data.table
    excluded_columns = {
        name for finding in run.findings if finding.left_out for name in finding.columns
    }
    return sorted(
        table.feature_types,
        key=lambda name: (
            name not in run.plan.sensitive,
            name == run.plan.target or name in excluded_columns,
            not SENSITIVE_NAME_PATTERN.search(name),
            table.feature_types[name] != "categorical",
        ),
    )


def assign_scored_groups(run: Run, column: str, crossed: str | None = None) -> pd.Series:
    """Return the group of each scored row by `column`, or by its intersection with `crossed`."""
    table = run.prepared_data.table
    require_columns([column, crossed], table.feature_types)
    frame = table.frame[list({column, crossed or column})]
    frame = frame.loc[run.scored_results[0].inputs.index].reset_index(drop=True)
    if crossed in (None, column):
        return bin_column(frame[column], table.feature_types[column])
    first, second = (
        bin_column(
            frame[name], table.feature_types[name], CROSSED_BIN_COUNT, MAX_CROSSED_CATEGORIES
        ).cat
        for name in (column, str(crossed))
    )
    labels = [
        f"{first_label} × {second_label}"
        for first_label in first.categories
        for second_label in second.categories
    ]
    codes = first.codes.astype(int) * len(second.categories) + second.codes
    label_codes, unique_labels = pd.factorize(np.array(labels, dtype=object))
    return pd.Series(pd.Categorical.from_codes(label_codes[codes], unique_labels, ordered=True))


@cached
def fairness(run: Run, column: str, label: Any = None, crossed: str | None = None) -> pd.DataFrame:
    """Return the metrics of each group of the scored rows.

    Parameters
    ----------
    run : Run
        The trained run.
    column : str
        Any column of the table.
    label : optional
        The class or the cluster that the metrics refer to.
    crossed : str, optional
        A second column, whose groups are intersected with those of `column`.

    Returns
    -------
    pandas.DataFrame
        One row per group, with `n` and the group metrics of the task.
    """
    return run.task.compute_group_metrics(
        *run.scored_results, assign_scored_groups(run, column, crossed), label
    )
