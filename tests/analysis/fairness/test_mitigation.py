from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import mlcore
from mlcore.analysis.fairness.mitigation import Mitigation
from mlcore.data.dataset import Dataset
from mlcore.reporting.text.fairness import (
    build_mitigation_table,
    describe_best_mitigation,
    list_mitigation_warnings,
)


def test_reweighting_makes_group_and_class_independent(attrition_run_and_rows):
    rng = np.random.default_rng(0)
    group = rng.integers(2, size=500)
    y_true = (rng.random(500) < 0.2 + 0.5 * group).astype(int)
    weights = attrition_run_and_rows[0].task.compute_fit_weights(
        Dataset(pd.DataFrame(index=range(500)), y_true, reweighting_groups=group)
    )
    for group_mask in (group == 0, group == 1):
        assert np.average(y_true[group_mask], weights=weights[group_mask]) == pytest.approx(
            y_true.mean()
        )


def test_applied_mitigation_matches_its_estimate():
    table = mlcore.sample("staff_attrition", 1_500)
    run = mlcore.train(table, "left", sensitive="gender", models="linear")
    baseline, *mitigations = mlcore.remedies(run, "gender")
    assert [mitigation.title.split()[0] for mitigation in mitigations] == [
        "Move",
        "Leave",
        "Reweight",
    ]
    for mitigation in mitigations:
        mitigated_run = mlcore.train(table, plan=run.prepared_data.plan, **mitigation.options)
        measured = mlcore.remedies(mitigated_run, "gender")[0]
        assert measured.gap == pytest.approx(mitigation.gap)
        assert measured.scores == pytest.approx(mitigation.scores)
        assert mitigation.gap < baseline.gap
        assert mitigated_run.prepared_data.test_set.weights is None
    assert baseline.other_gaps["fnr"] == pytest.approx(mlcore.remedies(run, "gender", "fnr")[0].gap)
    assert mitigations[1].scores["roc_auc"] < baseline.scores["roc_auc"]


def test_mitigation_rejects_single_large_group():
    table = mlcore.sample("staff_attrition", 300).assign(site=["main"] * 290 + ["annex"] * 10)
    with pytest.raises(mlcore.InputError, match="fewer than two groups of 'site'"):
        mlcore.remedies(mlcore.train(table, "left", models="linear", folds=2), "site")


def test_mitigation_reports_reversed_disparities():
    rng = np.random.default_rng(0)
    group = rng.integers(0, 2, 6_000)
    merit = rng.normal(size=6_000)
    proxy = group + rng.normal(0, 0.3, 6_000)
    hired = 1.5 * merit + 1.5 * group + rng.logistic(size=6_000) > 1.5
    table = pd.DataFrame({"side": group, "merit": merit, "proxy": proxy, "hired": hired})
    run = mlcore.train(table, "hired", models="linear", sensitive="side", folds=2)
    baseline, *_, reweighted = mlcore.remedies(run, "side")
    # Equal selection rates raise the false negative rate of the group with more positives.
    assert "fnr" in reweighted.reverses and not baseline.reverses
    assert "the lowest group becomes the highest" in describe_best_mitigation(
        run, [baseline, reweighted]
    )


def test_mitigation_that_lowers_ratio_is_not_recommended(attrition_run_and_rows):
    mitigations = [
        Mitigation("As it is", {}, 0.20, {"roc_auc": 0.9}, 0.33),
        Mitigation("Move the threshold", {"threshold": 0.7}, 0.10, {"roc_auc": 0.9}, 0.29),
        Mitigation("Reweight", {"reweight": "gender"}, 0.12, {"roc_auc": 0.88}, 0.55),
    ]
    sentence = describe_best_mitigation(attrition_run_and_rows[0], mitigations)
    assert sentence.startswith("Reweight, and the gap narrows from 20.0 points to 12.0 points.")
    assert "from 0.900 to 0.880" in sentence
    lower_ratio_warning, four_fifths_warning = list_mitigation_warnings(
        mitigations, "selection_rate"
    )
    assert (
        "0.29 of the highest, against 0.33" in lower_ratio_warning
        and "four fifths" in four_fifths_warning
    )
    assert (
        list_mitigation_warnings(
            [mitigations[0], replace(mitigations[2], ratio=0.85)], "selection_rate"
        )
        == []
    )
    assert list(build_mitigation_table(attrition_run_and_rows[0], mitigations)["ROC AUC"]) == [
        "0.900",
        "0.900",
        "0.880 (−0.020)",
    ]
