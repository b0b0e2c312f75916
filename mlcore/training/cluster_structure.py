"""Test for cluster structure. K-means partitions any data, so it is compared with null data."""

from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtri
from sklearn.base import clone

from mlcore.data.dataset import Dataset
from mlcore.data.profiling import to_float_array
from mlcore.models.builder import suppress_fit_warnings
from mlcore.run import ClusterStructure

NULL_DATASET_COUNT = 12
MIN_STRUCTURE_Z_SCORE = 2.6  # Under Student's t, about 1.5% of null datasets exceed it.
MAX_STRUCTURE_TEST_ROWS = 3_000
MIN_RELATIVE_DISTANCE_REDUCTION = 0.01
MIN_ABSOLUTE_DISTANCE_REDUCTION = 1e-6
KMEANS_RESTARTS = 3
MIN_NORM = 1e-12  # A constant column has a norm of zero.
CORRELATION_JITTER = 1e-9  # Keeps the correlation matrix positive definite.


def detect_cluster_structure(
    pipeline: Any,
    train_set: Dataset,
    evaluation_set: Dataset,
    ordered_columns: list[str],
    seed: int,
) -> ClusterStructure:
    """Compare the mean distance to the nearest center with that on data without clusters.

    `ordered_columns` names the numeric and date columns.
    """
    subsamples = [
        dataset.sample_rows(MAX_STRUCTURE_TEST_ROWS, seed)
        for dataset in (train_set, evaluation_set)
    ]
    rng = np.random.default_rng(seed)

    def compute_mean_distance(frames: list[pd.DataFrame]) -> float:
        train_matrix, evaluation_matrix = (pipeline[0].transform(frame) for frame in frames)
        with suppress_fit_warnings():
            model = clone(pipeline[-1]).set_params(n_init=KMEANS_RESTARTS).fit(train_matrix)
        return float(model.transform(evaluation_matrix).min(axis=1).mean())

    correlation_roots = [
        _compute_correlation_root(subsample.inputs[ordered_columns]) for subsample in subsamples
    ]
    observed_distance = compute_mean_distance([subsample.inputs for subsample in subsamples])
    null_distances = []
    for _ in range(NULL_DATASET_COUNT):
        frames = [
            _generate_null_data(source.inputs, ordered_columns, root, rng)
            for source, root in zip(subsamples, correlation_roots, strict=True)
        ]
        # Without a test set, the observed distance is in-sample, so the null distances are too.
        null_distances.append(
            compute_mean_distance(frames[:1] * 2 if evaluation_set is train_set else frames)
        )
    null_mean = float(np.mean(null_distances))
    null_std = float(np.std(null_distances, ddof=1))
    min_reduction = max(
        MIN_STRUCTURE_Z_SCORE * null_std,
        MIN_RELATIVE_DISTANCE_REDUCTION * null_mean,
        MIN_ABSOLUTE_DISTANCE_REDUCTION,
    )
    is_significant = null_mean - observed_distance > min_reduction
    return ClusterStructure(observed_distance, null_mean, null_std, is_significant)


def _compute_correlation_root(frame: pd.DataFrame) -> np.ndarray:
    """Return a matrix that gives independent normal samples the rank correlations of `frame`."""
    ranks = pd.DataFrame({name: to_float_array(values) for name, values in frame.items()}).rank()
    normal_scores = np.nan_to_num(ndtri((ranks / (ranks.count() + 1)).to_numpy(dtype="float64")))
    scaled = normal_scores / np.maximum(np.linalg.norm(normal_scores, axis=0), MIN_NORM)
    eigenvalues, eigenvectors = np.linalg.eigh(
        scaled.T @ scaled + CORRELATION_JITTER * np.eye(scaled.shape[1])
    )
    return (eigenvectors * np.sqrt(np.maximum(eigenvalues, 0))).T


def _generate_null_data(
    frame: pd.DataFrame,
    ordered_columns: list[str],
    correlation_root: np.ndarray,
    rng: np.random.Generator,
) -> pd.DataFrame:
    """Return `frame` with each column permuted, which removes the cluster structure.

    `ordered_columns` keep their correlations, because correlation alone is not a cluster.
    """
    samples = rng.standard_normal((len(frame), len(ordered_columns)))
    if len(frame) > len(ordered_columns) > 0:
        # Removes the sample correlations.
        samples = np.linalg.qr(samples - samples.mean(axis=0))[0]
    samples = samples @ correlation_root
    ranks = dict(zip(ordered_columns, samples.argsort(axis=0).argsort(axis=0).T, strict=True))
    return pd.DataFrame(
        {
            name: values.sort_values().array.take(
                ranks[name] if name in ranks else rng.permutation(len(frame))
            )
            for name, values in frame.items()
        }
    )
