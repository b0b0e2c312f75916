import numpy as np
import pandas as pd
import pytest

import mlcore

Z_SCORE_90 = 1.645  # Normal quantile of a two-sided 90% interval.


def generate_table(row_count, seed, heteroscedastic=True):
    """Return a table where `gauge` affects only the noise scale, if `heteroscedastic` is set."""
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(
        {"x": rng.normal(size=row_count), "gauge": rng.choice(["old", "new"], row_count)}
    )
    noise = np.where(heteroscedastic & (table["gauge"] == "old"), 4, 1)
    return table.assign(y=2 * table["x"] + noise * rng.normal(size=row_count))


def test_intervals_cover_each_group_and_scale_with_noise():
    run = mlcore.train(generate_table(3_000, 0), "y", models="linear")
    new_rows = generate_table(20_000, 1)
    predicted = run.predict(new_rows)
    coverage = (
        new_rows["y"].between(predicted["low"], predicted["high"]).groupby(new_rows["gauge"]).mean()
    )
    width = (predicted["high"] - predicted["low"]).groupby(new_rows["gauge"]).mean()
    assert list(coverage) == pytest.approx([0.9, 0.9], abs=0.035)
    assert width["old"] / width["new"] == pytest.approx(4, rel=0.25)


def test_homoscedastic_noise_gives_normal_interval_width():
    predicted = mlcore.train(
        generate_table(3_000, 0, heteroscedastic=False), "y", models="linear"
    ).predict(generate_table(50, 1))
    assert list(predicted["high"] - predicted["low"]) == pytest.approx(
        [2 * Z_SCORE_90] * 50, rel=0.07
    )


def test_overfitted_model_keeps_coverage():
    run = mlcore.train(generate_table(1_200, 0), "y", models="knn", parameters="knn.n_neighbors=1")
    assert run.score.training == 0
    test_rows = run.prepared_data.table.frame.iloc[run.prepared_data.split.test_indices]
    predicted = run.predict(test_rows)
    coverage = test_rows["y"].between(predicted["low"], predicted["high"]).mean()
    assert mlcore.report(run)["intervals"]["covered"] == pytest.approx(coverage)
    assert coverage == pytest.approx(0.9, abs=0.05)


def test_non_negative_target_has_non_negative_lower_bound():
    table = generate_table(600, 0).assign(y=lambda frame: frame["y"].abs())
    assert mlcore.train(table, "y", models="tree").predict(table)["low"].min() == 0
