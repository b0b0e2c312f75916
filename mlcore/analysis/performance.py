"""Compute the tables for the performance plots."""

import numpy as np
import pandas as pd

from mlcore.analysis.sampling import (
    select_spaced_indices,
)
from mlcore.cache import cached
from mlcore.metrics.classification import aggregate_weights_by_score
from mlcore.run import Run
from mlcore.tasks.classification import Classification

MAX_ROC_POINTS = 300
MAX_RESIDUAL_ROWS = 1_000  # The browser renders each point as a separate element.


def _get_classification_task(run: Run) -> Classification:
    assert isinstance(run.task, Classification)
    return run.task


@cached
def compute_confusion_matrix(run: Run) -> pd.DataFrame:
    """Return the weighted counts of scored rows by true class (axis 0) and predicted class (axis 1)."""
    task = _get_classification_task(run)
    dataset, output = run.scored_results
    class_count = len(task.classes)
    counts = np.bincount(
        dataset.y_true * class_count + task.predict_class_codes(output),
        dataset.weights,
        class_count * class_count,
    )
    return pd.DataFrame(
        counts.reshape(class_count, class_count), task.class_names, task.class_names
    )


def compute_per_class_metrics(run: Run) -> pd.DataFrame:
    counts = compute_confusion_matrix(run)
    true_positives = np.diag(counts)
    actual_counts = counts.sum(axis=1)
    predicted_counts = counts.sum(axis=0)
    table = {
        "rows": np.bincount(run.scored_results[0].y_true, minlength=len(counts)),
        "precision": true_positives / predicted_counts,
        "recall": true_positives / actual_counts,
        "f1": 2 * true_positives / (actual_counts + predicted_counts),
    }
    return pd.DataFrame(table).rename_axis("class")


@cached
def compute_roc_and_pr_curves(run: Run) -> pd.DataFrame:
    """Return the points of the one-vs-rest ROC and precision-recall curves of each evaluated class."""
    task = _get_classification_task(run)
    dataset, output = run.scored_results
    tables = []
    for code in task.scored_class_codes:
        is_positive = dataset.y_true == code
        if is_positive.all() or not is_positive.any():
            continue
        _, positive_weights, negative_weights = aggregate_weights_by_score(
            is_positive, output[:, code], dataset.effective_weights[None]
        )
        true_positives = positive_weights[0].cumsum()
        false_positives = negative_weights[0].cumsum()
        precisions = true_positives / (true_positives + false_positives)
        point_indices = select_spaced_indices(len(true_positives), MAX_ROC_POINTS)
        points = {
            "class": task.class_names[code],
            "fpr": np.r_[0, false_positives[point_indices] / false_positives[-1]],
            "recall": np.r_[0, true_positives[point_indices] / true_positives[-1]],
            "precision": precisions[np.r_[0, point_indices]],
        }
        tables.append(pd.DataFrame(points))
    return pd.concat(tables or [pd.DataFrame(columns=["class", "fpr", "recall", "precision"])])


def compute_residual_table(run: Run) -> pd.DataFrame:
    """Return actual and predicted values and residuals for the scored rows, or a seeded sample."""
    dataset, output = run.scored_results
    sample_indices = dataset.sample_indices(MAX_RESIDUAL_ROWS, run.plan.seed)
    y_true = dataset.y_true[sample_indices]
    y_pred = output[sample_indices]
    return pd.DataFrame({"actual": y_true, "predicted": y_pred, "residual": y_true - y_pred})
