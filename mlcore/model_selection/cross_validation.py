"""Cross-validate candidates on the training set. This module never receives test rows."""

import itertools
import math
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from mlcore.data.dataset import Dataset
from mlcore.models.builder import FitData, ModelBuilder, suppress_fit_warnings
from mlcore.models.early_stopping import (
    ITERATIONS_PARAMETER,
    compute_refit_max_iter,
    estimate_refit_cost_ratio,
    fit_preprocessed,
)
from mlcore.parallel.executor import run_parallel
from mlcore.run import (
    Candidate,
    Fold,
    PreprocessingConfig,
    TrialResult,
    TrialStatus,
    get_out_of_fold_indices,
)
from mlcore.splitters import select_subsample_indices

TRAINING_SCORE_ROWS = 1_000
FIT_TIME_SCALING_EXPONENT = 1.3  # The estimated fit time scales by (row count ratio) ** 1.3.
MAX_FOLD_CACHE_BYTES = 500_000_000
FITS_PER_WORKLOAD_UNIT = 15
FIT_ERRORS = (ValueError, TypeError, ArithmeticError, LookupError, MemoryError, RuntimeError)


@dataclass(frozen=True, eq=False)
class PreprocessedFold(FitData):
    """A preprocessed fold, shared by all candidates with the same preprocessing config."""

    validation_matrix: np.ndarray


@dataclass(frozen=True)
class FoldResult:
    output: np.ndarray
    training_output: np.ndarray
    best_iteration: int | None
    seconds: float


@dataclass(frozen=True, eq=False)
class CVResult:
    """A candidate's cross-validation result. `out_of_fold` is in training row order."""

    trial: TrialResult
    out_of_fold: np.ndarray | None = None
    fold_results: Sequence[FoldResult] = ()
    refit_seconds_by_member: Sequence[float] = ()  # Estimated, on all training rows.


def preprocess_fold(
    builder: ModelBuilder, candidate: Candidate, train_set: Dataset, validation_set: Dataset
) -> PreprocessedFold | str:
    try:
        with suppress_fit_warnings():
            preprocessor = builder.build_preprocessor(candidate, train_set, normalize_text=False)
            matrix = preprocessor.fit_transform(
                train_set.inputs, builder.task.decode_target(train_set.y_true)
            )
            return PreprocessedFold(
                matrix, train_set.with_inputs([]), preprocessor.transform(validation_set.inputs)
            )
    except FIT_ERRORS as error:
        return describe_fit_error(error)


def fit_fold(
    builder: ModelBuilder, candidate: Candidate, fold: PreprocessedFold | str | tuple[Dataset, ...]
) -> FoldResult | str:
    """Return the predictions of `candidate` on `fold`, or an error message."""
    start_time = time.perf_counter()
    if isinstance(fold, tuple):
        fold = preprocess_fold(builder, candidate, *fold)
    if isinstance(fold, str):
        return fold
    try:
        with suppress_fit_warnings():
            model, best_iteration = fit_preprocessed(builder, candidate, fold.matrix, fold.dataset)
            train_sample = fold.matrix[
                fold.dataset.sample_indices(TRAINING_SCORE_ROWS, builder.plan.seed)
            ]
            outputs = [
                builder.task.compute_output(model, matrix)
                for matrix in (fold.validation_matrix, train_sample)
            ]
    except FIT_ERRORS as error:
        return describe_fit_error(error)
    if not np.isfinite(outputs[0].reshape(len(outputs[0]), -1)[:, :2]).all():
        return "Its predictions were not finite numbers."
    return FoldResult(outputs[0], outputs[1], best_iteration, time.perf_counter() - start_time)


def describe_fit_error(error: Exception) -> str:
    return str(error).strip().partition("\n")[0] or type(error).__name__


class CrossValidator:
    """Fits candidates on the folds. Each preprocessing config is fitted once per fold, and cached."""

    def __init__(
        self,
        builder: ModelBuilder,
        dataset: Dataset,
        folds: Sequence[Fold],
        get_deadline: Callable[[], float] = lambda: math.inf,
    ) -> None:
        self.model_builder = builder
        self.dataset = dataset
        self.folds = folds
        self.get_deadline = get_deadline
        self.out_of_fold_indices = get_out_of_fold_indices(folds)
        self.out_of_fold_dataset = dataset.with_inputs([]).take(self.out_of_fold_indices)
        self.max_preprocessing_seconds = 0.0
        self._fold_cache: dict[tuple[PreprocessingConfig, int], PreprocessedFold | str] = {}

    @property
    def is_past_deadline(self) -> bool:
        return self.get_deadline() <= time.perf_counter()

    def with_train_fraction(self, fraction: float) -> CrossValidator:
        """Return a validator whose folds each use `fraction` of their training rows."""
        if fraction == 1:
            return self
        builder = self.model_builder
        folds = []
        for train_indices, validation_indices in self.folds:
            train_set = self.dataset.with_inputs([]).take(train_indices)
            strata = builder.task.get_strata(train_set.y_true)
            indices = select_subsample_indices(
                train_set, strata, fraction * len(train_set), builder.plan.seed
            )
            folds.append((train_indices[indices], validation_indices))
        return CrossValidator(builder, self.dataset, folds, self.get_deadline)

    def _get_fold(
        self, candidate: Candidate, fold_index: int
    ) -> PreprocessedFold | str | tuple[Dataset, ...]:
        key = (candidate.preprocessing, fold_index)
        if key not in self._fold_cache:
            datasets = tuple(map(self.dataset.take, self.folds[fold_index]))
            if candidate.preprocessing.imputer == "neighbours" and math.isfinite(
                self.get_deadline()
            ):
                # KNN imputation is slow, so it runs in a worker that can be terminated.
                return datasets
            cached_byte_counts = [
                fold.matrix.nbytes
                for fold in self._fold_cache.values()
                if isinstance(fold, PreprocessedFold)
            ]
            if sum(cached_byte_counts) > MAX_FOLD_CACHE_BYTES:
                self._fold_cache.clear()
            start_time = time.perf_counter()
            self._fold_cache[key] = preprocess_fold(self.model_builder, candidate, *datasets)
            self.max_preprocessing_seconds = max(
                self.max_preprocessing_seconds, time.perf_counter() - start_time
            )
        return self._fold_cache[key]

    def iter_fold_results(
        self, fit_requests: Sequence[tuple[Candidate, int]], in_process: bool = False
    ) -> Iterator[FoldResult | str]:
        """Yield a result for each (candidate, fold index) in `fit_requests`, until the deadline.

        With `in_process`, the fits run in this process and the deadline is ignored.
        """
        calls = (
            (self.model_builder, candidate, self._get_fold(candidate, fold_index))
            for candidate, fold_index in fit_requests
        )
        if in_process:
            return run_parallel(fit_fold, calls, 0)
        # Many fits amortize the startup of worker processes, even if each fit is small.
        return run_parallel(
            fit_fold,
            calls,
            self.dataset.inputs.size * max(1, len(fit_requests) // FITS_PER_WORKLOAD_UNIT),
            self.get_deadline,
        )

    def cross_validate_trials(self, trials: Sequence[TrialResult]) -> list[CVResult]:
        """Return the result of each of `trials`. It requires an unlimited deadline."""
        fold_count = len(self.folds)
        fit_requests = [(trial.candidate, index) for trial in trials for index in range(fold_count)]
        batches = itertools.batched(self.iter_fold_results(fit_requests), fold_count, strict=True)
        return [
            summarize_folds(self.model_builder, trial, fold_results, self.dataset, self.folds)
            for trial, fold_results in zip(trials, batches, strict=True)
        ]


def summarize_folds(
    builder: ModelBuilder,
    trial: TrialResult,
    results: Sequence[FoldResult | str],
    dataset: Dataset,
    folds: Sequence[Fold],
) -> CVResult:
    fold_results = [result for result in results if isinstance(result, FoldResult)]
    if len(fold_results) < len(results):
        failure = next(result for result in results if isinstance(result, str))
        return CVResult(replace(trial, status=TrialStatus.FAILED, reason=failure))
    dataset = dataset.with_inputs([])
    metric = builder.metric
    validation_indices = np.concatenate([fold[1] for fold in folds])
    out_of_fold = np.concatenate([fold_result.output for fold_result in fold_results])[
        validation_indices.argsort()
    ]
    task = builder.task.tune_decision(dataset.take(np.sort(validation_indices)), out_of_fold)
    scores = []
    training_scores = []
    for fold_result, fold in zip(fold_results, folds, strict=True):
        scores.append(task.compute_score(metric, dataset.take(fold[1]), fold_result.output))
        train_sample = dataset.take(fold[0])
        train_sample = train_sample.sample_rows(TRAINING_SCORE_ROWS, builder.plan.seed)
        training_scores.append(
            task.compute_score(metric, train_sample, fold_result.training_output)
        )
    candidate = trial.candidate
    best_iterations = [
        fold_result.best_iteration for fold_result in fold_results if fold_result.best_iteration
    ]
    fold_row_count = float(np.mean([len(train_indices) for train_indices, _ in folds]))
    if best_iterations and candidate.parameters[ITERATIONS_PARAMETER] is None:
        resolved_parameters = {
            ITERATIONS_PARAMETER: compute_refit_max_iter(
                best_iterations, fold_row_count, len(dataset)
            )
        }
        candidate = replace(candidate, parameters={**candidate.parameters, **resolved_parameters})
    trial = replace(
        trial,
        candidate=candidate,
        status=TrialStatus.DONE,
        stopped_early=bool(best_iterations),
        scores=tuple(scores),
        training_scores=tuple(training_scores),
        seconds=sum(fold_result.seconds for fold_result in fold_results),
    )
    refit_cost_ratio = (
        estimate_refit_cost_ratio(candidate, best_iterations)
        * (len(dataset) / fold_row_count) ** FIT_TIME_SCALING_EXPONENT
    )
    return CVResult(
        trial, out_of_fold, fold_results, [refit_cost_ratio * trial.seconds / len(fold_results)]
    )
