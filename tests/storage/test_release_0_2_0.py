"""Backward compatibility with the runs and bundles that release 0.2.0 wrote."""

import json
import shutil
import zipfile

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

import mlcore
from mlcore.formats.report import Report
from mlcore.storage.run_store import RunStore
from tests.helpers.commands import run_command
from tests.helpers.scripts import patch_verification_process
from tests.processes import ROOT

FIXTURES = ROOT / "tests" / "fixtures" / "release_0_2_0"
NEW_ROWS = FIXTURES / "new_rows.csv"
TASKS = ["binary", "multiclass", "regression", "ranking", "clustering"]


def assert_released_predictions(actual, name):
    expected = pd.read_csv(FIXTURES / name / "predictions.csv")
    pd.testing.assert_frame_equal(actual[expected.columns], expected, check_dtype=False, rtol=1e-9)


@pytest.mark.parametrize("task", TASKS)
def test_bundle_predictions_match_release(task, tmp_path):
    run_command("predict", FIXTURES / task / "bundle.zip", NEW_ROWS, "--out", tmp_path / "out.csv")
    assert_released_predictions(pd.read_csv(tmp_path / "out.csv"), task)


def test_ranking_bundle_excludes_positive_rows(tmp_path):
    bundle = FIXTURES / "ranking" / "bundle.zip"
    run_command("predict", bundle, NEW_ROWS, "--exclude-positive", "--out", tmp_path / "out.csv")
    expected = pd.read_csv(NEW_ROWS).query("spend <= 110")["spend"]
    assert 0 < len(expected) < 8
    assert list(pd.read_csv(tmp_path / "out.csv")["spend"]) == list(expected)


@pytest.mark.parametrize("task", TASKS)
def test_run_predictions_and_exported_report_match_release(task, tmp_path):
    run = RunStore(FIXTURES / task).open("run")
    assert_released_predictions(run.predict(NEW_ROWS), task)
    zipfile.ZipFile(FIXTURES / task / "bundle.zip").extractall(tmp_path)
    expected = json.loads((tmp_path / "report.json").read_bytes())
    with patch_verification_process():
        report = json.loads((mlcore.export(run, tmp_path) / "report.json").read_bytes())
    assert list_key_paths(report) == list_key_paths(expected)
    for key in ("scores", "leaderboard", "findings", "card", "data", "nested", "rows"):
        assert report[key] == expected[key]


def test_calibrated_run_is_listed_with_calibrated_score(tmp_path):
    history = RunStore(shutil.copytree(FIXTURES / "binary", tmp_path / "runs"))
    run = history.open("run")
    dataset, output = run.out_of_fold_results
    scores = [
        roc_auc_score(dataset.y_true[fold], output[fold, 1])
        for _, fold in run.prepared_data.split.folds
    ]
    assert (
        history.read_metadata("run").score
        == history.add(run).score
        == f"ROC AUC {np.mean(scores):.3f}"
    )


def test_run_with_rare_categories_requires_refit_before_export(tmp_path):
    run = mlcore.load(FIXTURES / "rare_categories" / "run")
    assert_released_predictions(run.predict(NEW_ROWS), "rare_categories")
    with pytest.raises(mlcore.InputError, match=r"categories of 'city' with under 5 rows.*Refit"):
        mlcore.export(run, tmp_path)
    with patch_verification_process():
        bundle = mlcore.export(mlcore.refit(run), tmp_path)
    assert "town 11" not in (bundle / "schema.json").read_text()


def list_key_paths(value, prefix=""):
    if isinstance(value, list):
        return {path for element in value for path in list_key_paths(element, prefix)}
    if isinstance(value, dict):
        return {prefix} | {
            path for key in value for path in list_key_paths(value[key], f"{prefix}/{key}")
        }
    return {prefix}


@pytest.mark.parametrize("task", TASKS)
def test_resaving_released_run_preserves_keys_and_values(task, tmp_path):
    directory = FIXTURES / task / "run"
    expected = json.loads((directory / "run.json").read_bytes())
    actual = json.loads((mlcore.save(mlcore.load(directory), tmp_path) / "run.json").read_bytes())
    assert list_key_paths(expected) <= list_key_paths(actual)
    for key in expected.keys() - {"table_schema", "features"}:  # Their columns have gained keys.
        assert actual[key] == expected[key]
    for name in ("rows.parquet", "table.parquet"):
        pd.testing.assert_frame_equal(
            pd.read_parquet(tmp_path / name), pd.read_parquet(directory / name)
        )


@pytest.mark.parametrize("task", TASKS)
def test_released_report_validates_against_schema(task):
    content = json.loads(zipfile.Path(FIXTURES / task / "bundle.zip", "report.json").read_bytes())
    assert Report.model_validate(content).model_dump(by_alias=True, exclude_unset=True) == content


def test_unknown_key_raises(tmp_path):
    directory = shutil.copytree(FIXTURES / "binary" / "run", tmp_path / "run")
    text = (directory / "run.json").read_text("utf-8")
    (directory / "run.json").write_text(text.replace('"stopped_early"', '"renamed"'), "utf-8")
    with pytest.raises(mlcore.InputError, match="is damaged"):
        mlcore.load(directory)
