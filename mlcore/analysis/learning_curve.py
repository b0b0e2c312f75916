"""Compute the learning curve: the best model, fitted on growing subsamples of each fold."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from mlcore.cache import cached
from mlcore.data.dataset import Dataset
from mlcore.model_selection.cross_validation import (
    TRAINING_SCORE_ROWS,
    FoldResult,
    fit_fold,
    preprocess_fold,
)
from mlcore.models.builder import ModelBuilder
from mlcore.parallel.executor import run_parallel
from mlcore.run import Candidate, Run
from mlcore.splitters import select_subsample_indices

TRAIN_SIZE_FRACTIONS = (1 / 8, 1 / 4, 1 / 2, 1)
MIN_CURVE_TRAIN_ROWS = 10
MAX_CURVE_TRAIN_ROWS = 50_000
MAX_CURVE_VALIDATION_ROWS = MAX_CURVE_TRAIN_ROWS // 5
MIN_RELATIVE_DOUBLING_GAIN = 0.02
MAX_RELATIVE_PLATEAU_GAIN = 0.04
MIN_HEADROOM = 1e-9  # Keeps the gain scale positive for a perfect score.
GAIN_CONFIDENCE_LEVEL = 0.95  # One-sided.


@dataclass(frozen=True)
class LearningCurve:
    points: pd.DataFrame  # Columns: rows, training, validation, spread.
    verdict: str  # "helps", "levelled" or "unclear".
    last_doubling_gain: float  # The score gain from the last doubling of the training size.


def _fit_and_score(
    builder: ModelBuilder, candidate: Candidate, train_set: Dataset, validation_set: Dataset
) -> tuple[float, float]:
    result = fit_fold(
        builder, candidate, preprocess_fold(builder, candidate, train_set, validation_set)
    )
    if not isinstance(result, FoldResult):
        return np.nan, np.nan
    task = builder.task
    metric = task.resolve_metric(builder.plan.metric)
    train_sample = train_set.sample_rows(TRAINING_SCORE_ROWS, builder.plan.seed)
    training_score = task.compute_score(metric, train_sample, result.training_output)
    return training_score, task.compute_score(metric, validation_set, result.output)


def _subsample_train_set(run: Run, train_set: Dataset, fraction: float) -> Dataset:
    row_count = min(len(train_set), MAX_CURVE_TRAIN_ROWS) * fraction
    strata = run.task.get_strata(train_set.y_true)
    return train_set.take(select_subsample_indices(train_set, strata, row_count, run.plan.seed))


def _get_full_size_scores(run: Run) -> list[tuple[float, float]]:
    """Return the last point's fold scores from training, or [] if it measured them differently."""
    prepared_data = run.prepared_data
    split = prepared_data.split
    uses_full_folds = all(
        len(train_indices) <= MAX_CURVE_TRAIN_ROWS
        and len(validation_indices) <= MAX_CURVE_VALIDATION_ROWS
        for train_indices, validation_indices in split.folds
    )
    has_same_scoring = (
        run.metric == prepared_data.selection_metric
        and run.model_selection.task == prepared_data.task
        and run.model_selection.calibration.method == "none"
    )
    if not (uses_full_folds and has_same_scoring):
        return []
    # An ensemble's leaderboard scores use weights fitted on the other folds, so recompute them.
    validation_scores = []
    for _, indices in split.folds:
        output = run.out_of_fold[split.out_of_fold_indices.searchsorted(indices)]
        validation_set = prepared_data.train_set.take(indices)
        validation_scores.append(run.task.compute_score(run.metric, validation_set, output))
    return list(zip(run.best_trial.training_scores, validation_scores, strict=True))


def _build_subsampled_folds(run: Run) -> list[tuple[Dataset, Dataset]]:
    """Return the training and validation set of every fold, for each training size in turn."""
    prepared_data = run.prepared_data
    folds = []
    for fold in prepared_data.split.folds:
        train_set, validation_set = map(prepared_data.train_set.take, fold)
        validation_set = validation_set.sample_rows(MAX_CURVE_VALIDATION_ROWS, run.plan.seed)
        folds.append((train_set, validation_set))
    min_train_size = min(len(train_set) for train_set, _ in folds)
    return [
        (_subsample_train_set(run, train_set, fraction), validation_set)
        for fraction in TRAIN_SIZE_FRACTIONS
        if fraction == 1 or fraction * min_train_size >= MIN_CURVE_TRAIN_ROWS
        for train_set, validation_set in folds
    ]


@cached
def learning_curve(run: Run) -> LearningCurve:
    """Cross-validate the best model at increasing training sizes.

    Only training rows are used. The preprocessor is refitted on each subsample.

    Parameters
    ----------
    run : Run
        The trained run.

    Returns
    -------
    LearningCurve
        `.points` has the `rows`, the mean `training` and `validation` scores and the `spread` of
        each size. `.verdict` is "helps", "levelled" or "unclear".
    """
    builder = ModelBuilder.from_run(run)
    folds = _build_subsampled_folds(run)
    reused_scores = _get_full_size_scores(run)
    unscored_folds = folds[: len(folds) - len(reused_scores)]
    calls = ((builder, run.best_trial.candidate, *datasets) for datasets in unscored_folds)
    cell_count = run.prepared_data.train_set.inputs.size
    score_pairs = [*run_parallel(_fit_and_score, calls, cell_count), *reused_scores]

    fold_count = len(run.prepared_data.split.folds)
    scores = np.reshape(score_pairs, (-1, fold_count, 2))
    training_scores = pd.DataFrame(scores[..., 0])
    validation_scores = pd.DataFrame(scores[..., 1])
    train_sizes = np.reshape([len(train_set) for train_set, _ in folds], (-1, fold_count))
    points = pd.DataFrame(
        {
            "rows": train_sizes.mean(axis=1).round().astype(int),
            "training": training_scores.mean(axis=1),
            "validation": validation_scores.mean(axis=1),
            "spread": validation_scores.std(axis=1),
        }
    )
    fold_gains = run.task.metrics[run.metric].sign * validation_scores.diff().iloc[-1].dropna()
    verdict = _classify_trend(fold_gains, _compute_gain_scale(run, points["validation"].iloc[-1]))
    return LearningCurve(points.dropna(subset="validation"), verdict, fold_gains.mean())


def _compute_gain_scale(run: Run, final_score: float) -> float:
    """Return the smaller of the gain over the baseline and the headroom to the best score."""
    sign = run.task.metrics[run.metric].sign
    baseline_gain = sign * (final_score - (run.score.training_baseline or 0))
    best_score = run.task.compute_best_score(run.metric, run.prepared_data.train_set)
    return min(baseline_gain, sign * (best_score - final_score) + MIN_HEADROOM)


def _classify_trend(fold_gains: pd.Series, gain_scale: float) -> str:
    if len(fold_gains) < 2 or not gain_scale > 0:
        return "unclear"
    mean_gain = fold_gains.mean()
    margin = stdtrit(len(fold_gains) - 1, GAIN_CONFIDENCE_LEVEL) * fold_gains.sem()
    if mean_gain > margin and mean_gain > MIN_RELATIVE_DOUBLING_GAIN * gain_scale:
        return "helps"
    return "levelled" if mean_gain + margin < MAX_RELATIVE_PLATEAU_GAIN * gain_scale else "unclear"
