import numpy as np
import pandas as pd
import pytest
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor

import mlcore
from mlcore.analysis.inspection.perturbation import PredictionEngine
from mlcore.analysis.inspection.tree_fast_path import QuickScorer, build_fast_path_model


@pytest.fixture(scope="module")
def regression_data():
    rng = np.random.default_rng(0)
    matrix = rng.normal(size=(1_500, 5)).round(1)
    matrix[rng.random(matrix.shape) < 0.1] = np.nan
    imputed = np.nan_to_num(matrix, nan=3)
    return matrix, imputed[:, 0] * imputed[:, 1] + imputed[:, 2] + rng.normal(size=1_500)


@pytest.mark.parametrize("leaf_count", [2, 8, 9, 16, 33, 64, 65])
def test_leaf_lookup_matches_tree_traversal(regression_data, leaf_count):
    matrix, y = regression_data
    model = HistGradientBoostingRegressor(
        max_iter=8, max_leaf_nodes=leaf_count, min_samples_leaf=3
    ).fit(matrix, y)
    fast_model = build_fast_path_model(model)
    assert isinstance(fast_model._raw_predict, QuickScorer) == (leaf_count <= 64)
    assert "_raw_predict" not in vars(model)
    threshold_matrix = np.tile(model._bin_mapper.bin_thresholds_[0][:, None], 5)
    for inputs in (matrix, threshold_matrix, matrix * 100):
        np.testing.assert_allclose(fast_model.predict(inputs), model.predict(inputs), atol=1e-12)


@pytest.mark.parametrize("bin_edges", [[0], [-1, 1]])
def test_leaf_lookup_matches_calibrated_classifier(regression_data, bin_edges):
    matrix, y = regression_data
    model = CalibratedClassifierCV(HistGradientBoostingClassifier(max_iter=5), cv=2).fit(
        matrix, np.digitize(y, bin_edges)
    )
    np.testing.assert_allclose(
        build_fast_path_model(model).predict_proba(matrix), model.predict_proba(matrix), atol=1e-12
    )


def test_skipping_unused_boosting_columns_preserves_predictions():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(400, 30))).add_prefix("x")
    table["y"] = 3 * table["x0"] + table["x1"] + rng.normal(size=400)
    run = mlcore.train(table, "y", models="boosting", parameters="boosting.max_iter=2", folds=2)
    unused_columns = PredictionEngine(run).ignored_columns
    test_inputs = run.prepared_data.test_set.inputs
    assert 0 < len(unused_columns) < 30
    np.testing.assert_array_equal(
        run.pipeline.predict(test_inputs.assign(**dict.fromkeys(unused_columns, 9.0))),
        run.pipeline.predict(test_inputs),
    )
    shap_values = mlcore.contributions(run, test_inputs.head(3))
    np.testing.assert_allclose(shap_values.sum(axis=1), run.pipeline.predict(test_inputs.head(3)))
