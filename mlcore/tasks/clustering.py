"""The clustering task, which has no target and assigns rows to the nearest center."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from mlcore.data.dataset import Dataset
from mlcore.metrics.clustering import CLUSTER_COLUMN, CLUSTERING_METRICS, SILHOUETTE_COLUMN
from mlcore.metrics.group_metrics import GroupAggregator
from mlcore.runtime.conditions import match_value
from mlcore.tasks.base import Baseline, Task

MAX_SILHOUETTE_ROWS = 2_000


def assign_clusters(
    centers: np.ndarray, matrix: np.ndarray, with_silhouettes: bool = True
) -> np.ndarray:
    """Return each row's nearest center, its distance to it and, for a sample, its silhouette."""
    from sklearn.metrics import pairwise_distances_argmin_min, silhouette_samples

    labels, distances = pairwise_distances_argmin_min(matrix, centers)
    output = np.column_stack([labels, distances, np.full(len(matrix), np.nan)])
    if with_silhouettes:
        sample_indices = np.random.default_rng(0).permutation(len(matrix))[:MAX_SILHOUETTE_ROWS]
        if 1 < len(np.unique(labels[sample_indices])) < len(sample_indices):
            output[sample_indices, SILHOUETTE_COLUMN] = silhouette_samples(
                matrix[sample_indices], labels[sample_indices]
            )
    return output


def _get_centers_and_matrix(model: Any, inputs: Any) -> tuple[np.ndarray, np.ndarray]:
    """Return the centers and the preprocessed `inputs`. `model` is a pipeline or its last step."""
    if hasattr(model, "steps"):
        return model[-1].cluster_centers_, model[0].transform(inputs)
    return model.cluster_centers_, inputs


@dataclass(frozen=True)
class Clustering(Task):
    name = "clustering"
    label = "Groups, with no target"
    family = "clusterer"
    target_type = "continuous"
    fallback_metric = "centre_distance"
    group_measures = ("in_cluster",)
    outcome_is_rate = True
    is_supervised = False
    metrics: ClassVar = CLUSTERING_METRICS

    clusters: int = 0  # 0 until the number of clusters is selected.

    def describe_objective(self) -> str:
        return "Which groups do the rows fall into?"

    def encode_target(self, target: pd.Series) -> np.ndarray:
        return np.zeros(len(target))

    def get_selection_metric(self, metric: str | None) -> str:
        # The distance always falls with more centers, so it cannot select their number.
        return "silhouette"

    def compute_output(self, model: Any, inputs: Any) -> np.ndarray:
        return assign_clusters(*_get_centers_and_matrix(model, inputs))

    def compute_fast_output(self, model: Any, inputs: Any) -> np.ndarray:
        return assign_clusters(*_get_centers_and_matrix(model, inputs), with_silhouettes=False)

    def compute_baselines(
        self, model: Any, train_set: Dataset, dataset: Dataset
    ) -> dict[str, Baseline]:
        centers, matrix = _get_centers_and_matrix(model, train_set.inputs)
        random_labels = np.random.default_rng(0).permutation(len(matrix)) % len(centers)
        weights = train_set.effective_weights
        sums = pd.DataFrame(matrix * weights[:, None]).groupby(random_labels).sum().to_numpy()
        random_centers = sums / np.bincount(random_labels, weights)[:, None]
        output = assign_clusters(random_centers, _get_centers_and_matrix(model, dataset.inputs)[1])
        return dict.fromkeys(self.metrics, Baseline(output, "the centres of a random grouping"))

    @property
    def audited_labels(self) -> list[Any]:
        return list(range(self.clusters))

    def get_label_code(self, label: Any) -> int:
        return 0 if label is None else match_value(label, self.audited_labels, "cluster")

    def select_explained_output(self, output: np.ndarray, label: Any) -> np.ndarray:
        return (output[:, CLUSTER_COLUMN] == self.get_label_code(label)).astype("float64")

    def describe_outcome(self, label: Any) -> str:
        return f"share placed in group {self.get_label_code(label)}"

    def build_score_drop_function(
        self, metric: str, dataset: Dataset, original_output: np.ndarray
    ) -> Callable[[np.ndarray], float]:
        return lambda permuted_output: np.average(
            original_output[:, CLUSTER_COLUMN] != permuted_output[:, CLUSTER_COLUMN],
            weights=dataset.weights,
        )

    def compute_group_metrics(
        self, dataset: Dataset, output: np.ndarray, groups: pd.Series, label: Any
    ) -> pd.DataFrame:
        aggregator = GroupAggregator(groups, dataset.effective_weights, dataset.groups)
        aggregator.add_rate("in_cluster", self.select_explained_output(output, label))
        aggregator.add_composition(self.select_explained_output(output, label))
        return aggregator.table

    def get_prediction_metadata(self) -> dict[str, Any]:
        return {"task": self.name, "clusters": self.clusters}
