"""Run the column checks on the training rows, and select the columns that a model may use."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace

import numpy as np
import pandas as pd

from mlcore.checks.data_quality import (
    check_class_balance,
    check_extreme_values,
    check_missing_rates,
    check_rare_categories,
    check_redundant_columns,
    check_row_count,
)
from mlcore.checks.formula_leakage import detect_formula_leak
from mlcore.checks.identifiers import detect_unusable_column
from mlcore.checks.target_leakage import detect_dominant_feature, detect_leak
from mlcore.findings import Finding, FindingCode, build_suggestions
from mlcore.tasks.base import Task
from mlcore.tasks.classification import Binary, Classification
from mlcore.tasks.regression import Regression

MAX_SCREENED_ROWS = 20_000
MAX_FORMULA_ROWS = 2_000
MIN_ROWS_PER_STRATUM = 100
KEPT_LEAK_REMEDY = "Expect worse scores in real use, unless it is known before the outcome."


def screen_columns(
    inputs: pd.DataFrame,
    column_types: Mapping[str, str],
    task: Task,
    y_true: np.ndarray,
    forced_columns: Collection[str],
    has_group_split: bool = False,
    ordered_columns: Collection[str] = (),
) -> tuple[list[str], list[Finding]]:
    """Return the usable columns and the findings. `forced_columns` are never excluded."""
    sample_indices = _sample_shuffled_indices(task.get_strata(y_true))
    sample = inputs.iloc[sample_indices]
    sample_y_true = y_true[sample_indices]
    findings = [
        finding
        for name, column in inputs.items()
        if (
            finding := _screen_column(column, column_types[name], sample[name], sample_y_true, task)
        )
    ]
    # Many columns may indicate repeated entities. Report one, or none under a group split.
    group_findings = [finding for finding in findings if finding.code == FindingCode.SUGGEST_GROUP]
    findings = [finding for finding in findings if finding.code != FindingCode.SUGGEST_GROUP]
    if not has_group_split:
        findings += group_findings[:1]

    if isinstance(task, Regression):
        findings = _add_formula_leak(findings, sample, column_types, sample_y_true, forced_columns)

    excluded_columns = _collect_excluded_columns(findings) - set(forced_columns)
    usable_columns = [name for name in inputs if name not in excluded_columns]
    numeric_sample = sample[[name for name in usable_columns if column_types[name] == "numeric"]]
    categorical_columns = [name for name in usable_columns if column_types[name] == "categorical"]
    unordered_columns = [name for name in categorical_columns if name not in ordered_columns]
    if isinstance(task, Binary):
        dominant_finding = detect_dominant_feature(numeric_sample, sample_y_true == 1)
        reported_columns = [finding.columns for finding in findings]
        if dominant_finding and dominant_finding.columns not in reported_columns:
            findings.append(dominant_finding)
    return usable_columns, [
        *(_apply_forced_columns(finding, forced_columns) for finding in findings),
        *check_row_count(len(inputs), len(usable_columns)),
        *(check_class_balance(task, y_true) if isinstance(task, Classification) else ()),
        *check_missing_rates(inputs[usable_columns]),
        *check_rare_categories(inputs[unordered_columns]),
        *check_extreme_values(numeric_sample),
        *check_redundant_columns(numeric_sample, sample[categorical_columns]),
    ]


def _screen_column(
    column: pd.Series, column_type: str, sample: pd.Series, sample_y_true: np.ndarray, task: Task
) -> Finding | None:
    """Return the finding about `column` alone. `sample` holds its shuffled rows."""
    finding = detect_unusable_column(column, column_type)
    # An unusable column that is filled only after the outcome is reported as a leak.
    may_leak = finding is None or (finding.code != FindingCode.EMPTY and column.hasnans)
    if not (task.is_supervised and may_leak):
        return finding
    leak_finding = detect_leak(sample, column_type, sample_y_true, isinstance(task, Classification))
    if leak_finding and leak_finding.left_out:
        return leak_finding
    return finding or leak_finding


def _add_formula_leak(
    findings: list[Finding],
    sample: pd.DataFrame,
    column_types: Mapping[str, str],
    y_true: np.ndarray,
    forced_columns: Collection[str],
) -> list[Finding]:
    """Return `findings` with any formula leak, which replaces the findings about its columns."""
    skipped_columns = _collect_excluded_columns(findings) - set(forced_columns)
    skipped_columns |= _collect_excluded_columns(
        finding for finding in findings if finding.code == FindingCode.LEAK
    )
    names = [
        name for name in sample if column_types[name] == "numeric" and name not in skipped_columns
    ]
    leak = detect_formula_leak(sample[names].head(MAX_FORMULA_ROWS), y_true[:MAX_FORMULA_ROWS])
    if leak is None:
        return findings
    return [*(other for other in findings if set(other.columns).isdisjoint(leak.columns)), leak]


def _collect_excluded_columns(findings: Iterable[Finding]) -> set[str]:
    return {name for finding in findings if finding.left_out for name in finding.columns}


def _sample_shuffled_indices(strata: np.ndarray) -> np.ndarray:
    """Return shuffled row indices. A large table is subsampled, keeping the rows of rare `strata`."""
    order = np.random.default_rng(0).permutation(len(strata))
    counts = np.bincount(strata)
    ranks = pd.Series(order).groupby(strata[order]).cumcount().to_numpy()
    max_counts = np.maximum(counts * MAX_SCREENED_ROWS / len(strata), MIN_ROWS_PER_STRATUM)
    return order[ranks < max_counts[strata[order]]]


def _apply_forced_columns(finding: Finding, forced_columns: Collection[str]) -> Finding:
    """Return `finding`, stating whether its columns are excluded or are in `forced_columns`."""
    if not finding.left_out:
        return finding
    excluded_columns = [name for name in finding.columns if name not in forced_columns]
    subject = "They are" if len(finding.columns) > 1 else "It is"
    if not excluded_columns:
        is_leak = finding.code == FindingCode.LEAK
        return replace(
            finding,
            message=f"{finding.message} {subject} used, as requested.",
            remedy=KEPT_LEAK_REMEDY if is_leak else "",
            left_out=False,
            suggestions=build_suggestions("drop", finding.columns) if is_leak else (),
        )
    if len(excluded_columns) < len(finding.columns):
        subject = "Those not kept are"
    return replace(
        finding,
        message=f"{finding.message} {subject} left out.",
        suggestions=tuple(
            suggestion for suggestion in finding.suggestions if suggestion.value in excluded_columns
        ),
    )
