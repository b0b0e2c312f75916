"""Select the rows that are usable for training, and report the excluded ones."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from mlcore.checks.duplicate_rows import Duplicates, find_duplicates
from mlcore.data.profiling import bin_column, to_float_array
from mlcore.findings import Finding, FindingCode, Suggestion
from mlcore.plan import Plan
from mlcore.runtime.exceptions import InputError
from mlcore.runtime.formatting import format_count, quote_value
from mlcore.runtime.messages import Message, OptionName
from mlcore.runtime.table import Table
from mlcore.splitters import parse_split_column

MIN_USABLE_ROWS = 6
MEDIUM_SEVERITY_DUPLICATE_RATE = 0.05


@dataclass(frozen=True, eq=False)
class UsableRows:
    """The usable rows of a table. Each array has one element per usable row."""

    row_indices: np.ndarray
    weights: np.ndarray | None
    groups: np.ndarray | None
    times: np.ndarray | None
    duplicate_groups: np.ndarray | None
    findings: tuple[Finding, ...]


def select_usable_rows(table: Table, plan: Plan) -> UsableRows:
    frame = table.frame
    findings = []
    usable_mask = np.ones(len(frame), dtype=bool)
    weights = _read_weights(table, plan.weight) if plan.weight else None

    row_filters = [
        (
            condition.column,
            condition.compute_mask(frame[condition.column]),
            f"not meeting '{condition.describe(condition.column)}'",
        )
        for condition in plan.where
    ]
    for column_name, role in ((plan.target, "target"), (plan.time, "time")):
        if column_name and (role == "time" or plan.task != "clustering"):
            row_filters.append(
                (column_name, frame[column_name].notna(), f"with a gap in the {role}")
            )
    if plan.weight:
        row_filters.append((plan.weight, frame[plan.weight] > 0, "with no weight"))
    for column_name, filter_mask, reason in row_filters:
        if excluded_count := int((usable_mask & ~filter_mask.to_numpy(dtype=bool)).sum()):
            message = f"Left out {format_count(excluded_count, 'row')} {reason}."
            findings.append(
                Finding(
                    FindingCode.ROWS_LEFT_OUT,
                    "low",
                    message,
                    "",
                    (column_name,),
                    {"rows": excluded_count},
                )
            )
        usable_mask &= filter_mask.to_numpy(dtype=bool)

    row_indices = np.flatnonzero(usable_mask)
    _validate_row_count(len(row_indices), findings)
    duplicates = (
        None if plan.repeats == "keep" else _detect_duplicates(frame.iloc[row_indices], plan)
    )
    duplicate_groups = None
    if duplicates:
        is_grouped = plan.repeats == "group" or plan.split_column is not None
        findings.append(
            _build_duplicates_finding(
                int(duplicates.is_duplicate.sum()), len(row_indices), is_grouped
            )
        )
        duplicate_groups = duplicates.groups if is_grouped else None
        row_indices = row_indices if is_grouped else row_indices[~duplicates.is_duplicate]
        _validate_row_count(len(row_indices), findings)
    split_groups = duplicate_groups
    if plan.split_column and plan.repeats != "keep":
        test_mask = parse_split_column(frame[plan.split_column].iloc[row_indices])
        split_groups = _group_duplicates_within_splits(frame.iloc[row_indices], plan, test_mask)
    if plan.group:
        split_groups = _encode_groups(frame[plan.group].iloc[row_indices], split_groups)
    return UsableRows(
        row_indices,
        None if weights is None else weights[row_indices],
        split_groups,
        compute_sort_values(table, plan.time)[row_indices] if plan.time else None,
        duplicate_groups,
        tuple(findings),
    )


def _detect_duplicates(frame: pd.DataFrame, plan: Plan) -> Duplicates | None:
    """Return the duplicates over all columns or, if there are none, over the model's columns."""
    compared_columns = [
        column_name for column_name in frame if column_name not in (*plan.drop, plan.split_column)
    ]
    used_columns = [
        column_name
        for column_name in compared_columns
        if column_name in (*plan.features, *plan.get_column_roles(), plan.time)
    ]
    duplicates = find_duplicates(frame[compared_columns])
    is_subset = plan.features and 0 < len(used_columns) < len(compared_columns)
    return find_duplicates(frame[used_columns]) if duplicates is None and is_subset else duplicates


def _group_duplicates_within_splits(
    frame: pd.DataFrame, plan: Plan, test_mask: np.ndarray
) -> np.ndarray | None:
    """Return duplicate groups found separately in each split, so that test rows affect no fold."""
    groups = np.arange(len(frame))
    has_duplicates = False
    for split_indices in (np.flatnonzero(~test_mask), np.flatnonzero(test_mask)):
        if len(split_indices) and (
            duplicates := _detect_duplicates(frame.iloc[split_indices], plan)
        ):
            groups[split_indices] = split_indices[duplicates.groups]
            has_duplicates = True
    return groups if has_duplicates else None


def _validate_row_count(row_count: int, findings: list[Finding]) -> None:
    if row_count < MIN_USABLE_ROWS:
        causes = " ".join(finding.message for finding in findings)
        raise InputError(
            f"The table has {format_count(row_count, 'usable row')}, and training requires at least "
            f"{MIN_USABLE_ROWS}. {causes or 'Add more rows.'}"
        )


def _build_duplicates_finding(duplicate_count: int, row_count: int, is_grouped: bool) -> Finding:
    handling = (
        "They stay together in every split that mlcore makes" if is_grouped else "Each counts once"
    )
    return Finding(
        FindingCode.DUPLICATES,
        "medium" if duplicate_count > MEDIUM_SEVERITY_DUPLICATE_RATE * row_count else "low",
        f"Of {row_count:,} rows, {duplicate_count:,} repeat an earlier row exactly, "
        "more than chance explains. "
        f"{handling}, so no model is scored on a copy of a row that it learned.",
        Message(t"If they are separate cases, set {OptionName('repeats')} to keep."),
        evidence={"copies": duplicate_count, "rows": row_count},
        suggestions=(Suggestion("repeats", "keep"),),
    )


def _read_weights(table: Table, column_name: str) -> np.ndarray:
    if table.feature_types[column_name] != "numeric" or (table.frame[column_name] < 0).any():
        raise InputError(
            t"{OptionName('weight')} requires a column of non-negative numbers, but "
            t"{quote_value(column_name)} holds other values."
        )
    return to_float_array(table.frame[column_name])


def compute_sort_values(table: Table, column_name: str) -> np.ndarray:
    if table.feature_types[column_name] == "categorical":
        raise InputError(
            f"Rows cannot be sorted by {quote_value(column_name)}, which is categorical. Choose a "
            "numeric or date column."
        )
    return to_float_array(table.frame[column_name])


def compute_reweighting_groups(
    table: Table, column_name: str, row_indices: np.ndarray
) -> np.ndarray:
    """Return the reweighting group of each of `row_indices`. Bins are computed on these rows only."""
    return bin_column(
        table.frame[column_name].iloc[row_indices], table.feature_types[column_name]
    ).cat.codes.to_numpy()


def _encode_groups(values: pd.Series, duplicate_groups: np.ndarray | None) -> np.ndarray:
    """Return a group code per row. A row with a missing value forms a group with its duplicates."""
    codes = pd.factorize(values)[0]
    fallback_codes = np.arange(len(codes)) if duplicate_groups is None else duplicate_groups
    return np.where(codes < 0, codes.max() + 1 + fallback_codes, codes)
