"""What a task learns after the refit: prediction intervals, or the test for cluster structure."""

from dataclasses import dataclass, replace

import numpy as np
from sklearn.pipeline import Pipeline

from mlcore.models.conformal import fit_prediction_interval
from mlcore.parallel.thread_limits import limit_to_one_thread
from mlcore.run import ModelSelectionResult, PreparedData
from mlcore.tasks.base import Task
from mlcore.tasks.clustering import Clustering
from mlcore.tasks.regression import Regression
from mlcore.training.cluster_structure import detect_cluster_structure


@dataclass(frozen=True, eq=False)
class FittedModel:
    """The selected model, fitted on all training rows, before any test row is scored."""

    prepared_data: PreparedData
    task: Task
    model_selection: ModelSelectionResult
    pipeline: Pipeline
    out_of_fold: np.ndarray


def run_post_fit(model: FittedModel, matrix: np.ndarray | None) -> FittedModel:
    """Return `model` with what its task learns after the refit.

    `matrix` holds the preprocessed training rows. It is None if there is no time for a further fit.
    """
    if (post_fit := _POST_FIT_BY_TASK.get(model.task.name)) is None:
        return model
    with limit_to_one_thread():
        return post_fit(model, matrix)


def _add_prediction_interval(model: FittedModel, matrix: np.ndarray | None) -> FittedModel:
    prepared_data = model.prepared_data
    if matrix is not None:
        matrix = matrix[prepared_data.split.out_of_fold_indices]
    interval = fit_prediction_interval(
        matrix, prepared_data.out_of_fold_set, model.out_of_fold, prepared_data.plan.seed
    )
    model.pipeline.interval_ = interval | {"prepare": model.pipeline[0]}
    return model


def _add_cluster_structure(model: FittedModel, matrix: np.ndarray | None) -> FittedModel:
    prepared_data = model.prepared_data
    assert isinstance(model.task, Clustering)
    cluster_count = model.model_selection.leaderboard[0].candidate.parameters["n_clusters"]
    task = replace(model.task, clusters=cluster_count)
    column_types = prepared_data.table.feature_types
    structure = detect_cluster_structure(
        model.pipeline,
        prepared_data.train_set,
        prepared_data.test_set or prepared_data.train_set,
        [name for name in prepared_data.inputs if column_types[name] != "categorical"],
        prepared_data.plan.seed,
    )
    return replace(
        model,
        task=task,
        model_selection=replace(model.model_selection, structure=structure),
        # Cluster labels differ between folds, so only those of the refit are meaningful.
        out_of_fold=task.compute_output(model.pipeline, prepared_data.out_of_fold_set.inputs),
    )


_POST_FIT_BY_TASK = {
    Regression.name: _add_prediction_interval,
    Clustering.name: _add_cluster_structure,
}
