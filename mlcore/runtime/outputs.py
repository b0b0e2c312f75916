"""Build the table of a model's predictions."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

TaskMetadata = Mapping[str, Any]


def _build_class_table(model: Any, probabilities: np.ndarray, task: TaskMetadata) -> pd.DataFrame:
    classes = model.classes_.tolist()
    class_indices = probabilities.argmax(axis=1)
    if "threshold" in task:
        positive_index = classes.index(task["positive"])
        class_indices = np.where(
            probabilities[:, positive_index] >= task["threshold"],
            positive_index,
            1 - positive_index,
        )
    table = pd.DataFrame(probabilities, columns=[f"probability_{label}" for label in classes])
    table.insert(0, "prediction", model.classes_[class_indices])
    return table


def predict_with_interval(model: Any, inputs: pd.DataFrame) -> np.ndarray:
    matrix = model[0].transform(inputs)
    y_pred = model[-1].predict(matrix)
    interval = model.interval_
    margin = np.full(len(y_pred), interval["factor"])
    if interval["spread"] is not None:
        if interval["prepare"] is not model[0]:  # The model was refitted on more rows.
            matrix = interval["prepare"].transform(inputs)
        margin *= interval["spread"].predict(np.column_stack([matrix, y_pred]))
    lower_bound = np.minimum(np.maximum(y_pred - margin, interval["floor"]), y_pred)
    return np.column_stack([y_pred, lower_bound, y_pred + margin])


def build_rank_table(scores: np.ndarray) -> pd.DataFrame:
    score = pd.Series(scores)
    rank = score.rank(method="first", ascending=False).astype(int)
    return pd.DataFrame({"score": score, "rank": rank})


def predict_table(model: Any, inputs: pd.DataFrame, task: TaskMetadata) -> pd.DataFrame:
    """Return the model's output columns. `task` is the `question` of schema.json."""
    match task["task"]:
        case "regression":
            outputs = predict_with_interval(model, inputs)
            return pd.DataFrame(outputs, columns=["prediction", "low", "high"])
        case "clustering":
            return pd.DataFrame({"cluster": model.predict(inputs)})
        case "ranking":
            positive_index = model.classes_.tolist().index(task["positive"])
            return build_rank_table(model.predict_proba(inputs)[:, positive_index])
    return _build_class_table(model, model.predict_proba(inputs), task)


def append_columns(inputs: pd.DataFrame, predictions: pd.DataFrame) -> pd.DataFrame:
    """Return `inputs` followed by `predictions`. A conflicting input name gets a suffix."""
    used_names = {*inputs.columns, *predictions.columns}
    names = []
    for name in inputs.columns:
        if name in predictions.columns:
            while name in used_names:
                name += "_input"
        names.append(name)
    return pd.concat([inputs.set_axis(names, axis=1), predictions.set_axis(inputs.index)], axis=1)
