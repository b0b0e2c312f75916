"""The private attributes of scikit-learn's histogram gradient boosting that the fast path uses.

tests/analysis/inspection/test_compat.py fails if the library changes any of them.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor


def is_boosting_model(estimator: Any) -> bool:
    return isinstance(estimator, HistGradientBoostingClassifier | HistGradientBoostingRegressor)


def get_predictors(model: Any) -> list[list[Any]]:
    """Return the model's own list of trees, by iteration and class."""
    return model._predictors


def list_tree_nodes(model: Any) -> list[np.ndarray]:
    """Return each tree's nodes in depth-first order, as a structured array.

    Its fields include `is_leaf`, `value`, `left`, `right`, `feature_idx`, `num_threshold` and
    `missing_go_to_left`.
    """
    return [tree.nodes for iteration in get_predictors(model) for tree in iteration]


def get_baseline_prediction(model: Any) -> np.ndarray:
    """Return the raw prediction before the first tree, with shape (1, trees per iteration)."""
    return model._baseline_prediction


def override_raw_predict(model: Any, raw_predict: Callable[..., np.ndarray]) -> None:
    """Make every prediction method of the instance `model` call `raw_predict`."""
    model._raw_predict = raw_predict
