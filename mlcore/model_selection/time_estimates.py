"""Estimate the duration of each step of training, so that a time limit can reserve it."""

import math
import time

import numpy as np

from mlcore.data.dataset import Dataset
from mlcore.model_selection.cross_validation import (
    CrossValidator,
    CVResult,
    fit_fold,
    preprocess_fold,
)
from mlcore.model_selection.time_budget import TimeBudget
from mlcore.models.builder import ModelBuilder
from mlcore.parallel.executor import estimate_makespan
from mlcore.parallel.thread_limits import limit_to_one_thread
from mlcore.run import Candidate, PreparedData, TrialResult
from mlcore.splitters import select_subsample_indices

REFIT_SAFETY_FACTOR = 1.2
NESTED_SAFETY_FACTOR = 1.2
CALIBRATION_COST_IN_REFITS = 4

# The cost model of the work after the refit.
POSTPROCESSING_BASE_SECONDS = 0.35
STRUCTURE_TEST_SECONDS = 0.8
SECONDS_PER_CELL = 4e-7
SECONDS_PER_TEST_ROW_AND_CLASS = 3e-5
MAX_COSTED_CLASSES = 10

INITIAL_PROBE_ROWS = 300
PROBE_GROWTH_FACTOR = 3
MAX_TIME_SCALING_EXPONENT = 2.2


def estimate_refit_seconds(
    validator: CrossValidator, cv_result: CVResult, after_timeout: bool = False
) -> float:
    """Return a conservative estimate of the time to refit `cv_result` on all training rows.

    With `after_timeout`, assume sequential fits, because a timeout terminates the workers.
    """
    fold_row_count = np.mean([len(train_indices) for train_indices, _ in validator.folds])
    row_count_ratio = float(len(validator.dataset) / fold_row_count)
    member_seconds = cv_result.refit_seconds_by_member
    fit_seconds = sum(member_seconds) if after_timeout else estimate_makespan(member_seconds)
    return REFIT_SAFETY_FACTOR * (
        fit_seconds + row_count_ratio * validator.max_preprocessing_seconds
    )


def estimate_calibration_seconds(cv_result: CVResult) -> float:
    return CALIBRATION_COST_IN_REFITS * sum(cv_result.refit_seconds_by_member)


def estimate_nested_seconds(first_trial: TrialResult, fold_count: int) -> float:
    """Return the time in which each outer fold can finish at least `first_trial`."""
    return NESTED_SAFETY_FACTOR * fold_count * first_trial.seconds


def estimate_postprocessing_seconds(prepared_data: PreparedData) -> float:
    """Return the time for scoring, prediction intervals and the cluster structure test."""
    task = prepared_data.task
    class_count = len(np.unique(task.get_strata(prepared_data.train_set.y_true)))
    output_count = len(prepared_data.test_set) * min(class_count, MAX_COSTED_CLASSES)
    return (
        POSTPROCESSING_BASE_SECONDS
        + (0 if task.is_supervised else STRUCTURE_TEST_SECONDS)
        + SECONDS_PER_CELL * prepared_data.table.frame.size
        + SECONDS_PER_TEST_ROW_AND_CLASS * output_count
    )


def estimate_max_row_count(
    builder: ModelBuilder, candidate: Candidate, dataset: Dataset, time_budget: TimeBudget
) -> int:
    """Return the row count on which `candidate` can be cross-validated and refitted in time.

    The estimate is extrapolated from timed fits on subsamples of increasing size.
    """
    timings = _time_subsample_fits(builder, candidate, dataset, time_budget.allocate_probe())
    if len(timings) < 2:
        return len(dataset)
    (previous_row_count, previous_seconds), (row_count, seconds) = timings[-2:]
    exponent = math.log(seconds / previous_seconds) / math.log(row_count / previous_row_count)
    exponent = min(max(exponent, 1), MAX_TIME_SCALING_EXPONENT)
    seconds_per_fit = time_budget.first_trial_seconds / (builder.plan.folds + 1)
    return max(INITIAL_PROBE_ROWS, int(row_count * (seconds_per_fit / seconds) ** (1 / exponent)))


def _time_subsample_fits(
    builder: ModelBuilder, candidate: Candidate, dataset: Dataset, time_budget: TimeBudget
) -> list[tuple[int, float]]:
    """Return the row count and the seconds of each fit. Two fits run whatever `time_budget` is."""
    strata = builder.task.get_strata(dataset.y_true)
    row_count = INITIAL_PROBE_ROWS
    timings: list[tuple[int, float]] = []
    while row_count < len(dataset) and (
        len(timings) < 2 or time_budget.has_seconds(2 * timings[-1][1])
    ):
        indices = select_subsample_indices(dataset, strata, row_count, builder.plan.seed)
        subsample = dataset.take(indices)
        start_time = time.perf_counter()
        with limit_to_one_thread():
            fit_fold(builder, candidate, preprocess_fold(builder, candidate, subsample, subsample))
        timings.append((row_count, time.perf_counter() - start_time))
        row_count *= PROBE_GROWTH_FACTOR
    return timings
