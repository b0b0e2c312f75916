"""Infer and validate the task from the target column."""

import re
from typing import Any

import numpy as np
import pandas as pd

from mlcore.runtime.exceptions import InputError
from mlcore.runtime.formatting import quote_value
from mlcore.runtime.messages import OptionName
from mlcore.runtime.value_parsing import compute_case_keys, format_cell

MAX_CLASS_COUNT = 200
# Limits on the distinct values of an integer target that is inferred to hold classes.
MAX_NAMED_CLASS_CODES = 50  # If its name matches CLASS_NAME_PATTERN.
MAX_CLASS_CODES = 10
MIN_MEAN_CLASS_ROWS = 3
MAX_UNTESTED_CLASS_CODES = 5  # With more, a thin upper tail implies regression.
THIN_TAIL_RATIO = 0.1  # The frequency of the maximum, relative to that of the mode.
POSITIVE_LABELS = {
    *("yes", "y", "true", "t", "1"),
    *("evet", "e", "var", "doğru"),
    *("ja", "oui", "si", "sí", "sim"),
}
NEGATIVE_LABELS = {
    *("no", "n", "false", "f", "0", "-1"),
    *("hayır", "h", "yok", "yanlış"),
    *("nein", "non", "não", "nee"),
}
REGRESSION_NAME_PATTERN = re.compile(
    r"rating|score|quality|count|number|stars|price|amount|puan|adet|sayı", re.I
)
CLASS_NAME_PATTERN = re.compile(r"class|label|type|category|segment|cluster|sınıf|kategori", re.I)


def infer_task(target: pd.Series, column_type: str) -> str:
    counts = target.value_counts()
    if len(counts) == 2:
        return "binary"
    if column_type != "numeric":
        return "multiclass"
    name = str(target.name)
    is_integral = (counts.index % 1 == 0).all()
    if (
        not is_integral
        or REGRESSION_NAME_PATTERN.search(name)
        or len(counts) > counts.sum() / MIN_MEAN_CLASS_ROWS
    ):
        return "regression"
    if CLASS_NAME_PATTERN.search(name) and len(counts) <= MAX_NAMED_CLASS_CODES:
        return "multiclass"
    # Counts and ratings have thin tails; class codes need not.
    has_thin_tail = (
        len(counts) > MAX_UNTESTED_CLASS_CODES
        and counts[counts.index.max()] < THIN_TAIL_RATIO * counts.max()
    )
    return "regression" if len(counts) > MAX_CLASS_CODES or has_thin_tail else "multiclass"


def validate_target(target: pd.Series, column_type: str, task: str) -> None:
    """Raise an `InputError` if `target` is invalid for `task`."""
    subject = f"The target {quote_value(target.name)}"
    values = target.dropna().unique()
    is_numeric = pd.api.types.is_numeric_dtype(target)
    task_option = OptionName("task")
    if column_type == "date":
        raise InputError(f"{subject} holds dates. Choose a categorical or numeric target.")
    if len(values) < 2:
        content = (
            f"only the value {quote_value(format_cell(values[0]))}" if len(values) else "no values"
        )
        raise InputError(
            f"{subject} has {content}. Choose a target with at least two distinct values."
        )
    if task == "regression":
        if not is_numeric:
            raise InputError(
                t"{subject} is not numeric, as regression requires. Change {task_option}."
            )
    elif task != "multiclass" and len(values) > 2:
        raise InputError(
            t"{subject} has {len(values):,} distinct values, but a {task} task requires two. Change "
            t"{task_option}, or define the positive class with {OptionName('yes_if')}."
        )
    elif task == "multiclass" and len(values) == 2:
        raise InputError(t"{subject} has only two classes. Set {task_option} to binary.")
    elif len(values) > min(MAX_CLASS_COUNT, max(2, target.count() / 2)):
        alternative = t", or set {task_option} to regression" if is_numeric else t""
        raise InputError(
            t"{subject} has {len(values):,} distinct values in {target.count():,} rows, too many "
            t"to be classes. Choose another target{alternative}."
        )


def convert_to_class_labels(target: pd.Series) -> pd.Series:
    """Return `target` in a dtype that scikit-learn accepts as classes and returns unchanged."""
    if pd.api.types.is_float_dtype(target):
        is_integral = (target.dropna() % 1 == 0).all()
        return (
            target.astype("Int64") if is_integral else target.map(format_cell, na_action="ignore")
        )
    return target


def infer_positive_class(classes: tuple[Any, ...], y_true: np.ndarray) -> int:
    """Return the index of the "yes" of a yes/no pair, or else of the minority class."""
    keys = [set(compute_case_keys(format_cell(label))) for label in classes]
    for code in (0, 1):
        if keys[code] & POSITIVE_LABELS and keys[1 - code] & NEGATIVE_LABELS:
            return code
    return int(np.count_nonzero(y_true == 1) <= np.count_nonzero(y_true == 0))
