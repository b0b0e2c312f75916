"""Exclude clusters of under five rows from the model, since their centers disclose those rows."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from mlcore.data.privacy import MIN_GROUP_ROWS
from mlcore.findings import Finding, FindingCode, sort_by_severity
from mlcore.model_selection.cross_validation import CVResult
from mlcore.models.builder import ModelBuilder
from mlcore.run import Candidate, PreparedData, TrialStatus
from mlcore.runtime.exceptions import InputError
from mlcore.runtime.formatting import format_count
from mlcore.runtime.messages import Message, OptionName

MAX_EXCLUSION_ROUNDS = 25
MAX_EXCLUDED_RATE = 0.2


def exclude_isolated_rows(prepared_data: PreparedData, candidate: Candidate) -> PreparedData:
    """Return `prepared_data` without the training rows that `candidate` puts in too small a cluster.

    The rows are excluded from the preprocessing too, where an outlier would dominate the scale.
    `prepared_data` itself is returned if there are none.
    """
    builder = ModelBuilder.from_prepared_data(prepared_data)
    cluster_count = candidate.parameters["n_clusters"]
    row_count = len(prepared_data.train_set)
    min_row_count = max(MIN_GROUP_ROWS * cluster_count, (1 - MAX_EXCLUDED_RATE) * row_count)
    indices = np.arange(row_count)
    for _ in range(MAX_EXCLUSION_ROUNDS):
        if len(indices) < min_row_count:
            break
        labels = builder.fit(candidate, prepared_data.train_set.take(indices))[-1].labels_
        is_isolated = np.bincount(labels)[labels] < MIN_GROUP_ROWS
        if not is_isolated.any():
            return (
                prepared_data
                if len(indices) == row_count
                else _select_training_rows(prepared_data, indices)
            )
        indices = indices[~is_isolated]
    raise InputError(
        t"With {cluster_count} clusters, the {row_count:,} training rows form clusters of under "
        t"{MIN_GROUP_ROWS} rows, whose centers would describe individual rows. Lower "
        t"{OptionName('clusters')}, or use more rows."
    )


def _select_training_rows(prepared_data: PreparedData, indices: np.ndarray) -> PreparedData:
    def reindex(fold_indices: np.ndarray) -> np.ndarray:
        return np.flatnonzero(np.isin(indices, fold_indices))

    folds = tuple(
        (reindex(train), reindex(validation)) for train, validation in prepared_data.split.folds
    )
    excluded_count = len(prepared_data.train_set) - len(indices)
    finding = Finding(
        FindingCode.ISOLATED_ROWS,
        "medium",
        f"The model is fitted without {format_count(excluded_count, 'training row')} that would "
        f"form a cluster of under {MIN_GROUP_ROWS} rows. Such rows are assigned to the nearest "
        "cluster.",
        "Check them for typing errors. The Data page shows the range of each column.",
        evidence={"rows": excluded_count},
    )
    return replace(
        prepared_data,
        split=replace(
            prepared_data.split,
            train_indices=prepared_data.split.train_indices[indices],
            folds=folds,
        ),
        train_set=prepared_data.train_set.take(indices),
        findings=sort_by_severity([*prepared_data.findings, finding]),
    )


def select_clustering(
    prepared_data: PreparedData,
    cv_results: list[CVResult],
    search: Callable[[PreparedData], list[CVResult]],
) -> tuple[PreparedData, list[CVResult]]:
    """Return the prepared data and the ranking whose first candidate forms no small cluster.

    The silhouette favors a cluster of outliers, so `search` ranks the candidates again without
    them. The final exclusion depends only on the best candidate, so its resolved plan reproduces
    it.
    """
    filtered_data, cv_results = _select_feasible(prepared_data, cv_results)
    if filtered_data is prepared_data or len(cv_results) == 1:
        return filtered_data, cv_results
    return _select_feasible(prepared_data, search(filtered_data))


def _select_feasible(
    prepared_data: PreparedData, cv_results: list[CVResult]
) -> tuple[PreparedData, list[CVResult]]:
    failures: list[CVResult] = []
    for index, cv_result in enumerate(cv_results):
        if cv_result.out_of_fold is None:
            break
        try:
            filtered_data = exclude_isolated_rows(prepared_data, cv_result.trial.candidate)
            return filtered_data, cv_results[index:] + failures
        except InputError as error:
            failures.append(
                CVResult(replace(cv_result.trial, status=TrialStatus.FAILED, reason=Message(error)))
            )
    if failures:
        raise InputError(failures[0].trial.reason)
    return prepared_data, cv_results
