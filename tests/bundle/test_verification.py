import subprocess
from dataclasses import replace
from unittest import mock

import pytest

import mlcore
from mlcore.bundle import writer
from mlcore.bundle.verification import verify_in_background
from mlcore.cache import get_cache
from tests.helpers.scripts import patch_verification_process
from tests.training.tables import generate_customer_table, train_small_model


@pytest.fixture(scope="module")
def warm_verification():
    """Override the fixture in conftest.py, so that these tests start the real subprocess."""


@pytest.fixture
def run():
    return train_small_model(generate_customer_table(), folds=2)


def test_export_depending_on_mlcore_fails_without_output(run, tmp_path):
    run.pipeline.helper_ = writer.serialize_zip
    with pytest.raises(mlcore.InputError, match="nothing was exported"):
        mlcore.export(run, tmp_path / "bundle")
    assert not list(tmp_path.iterdir())
    assert "build_model_files" not in {key.qualified_name for key in get_cache(run)}


def test_different_predictions_fail_verification(run):
    with patch_verification_process():
        files = writer.build_model_files(run, refit=False)
    other_model = train_small_model(generate_customer_table(seed=1), folds=2).pipeline
    with (
        pytest.raises(mlcore.InputError, match="did not reproduce"),
        verify_in_background(files, replace(run.predictor, model=other_model)),
    ):
        pass


def test_interrupted_card_kills_the_verifying_process(run, tmp_path):
    with (
        mock.patch.object(writer, "report", side_effect=KeyboardInterrupt),
        mock.patch.object(
            subprocess.Popen, "kill", autospec=True, side_effect=subprocess.Popen.kill
        ) as kill,
        pytest.raises(KeyboardInterrupt),
    ):
        mlcore.export(run, tmp_path / "bundle")
    [process] = kill.call_args.args
    assert process.returncode < 0
    assert not list(tmp_path.iterdir())
