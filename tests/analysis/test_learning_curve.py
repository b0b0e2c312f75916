import numpy as np
import pandas as pd
import pytest

import mlcore
from tests.training.tables import generate_customer_table, train_small_model


def test_learning_curve_ends_at_cv_score():
    run = train_small_model(generate_customer_table(rows=600).sort_values("y"))
    points = mlcore.learning_curve(run).points
    assert points["rows"].tolist() == pytest.approx([38, 75, 150, 300], abs=1)
    assert points["validation"].iloc[-1] == pytest.approx(run.leaderboard[0].mean)
    assert points["validation"].min() > 0.75


def test_learning_curve_verdict_separates_wide_from_simple_model():
    rng = np.random.default_rng(0)
    wide_frame = pd.DataFrame(rng.normal(size=(200, 60)))
    wide_frame["y"] = wide_frame.sum(axis=1) + rng.normal(size=200)
    assert mlcore.learning_curve(train_small_model(wide_frame, folds=5)).verdict == "helps"
    assert (
        mlcore.learning_curve(
            train_small_model(generate_customer_table("regression", 3000), folds=5)
        ).verdict
        == "levelled"
    )
