import json

import joblib
import numpy as np
import pytest
from sklearn.metrics import f1_score, precision_score, recall_score

import mlcore
from mlcore.analysis.performance import compute_confusion_matrix

PAYOFFS = {"tp": 90, "fp": -25, "fn": -10, "tn": 2}


@pytest.fixture(scope="module")
def run():
    return mlcore.train(
        mlcore.sample("bank_churn", 400), "churn", models="linear", sensitive="segment"
    )


def get_out_of_fold_scores(run):
    dataset, output = run.out_of_fold_results
    return dataset.y_true == run.task.positive, output[:, run.task.positive]


def predict_with_rule(run, **rule):
    return get_out_of_fold_scores(run)[1] >= mlcore.revise(run, **rule).task.decision.threshold


def predict_at_all_thresholds(run):
    scores = get_out_of_fold_scores(run)[1]
    return [scores >= threshold for threshold in np.unique(scores)]


def test_default_threshold_matches_positive_count(run):
    assert predict_with_rule(run).sum() == get_out_of_fold_scores(run)[0].sum()


def test_f1_rule_maximizes_f1(run):
    y_true = get_out_of_fold_scores(run)[0]
    max_f1 = max(f1_score(y_true, flagged) for flagged in predict_at_all_thresholds(run))
    assert f1_score(y_true, predict_with_rule(run, decide_by="f1")) == pytest.approx(max_f1)


def test_precision_rule_maximizes_true_positives(run):
    y_true = get_out_of_fold_scores(run)[0]
    max_true_positives = max(
        y_true[flagged].sum()
        for flagged in predict_at_all_thresholds(run)
        if y_true[flagged].mean() >= 0.6
    )
    flagged = predict_with_rule(run, decide_by="precision", required=0.6)
    assert precision_score(y_true, flagged) >= 0.6
    assert y_true[flagged].sum() == max_true_positives


def test_recall_rule_minimizes_flagged_count(run):
    y_true = get_out_of_fold_scores(run)[0]
    min_flagged_count = min(
        flagged.sum() for flagged in predict_at_all_thresholds(run) if flagged[y_true].mean() >= 0.9
    )
    flagged = predict_with_rule(run, decide_by="recall", required=0.9)
    assert recall_score(y_true, flagged) >= 0.9
    assert flagged.sum() == min_flagged_count


def test_payoff_rule_maximizes_profit(run):
    y_true = get_out_of_fold_scores(run)[0]

    def compute_profit(flagged):
        return np.where(flagged, np.where(y_true, 90, -25), np.where(y_true, -10, 2)).sum()

    assert compute_profit(predict_with_rule(run, worth=PAYOFFS)) == max(
        map(compute_profit, predict_at_all_thresholds(run))
    )


def test_unreachable_precision_is_reported():
    table = mlcore.sample("bank_churn", 300)
    run = mlcore.train(table, "churn", features="city", models="linear", decide_by="precision")
    assert "precision_unreachable" in {finding.code for finding in run.findings}


def test_revised_threshold_applies_to_all_outputs(run, tmp_path):
    revised = mlcore.revise(run, worth=PAYOFFS)
    threshold = revised.task.decision.threshold
    assert threshold != run.task.decision.threshold == run.pipeline[-1].threshold
    test_rows = run.prepared_data.table.frame.iloc[run.prepared_data.split.test_indices]
    flagged = run.predict(test_rows)["probability_yes"] >= threshold

    bundle = mlcore.export(revised, tmp_path / "bundle")
    assert list(joblib.load(bundle / "model.joblib").predict(test_rows) == "yes") == list(flagged)
    assert list(revised.predict(test_rows)["prediction"] == "yes") == list(flagged)
    assert compute_confusion_matrix(revised)["yes"].sum() == flagged.sum()
    rates = mlcore.fairness(revised, "segment")["selection_rate"]
    assert rates.to_dict() == pytest.approx(flagged.groupby(test_rows["segment"]).mean().to_dict())
    assert json.loads((bundle / "plan.json").read_text())["threshold"] == threshold
    assert f"{threshold:.3g}. It gives the best profit" in (bundle / "model_card.md").read_text()


def test_revise_rejects_options_that_require_refit(run):
    with pytest.raises(mlcore.InputError, match="new fit"):
        mlcore.revise(run, scaler="robust")
