import json
import os
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import mlcore
from mlcore.runtime.messages import format_for_terminal
from mlcore.storage import serialization
from mlcore.storage.run_store import RunStore
from mlcore.storage.serialization import MODEL_FILE, RECORD_FILE, ROWS_FILE

FORMAT_1_DIRECTORY = Path(__file__).with_name("format_1")
TRAIN_OPTIONS = [
    {
        "target": "tampered",
        "models": ["linear", "knn"],
        "group": "garden_m2",
        "reweight": "district",
    },
    {
        "target": "district",
        "models": "tree",
        "search": "halving",
        "trials": 4,
        "nested": True,
        "folds": 2,
    },
    {
        "target": "monthly_use_m3",
        "models": "linear",
        "time": "subscriber_id",
        "derive": "log:garden_m2",
    },
    {
        "target": "tampered",
        "models": "linear",
        "heuristic": "meter_age",
        "weight": "household_size",
    },
    {"clusters": 3, "holdout": 0},
    {"target": "tampered", "blend": {"splines": 1, "boosting": 2}, "folds": 2},
]


@pytest.fixture(scope="module")
def table():
    return mlcore.sample("water_subscribers", 400)


@pytest.fixture(scope="module")
def run(table):
    return mlcore.train(table, "tampered", models="linear")


@pytest.mark.parametrize("options", TRAIN_OPTIONS)
def test_save_and_load_round_trip(table, options, tmp_path):
    run = mlcore.train(table, sensitive="district", **{"folds": 3} | options)
    loaded = mlcore.load(mlcore.save(run, tmp_path / "run"))
    assert mlcore.report(loaded) == mlcore.report(run)
    assert (loaded.plan, loaded.prepared_data.plan, loaded.task) == (
        run.plan,
        run.prepared_data.plan,
        run.task,
    )
    pd.testing.assert_frame_equal(loaded.prepared_data.table.frame, run.prepared_data.table.frame)
    pd.testing.assert_frame_equal(mlcore.refit(loaded).predict(table), run.predict(table))


def test_loaded_finding_remedy_refers_to_its_option(run, tmp_path):
    loaded = mlcore.load(mlcore.save(run, tmp_path))
    (finding,) = (finding for finding in loaded.findings if finding.code == "identifier")
    assert format_for_terminal(finding.remedy).endswith("bring it back with --keep.")


def test_format_1_fixture_loads():
    """Never regenerate this directory: it represents runs that users have saved."""
    run = mlcore.load(FORMAT_1_DIRECTORY)
    expected = json.loads((FORMAT_1_DIRECTORY / "expected.json").read_text())
    assert (
        run.score.model
        == expected["roc_auc"]
        == pytest.approx(run.task.compute_score("roc_auc", *run.scored_results))
    )
    assert run.task.decision.threshold == expected["threshold"]
    assert [trial.label for trial in run.leaderboard] == expected["leaderboard"]
    assert mlcore.fairness(run, "segment")["n"].sum() == len(run.prepared_data.test_set) == 30
    refitted = mlcore.refit(run).predict(run.prepared_data.table).iloc[:5]["probability_yes"]
    np.testing.assert_allclose(refitted, expected["probabilities"], atol=1e-3)
    metadata = RunStore(FORMAT_1_DIRECTORY.parent).read_metadata(FORMAT_1_DIRECTORY.name)
    assert (metadata.name, metadata.notes, metadata.card_metadata["owner"]) == (
        "Run 1",
        "Kept as a fixture",
        "Tests",
    )


@pytest.mark.parametrize("corruption", ["garbage", "another model", "another version"])
def test_untrusted_model_is_dropped_and_results_are_kept(
    run, table, corruption, tmp_path, monkeypatch
):
    directory = mlcore.save(run, tmp_path / "run")
    if corruption == "garbage":
        (directory / MODEL_FILE).write_bytes(b"not a pickle")
    elif corruption == "another model":
        other_run = mlcore.train(table, "tampered", models="tree", folds=2)
        shutil.copy(mlcore.save(other_run, tmp_path / "other") / MODEL_FILE, directory)
    else:
        monkeypatch.setattr(serialization, "version", lambda name: "9.9")
    loaded = mlcore.load(directory)
    assert loaded.pipeline is None
    assert loaded.scores == run.scores
    for operation in (
        lambda: loaded.predict(table),
        lambda: mlcore.importance(loaded),
        lambda: mlcore.export(loaded, tmp_path / "b"),
    ):
        with pytest.raises(mlcore.InputError, match="Refit"):
            operation()
    assert mlcore.refit(loaded).scores == run.scores


def test_newer_or_corrupt_run_raises_input_error(run, tmp_path):
    directory = mlcore.save(run, tmp_path / "run")
    (directory / ROWS_FILE).write_bytes(b"")
    with pytest.raises(mlcore.InputError, match="is damaged"):
        mlcore.load(directory)
    (directory / RECORD_FILE).write_text('{"format": 99}')
    with pytest.raises(mlcore.InputError, match="by a newer mlcore"):
        mlcore.load(directory)


def test_save_preserves_other_directories_and_leaves_no_partial_run(run, tmp_path, monkeypatch):
    (tmp_path / "mine.txt").write_text("mine")
    with pytest.raises(mlcore.InputError, match="not a saved run"):
        mlcore.save(run, tmp_path)

    def raise_disk_full(*_, **__):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(serialization.joblib, "dump", raise_disk_full)
    returned_run, error = RunStore(tmp_path / "runs").train_and_save(lambda: run)
    assert returned_run is run and "No space left" in str(error)
    assert [path.name for path in tmp_path.rglob("*") if path.name != "runs"] == ["mine.txt"]


def test_history_lists_renames_and_deletes(run, home):
    history = RunStore()
    first = history.add(run)
    second = history.add(mlcore.revise(run, threshold=0.9))
    history.update(first.id, name="Best", card_metadata={"owner": "Me"})
    assert [metadata.name for metadata in RunStore().list_runs()] == ["Run 2", "Best"]
    assert history.open(first.id).plan.owner == "Me"
    assert history.open(second.id).pipeline[-1].threshold == 0.9
    history.delete(first.id)
    history.purge_deleted_runs(min_age_seconds=0)
    assert [path.name for path in (home / "runs").iterdir()] == [second.id]


def test_compare_requires_same_test_rows_and_task(run, table):
    worse = mlcore.train(table, "tampered", models="linear", features="district")
    result = mlcore.compare(run, worse)
    assert result.score_difference == pytest.approx(worse.score.model - run.score.model)
    assert result.low < result.score_difference < result.high < 0
    assert result.differences["features"][1] == ["district"]
    self_comparison = mlcore.compare(run, run)
    assert (self_comparison.differences, self_comparison.low, self_comparison.high) == ({}, 0, 0)
    other_split = mlcore.train(table, "tampered", models="linear", folds=2, seed=1)
    assert "different rows" in mlcore.compare(run, other_split).incomparability_reason
    other_target = mlcore.train(table, "garden_m2", models="linear", folds=2)
    assert "different questions" in mlcore.compare(run, other_target).incomparability_reason


def test_format_1_preprocessing_inherits_plan_indicators(tmp_path):
    directory = shutil.copytree(FORMAT_1_DIRECTORY, tmp_path / "run")
    record = json.loads((directory / RECORD_FILE).read_text())
    record["plan"]["indicators"] = record["request"]["indicators"] = True
    (directory / RECORD_FILE).write_text(json.dumps(record))
    assert mlcore.load(directory).best_trial.candidate.preprocessing.indicators
    assert not mlcore.load(FORMAT_1_DIRECTORY).best_trial.candidate.preprocessing.indicators


def test_leakage_audit_passes_for_run_from_older_release(run):
    other = mlcore.train(run.prepared_data.table, "tampered", models="tree")
    assert mlcore.prove(
        replace(run, prepared_data=other.prepared_data, versions={"mlcore": "0.1.0"})
    ).has_passed


def test_format_2_fixture_loads():
    """Never regenerate this directory: it represents runs that users have saved."""
    directory = FORMAT_1_DIRECTORY.with_name("format_2")
    run = mlcore.load(directory)
    expected = json.loads((directory / "expected.json").read_text())
    assert (
        run.score.model
        == expected["rmse"]
        == pytest.approx(run.task.compute_score("rmse", *run.scored_results))
    )
    assert {member.model: member.weight for member in run.best_trial.candidate.parts} == expected[
        "blend"
    ]
    refitted = mlcore.refit(run).predict(run.prepared_data.table)["prediction"][:5]
    np.testing.assert_allclose(refitted, expected["predictions"], rtol=1e-3)


def test_calibrated_run_is_listed_with_calibrated_score(table):
    parameters = {"tree": {"max_depth": 30, "min_samples_leaf": 1}}
    run = mlcore.train(
        table,
        "tampered",
        models="tree",
        parameters=parameters,
        metric="log_loss",
        calibrate="sigmoid",
    )
    listed_score = float(RunStore().add(run).score.removeprefix("Log loss "))
    assert listed_score == pytest.approx(run.model_selection.calibration.after, abs=0.002)
    assert listed_score < run.model_selection.calibration.before / 2


def test_deletion_can_be_undone_until_purged(run):
    history = RunStore()
    metadata = history.add(run)
    history.delete(metadata.id)
    assert (history.list_runs(), history.list_deleted_runs()) == ([], [metadata])
    assert history.add(run).name == "Run 2"
    history.restore(metadata.id)
    assert history.open(metadata.id).scores == run.scores

    history.delete(metadata.id)
    os.utime(next(history.root.glob(".*")), (0, 0))
    assert [remaining.name for remaining in history.list_runs()] == ["Run 2"]
    assert list(history.root.glob(".*")) == []
    with pytest.raises(mlcore.InputError, match="no longer be undone"):
        history.restore(metadata.id)


def test_deleted_runs_are_purged_at_disk_quota(run, tmp_path):
    history = RunStore(tmp_path)
    history.delete(history.add(run).id)
    limited = RunStore(tmp_path, 1.5 * history.compute_size_mb())
    metadata = limited.add(run)
    assert (limited.list_runs(), limited.list_deleted_runs()) == ([metadata], [])
