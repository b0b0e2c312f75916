from functools import partial

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics

from mlcore.data.dataset import Dataset
from mlcore.tasks.classification import Binary, Multiclass
from mlcore.tasks.regression import Regression
from mlcore.tasks.threshold_selection import Decision

ROW_COUNT = 200
PER_CLASS_METRICS = {
    "precision": partial(metrics.precision_score, zero_division=0),
    "recall": metrics.recall_score,
    "f1": metrics.f1_score,
}
ACCURACY_METRICS = {
    "accuracy": metrics.accuracy_score,
    "balanced_accuracy": metrics.balanced_accuracy_score,
}


@pytest.fixture(params=[False, True], ids=["unweighted", "weighted"])
def weights(request):
    return np.random.default_rng(1).gamma(1, 1, ROW_COUNT) if request.param else None


def compute_metrics(task, y_true, output, weights=None):
    dataset = Dataset(pd.DataFrame(index=range(len(y_true))), np.asarray(y_true), weights)
    return {name: task.compute_score(name, dataset, np.asarray(output)) for name in task.metrics}


def generate_predictions(class_count, tied):
    rng = np.random.default_rng(0)
    y_true = rng.integers(0, class_count, ROW_COUNT)
    class_scores = (
        rng.integers(1, 4, (ROW_COUNT, class_count))
        if tied
        else 3 * rng.random((ROW_COUNT, class_count))
    )
    class_scores = class_scores + np.eye(class_count)[y_true]
    return y_true, class_scores / class_scores.sum(axis=1, keepdims=True)


@pytest.mark.parametrize("tied", [False, True])
@pytest.mark.parametrize("positive", [0, 1])
def test_binary_metrics_match_sklearn(weights, tied, positive):
    y_true, output = generate_predictions(2, tied)
    is_positive = y_true == positive
    score = output[:, positive]
    probability_metrics = {
        "roc_auc": metrics.roc_auc_score,
        "average_precision": metrics.average_precision_score,
        "log_loss": metrics.log_loss,
        "brier": metrics.brier_score_loss,
    }
    expected = {
        name: metric(is_positive, score, sample_weight=weights)
        for name, metric in probability_metrics.items()
    }
    for name, scorer in (PER_CLASS_METRICS | ACCURACY_METRICS).items():
        expected[name] = scorer(is_positive, score >= 0.4, sample_weight=weights)
    task = Binary("y", ("a", "b"), positive, Decision("fixed", 0.4))
    assert compute_metrics(task, y_true, output, weights) == pytest.approx(expected)


@pytest.mark.parametrize("tied", [False, True])
def test_multiclass_metrics_match_sklearn(weights, tied):
    y_true, output = generate_predictions(4, tied)
    y_pred = output.argmax(axis=1)
    weight_arguments = {"sample_weight": weights}
    expected = {
        "roc_auc": metrics.roc_auc_score(y_true, output, multi_class="ovr", **weight_arguments),
        "average_precision": metrics.average_precision_score(
            np.eye(4)[y_true], output, **weight_arguments
        ),
        "log_loss": metrics.log_loss(y_true, output, **weight_arguments),
        "brier": metrics.brier_score_loss(y_true, output, **weight_arguments),
        **{
            name: metric(y_true, y_pred, **weight_arguments)
            for name, metric in ACCURACY_METRICS.items()
        },
        **{
            name: metric(y_true, y_pred, average="macro", **weight_arguments)
            for name, metric in PER_CLASS_METRICS.items()
        },
    }
    task = Multiclass("y", tuple("abcd"))
    assert compute_metrics(task, y_true, output, weights) == pytest.approx(expected)


@pytest.mark.parametrize("offset", [0, 1e9])
def test_regression_metrics_match_sklearn(weights, offset):
    y_true, error = np.random.default_rng(0).normal(size=(2, ROW_COUNT))
    pair = (y_true + offset, y_true + offset + error / 2)
    expected = {
        "rmse": metrics.root_mean_squared_error(*pair, sample_weight=weights),
        "mae": metrics.mean_absolute_error(*pair, sample_weight=weights),
        "r2": metrics.r2_score(*pair, sample_weight=weights),
    }
    assert compute_metrics(Regression("y"), *pair, weights) == pytest.approx(expected)


def test_undefined_metric_is_nan():
    scores = compute_metrics(Binary("y", ("no", "yes")), [0, 0], [[0.9, 0.1], [0.8, 0.2]])
    undefined = {name for name, value in scores.items() if np.isnan(value)}
    assert set(scores) - undefined == {"accuracy", "log_loss", "brier"}
    assert np.isnan(compute_metrics(Regression("y"), [3.0, 3.0], [1.0, 2.0])["r2"])
