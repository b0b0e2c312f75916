import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

import mlcore


def test_drift_flags_only_shifted_column_and_predictions(churn_run):
    new_rows = mlcore.sample("bank_churn", 800, seed=1)
    assert set(mlcore.drift(churn_run, new_rows)["verdict"]) == {"no clear drift"}
    table = mlcore.drift(
        churn_run, new_rows.assign(complaints=new_rows["complaints"] + 1)
    ).set_index("column")
    assert list(table.index[table["verdict"] == "drifted"]) == ["(predictions)", "complaints"]
    assert list(table.index[1:]) == list(mlcore.importance(churn_run)["column"])
    # The shift removes all probability mass at 0, which is 58% under Poisson(0.55).
    assert table.at["complaints", "moved"] == pytest.approx(np.exp(-0.55), abs=0.04)
    assert set(mlcore.drift(churn_run, new_rows.head(5))["verdict"]) == {"too few rows to say"}


def test_new_rows_with_target_are_scored(churn_run):
    new_rows = mlcore.sample("bank_churn", 300, seed=1)
    expected = roc_auc_score(
        new_rows["churn"][2:], churn_run.predict(new_rows)["probability_yes"][2:]
    )
    new_rows.loc[:1, "churn"] = [None, "maybe"]
    result = mlcore.new_scores(churn_run, new_rows.assign(churn=new_rows["churn"].str.upper()))
    assert (result.scores["roc_auc"].model, result.unscored_row_count) == (
        pytest.approx(expected),
        2,
    )
    assert mlcore.new_scores(churn_run, new_rows.drop(columns="churn")) is None


def test_batch_missing_a_class_is_scored():
    table = mlcore.sample("phone_plans", 300)
    table["plan"] = pd.factorize(table["plan"])[0] / 2
    run = mlcore.train(table, "plan", task="multiclass", models="tree", folds=2)
    subset = table[table["plan"] % 1 == 0]
    is_correct = run.predict(subset)["prediction"].astype(float) == subset["plan"]
    assert mlcore.new_scores(run, subset).scores["accuracy"].model == pytest.approx(
        is_correct.mean()
    )
