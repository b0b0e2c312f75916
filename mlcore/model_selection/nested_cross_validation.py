"""Nested cross-validation: repeat model selection in each fold, and score it on unseen rows."""

from collections.abc import Sequence

from mlcore.data.dataset import Dataset
from mlcore.model_selection.progress import ProgressCallback, scale_progress
from mlcore.model_selection.search import ModelSearch
from mlcore.model_selection.time_budget import TimeBudget
from mlcore.models.builder import ModelBuilder
from mlcore.parallel.thread_limits import limit_to_one_thread
from mlcore.run import Fold, NestedScores, get_out_of_fold_indices
from mlcore.splitters import build_folds


def run_nested_cross_validation(
    builder: ModelBuilder,
    dataset: Dataset,
    folds: Sequence[Fold],
    time_budget: TimeBudget,
    on_progress: ProgressCallback,
) -> NestedScores | None:
    """Return the inner and outer scores, or None if a fold is too small or `time_budget` runs out."""
    plan = builder.plan
    inner_scores = []
    outer_scores = []
    for fold_index, fold in enumerate(folds):
        train_set, validation_set = map(dataset.take, fold)
        strata = builder.task.get_strata(train_set.y_true)
        inner_folds = build_folds(plan.folds, strata, train_set.groups, train_set.times, plan.seed)
        if len(inner_folds) < 2 or not time_budget.has_seconds(0):
            return None
        fold_budget = time_budget.allocate_fraction(1 / (len(folds) - fold_index))
        on_fold_progress = scale_progress(
            on_progress,
            fold_index / len(folds),
            (fold_index + 1) / len(folds),
            f"Choosing again inside fold {fold_index + 1}",
        )
        search = ModelSearch(builder, train_set, inner_folds)
        best_result = search.run(fold_budget, on_fold_progress).ranking[0]
        if best_result.out_of_fold is None:
            return None
        out_of_fold_dataset = train_set.take(get_out_of_fold_indices(inner_folds))
        task = builder.task.tune_decision(out_of_fold_dataset, best_result.out_of_fold)
        model = builder.fit(best_result.trial.candidate, train_set)
        with limit_to_one_thread():
            output = task.compute_output(model, validation_set.inputs)
        inner_scores.append(best_result.trial.mean)
        outer_scores.append(task.compute_score(builder.metric, validation_set, output))
    return NestedScores(tuple(inner_scores), tuple(outer_scores))
