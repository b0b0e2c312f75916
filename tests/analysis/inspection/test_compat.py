"""The private interfaces of scikit-learn's boosting behave as the fast path assumes."""

import numpy as np
import pytest
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor

from mlcore.analysis.inspection import _compat

ITERATION_COUNT = 3
CLASS_COUNT = 3


@pytest.fixture
def matrix():
    rng = np.random.default_rng(0)
    matrix = rng.normal(size=(200, 2))
    return np.where(rng.random(matrix.shape) < 0.1, np.nan, matrix)


@pytest.fixture
def classifier(matrix):
    y = np.digitize(np.nan_to_num(matrix).sum(axis=1), [-0.5, 0.5])
    return HistGradientBoostingClassifier(max_iter=ITERATION_COUNT).fit(matrix, y)


def traverse_tree(nodes, row):
    node = nodes[0]
    while not node["is_leaf"]:
        value = row[node["feature_idx"]]
        goes_left = (
            node["missing_go_to_left"] if np.isnan(value) else value <= node["num_threshold"]
        )
        node = nodes[node["left"] if goes_left else node["right"]]
    return node["value"]


def list_preorder_indices(nodes, index=0):
    children = () if nodes[index]["is_leaf"] else (nodes[index]["left"], nodes[index]["right"])
    return [index, *(i for child in children for i in list_preorder_indices(nodes, child))]


def test_baseline_and_leaf_values_sum_to_raw_prediction(classifier, matrix):
    trees = _compat.list_tree_nodes(classifier)
    leaf_values = [[traverse_tree(nodes, row) for nodes in trees] for row in matrix]
    class_sums = np.reshape(leaf_values, (-1, ITERATION_COUNT, CLASS_COUNT)).sum(axis=1)
    baseline = _compat.get_baseline_prediction(classifier)
    assert baseline.shape == (1, CLASS_COUNT)
    np.testing.assert_allclose(baseline + class_sums, classifier.decision_function(matrix))


def test_nodes_are_stored_depth_first(classifier):
    for nodes in _compat.list_tree_nodes(classifier):
        assert len(nodes) > 3
        assert list_preorder_indices(nodes) == list(range(len(nodes)))


def test_predictions_use_the_overridden_raw_predict(classifier, matrix):
    regressor = HistGradientBoostingRegressor(max_iter=1).fit(matrix, np.arange(len(matrix)))
    _compat.override_raw_predict(regressor, lambda X, n_threads=None: np.full((len(X), 1), 7.0))
    _compat.override_raw_predict(
        classifier, lambda X, n_threads=None: np.zeros((len(X), CLASS_COUNT))
    )
    np.testing.assert_allclose(regressor.predict(matrix), 7)
    np.testing.assert_allclose(classifier.predict_proba(matrix), 1 / CLASS_COUNT)
