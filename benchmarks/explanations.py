"""Time importance and PDP / ICE against sklearn.inspection, and SHAP values against shap."""

import importlib.util
import statistics
import warnings
from dataclasses import replace
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
from sklearn.inspection import partial_dependence, permutation_importance

import mlcore
from benchmarks.timing import time_call
from mlcore.analysis.inspection.shapley import _select_background, compute_shapley_values

TEST_ROW_COUNT = 1_000
MAX_TRAIN_ROWS = 5_000
REPEAT_COUNT = 5
EXPLAINED_ROW_COUNT = 10
REFERENCE_PERMUTATION_COUNT = 128
SHAP_PERMUTATION_COUNTS = (1, 2, 4, 8, 16, 32, 64)
WARM_UP_CALL_COUNT = 8
SCORER_BY_METRIC = {
    "roc_auc": "roc_auc",
    "log_loss": "neg_log_loss",
    "rmse": "neg_root_mean_squared_error",
}


def add_arguments(parser):
    parser.add_argument("datasets", nargs="+", metavar="FILE:TARGET")


def train_run(path, target, model):
    table = mlcore.read_table(path)
    test_fraction = min(0.25, TEST_ROW_COUNT / len(table.frame))
    return mlcore.train(
        table, target, models=model, holdout=test_fraction, most_rows=MAX_TRAIN_ROWS, folds=2
    )


def run_mlcore_inspection(run):
    uncached_run = replace(run)  # A copy has no cached analyses.
    mlcore.importance(uncached_run, repeats=REPEAT_COUNT)
    return {
        name: mlcore.dependence(uncached_run, name, rows=TEST_ROW_COUNT).average.index
        for name in run.features
    }


def time_sklearn_inspection(run, grids):
    """Return the seconds for importance plus dependence, each at its faster `n_jobs`, with a warm pool."""
    test_set = run.prepared_data.test_set
    inputs = test_set.inputs.astype(dict.fromkeys(test_set.inputs.select_dtypes("integer"), float))
    y_true = run.task.decode_target(test_set.y_true)

    def compute_feature_dependence(name):
        values = {
            name: np.array(grids[name], dtype=object if inputs[name].dtype == "str" else None)
        }
        with warnings.catch_warnings(action="ignore"):
            partial_dependence(
                run.pipeline, inputs, [name], custom_values=values, kind="both", method="brute"
            )

    def compute_importance(n_jobs):
        permutation_importance(
            run.pipeline,
            inputs,
            y_true,
            scoring=SCORER_BY_METRIC[run.metric],
            n_repeats=REPEAT_COUNT,
            n_jobs=n_jobs,
        )

    def compute_dependence(n_jobs):
        joblib.Parallel(n_jobs)(map(joblib.delayed(compute_feature_dependence), run.features))

    # Unpickling the pipeline imports scikit-learn in each worker.
    joblib.Parallel(-1)(joblib.delayed(type)(run.pipeline) for _ in range(WARM_UP_CALL_COUNT))
    return sum(
        min(time_call(function, n_jobs)[0] for n_jobs in (1, -1))
        for function in (compute_importance, compute_dependence)
    )


def compare_with_shap(run):
    """Return the ratio of shap's time to mlcore's, and shap's permutation count.

    Uses the same background, and the first count at which shap's error is at most mlcore's.
    """
    import shap

    inputs = run.prepared_data.test_set.inputs.head(EXPLAINED_ROW_COUNT)
    background = _select_background(run).frame
    combined_frame = pd.concat([inputs, background], ignore_index=True)
    codes, levels = zip(
        *(pd.factorize(column, use_na_sentinel=False) for _, column in combined_frame.items()),
        strict=True,
    )
    codes = np.column_stack(codes).astype(float)

    def predict_from_codes(matrix):
        frame = pd.DataFrame(
            {
                name: levels[index].take(matrix[:, index].astype(int))
                for index, name in enumerate(combined_frame)
            }
        )
        return run.task.select_explained_output(run.task.compute_output(run.pipeline, frame), None)

    def compute_shap_values(permutation_count, seed):
        masker = shap.maskers.Independent(codes[EXPLAINED_ROW_COUNT:], max_samples=len(background))
        explainer = shap.PermutationExplainer(predict_from_codes, masker, seed=seed)
        return explainer(
            codes[:EXPLAINED_ROW_COUNT],
            max_evals=permutation_count * (2 * combined_frame.shape[1] + 1),
            silent=True,
        ).values

    reference_values = compute_shap_values(REFERENCE_PERMUTATION_COUNT, seed=1)
    seconds, result = time_call(compute_shapley_values, replace(run), inputs)
    error = np.sqrt(np.mean((result.values[..., 0] - reference_values) ** 2))
    for permutation_count in SHAP_PERMUTATION_COUNTS:
        shap_seconds, shap_values = time_call(compute_shap_values, permutation_count, seed=0)
        if np.sqrt(np.mean((shap_values - reference_values) ** 2)) <= error:
            break
    return shap_seconds / seconds, permutation_count


def run_benchmark(datasets):
    has_shap = importlib.util.find_spec("shap") is not None
    speedups = []
    for dataset in datasets:
        path, _, target = dataset.rpartition(":")
        for model in ("linear", "random_forest", "boosting"):
            run = train_run(path, target, model)
            seconds, grids = time_call(run_mlcore_inspection, run)
            speedups.append(time_sklearn_inspection(run, grids) / seconds)
            print(
                f"{Path(path).name} {model}: {seconds:.2f} s, speedup {speedups[-1]:.1f}",
                flush=True,
            )
        if has_shap:
            speedup, permutation_count = compare_with_shap(run)
            print(f"  SHAP values: speedup {speedup:.1f} at {permutation_count} permutations")
    print(f"Geometric mean {statistics.geometric_mean(speedups):.1f}, lowest {min(speedups):.1f}")
    if not has_shap:
        print("SHAP values were not timed, because the benchmarks extra is not installed.")
