from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import mlcore
from mlcore.models.builder import ModelBuilder

TASK_OPTIONS = {
    "binary": {"target": "tampered", "models": ["linear", "tree"], "worth": {"tp": 9, "fp": -2}},
    "multiclass": {"target": "district", "models": ["linear", "tree"], "encoder": "target"},
    "regression": {"target": "monthly_use_m3", "models": ["linear", "boosting"]},
    "ranking": {
        "target": "tampered",
        "top_k": 20,
        "models": "tree",
        "search": "random",
        "trials": 4,
    },
    "clustering": {},
}


@pytest.mark.parametrize("task_name", TASK_OPTIONS)
def test_perturbing_test_set_does_not_change_fit(table, task_name):
    test_mask = np.arange(len(table)) % 4 == 0
    original = table.assign(side=np.where(test_mask, "test", "train"))
    perturbed = original.astype({"garden_m2": float})
    perturbed.loc[test_mask, ["garden_m2", "meter_age", "monthly_use_m3"]] *= 50
    perturbed.loc[test_mask, ["tampered", "district"]] = ["yes", "Yayla"]
    original_run, perturbed_run = (
        mlcore.train(frame, split_column="side", folds=2, **TASK_OPTIONS[task_name])
        for frame in (original, perturbed)
    )
    assert original_run.task.name == task_name
    assert original_run.score.model != perturbed_run.score.model
    assert (original_run.features, original_run.plan) == (
        perturbed_run.features,
        perturbed_run.plan,
    )
    pd.testing.assert_frame_equal(original_run.predict(table), perturbed_run.predict(table))


@pytest.mark.parametrize(
    "options",
    [
        *TASK_OPTIONS.values(),
        {
            "target": "tampered",
            "models": "linear",
            "group": "garden_m2",
            "weight": "household_size",
        },
        {
            "target": "monthly_use_m3",
            "models": "tree",
            "time": "subscriber_id",
            "where": "months_away<9",
        },
        {
            "target": "monthly_use_m3",
            "yes_if": ">12",
            "models": "linear",
            "derive": "ratio:garden_m2,meter_age",
        },
    ],
)
def test_leakage_audit_passes(table, options):
    run = mlcore.train(table, folds=2, **options)
    audit = mlcore.prove(run)
    assert audit.unchanged_by_component == dict.fromkeys(audit.unchanged_by_component, True)
    assert audit.changed_cell_count > 500
    assert audit.score != run.score.model


def test_leakage_audit_fails_for_model_fitted_on_test_set(table):
    run = mlcore.train(table, "tampered", models="linear", imputer="mean", folds=2)
    full_dataset = replace(
        run.prepared_data.train_set,
        inputs=table[run.features],
        y_true=run.task.encode_target(table["tampered"]),
    )
    leaky_pipeline = ModelBuilder.from_run(run).fit(run.best_trial.candidate, full_dataset)
    audit = mlcore.prove(replace(run, pipeline=leaky_pipeline))
    assert not audit.unchanged_by_component["Fill values, scales and categories"]
    assert not audit.unchanged_by_component["The predictions"]
