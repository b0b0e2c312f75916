import pytest

import mlcore


def test_scaling_affects_knn_but_not_tree(table):
    run = mlcore.train(table.assign(garden_m2=table["garden_m2"] * 100), "tampered", models="tree")
    scores = (
        mlcore.compare_preprocessing(run)
        .set_index(["step", "model", "option"])["mean"]
        .sort_index()
    )
    assert (
        scores["scaler", "Nearest neighbours", "standard"]
        > scores["scaler", "Nearest neighbours", "none"] + 0.03
    )
    assert list(scores["scaler", "Decision tree"]) == pytest.approx(
        [run.best_trial.mean] * 4, abs=0.01
    )
    assert scores["scaler", "Decision tree", "none"] == run.best_trial.mean
