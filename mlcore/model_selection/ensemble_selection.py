"""Compute ensemble weights from out-of-fold predictions, so that a blend needs no further fits."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

import numpy as np

from mlcore.model_selection.candidates import build_trial
from mlcore.model_selection.cross_validation import (
    CrossValidator,
    CVResult,
    FoldResult,
    summarize_folds,
)
from mlcore.models.builder import ModelBuilder
from mlcore.models.registry import get_model_spec
from mlcore.run import BLEND, Candidate, Fold, TrialResult

MAX_EXCESS_STANDARD_ERRORS = 2.0  # Limits an initial member's loss above the best loss.
# A fraction of the best loss. A few large residuals inflate a model's own standard error.
MAX_RELATIVE_EXCESS_LOSS = 0.3
# With more, an equal weight would be below MIN_MEMBER_WEIGHT.
MAX_INITIAL_MEMBERS = 6
ROWS_PER_SELECTION_STEP = 150
MAX_SELECTION_STEPS = 20
MIN_MEMBER_WEIGHT = 0.07  # Every member adds prediction latency.
MAX_SELECTION_ROWS = 20_000


def select_ensemble_weights(
    residuals: np.ndarray,
    loss_function: Callable[[np.ndarray], np.ndarray],
    row_weights: np.ndarray,
) -> np.ndarray:
    """Return a weight for each row of `residuals`, by ensemble selection (Caruana et al.).

    The models whose loss is close to the best start with one vote each. Each further vote goes to
    the model that minimizes the loss. The number of steps grows with the row count, so a small
    table keeps nearly uniform weights.
    """
    row_weights = row_weights / row_weights.sum()
    losses = loss_function(residuals)
    best_losses = losses[np.argmin(losses @ row_weights)]
    loss_differences = losses - best_losses
    excess_losses = loss_differences @ row_weights
    standard_errors = np.sqrt((loss_differences - excess_losses[:, None]) ** 2 @ row_weights**2)
    is_competitive = excess_losses <= np.minimum(
        MAX_EXCESS_STANDARD_ERRORS * standard_errors,
        MAX_RELATIVE_EXCESS_LOSS * (best_losses @ row_weights),
    )
    votes = np.zeros(len(residuals))
    order = np.argsort(excess_losses, kind="stable")
    votes[order[is_competitive[order]][:MAX_INITIAL_MEMBERS]] = 1
    residual_sum = votes @ residuals
    for _ in range(min(MAX_SELECTION_STEPS, residuals.shape[1] // ROWS_PER_SELECTION_STEP)):
        best_index = np.argmin(
            loss_function((residual_sum + residuals) / (votes.sum() + 1)) @ row_weights
        )
        votes[best_index] += 1
        residual_sum += residuals[best_index]
    votes[votes < min(MIN_MEMBER_WEIGHT * votes.sum(), votes.max())] = 0
    return (votes / votes.sum()).round(3)


def build_blend_result(
    validator: CrossValidator, cv_results: Sequence[CVResult], fixed_weights: Mapping[str, float]
) -> CVResult | None:
    """Return the blend of the finished `cv_results`, or None if only one has a nonzero weight.

    If `fixed_weights` is empty, each fold is scored with weights selected on the other folds.
    """
    builder = validator.model_builder
    folds = validator.folds
    if fixed_weights:
        weights = np.array(
            [fixed_weights[cv_result.trial.candidate.model] for cv_result in cv_results]
        )
        weights_by_fold = [weights] * len(folds)
    else:
        weights, *weights_by_fold = _select_weights(builder, validator, cv_results)
    weighted_results = [
        (cv_result, weight) for cv_result, weight in zip(cv_results, weights, strict=True) if weight
    ]
    if len(weighted_results) < 2:
        return None
    members = tuple(
        replace(result.trial.candidate, weight=float(weight)) for result, weight in weighted_results
    )
    trial = build_trial(Candidate(BLEND, members[0].preprocessing, {}, members), validator.dataset)
    fold_results = [
        _average_fold_results(
            [cv_result.fold_results[fold_index] for cv_result in cv_results], fold_weights
        )
        for fold_index, fold_weights in enumerate(weights_by_fold)
    ]
    trial = replace(
        summarize_folds(builder, trial, fold_results, validator.dataset, folds).trial,
        seconds=sum(cv_result.trial.seconds for cv_result, _ in weighted_results),
        stopped_early=any(cv_result.trial.stopped_early for cv_result, _ in weighted_results),
    )
    # Thresholds and intervals apply to the final blend, so they use the final weights.
    outputs = np.array([cv_result.out_of_fold for cv_result, _ in weighted_results])
    output = np.average(outputs, axis=0, weights=[weight for _, weight in weighted_results])
    return CVResult(
        trial,
        output,
        (),
        [cv_result.refit_seconds_by_member[0] for cv_result, _ in weighted_results],
    )


def should_prefer_blend(
    blend: TrialResult, single_trials: Sequence[TrialResult], sign: int
) -> bool:
    """Return whether to prefer `blend` to selecting one of `single_trials` (sorted best first).

    The maximum of many scores is biased upward, so each fold uses the model that the other folds
    select. An interpretable model wins a tie. Any other model has no such advantage, and has a
    higher variance on new rows, so it must beat `blend` by one standard error.
    """
    scores = sign * np.array([trial.scores for trial in single_trials])
    finite_mask = np.isfinite(scores).all(axis=0)
    scores = scores[:, finite_mask]
    if scores.shape[1] < 2:
        return False
    selected_indices = (scores.sum(axis=1, keepdims=True) - scores).argmax(axis=0)
    selected_scores = scores[selected_indices, np.arange(scores.shape[1])]
    score_differences = sign * np.array(blend.scores)[finite_mask] - selected_scores
    standard_error = score_differences.std(ddof=1) / np.sqrt(len(score_differences))
    is_interpretable = get_model_spec(single_trials[0].candidate.model).is_interpretable
    return bool(score_differences.mean() > (0 if is_interpretable else -standard_error))


def _select_weights(
    builder: ModelBuilder, validator: CrossValidator, cv_results: Sequence[CVResult]
) -> list[np.ndarray]:
    """Return the weights selected on all out-of-fold rows, then those for each fold."""
    task = builder.task
    dataset = validator.out_of_fold_dataset
    sample_indices = dataset.sample_indices(MAX_SELECTION_ROWS, builder.plan.seed)
    row_indices = validator.out_of_fold_indices[sample_indices]
    dataset = dataset.take(sample_indices)
    outputs = [
        cv_result.out_of_fold for cv_result in cv_results if cv_result.out_of_fold is not None
    ]
    residuals = np.array(
        [task.compute_residuals(dataset.y_true, output[sample_indices]) for output in outputs]
    )

    def compute_weights(train_mask: np.ndarray) -> np.ndarray:
        return select_ensemble_weights(
            residuals[:, train_mask],
            lambda residual: task.compute_residual_losses(residual, builder.metric),
            dataset.effective_weights[train_mask],
        )

    def select_train_mask(fold: Fold) -> np.ndarray:
        validation_mask = np.isin(row_indices, fold[1])
        train_mask = ~validation_mask if dataset.times is None else np.isin(row_indices, fold[0])
        # No out-of-fold rows precede the first time-series fold.
        return train_mask if train_mask.any() else validation_mask

    return [
        compute_weights(np.ones(len(dataset), dtype=bool)),
        *(compute_weights(select_train_mask(fold)) for fold in validator.folds),
    ]


def _average_fold_results(fold_results: Sequence[FoldResult], weights: np.ndarray) -> FoldResult:
    output = np.average(
        [fold_result.output for fold_result in fold_results], axis=0, weights=weights
    )
    training_output = np.average(
        [fold_result.training_output for fold_result in fold_results], axis=0, weights=weights
    )
    return FoldResult(output, training_output, None, 0.0)
