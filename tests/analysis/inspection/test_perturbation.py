"""Permutation importance and partial dependence agree with scikit-learn and planted effects."""

import numpy as np
import pandas as pd
import pytest
from sklearn import inspection

import mlcore
from tests.training.tables import SUPERVISED_TASK_NAMES, generate_customer_table, train_small_model

PREPROCESSING_OPTIONS = {
    "one-hot": {"encoder": "onehot", "indicators": True},
    "ordinal": {"encoder": "ordinal", "models": ["tree"]},
    "target": {"encoder": "target"},
    "neighbours": {"imputer": "neighbours", "indicators": True},
    "derived": {"derive": ["ratio:income,age", "log:income", "days:joined,seen"]},
}
SCORERS = {
    "binary": "roc_auc",
    "multiclass": "neg_log_loss",
    "regression": "neg_root_mean_squared_error",
}


@pytest.fixture(
    scope="module",
    params=[
        (task, preprocessing)
        for task in SUPERVISED_TASK_NAMES
        for preprocessing in PREPROCESSING_OPTIONS
    ],
    ids="-".join,
)
def run_with_test_set(request):
    task, preprocessing = request.param
    frame = generate_customer_table(task).assign(
        size=["S", "M", "L", "M"] * 60, seen=generate_customer_table(seed=1)["joined"]
    )
    run = train_small_model(frame, folds=2, **PREPROCESSING_OPTIONS[preprocessing])
    test_rows = frame.iloc[run.prepared_data.split.test_indices]
    return run, test_rows[run.features], test_rows["y"]


class FixedPermutationState(np.random.RandomState):
    """Random state that gives scikit-learn the permutation of mlcore's first repeat."""

    def shuffle(self, indices):
        indices[:] = np.random.default_rng(0).permutation(len(indices))


def test_permutation_importance_matches_sklearn(run_with_test_set, monkeypatch):
    run, inputs, y_true = run_with_test_set
    patch_target = "sklearn.inspection._permutation_importance.check_random_state"
    monkeypatch.setattr(patch_target, FixedPermutationState)
    expected = inspection.permutation_importance(
        run.pipeline, inputs, y_true, scoring=SCORERS[run.task.name], n_repeats=1, random_state=0
    )
    table = mlcore.importance(run, repeats=1).set_index("column")
    np.testing.assert_allclose(table["mean"][list(inputs)], expected.importances_mean, atol=1e-9)


@pytest.mark.parametrize("column", ["age", "city", "joined"])
def test_partial_dependence_matches_pipeline_on_modified_rows(run_with_test_set, column):
    run, inputs, _ = run_with_test_set
    result = mlcore.dependence(run, column)
    grid = result.average.index
    modified_rows = pd.concat([inputs] * len(grid)).assign(**{column: grid.repeat(len(inputs))})
    if run.task.name == "regression":
        expected = run.pipeline.predict(modified_rows)
    else:
        expected = run.pipeline.predict_proba(modified_rows)[:, int(run.task.name == "binary")]
    expected = expected.reshape(len(grid), -1)
    np.testing.assert_allclose(result.individual, expected.T, atol=1e-9)
    np.testing.assert_allclose(result.average, expected.mean(axis=1))
    assert grid.hasnans == (column != "joined")
    assert grid.dropna().isin(generate_customer_table()[column]).all()


def test_partial_dependence_matches_sklearn(run_with_test_set):
    run, inputs, _ = run_with_test_set
    average = mlcore.dependence(run, "income").average
    grid = average.index[::9]
    expected = inspection.partial_dependence(
        run.pipeline, inputs, ["income"], custom_values={"income": grid}, method="brute"
    )
    np.testing.assert_allclose(average[grid], expected["average"][0])


@pytest.mark.parametrize("task", SUPERVISED_TASK_NAMES)
def test_noise_columns_have_no_importance(task):
    table = mlcore.importance(train_small_model(generate_customer_table(task, 1200))).set_index(
        "column"
    )["mean"]
    assert table.index[:2].tolist() == ["income", "city"]
    assert table[["noise", "joined"]].abs().max() < 0.02 * table["income"]


def test_partial_dependence_recovers_planted_slope():
    average = mlcore.dependence(
        train_small_model(generate_customer_table("regression", 1200)), "income"
    ).average
    assert np.polyfit(average.index, average, 1)[0] == pytest.approx(2, abs=0.1)


def test_noise_has_no_importance_without_test_set():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(800, 4))).assign(y=rng.integers(0, 2, 800))
    run = train_small_model(
        frame, holdout=0, models=["extra_trees"], parameters=["extra_trees.n_estimators=20"]
    )
    assert mlcore.importance(run)["mean"].max() < 0.05
