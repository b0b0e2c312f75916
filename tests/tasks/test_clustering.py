import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import adjusted_rand_score, silhouette_score

import mlcore


def get_finding_codes(run):
    return {finding.code for finding in run.findings}


@pytest.fixture(scope="module")
def clustered_case():
    rng = np.random.default_rng(0)
    true_labels = rng.integers(3, size=600)
    table = pd.DataFrame(
        {
            "income": np.array([20_000, 50_000, 90_000])[true_labels] + rng.normal(0, 4_000, 600),
            "visits": np.array([9, 1, 5])[true_labels] + rng.normal(0, 0.6, 600),
            "card": np.array(["blue", "blue", "gold"])[true_labels],
        }
    )
    return table, true_labels, mlcore.train(table)


def test_planted_clusters_are_recovered(clustered_case):
    table, true_labels, run = clustered_case
    assert run.task.clusters == run.plan.clusters == 3
    assert adjusted_rand_score(true_labels, run.predict(table)["cluster"]) > 0.99
    assert "no_signal" not in get_finding_codes(run)
    assert mlcore.cluster_stability(run).mean_adjusted_rand_index > 0.99


def test_scores_match_sklearn(clustered_case):
    run = clustered_case[2]
    test_inputs = run.prepared_data.test_set.inputs
    assert run.score.model == pytest.approx(run.pipeline.transform(test_inputs).min(axis=1).mean())
    matrix = run.pipeline[0].transform(test_inputs)
    assert run.scores["silhouette"].model == pytest.approx(
        silhouette_score(matrix, run.pipeline.predict(test_inputs))
    )
    # The centroids of a random assignment are all close to the overall mean.
    mean_distance = np.linalg.norm(matrix - matrix.mean(axis=0), axis=1).mean()
    assert run.score.baseline == pytest.approx(mean_distance, rel=0.08)


def test_cluster_profile_is_in_original_units(clustered_case):
    table, _, run = clustered_case
    training = table.iloc[run.prepared_data.split.train_indices]
    cluster = run.predict(training)["cluster"]
    top_income_cluster = training["income"].groupby(cluster).mean().idxmax()
    profile = mlcore.cluster_profile(run)
    assert (
        profile.typical_values.at["income", top_income_cluster]
        == f"{training['income'][cluster == top_income_cluster].mean():,.0f}"
    )
    assert profile.typical_values.at["card", top_income_cluster] == "100% gold"
    assert profile.sizes[top_income_cluster] == pytest.approx(
        (cluster == top_income_cluster).mean()
    )


@pytest.mark.parametrize("common_factor_scale", [0, 1.5])
def test_single_gaussian_beats_baseline_but_reports_no_signal(common_factor_scale):
    rng = np.random.default_rng(1)
    points = rng.normal(size=(500, 4)) + common_factor_scale * rng.normal(size=(500, 1))
    run = mlcore.train(pd.DataFrame(points), clusters=4)
    assert run.score.beats_baseline
    assert "no_signal" in get_finding_codes(run)


def test_target_is_excluded_from_clustering_features(clustered_case):
    run = mlcore.train(clustered_case[0], "card", task="clustering", clusters=2)
    assert run.features == ["income", "visits"]


@pytest.mark.parametrize(
    ("options", "error_pattern"),
    [
        ({"models": "linear"}, "kmeans"),
        ({"encoder": "target"}, "requires a target"),
        ({"search": "grid"}, "search"),
    ],
)
def test_supervised_options_are_rejected(clustered_case, options, error_pattern):
    with pytest.raises(mlcore.InputError, match=error_pattern):
        mlcore.train(clustered_case[0], **options)
