import re

import numpy as np
import pandas as pd
import pytest

import mlcore
from mlcore.analysis.decision_curves import compute_cumulative_gains
from mlcore.data.dataset import Dataset
from mlcore.reporting.executive_summary import (
    describe_overall_result,
    list_key_drivers,
    list_summary_warnings,
    summarize_benefit,
)
from mlcore.reporting.presenters.registry import get_presenter
from mlcore.reporting.text.decisions import describe_best_budget, describe_campaign_profit
from mlcore.runtime.formatting import format_percent
from mlcore.tasks.ranking import CampaignEconomics, Ranking

JARGON_PATTERN = re.compile(
    r"AUC|RMSE|MAE|log loss|precision|recall|held.out|baseline|interval|fold", re.I
)


def build_summary_text(run):
    benefit = summarize_benefit(run)
    sentences = [
        describe_overall_result(run),
        benefit.headline_text,
        benefit.uncertainty_text,
        benefit.profit_text,
    ]
    return " ".join(
        [
            *sentences,
            *list_key_drivers(run),
            *list_summary_warnings(run),
            *get_presenter(run).list_next_steps(),
        ]
    )


def test_summary_counts_profit_and_directions_match_model():
    table = mlcore.sample("bank_churn")
    run = mlcore.train(table, "churn", models="linear", worth={"tp": 100, "fp": -30})
    test_rows = table.iloc[run.prepared_data.split.test_indices]
    is_positive = test_rows["churn"] == "yes"
    flagged = run.predict(test_rows)["prediction"] == "yes"
    text = build_summary_text(run)
    assert (
        f"about {100 * is_positive[flagged].mean():.0f} really are 'yes'; picking at random finds "
        f"{100 * is_positive.mean():.0f}." in text
    )
    profit = 1_000 * np.where(is_positive[flagged], 100, -30).sum() / len(test_rows)
    assert f"worth about {float(f'{profit:.3g}'):,.0f}, against" in text
    assert "The higher 'complaints' is, the higher the chance of 'yes' (about" in text
    assert "The higher 'products' is, the lower the chance of 'yes' (about" in text


def test_campaign_profit_is_top_k_revenue_minus_cost(tmp_path):
    table = mlcore.sample("bank_churn")
    campaign_economics = {"action_cost": 10, "hit_worth": 400, "success_rate": 0.25}
    run = mlcore.train(
        table, "churn", models="linear", top_k=100, population=1_000, **campaign_economics
    )
    test_rows = table.iloc[run.prepared_data.split.test_indices]
    top_k_hits = (
        test_rows.loc[run.predict(test_rows)["rank"] <= len(test_rows) / 10, "churn"] == "yes"
    )
    profit = top_k_hits.mean() * 100 * 100 - 1_000
    baseline_profit = (test_rows["churn"] == "yes").mean() * 100 * 100 - 1_000
    campaign = mlcore.report(mlcore.load(mlcore.save(run, tmp_path / "run")))["campaign"]
    assert campaign["profit"]["model"] == pytest.approx(profit)
    assert campaign["profit"]["baseline"] == pytest.approx(baseline_profit)
    assert campaign["profit"]["low"] < profit < campaign["profit"]["high"]
    expected_pattern = (
        rf"about {profit:,.0f} after costs \(.*\), against {baseline_profit:,.0f} at random"
    )
    assert re.search(expected_pattern, build_summary_text(run))
    assert "works on 25% of those that are 'yes'" in build_summary_text(run)


@pytest.mark.parametrize(
    ("cost", "hits", "expected_suffix"),
    [
        (20, 50, "break even if it works on 10% of those that are '1'."),
        (201, 50, "would not pay even if it always worked."),
        (20, 0, "would not pay even if it always worked."),
        (0, 50, "at random."),
        (0, 0, "at random."),
    ],
)
def test_campaign_reports_break_even_success_rate(cost, hits, expected_suffix):
    task = Ranking("sold", (0, 1), 1, 100, 1_000, economics=CampaignEconomics(cost, 400, 0.3))
    assert describe_campaign_profit(task, hits, 5, None).endswith(expected_suffix)


def test_best_budget_is_found_in_large_population():
    task = Ranking("sold", (0, 1), 1, 5_000, 100_000, economics=CampaignEconomics(40, 100))
    y_true = (np.arange(100_000) < 30).astype(int)
    dataset = Dataset(pd.DataFrame(index=range(100_000)), y_true)
    curves = compute_cumulative_gains(task, dataset, task.convert_to_output(-np.arange(100_000)))
    assert "about 1,800, when acting on some 30 rows" in describe_best_budget(task, curves)


def test_action_cost_without_hit_worth_is_rejected():
    with pytest.raises(
        mlcore.InputError, match="'action_cost' and 'success_rate' require 'hit_worth'"
    ):
        mlcore.train(mlcore.sample("bank_churn"), "churn", top_k=10, action_cost=5)


def test_relative_error_is_reported_only_for_positive_target():
    table = mlcore.sample("house_prices", 804)
    run = mlcore.train(table, "price", models="linear")
    test_rows = table.iloc[run.prepared_data.split.test_indices]
    relative_errors = (run.predict(test_rows)["prediction"] / test_rows["price"] - 1).abs()
    assert f"were within {format_percent(relative_errors.median())} of" in build_summary_text(run)
    centered = table.assign(price=table["price"] - table["price"].median())
    assert "were within" not in build_summary_text(mlcore.train(centered, "price", models="linear"))


def test_lowest_category_is_named_only_if_observed_rows_agree():
    rng = np.random.default_rng(0)
    line = rng.choice(["fibre", "copper", "none"], 3_000)
    fee = np.where(line == "none", 0, 3) + rng.normal(size=3_000)
    loss = fee + 2 * (line == "fibre") - (line == "copper") + rng.normal(size=3_000) / 9
    run = mlcore.train(
        pd.DataFrame({"line": line, "fee": fee, "loss": loss}), "loss", models="linear", keep="fee"
    )
    assert mlcore.dependence(run, "line").average.idxmin() == "copper"
    assert "'line': the prediction is highest for 'fibre'." in list_key_drivers(run)


def test_identifier_target_is_reported():
    table = mlcore.sample("house_prices", 400).assign(order=range(1_000, 1_400))
    assert "only names the rows" in build_summary_text(
        mlcore.train(table, "order", models="linear")
    )
    assert "only names the rows" not in build_summary_text(
        mlcore.train(table, "price", models="linear")
    )


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("staff_attrition", {"target": "left", "sensitive": "gender"}),
        ("phone_plans", {"target": "plan"}),
        ("house_prices", {"target": "price"}),
        ("water_subscribers", {"target": "tampered", "heuristic": "meter_age"}),
        ("water_subscribers", {"models": "kmeans"}),
    ],
)
def test_good_and_poor_model_summaries_avoid_jargon(name, options):
    table = mlcore.sample(name, 800)
    rng = np.random.default_rng(1)
    shuffled = pd.DataFrame(
        {column: values.sample(frac=1, random_state=rng).array for column, values in table.items()}
    )
    good_summary, poor_summary = (
        build_summary_text(mlcore.train(frame, **{"models": "linear"} | options))
        for frame in (table, shuffled)
    )
    assert re.match("This model is clearly better|The rows fall into", good_summary)
    assert re.match("This model is not clearly better|The rows form no real groups", poor_summary)
    assert "Nothing in these columns" in poor_summary
    assert not JARGON_PATTERN.findall(good_summary + poor_summary)


def test_driver_text_includes_effect_size():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"rooms": rng.integers(1, 7, 2_000), "noise": rng.random(2_000)})
    table["rent"] = 300 * table["rooms"] + rng.normal(0, 200, 2_000).round() / 20
    run = mlcore.train(table, "rent", models="linear", keep="rooms")
    assert list_key_drivers(run)[0].endswith(
        "the higher the prediction (about 1,500 higher at 6 than at 1)."
    )


def test_ranking_drivers_do_not_depend_on_small_top_k():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(4_000, 3)), columns=["first", "second", "third"])
    table["sold"] = table @ [1.2, 0.7, 0.3] + rng.logistic(size=4_000) > 0
    run = mlcore.train(table, "sold", task="ranking", top_k=3, models="linear")
    assert [line.split("'")[1] for line in list_key_drivers(run)][:2] == ["first", "second"]
    assert mlcore.report(run)["importance_metric"] == "roc_auc"
    hits_importance = mlcore.importance(run, metric="hits_at_k").filter(like="repeat")
    assert set(hits_importance.stack()) <= {-3, -2, -1, 0, 1, 2, 3}
