"""The datasets, split and error metric of the accuracy benchmark. AutoGluon's side imports it too."""

import json
from pathlib import Path

import pandas as pd
from sklearn import metrics
from sklearn.model_selection import train_test_split

TEST_SIZE = 0.25
DIRECTORY_HELP = "CSV files, and a manifest.json that lists each one's file, target and task"


def read_manifest(directory):
    """Return a specification for each dataset in `directory`, with `file`, `target` and `task`."""
    return json.loads((Path(directory) / "manifest.json").read_text(encoding="utf-8"))


def load_train_test_split(directory, dataset_spec, seed):
    target = dataset_spec["target"]
    path = Path(directory) / dataset_spec["file"]
    table = pd.read_csv(path, sep=dataset_spec.get("sep", ","), na_values=[" "])
    table = table.drop(columns=dataset_spec.get("drop", [])).dropna(subset=[target])
    if dataset_spec.get("drop_duplicates"):
        table = table.drop_duplicates()
    strata = None if dataset_spec["task"] == "regression" else table[target]
    return train_test_split(table, test_size=TEST_SIZE, random_state=seed, stratify=strata)


def compute_test_error(task, y_true, y_pred):
    """Return the RMSE, 1 - ROC AUC or log loss, according to `task`.

    `y_pred` holds regression values, or one probability column per class, in sorted order.
    """
    if task == "regression":
        return float(metrics.root_mean_squared_error(y_true, y_pred))
    if task == "binary":
        return float(1 - metrics.roc_auc_score(y_true, y_pred[:, 1]))
    return float(metrics.log_loss(y_true, y_pred))
