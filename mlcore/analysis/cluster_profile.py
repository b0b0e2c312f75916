"""Describe the clusters that k-means found, and measure their stability."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.decomposition import PCA
from sklearn.metrics import adjusted_rand_score

from mlcore.analysis.sampling import (
    sample_train_set,
)
from mlcore.cache import cached
from mlcore.data.dataset import Dataset
from mlcore.data.privacy import MIN_GROUP_ROWS
from mlcore.data.profiling import format_value_label, to_float_array
from mlcore.metrics.bootstrap import compute_unit_codes
from mlcore.models.builder import suppress_fit_warnings
from mlcore.models.pipeline_view import PipelineView
from mlcore.parallel.thread_limits import limit_to_one_thread
from mlcore.run import Run

MAX_CLUSTER_PROFILE_ROWS = 100_000
MAX_PROJECTION_ROWS = 2_000
MAX_STABILITY_ROWS = 5_000
STABILITY_RESAMPLE_COUNT = 12
STABILITY_N_INIT = 4
SUPPRESSED_TEXT = "too few rows"


@dataclass(frozen=True)
class ClusterProfile:
    """Tables with a row per input column, most distinctive first, and a column per cluster."""

    sizes: pd.Series
    typical_values: pd.DataFrame  # Text in the original units. The last column is for all rows.
    standardized_differences: pd.DataFrame  # From the mean of all rows, in standard deviations.


@dataclass(frozen=True)
class ClusterProjection:
    points: pd.DataFrame  # Columns: x, y, cluster.
    explained_variance_fraction: float  # Of the two principal components together.


@dataclass(frozen=True)
class ClusterStability:
    mean_adjusted_rand_index: float  # 1 for identical clusters, 0 for random ones.
    jaccard_by_cluster: pd.Series  # Each cluster's mean Jaccard index with its best match.


def _sample_and_assign_clusters(run: Run, max_rows: int) -> tuple[Dataset, np.ndarray, np.ndarray]:
    """Return a sample of the training rows, its preprocessed matrix, and its cluster labels."""
    view = PipelineView.from_run(run)
    sample = sample_train_set(run, max_rows)
    matrix = view.preprocessor.transform(sample.inputs)
    return sample, matrix, view.estimator.predict(matrix)


@cached
def cluster_profile(run: Run) -> ClusterProfile:
    """Summarize each cluster on the training rows.

    Parameters
    ----------
    run : Run
        A clustering run.

    Returns
    -------
    ClusterProfile
        Each cluster's size, its mean of every numeric column and its most overrepresented category
        of every categorical column, and their standardized differences from all rows.
    """
    sample, _, labels = _sample_and_assign_clusters(run, MAX_CLUSTER_PROFILE_ROWS)
    clusters = run.task.audited_labels
    # The last column is for all rows.
    membership = np.column_stack([labels[:, None] == clusters, np.ones(len(sample))])
    membership_weights = membership * sample.effective_weights[:, None]
    typical_values = {}
    differences_by_column = {}
    with np.errstate(all="ignore"):
        for name, values in sample.inputs.items():
            profile_column = (
                _profile_categorical_column
                if run.prepared_data.table.feature_types[name] == "categorical"
                else _profile_numeric_column
            )
            typical_values[name], differences_by_column[name] = profile_column(
                values, membership_weights
            )
    differences = pd.DataFrame(differences_by_column, clusters).T.fillna(0)
    order = differences.abs().max(axis=1).sort_values(ascending=False, kind="stable").index
    return ClusterProfile(
        pd.Series(membership_weights.sum(axis=0)[:-1] / sample.effective_weights.sum(), clusters),
        pd.DataFrame(typical_values, [*clusters, "all"]).T.loc[order],
        differences.loc[order],
    )


def _profile_numeric_column(
    column_values: pd.Series, membership_weights: np.ndarray
) -> tuple[list[str], np.ndarray]:
    numbers = to_float_array(column_values)
    valid_weights = membership_weights[~np.isnan(numbers)]
    means = column_values.dropna().pipe(to_float_array) @ valid_weights / valid_weights.sum(axis=0)
    is_public = np.count_nonzero(valid_weights, axis=0) >= MIN_GROUP_ROWS
    is_suppressed = ~is_public & ~np.isnan(means)
    means = np.where(is_public, means, np.nan)
    displayed_means = pd.Series(means)
    if pd.api.types.is_datetime64_any_dtype(column_values):
        displayed_means = pd.to_datetime(displayed_means, unit="s").dt.floor("D")
    texts = np.where(
        is_suppressed, SUPPRESSED_TEXT, [format_value_label(mean) for mean in displayed_means]
    ).tolist()
    return texts, (means[:-1] - means[-1]) / pd.Series(numbers).std()


def _profile_categorical_column(
    values: pd.Series, membership_weights: np.ndarray
) -> tuple[list[str], np.ndarray]:
    codes, categories = pd.factorize(values, use_na_sentinel=False)
    weighted_counts = np.column_stack(
        [np.bincount(codes, weights) for weights in membership_weights.T]
    )
    row_counts = np.column_stack(
        [np.bincount(codes, weights > 0) for weights in membership_weights.T]
    )
    fractions = np.where(
        row_counts >= MIN_GROUP_ROWS, weighted_counts / membership_weights.sum(axis=0), 0
    )
    excess_fractions = fractions - fractions[:, -1:]
    top_codes = np.r_[excess_fractions[:, :-1].argmax(axis=0), fractions[:, -1].argmax()]
    top_fractions = fractions[top_codes, np.arange(len(top_codes))]
    overall_fractions = fractions[top_codes, -1]
    texts = [
        f"{fraction:.0%} {format_value_label(categories[code])}" if fraction > 0 else "mixed"
        for code, fraction in zip(top_codes, top_fractions, strict=True)
    ]
    differences = np.where(top_fractions > 0, top_fractions - overall_fractions, 0)
    stds = np.sqrt(overall_fractions * (1 - overall_fractions))
    return texts, (differences / stds)[:-1]


@cached
def cluster_map(run: Run) -> ClusterProjection:
    """Project a sample of the training rows onto two principal components.

    Parameters
    ----------
    run : Run
        A clustering run.

    Returns
    -------
    ClusterProjection
        The `x`, `y` and `cluster` of each sampled row, and the fraction of variance explained.
    """
    _, matrix, labels = _sample_and_assign_clusters(run, MAX_PROJECTION_ROWS)
    pca = PCA(2, random_state=run.plan.seed)
    # The column of zeros gives a one-column matrix a second component.
    x, y = pca.fit_transform(np.column_stack([matrix, np.zeros(len(matrix))])).T
    return ClusterProjection(
        pd.DataFrame({"x": x, "y": y, "cluster": labels}), pca.explained_variance_ratio_.sum()
    )


def _compute_best_jaccard_indices(
    labels: np.ndarray, other_labels: np.ndarray, cluster_count: int
) -> np.ndarray:
    """Return the Jaccard index of each cluster of `labels` with its best match in `other_labels`."""
    pair_counts = np.bincount(labels * cluster_count + other_labels, minlength=cluster_count**2)
    intersections = pair_counts.reshape(cluster_count, cluster_count)
    unions = intersections.sum(axis=1, keepdims=True) + intersections.sum(axis=0) - intersections
    return np.nan_to_num(intersections / unions).max(axis=1)


@cached
def cluster_stability(run: Run) -> ClusterStability:
    """Refit the clusters on bootstrap resamples, and compare them with the model's.

    Parameters
    ----------
    run : Run
        A clustering run.

    Returns
    -------
    ClusterStability
        The mean adjusted Rand index, and each cluster's mean Jaccard index with its best match.
    """
    sample, matrix, labels = _sample_and_assign_clusters(run, MAX_STABILITY_ROWS)
    estimator = PipelineView.from_run(run).estimator
    unit_codes = compute_unit_codes(sample)
    unit_count = unit_codes.max() + 1
    rng = np.random.default_rng(run.plan.seed)
    cluster_count = len(run.task.audited_labels)
    rand_indices = []
    jaccard_indices = []
    with limit_to_one_thread(), suppress_fit_warnings(), np.errstate(all="ignore"):
        for seed in range(STABILITY_RESAMPLE_COUNT):
            draws = rng.integers(unit_count, size=unit_count)
            draw_counts = np.bincount(draws, minlength=unit_count)
            sample_weight = draw_counts[unit_codes] * sample.effective_weights
            model = clone(estimator).set_params(n_init=STABILITY_N_INIT, random_state=seed)
            new_labels = model.fit_predict(matrix, sample_weight=sample_weight)
            rand_indices.append(adjusted_rand_score(labels, new_labels))
            jaccard_indices.append(_compute_best_jaccard_indices(labels, new_labels, cluster_count))
    return ClusterStability(
        float(np.mean(rand_indices)), pd.Series(np.mean(jaccard_indices, axis=0))
    )
