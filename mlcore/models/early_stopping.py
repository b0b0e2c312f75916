"""Fit a model on one fold, with early stopping for iterative models."""

import copy
from typing import Any

import numpy as np
from sklearn.compose import TransformedTargetRegressor
from sklearn.pipeline import Pipeline

from mlcore.data.dataset import Dataset
from mlcore.models._compat import assemble_fitted_blend, truncate_boosting
from mlcore.models.builder import ModelBuilder, fit_model
from mlcore.plan import Plan
from mlcore.preprocessing.feature_expansion import build_feature_expansion
from mlcore.run import Candidate
from mlcore.splitters import select_test_mask
from mlcore.tasks.base import Task

ITERATIONS_PARAMETER = "max_iter"
MAX_BOOSTING_ITERATIONS = 1_000
MAX_EPOCHS = 200
N_ITER_NO_CHANGE = 15
EARLY_STOPPING_FRACTION = 0.15
MIN_EARLY_STOPPING_ROWS = 8
FALLBACK_MAX_ITER = 60
SLOW_CONVERGENCE_ITERATIONS = 400
MAX_SLOW_CONVERGENCE_INCREASE = 0.4
ROWS_PER_NO_CHANGE_ITERATION = 250
NO_CHANGE_ITERATION_BOUNDS = (10, 30)
REFERENCE_LEARNING_RATE = 0.08
MAX_ITER_SCALING_EXPONENT = 0.36  # The refit scales max_iter by (row count ratio) ** 0.36.
MatrixAndDataset = tuple[np.ndarray, Dataset]


def uses_early_stopping(candidate: Candidate, plan: Plan) -> bool:
    max_iter = candidate.parameters.get(ITERATIONS_PARAMETER, 0)
    return max_iter is None or (plan.stop_early and max_iter > 0)


def compute_refit_max_iter(
    best_iterations: list[int], fold_row_count: float, total_row_count: int
) -> int:
    """Return the refit's `max_iter`, given the `best_iterations` of the folds."""
    median_iterations = np.median(best_iterations)
    # A fit with many iterations was still improving slowly when it stopped.
    convergence_factor = 1 + MAX_SLOW_CONVERGENCE_INCREASE * min(
        median_iterations / SLOW_CONVERGENCE_ITERATIONS, 1
    )
    row_count_ratio = total_row_count / (fold_row_count * (1 - EARLY_STOPPING_FRACTION))
    return round(
        median_iterations * convergence_factor * row_count_ratio**MAX_ITER_SCALING_EXPONENT
    )


def estimate_refit_cost_ratio(candidate: Candidate, best_iterations: list[int]) -> float:
    """Return the cost of the refit divided by that of a fold's fit, at equal row counts."""
    if not best_iterations:
        return 1
    iteration_ratio = candidate.parameters[ITERATIONS_PARAMETER] / (
        float(np.mean(best_iterations)) + N_ITER_NO_CHANGE
    )
    return (
        max(iteration_ratio, 1)
        * candidate.parameters.get("bags", 1)
        / (1 - EARLY_STOPPING_FRACTION)
    )


def fit_preprocessed(
    builder: ModelBuilder, candidate: Candidate, matrix: np.ndarray, dataset: Dataset
) -> tuple[Any, int | None]:
    """Return the fitted estimator, and its best iteration if it uses early stopping, else None.

    A model with early stopping is fitted once, because `bags` applies only to the refit.
    """
    task = builder.task
    if candidate.members:
        members = [
            fit_preprocessed(builder, member, matrix, dataset)[0] for member in candidate.members
        ]
        blend = builder.build_estimator(candidate, dataset, matrix)
        return assemble_fitted_blend(blend, members), None
    if not uses_early_stopping(candidate, builder.plan):
        estimator = builder.build_estimator(candidate, dataset, matrix)
        return fit_model(estimator, task, matrix, dataset), None
    # The early stopping rows are split off like the test set: by group, or by time.
    strata = task.get_strata(dataset.y_true)
    validation_mask = select_test_mask(
        EARLY_STOPPING_FRACTION, strata, dataset.groups, dataset.times, builder.plan.seed
    )
    has_unseen_class = not np.isin(strata[validation_mask], strata[~validation_mask]).all()
    if validation_mask.sum() < MIN_EARLY_STOPPING_ROWS or has_unseen_class:
        estimator = builder.build_estimator(
            candidate, dataset, matrix, max_iter=FALLBACK_MAX_ITER, bags=1
        )
        return fit_model(estimator, task, matrix, dataset), FALLBACK_MAX_ITER
    expansion_step = build_feature_expansion(candidate.parameters, matrix)
    matrix = matrix if expansion_step is None else expansion_step.fit_transform(matrix)
    subsets = [
        (matrix[mask], dataset.take(np.flatnonzero(mask)))
        for mask in (~validation_mask, validation_mask)
    ]
    initial_estimator = builder.build_estimator(candidate, dataset, max_iter=1, bags=1)
    fit_with_early_stopping = (
        _fit_boosting_with_early_stopping
        if hasattr(initial_estimator, "staged_predict")
        else _fit_mlp_with_early_stopping
    )
    model, best_iteration = fit_with_early_stopping(initial_estimator, task, *subsets)
    if expansion_step is not None:
        model = Pipeline([("expand", expansion_step), ("model", model)])
    return model, best_iteration


def _fit_boosting_with_early_stopping(
    estimator: Any, task: Task, train_data: MatrixAndDataset, validation_data: MatrixAndDataset
) -> tuple[Any, int]:
    matrix, train_set = train_data
    validation_matrix, validation_set = validation_data
    # A low learning rate and a high row count both lengthen the plateaus between improvements.
    n_iter_no_change = np.clip(
        len(matrix) / ROWS_PER_NO_CHANGE_ITERATION, *NO_CHANGE_ITERATION_BOUNDS
    ) * max(1, REFERENCE_LEARNING_RATE / estimator.learning_rate)
    estimator.set_params(
        max_iter=MAX_BOOSTING_ITERATIONS,
        early_stopping=True,
        n_iter_no_change=round(n_iter_no_change),
    )
    estimator.fit(
        # Boosting cannot bin a column that is all NaN after the inner split.
        np.where(np.isnan(matrix).all(axis=0), 0, matrix),
        task.decode_target(train_set.y_true),
        task.compute_fit_weights(train_set),
        X_val=validation_matrix,
        y_val=task.decode_target(validation_set.y_true),
        sample_weight_val=task.compute_fit_weights(validation_set),
    )
    best_iteration = max(1, int(np.argmax(estimator.validation_score_)))
    truncate_boosting(estimator, best_iteration)
    return estimator, best_iteration


def _fit_mlp_with_early_stopping(
    estimator: Any, task: Task, train_data: MatrixAndDataset, validation_data: MatrixAndDataset
) -> tuple[Any, int]:
    matrix, dataset = train_data
    validation_matrix, validation_set = validation_data
    network = fit_model(estimator, task, matrix, dataset)
    y = task.decode_target(dataset.y_true)
    if isinstance(estimator, TransformedTargetRegressor):
        network = estimator.regressor_
        y = estimator.transformer_.transform(y[:, None])[:, 0]
    best_loss = np.inf
    best_epoch = 1
    best_estimator = copy.deepcopy(estimator)
    for epoch in range(1, MAX_EPOCHS + 1):
        loss = task.compute_score(
            task.fallback_metric,
            validation_set,
            task.compute_output(estimator, validation_matrix),
        )
        if loss < best_loss:
            best_loss = loss
            best_epoch = epoch
            best_estimator = copy.deepcopy(estimator)
        elif epoch - best_epoch >= N_ITER_NO_CHANGE:
            break
        network.partial_fit(matrix, y, sample_weight=task.compute_fit_weights(dataset))
    return best_estimator, best_epoch
