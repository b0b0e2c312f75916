"""Cross-validate the candidates, refit the best one, and score it once on the test set."""

import datetime as dt
import platform
import time
from collections.abc import Iterator, Sequence
from dataclasses import replace
from importlib.metadata import version
from typing import Any

import numpy as np
import pyarrow

from mlcore.findings import Finding, FindingCode
from mlcore.model_selection.cross_validation import FIT_ERRORS, CVResult, describe_fit_error
from mlcore.model_selection.nested_cross_validation import run_nested_cross_validation
from mlcore.model_selection.progress import Progress, ProgressCallback, scale_progress
from mlcore.model_selection.search import ModelSearch
from mlcore.model_selection.search_loop import TIME_LIMIT_REASON, SearchResult
from mlcore.model_selection.time_budget import TimeBudget
from mlcore.model_selection.time_estimates import (
    estimate_calibration_seconds,
    estimate_max_row_count,
    estimate_nested_seconds,
    estimate_postprocessing_seconds,
)
from mlcore.models.builder import ModelBuilder
from mlcore.models.calibration import select_calibration
from mlcore.parallel.dask_executor import use_cluster
from mlcore.plan import Plan
from mlcore.preprocessing.encoding import validate_category_orders
from mlcore.run import (
    Calibration,
    ModelSelectionResult,
    NestedScores,
    PreparedData,
    Run,
    TrialResult,
)
from mlcore.runtime.exceptions import InputError
from mlcore.runtime.messages import OptionName
from mlcore.runtime.reader import DataSource, load_table
from mlcore.tasks.classification import Classification
from mlcore.training.data_preparation import prepare_data
from mlcore.training.evaluation import evaluate_model
from mlcore.training.full_refit import build_refit_run
from mlcore.training.post_fit import FittedModel, run_post_fit
from mlcore.training.small_clusters import select_clustering

SEARCH_PROGRESS_FRACTION = 0.9
REFIT_PROGRESS_FRACTION = 0.95
RECORDED_PACKAGES = ("scikit-learn", "pandas", "numpy", "scipy", "joblib")


def train(
    data: DataSource,
    target: str | None = None,
    *,
    plan: Plan | None = None,
    progress: ProgressCallback | None = None,
    scheduler: str | None = None,
    **options: Any,
) -> Run:
    """Select a model by cross-validation, refit it, and score it on the test set.

    Parameters
    ----------
    data : path, DataFrame or Table
        The data to split into training and test sets.
    target : str, optional
        The name of the target column. Overrides `plan.target`.
    plan : Plan, optional
        The training options. Defaults to `Plan()`.
    progress : callable, optional
        Called with a `Progress` as training advances.
    scheduler : str, optional
        The address of a Dask scheduler. It is not stored in the plan, which gets shared.
    **options
        Fields of `Plan`. Each value other than None overrides that of `plan`.

    Returns
    -------
    Run
        The result, with `pipeline`, `scores`, `leaderboard`, `findings` and `plan`.
    """
    overrides = {
        name: value for name, value in {"target": target, **options}.items() if value is not None
    }
    plan = (plan or Plan()).with_options(**overrides)
    time_budget = TimeBudget.from_seconds(plan.time_limit)
    with use_cluster(scheduler):
        table = load_table(data, plan.get_read_options(), unused_columns=plan.drop)
        prepared_data = prepare_data(table, plan.with_options(**table.read_options.to_dict()))
        # Frees the raw cell text, which can be larger than the typed table.
        del table
        pyarrow.default_memory_pool().release_unused()
        return train_prepared_data(prepared_data, progress, time_budget)


def refit(run: Run) -> Run:
    """Fit the resolved plan of `run` again on its table, e.g. if its saved model no longer loads.

    Parameters
    ----------
    run : Run
        A trained or loaded run.

    Returns
    -------
    Run
        A new run with a newly fitted pipeline.
    """
    return train_prepared_data(prepare_data(run.prepared_data.table, run.plan))


def build_search(prepared_data: PreparedData) -> ModelSearch:
    """Return the search that training would run.

    Invalid options raise `InputError` here, before any fit.
    """
    validate_category_orders(
        prepared_data.features, prepared_data.plan, prepared_data.train_set.inputs
    )
    return ModelSearch(
        ModelBuilder.from_prepared_data(prepared_data),
        prepared_data.train_set,
        prepared_data.split.folds,
    )


def train_prepared_data(
    prepared_data: PreparedData,
    progress: ProgressCallback | None = None,
    time_budget: TimeBudget | None = None,
) -> Run:
    start_time = time.perf_counter()
    time_budget = time_budget or TimeBudget.from_seconds(prepared_data.plan.time_limit)
    if time_budget.is_limited:
        postprocessing_seconds = estimate_postprocessing_seconds(prepared_data)
        time_budget = time_budget.reserve_postprocessing(postprocessing_seconds)
        prepared_data = _subsample_for_time_budget(prepared_data, time_budget)
    model = _select_and_fit_model(prepared_data, time_budget, progress or (lambda _: None))
    evaluation = evaluate_model(model)
    package_versions = {name: version(name) for name in ("mlcore", *RECORDED_PACKAGES)}
    return Run(
        prepared_data=model.prepared_data,
        model_selection=model.model_selection,
        out_of_fold=model.out_of_fold,
        trained_at=dt.datetime.now(dt.UTC),
        seconds=time.perf_counter() - start_time,
        versions={"python": platform.python_version(), **package_versions},
        build_refit_run=build_refit_run,
        **evaluation,
    )


def _subsample_for_time_budget(
    prepared_data: PreparedData, time_budget: TimeBudget
) -> PreparedData:
    """Return `prepared_data`, subsampled if no model could otherwise finish in `time_budget`."""
    search = build_search(prepared_data)
    first_trial = next((trial for trial in search.candidates if not trial.has_ended), None)
    if first_trial is None:
        return prepared_data
    max_row_count = estimate_max_row_count(
        search.model_builder, first_trial.candidate, prepared_data.train_set, time_budget
    )
    if max_row_count >= len(prepared_data.train_set):
        return prepared_data
    return prepare_data(
        prepared_data.table, prepared_data.plan.with_options(most_rows=max_row_count)
    )


def _select_and_fit_model(
    prepared_data: PreparedData, time_budget: TimeBudget, on_progress: ProgressCallback
) -> FittedModel:
    # Nested cross-validation repeats the search in each fold.
    search_fraction = 1 / (1 + len(prepared_data.split.folds)) if prepared_data.plan.nested else 1
    search_progress = search_fraction * SEARCH_PROGRESS_FRACTION
    prepared_data, search_result = _run_search(
        prepared_data,
        time_budget.allocate_fraction(search_fraction),
        scale_progress(on_progress, 0, search_progress),
    )
    nested_scores = _run_nested_search(
        prepared_data,
        search_result,
        time_budget.reserve_seconds(search_result.refit_seconds),
        scale_progress(on_progress, search_progress, SEARCH_PROGRESS_FRACTION),
    )

    builder = ModelBuilder.from_prepared_data(prepared_data)
    leaderboard = tuple(cv_result.trial for cv_result in search_result.ranking)
    best_trial = leaderboard[0]
    status_message = f"Fitting the winner: {best_trial.label}"
    on_progress(Progress(REFIT_PROGRESS_FRACTION, status_message, leaderboard, builder.metric))
    calibration, out_of_fold = _select_calibration(
        prepared_data,
        search_result.ranking[0],
        time_budget.reserve_seconds(search_result.refit_seconds),
    )
    try:
        pipeline, matrix = builder.fit_with_matrix(
            best_trial.candidate, prepared_data.train_set, calibration.method
        )
    except FIT_ERRORS as error:
        raise InputError(
            t"{best_trial.label} failed to fit on all training rows: {describe_fit_error(error)}"
        ) from None

    selection = ModelSelectionResult(
        leaderboard,
        tuple(trial for trial in search_result.trials if trial.reason != TIME_LIMIT_REASON),
        prepared_data.task,
        calibration,
        nested_scores,
        findings=tuple(_check_skipped_work(prepared_data.plan, leaderboard, nested_scores)),
    )
    model = FittedModel(prepared_data, prepared_data.task, selection, pipeline, out_of_fold)
    is_overrun = time_budget.is_overrun(search_result.refit_seconds)
    return run_post_fit(model, None if is_overrun else matrix)


def _run_search(
    prepared_data: PreparedData, time_budget: TimeBudget, on_progress: ProgressCallback
) -> tuple[PreparedData, SearchResult]:
    """Return the result with its prepared data, from which clustering may exclude isolated rows."""

    def run_search(data: PreparedData) -> SearchResult:
        return build_search(data).run(time_budget, on_progress)

    search_result = run_search(prepared_data)
    ranking = search_result.ranking
    if not prepared_data.task.is_supervised:
        prepared_data, ranking = select_clustering(
            prepared_data, ranking, lambda data: run_search(data).ranking
        )
    if ranking[0].out_of_fold is None:
        reasons = " ".join(
            f"{result.trial.label}: {result.trial.reason.rstrip('.')}." for result in ranking
        )
        raise InputError(
            t"No model could be trained. {reasons} Change {OptionName('models')} or their parameters."
        )
    return prepared_data, replace(search_result, ranking=ranking)


def _run_nested_search(
    prepared_data: PreparedData,
    search_result: SearchResult,
    time_budget: TimeBudget,
    on_progress: ProgressCallback,
) -> NestedScores | None:
    folds = prepared_data.split.folds
    required_seconds = estimate_nested_seconds(search_result.trials[0], len(folds))
    if not (prepared_data.plan.nested and time_budget.has_seconds(required_seconds)):
        return None
    builder = ModelBuilder.from_prepared_data(prepared_data)
    return run_nested_cross_validation(
        builder, prepared_data.train_set, folds, time_budget, on_progress
    )


def _select_calibration(
    prepared_data: PreparedData, cv_result: CVResult, time_budget: TimeBudget
) -> tuple[Calibration, np.ndarray]:
    """Return the calibration of `cv_result`, and its calibrated out-of-fold output."""
    task = prepared_data.task
    assert cv_result.out_of_fold is not None
    has_time = time_budget.has_seconds(estimate_calibration_seconds(cv_result))
    if not (isinstance(task, Classification) and has_time):
        return Calibration(), cv_result.out_of_fold
    builder = ModelBuilder.from_prepared_data(prepared_data)
    return select_calibration(
        task,
        prepared_data.plan.calibrate,
        builder.build_estimator(cv_result.trial.candidate, prepared_data.train_set),
        prepared_data.out_of_fold_set.with_inputs([]),
        prepared_data.split.folds,
        cv_result.out_of_fold,
    )


def _check_skipped_work(
    plan: Plan, leaderboard: Sequence[TrialResult], nested_scores: NestedScores | None
) -> Iterator[Finding]:
    if labels := [trial.label for trial in leaderboard if trial.reason == TIME_LIMIT_REASON]:
        message = f"The time limit left no time for: {', '.join(labels)}."
        yield Finding(
            FindingCode.TIME_LIMIT, "low", message, "Allow more time to compare them too."
        )
    if plan.blend and not any(trial.candidate.members for trial in leaderboard):
        message = "The blend was not made, as one of its models did not finish."
        yield Finding(
            FindingCode.BLEND_UNFINISHED, "medium", message, "The leaderboard gives the reason."
        )
    if plan.effort != "quick" and not plan.is_automatic:
        message = (
            "The thorough effort was not used: it applies to the automatic model for a target."
        )
        yield Finding(FindingCode.EFFORT_UNUSED, "low", message)
    if plan.nested and nested_scores is None:
        message = "Nested cross-validation was not finished, for lack of time or of rows."
        yield Finding(
            FindingCode.NESTED_UNFINISHED, "low", message, "Allow more time, or use fewer folds."
        )
