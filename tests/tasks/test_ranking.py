import itertools

import numpy as np
import pandas as pd
import pytest

import mlcore
from mlcore.analysis.decision_curves import compute_cumulative_gains, ordered_list
from mlcore.data.dataset import Dataset
from mlcore.tasks.ranking import Ranking


def compute_hits_at_k(y_true, scores, top_k, population=None, weights=None):
    task = Ranking("y", (0, 1), 1, top_k, population or len(y_true))
    dataset = Dataset(pd.DataFrame(index=range(len(y_true))), np.array(y_true), weights)
    return task.compute_score("hits_at_k", dataset, task.convert_to_output(np.array(scores)))


@pytest.fixture(scope="module")
def run():
    table = mlcore.sample("water_subscribers", 1_200)
    return mlcore.train(table, "tampered", top_k=40, heuristic="meter_age", models="linear")


@pytest.mark.parametrize("top_k", range(1, 7))
def test_ties_score_as_mean_over_permutations(top_k):
    y_true = [1, 0, 1, 1, 0, 0]
    scores = [9, 5, 5, 5, 5, 1]
    orders = (
        sorted(order, key=lambda row: -scores[row]) for order in itertools.permutations(range(6))
    )
    expected = np.mean([sum(y_true[row] for row in order[:top_k]) for order in orders])
    assert compute_hits_at_k(y_true, scores, top_k) == pytest.approx(expected)


def test_constant_scores_equal_random_baseline():
    assert compute_hits_at_k([1] * 5 + [0] * 15, [0.3] * 20, 8) == pytest.approx(8 * 0.25)


def test_hits_scale_with_population():
    assert compute_hits_at_k([1, 0, 0, 0], [4, 3, 2, 1], top_k=500, population=1_000) == 250


def test_sample_weight_equals_row_repetition():
    weighted = compute_hits_at_k([1, 0, 1], [3, 2, 1], 4, 6, weights=np.array([3.0, 2, 1]))
    assert weighted == compute_hits_at_k([1, 1, 1, 0, 0, 1], [3, 3, 3, 2, 2, 1], 4) == 3


def test_scores_match_top_k_counts(run):
    test_rows = run.prepared_data.table.frame.iloc[run.prepared_data.split.test_indices]
    is_positive = test_rows["tampered"] == "yes"
    assert run.score.model == is_positive[run.predict(test_rows)["rank"] <= 40].sum()
    assert run.score.baseline == pytest.approx(40 * is_positive.mean())
    assert run.score.best == min(40, is_positive.sum())
    assert run.scores["lift_at_k"].model == pytest.approx(run.score.model / run.score.baseline)
    assert (ordered_list(run).head(40)["tampered"] == "yes").sum() == run.score.model


def test_gains_curve_matches_scores_at_k(run):
    point = compute_cumulative_gains(run.task, *run.scored_results).loc[40]
    score = run.score
    assert list(point) == pytest.approx([score.model, score.heuristic, score.baseline, score.best])


def test_heuristic_is_reversible_and_ranks_missing_last():
    table = pd.DataFrame(
        {"wait": np.linspace(0, 1, 200), "noise": np.random.default_rng(0).random(200)}
    )
    table["late"] = table["wait"] > 0.7
    table.loc[table["wait"] > 0.95, "wait"] = np.nan
    options = {"top_k": 5, "heuristic": "wait", "features": "noise", "models": "linear"}
    run = mlcore.train(table, "late", **options)
    assert run.score.heuristic == 5
    assert "heuristic_as_good" in {finding.code for finding in run.findings}
    assert mlcore.train(table, "late", heuristic_ascending=True, **options).score.heuristic == 0


def test_revising_top_k_reuses_pipeline(run):
    revised = mlcore.revise(run, top_k=100, population=2_000)
    assert revised.pipeline is run.pipeline
    assert revised.score.model == pytest.approx(
        100 * mlcore.revise(run, top_k=15).scores["precision_at_k"].model
    )
    assert mlcore.report(revised)["top_k"] == revised.plan.top_k == 100


def test_top_k_above_population_is_rejected(run):
    with pytest.raises(mlcore.InputError, match="population"):
        mlcore.revise(run, top_k=5_000)
