import numpy as np
import pandas as pd
import pytest
from fairlearn.metrics import demographic_parity_ratio

import mlcore
from mlcore.analysis.fairness.disparities import favourable_ratio
from mlcore.cache import with_card_metadata
from mlcore.reporting.model_card.rendering import build_card_markdown
from mlcore.reporting.text.fairness import (
    describe_four_fifths_ratio,
    describe_measure_disparities,
)
from mlcore.runtime.formatting import format_percent


def test_four_fifths_ratio_uses_favorable_label(attrition_run_and_rows):
    run, test_rows = attrition_run_and_rows
    for favorable_label in ("no", "yes"):
        ratio = favourable_ratio(with_card_metadata(run, favourable=favorable_label), "gender")
        is_favorable = test_rows["prediction"] == favorable_label
        assert ratio.value == pytest.approx(
            demographic_parity_ratio(
                is_favorable, is_favorable, sensitive_features=test_rows["gender"]
            )
        )
        assert ratio.low < ratio.value < ratio.high
    assert favourable_ratio(with_card_metadata(run, favourable=None), "gender") is None
    card_words = set(build_card_markdown(run).lower().replace(".", " ").split())
    assert "screening" in card_words and not card_words & {"fair", "unfair", "compliant"}


@pytest.mark.parametrize(
    ("row_count", "shift", "verdict"),
    [(4_000, 1, "differs"), (4_000, 0, "no clear difference"), (120, 0, "too few rows to say")],
)
def test_disparity_verdict_depends_on_shift_and_sample_size(row_count, shift, verdict):
    rng = np.random.default_rng(0)
    group = rng.choice(["a", "b"], row_count)
    x = rng.normal(size=row_count) + shift * (group == "b")
    table = pd.DataFrame({"side": group, "x": x, "y": x + rng.normal(size=row_count) > 0})
    run = mlcore.train(table, "y", sensitive="side", models="linear", folds=2)
    disparity = mlcore.group_gaps(run, "side").iloc[0]
    rates = mlcore.fairness(run, "side")["selection_rate"]
    assert disparity["verdict"] == verdict
    assert disparity["gap"] == pytest.approx(
        rates[disparity["group"]] - rates[disparity["against"]]
    )
    assert disparity["ratio"] == pytest.approx(
        rates[disparity["group"]] / rates[disparity["against"]]
    )


def test_card_lists_all_groups_below_four_fifths():
    rng = np.random.default_rng(0)
    group = rng.choice(["top", "near", "low", "lowest"], 6_000)
    selection_rate = pd.Series(group).map({"top": 0.6, "near": 0.58, "low": 0.3, "lowest": 0.1})
    merit = (rng.random(6_000) < selection_rate) + rng.normal(0, 0.1, 6_000)
    table = pd.DataFrame({"group": group, "side": rng.choice(["a", "b"], 6_000), "merit": merit})
    table["hired"] = np.where((merit > 0.5) != (rng.random(6_000) < 0.15), "yes", "no")
    options = {"sensitive": ["group", "side"], "favourable": "yes", "threshold": 0.5}
    run = mlcore.train(table, "hired", models="linear", folds=2, **options)
    ratio = favourable_ratio(run, "group")
    assert (ratio.lowest, ratio.also_below) == ("lowest", ("low",))
    card_summary, card_details = build_card_markdown(run).split("## Model details")
    assert "'lowest' and 'low' get 'yes' less than four fifths" in card_summary
    test_rows = table.iloc[run.prepared_data.split.test_indices]
    base_rates = (
        (test_rows["hired"] == "yes").groupby(test_rows["group"]).mean().map(format_percent)
    )
    assert (
        f"outcomes are {base_rates['lowest']} and {base_rates['low']} against {base_rates[ratio.highest]}"
        in card_summary
    )
    assert "lowest × a" in card_details


def test_small_group_below_four_fifths_is_reported_as_inconclusive():
    counts_by_group = {"top": (600, 400), "small": (16, 24), "lowest": (100, 900)}
    rows = [
        (group, merit)
        for group, counts in counts_by_group.items()
        for merit in np.repeat([1, 0], counts)
    ]
    table = pd.DataFrame(rows, columns=["group", "merit"]).eval("hired = merit")
    options = {"sensitive": "group", "favourable": 1, "holdout": 0, "keep": "merit"}
    run = mlcore.train(table, "hired", models="tree", repeats="keep", folds=2, **options)
    assert "but not clearly: 'small'" in describe_four_fifths_ratio(
        run, favourable_ratio(run, "group")
    )


def test_disparity_text_lists_all_differing_groups_largest_first():
    counts_by_group = {"top": (1_200, 800), "tiny": (2, 38), "large": (400, 600)}
    rows = [
        (group, merit)
        for group, counts in counts_by_group.items()
        for merit in np.repeat([1, 0], counts)
    ]
    table = pd.DataFrame(rows, columns=["group", "merit"]).eval("hired = merit")
    options = {"sensitive": "group", "holdout": 0, "keep": "merit", "repeats": "keep"}
    run = mlcore.train(table, "hired", models="tree", positive=1, folds=2, **options)
    text = describe_measure_disparities(run, mlcore.group_gaps(run, "group"), "selection_rate")
    assert text.startswith("differs. Against 'top', in points: 'large' −20.0 (")
    assert " and 'tiny' −55.0 (" in text


def test_no_difference_verdict_requires_narrow_interval(attrition_run_and_rows):
    disparities = pd.concat(
        mlcore.group_gaps(attrition_run_and_rows[0], name)
        for name in attrition_run_and_rows[0].features
    )
    no_difference = disparities[disparities["verdict"] == "no clear difference"]
    assert len(no_difference) and no_difference[["gap_low", "gap_high"]].abs().max().max() <= 0.1


def test_rate_undefined_for_largest_group_uses_another_reference():
    rng = np.random.default_rng(0)
    group = rng.choice(list("abc"), 3_000, p=[0.5, 0.3, 0.2])
    x = rng.normal(size=3_000)
    y = (group != "a") & (x + 2 * (group == "b") + rng.normal(size=3_000) > 1)
    run = mlcore.train(
        pd.DataFrame({"side": group, "x": x, "y": y}),
        "y",
        sensitive="side",
        models="linear",
        folds=2,
    )
    disparities = mlcore.group_gaps(run, "side").dropna(subset="gap").set_index("measure")
    false_negative_rates = mlcore.fairness(run, "side")["fnr"]
    assert list(disparities.loc["fnr", ["group", "against"]]) == ["c", "b"]
    assert disparities.at["fnr", "gap"] == pytest.approx(
        false_negative_rates["c"] - false_negative_rates["b"]
    )


def test_two_positive_rows_give_inconclusive_fnr_disparity():
    rng = np.random.default_rng(0)
    group = np.repeat(["a", "b"], 200)
    x = rng.normal(size=400)
    y = (group == "b") & (x > 0)
    y[np.argsort(x[:200])[:2]] = True
    table = pd.DataFrame({"side": group, "x": x, "y": y})
    run = mlcore.train(table, "y", sensitive="side", models="linear", holdout=0, threshold=0.2)
    disparity = mlcore.group_gaps(run, "side").set_index("measure").loc["fnr"]
    assert (disparity["group"], disparity["verdict"]) == ("a", "too few rows to say")
    assert disparity["gap"] > 0.7
