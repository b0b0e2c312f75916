"""Print AutoGluon's error and seconds on each dataset as JSON. It runs in its own environment."""

import importlib
import json
import sys
import tempfile
import time

from autogluon.tabular import TabularPredictor

from benchmarks.dataset_suite import compute_test_error, load_train_test_split, read_manifest

METRIC_BY_TASK = {
    "binary": "roc_auc",
    "multiclass": "log_loss",
    "regression": "root_mean_squared_error",
}
LEARNER_MODULES = ("lightgbm", "catboost", "xgboost", "sklearn.ensemble")
NEURAL_NETWORK_TYPES = ["NN_TORCH", "FASTAI"]
TIME_LIMIT_SECONDS = 120


def measure_dataset(directory, dataset_spec, seed):
    train_set, test_set = load_train_test_split(directory, dataset_spec, seed)
    target = dataset_spec["target"]
    task = dataset_spec["task"]
    with tempfile.TemporaryDirectory() as model_directory:
        start_time = time.perf_counter()
        predictor = TabularPredictor(
            target, task, METRIC_BY_TASK[task], path=f"{model_directory}/models", verbosity=0
        )
        predictor.fit(
            train_set, time_limit=TIME_LIMIT_SECONDS, excluded_model_types=NEURAL_NETWORK_TYPES
        )
        seconds = time.perf_counter() - start_time
        if task == "regression":
            y_pred = predictor.predict(test_set)
        else:
            y_pred = predictor.predict_proba(test_set).sort_index(axis=1)
    test_error = compute_test_error(task, test_set[target], y_pred.to_numpy(dtype=float))
    return {"file": dataset_spec["file"], "error": test_error, "seconds": seconds}


def main(directory, seed):
    for module_name in LEARNER_MODULES:
        importlib.import_module(module_name)  # Imports are not timed.
    for dataset_spec in read_manifest(directory):
        print(json.dumps(measure_dataset(directory, dataset_spec, seed)), flush=True)


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]))
