import numpy as np
import pandas as pd
import pytest

from mlcore.models.builder import unwrap_estimators
from tests.training.tables import (
    SUPERVISED_TASK_NAMES,
    generate_customer_table,
    train_small_model,
)

MODELS = ["linear", "tree", "random_forest", "extra_trees", "boosting", "knn", "svm", "mlp"]
SMALL_FOREST_PARAMETERS = {"n_estimators": 15}
PARAMETERS = {
    "random_forest": SMALL_FOREST_PARAMETERS,
    "extra_trees": SMALL_FOREST_PARAMETERS,
    "mlp": {"learning_rate_init": 0.02},
}
PREPROCESSING_OPTIONS = [
    {"imputer": "mean", "scaler": "standard", "encoder": "onehot"},
    {"imputer": "median", "scaler": "minmax", "encoder": "ordinal", "indicators": True},
    {"imputer": "most_frequent", "scaler": "robust", "encoder": "target"},
    {"imputer": "constant", "scaler": "none", "category_imputer": "most_frequent"},
    {"imputer": "neighbours", "encoder": "mixed", "indicators": True},
    {"order": {"city": ["Oslo", "İzmir", "Van"]}, "parameters": {"linear": {"penalty": "l1"}}},
]


def assert_model_learns(task, **options):
    frame = generate_customer_table(task, 400)
    run = train_small_model(frame, folds=2, **options)
    y_pred = run.predict(frame.iloc[run.prepared_data.split.test_indices])["prediction"]
    y_true = frame["y"][y_pred.index]
    if task == "regression":
        score = run.scores["mae"]
        assert score.model == pytest.approx((y_pred - y_true).abs().mean())
        assert score.model < 0.9 * score.baseline
    else:
        assert run.scores["accuracy"].model == pytest.approx((y_pred == y_true).mean())
        assert run.scores["roc_auc"].model > 0.7
    assert run.pipeline.predict(frame.loc[y_pred.index]).tolist() == y_pred.tolist()


@pytest.mark.parametrize("task", SUPERVISED_TASK_NAMES)
@pytest.mark.parametrize("model", MODELS)
def test_each_model_learns_and_predictions_match_scores(task, model):
    assert_model_learns(task, models=[model], parameters=PARAMETERS)


@pytest.mark.parametrize("task", SUPERVISED_TASK_NAMES)
@pytest.mark.parametrize(
    "preprocessing",
    PREPROCESSING_OPTIONS,
    ids=lambda preprocessing: preprocessing.get("imputer", "ordered"),
)
def test_each_preprocessing_config_learns(task, preprocessing):
    assert_model_learns(task, **preprocessing)


@pytest.mark.parametrize(("max_coefficients", "solver"), [(2_000, "newton-cd-gram"), (0, "saga")])
def test_both_l1_solvers_zero_noise_coefficients(max_coefficients, solver, monkeypatch):
    monkeypatch.setattr("mlcore.models.builder.MAX_NEWTON_COEFFICIENTS", max_coefficients)
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(600, 4)), columns=list("abcd"))
    frame["y"] = frame["a"] + rng.normal(size=600) > 0
    run = train_small_model(
        frame, parameters=["linear.penalty=l1", "linear.C=0.02"], calibrate="none"
    )
    (model,) = unwrap_estimators(run.pipeline[-1])
    assert model.solver == solver
    assert (model.coef_[0] != 0).tolist() == [True, False, False, False]
