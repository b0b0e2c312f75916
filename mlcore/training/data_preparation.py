"""Resolve the task, the split and the usable features before any model is fitted."""

import itertools
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

from mlcore.checks.identifiers import check_identifier_target
from mlcore.checks.split_checks import check_random_split, check_split_overlap, check_split_shift
from mlcore.data.dataset import Dataset
from mlcore.findings import Finding, FindingCode, sort_by_severity
from mlcore.option_specs import Stage
from mlcore.plan import OPTION_SPECS, Plan, list_options
from mlcore.run import Fold, PreparedData, Split
from mlcore.runtime.exceptions import InputError
from mlcore.runtime.formatting import join_items, quote_value
from mlcore.runtime.messages import Message, OptionName
from mlcore.runtime.table import Table, require_columns
from mlcore.splitters import (
    build_folds,
    parse_split_column,
    reduce_fold_count,
    select_subsample_indices,
    select_test_mask,
    subsample_folds,
)
from mlcore.tasks.base import Task
from mlcore.training.feature_selection import select_features
from mlcore.training.row_selection import (
    UsableRows,
    compute_reweighting_groups,
    compute_sort_values,
    select_usable_rows,
)
from mlcore.training.task_resolution import build_task, resolve_target

# The options that `prepare_data` does not read. It validates those that only some tasks accept.
FIT_ONLY_OPTIONS = [
    name for name in list_options(Stage.FIT, Stage.EXPORT) if not OPTION_SPECS[name].tasks
]


def update_prepared_data(previous_data: PreparedData, table: Table, plan: Plan) -> PreparedData:
    """Return `prepare_data(table, plan)`, reusing `previous_data` if only fit options differ.

    `previous_data` must come from the same `table`.
    """
    is_reusable = plan.is_equivalent_to(previous_data.plan, ignoring=FIT_ONLY_OPTIONS)
    return replace(previous_data, plan=plan) if is_reusable else prepare_data(table, plan)


def prepare_data(table: Table, plan: Plan) -> PreparedData:
    _validate_columns(table, plan)
    usable_rows = select_usable_rows(table, plan)
    frame = table.frame
    frame = (
        frame if len(usable_rows.row_indices) == len(frame) else frame.iloc[usable_rows.row_indices]
    )

    predefined_test_mask = (
        parse_split_column(frame[plan.split_column]) if plan.split_column else None
    )
    task_name, target, strata = resolve_target(table, frame, plan, predefined_test_mask)
    test_mask = (
        select_test_mask(plan.holdout, strata, usable_rows.groups, usable_rows.times, plan.seed)
        if predefined_test_mask is None
        else predefined_test_mask
    )
    train_indices = np.flatnonzero(~test_mask)
    test_indices = np.flatnonzero(test_mask)
    task = build_task(
        task_name, target, strata[train_indices], len(test_indices) or len(train_indices), plan
    )
    # Normalize the weights to mean 1, so that their scale does not change the regularization.
    weights = (
        None
        if usable_rows.weights is None
        else usable_rows.weights / usable_rows.weights[train_indices].mean()
    )
    heuristic = (
        _compute_heuristic_priority(table, plan)[usable_rows.row_indices]
        if plan.heuristic
        else None
    )
    full_dataset = Dataset(
        frame, task.encode_target(target), weights, usable_rows.groups, usable_rows.times, heuristic
    )

    findings = list(usable_rows.findings)
    if plan.most_rows and plan.most_rows < len(train_indices):
        findings.append(_build_sampling_finding(plan.most_rows, len(train_indices)))
        train_indices = train_indices[
            select_subsample_indices(
                _select_split(full_dataset, train_indices),
                strata[train_indices],
                plan.most_rows,
                plan.seed,
            )
        ]
    train_set = _select_split(full_dataset, train_indices)
    test_set = _select_split(full_dataset, test_indices)
    if plan.reweight:
        train_set = replace(
            train_set,
            reweighting_groups=compute_reweighting_groups(
                table, plan.reweight, usable_rows.row_indices[train_indices]
            ),
        )
    if task.is_supervised and len(np.unique(train_set.y_true)) < 2:
        raise InputError(
            f"The target {quote_value(task.target)} is constant in the training rows. Change the "
            "split so that they hold at least two values."
        )
    folds, fold_findings = _build_folds(
        plan, task, train_set, strata[train_indices], has_test_set=len(test_set) > 0
    )

    features, column_findings = select_features(table, plan, task, train_set)
    source_columns = {source for feature in features for source in feature.sources}
    input_columns = [name for name in frame if name in source_columns]
    findings += column_findings
    if task.name == "regression":  # Classification rejects such a target.
        findings += check_identifier_target(target.iloc[train_indices])
    findings += _check_split(
        table, frame, plan, usable_rows, input_columns, train_indices, test_indices
    )
    findings += _check_unparsed_values(table, [*input_columns, *plan.get_column_roles()])
    findings += fold_findings
    return PreparedData(
        table.drop_grid(),
        plan,
        task,
        Split(
            _get_split_strategy(plan, strata),
            usable_rows.row_indices[train_indices],
            usable_rows.row_indices[test_indices],
            folds,
        ),
        features,
        train_set.with_inputs(input_columns),
        test_set.with_inputs(input_columns),
        sort_by_severity(findings),
    )


def _build_folds(
    plan: Plan, task: Task, train_set: Dataset, strata: np.ndarray, has_test_set: bool
) -> tuple[tuple[Fold, ...], list[Finding]]:
    all_folds = build_folds(plan.folds, strata, train_set.groups, train_set.times, plan.seed)
    if len(all_folds) < 2 or (plan.holdout and not plan.split_column and not has_test_set):
        units = "groups" if plan.group else "distinct times" if plan.time else "rows"
        raise InputError(
            f"There are too few {units} for a test set and two cross-validation folds."
        )
    findings = []
    if (fold_count := len(all_folds)) < plan.folds:
        message = f"The rows allow {fold_count} folds rather than {plan.folds}."
        findings.append(
            Finding(FindingCode.FEWER_FOLDS, "low", message, evidence={"folds": fold_count})
        )
    if not _should_reduce_folds(plan, task, has_test_set):
        return all_folds, findings
    folds = reduce_fold_count(all_folds, strata)
    if has_test_set:  # Otherwise the folds give the final scores, so they are not subsampled.
        folds = subsample_folds(folds, train_set, strata, plan.seed)
    return folds, [*findings, *_check_fold_reduction(all_folds, folds)]


def _should_reduce_folds(plan: Plan, task: Task, has_test_set: bool) -> bool:
    if plan.thin_folds is not None:
        return plan.thin_folds
    # Without a test set, the ranked list consists of out-of-fold rows, and needs all of them.
    needs_all_rows = task.name == "ranking" and not has_test_set
    uses_defaults = plan.is_automatic and plan.folds == Plan().folds
    return uses_defaults and not (plan.nested or needs_all_rows)


def _select_split(full_dataset: Dataset, indices: np.ndarray) -> Dataset:
    """Return the rows at `indices`, with `groups` set to None if every group has one row."""
    dataset = full_dataset.take(indices)
    if dataset.groups is not None and len(np.unique(dataset.groups)) == len(dataset):
        return replace(dataset, groups=None)
    return dataset


def _compute_heuristic_priority(table: Table, plan: Plan) -> np.ndarray:
    """Return the `plan.heuristic` column as a priority, with missing values last."""
    values = compute_sort_values(table, str(plan.heuristic))
    return np.nan_to_num(-values if plan.heuristic_ascending else values, nan=-np.inf)


def _build_sampling_finding(sample_row_count: int, train_row_count: int) -> Finding:
    return Finding(
        FindingCode.SAMPLED,
        "medium",
        f"The model learned from a sample of {sample_row_count:,} of the {train_row_count:,} training rows.",
        Message(t"To use them all, allow more time and leave {OptionName('most_rows')} out."),
        evidence={"rows": sample_row_count},
    )


def _check_fold_reduction(
    all_folds: tuple[Fold, ...], reduced_folds: tuple[Fold, ...]
) -> Iterator[Finding]:
    if sum(map(len, itertools.chain(*reduced_folds))) == sum(map(len, itertools.chain(*all_folds))):
        return
    train_row_count = len(reduced_folds[-1][0])
    sample_clause = (
        f", each fitted on {train_row_count:,} rows"
        if train_row_count < len(all_folds[-1][0])
        else ""
    )
    yield Finding(
        FindingCode.THIN_FOLDS,
        "low",
        f"The table is long, so models are compared on "
        f"{len(reduced_folds)} of {len(all_folds)} folds{sample_clause}. "
        "The last fit is not cut down.",
        Message(t"To use every fold in full, turn {OptionName('thin_folds')} off."),
        evidence={"folds": len(reduced_folds), "rows": train_row_count},
    )


def _validate_columns(table: Table, plan: Plan) -> None:
    for derived in plan.derive:
        derived.validate_sources(table)
        if plan.target in derived.columns:
            raise InputError(
                f"The derived column '{derived.name}' would leak the target. Remove it."
            )
    referenced_columns = [
        *plan.get_column_roles(),
        plan.time,
        plan.heuristic,
        plan.reweight,
        *plan.sensitive,
        *plan.order,
    ]
    require_columns(
        [*referenced_columns, *(condition.column for condition in plan.where)], table.feature_types
    )
    available_columns = [*table.feature_types, *(derived.name for derived in plan.derive)]
    require_columns([*plan.features, *plan.drop, *plan.keep], available_columns)
    non_target_columns = (
        plan.split_column,
        plan.weight,
        plan.time,
        plan.heuristic,
        *plan.features,
        *plan.keep,
    )
    if plan.target is not None and plan.target in non_target_columns:
        raise InputError(
            f"{quote_value(plan.target)} is the target, so it cannot also be a feature, a weight, "
            "a heuristic or a split column. Remove it from those options."
        )


def _get_split_strategy(plan: Plan, strata: np.ndarray) -> str:
    if plan.split_column:
        return "given"
    if plan.time:
        return "time"
    if plan.group:
        return "grouped"
    return "stratified" if strata.any() else "plain"


def _check_split(
    table: Table,
    frame: pd.DataFrame,
    plan: Plan,
    usable_rows: UsableRows,
    input_columns: list[str],
    train_indices: np.ndarray,
    test_indices: np.ndarray,
) -> Iterator[Finding]:
    if plan.split_column and len(test_indices):
        if usable_rows.duplicate_groups is not None:
            yield from check_split_overlap(
                usable_rows.duplicate_groups,
                train_indices,
                test_indices,
                "are copies of training rows",
            )
        if plan.group and usable_rows.groups is not None:
            yield from check_split_overlap(
                usable_rows.groups, train_indices, test_indices, "share a group with training"
            )
        column_types = {
            name: table.feature_types[name] for name in filter(None, [*input_columns, plan.target])
        }
        yield from check_split_shift(frame, column_types, train_indices, test_indices)
    elif not (plan.group or plan.time):
        column_types = {
            name: column_type
            for name, column_type in table.feature_types.items()
            if name != plan.target
        }
        yield from check_random_split(frame.iloc[train_indices], column_types)


def _check_unparsed_values(table: Table, used_columns: list[str]) -> Iterator[Finding]:
    if counts := {
        name: table.invalid_counts[name] for name in used_columns if name in table.invalid_counts
    }:
        counts_text = join_items(
            f"{cell_count:,} in {quote_value(name)}" for name, cell_count in counts.items()
        )
        yield Finding(
            FindingCode.UNREADABLE,
            "low",
            f"Some cells held no number or date, and count as gaps: {counts_text}.",
            "The Data page and 'mlcore inspect' show them.",
            tuple(counts),
            {"cells": sum(counts.values())},
        )
