"""Verify a bundle by running its predict.py in a process that cannot import mlcore."""

import contextlib
import io
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd

from mlcore.data.profiling import OTHER_LABEL
from mlcore.runtime.bundle_schema import BundleSchema
from mlcore.runtime.exceptions import InputError
from mlcore.runtime.options import ReadOptions
from mlcore.runtime.predictor import Predictor
from mlcore.runtime.readers.sources import Upload
from mlcore.runtime.value_parsing import convert_to_timezone
from mlcore.runtime.writers import serialize_csv
from mlcore.utils.directory_write import write_files

VERIFIED_ROW_COUNT = 200
MISSING_RATE = 0.1
SYNTHETIC_START_DATE = pd.Timestamp("2015-01-01")
SYNTHETIC_DAY_COUNT = 3_650
INPUT_FILE = "rows.parquet"
OUTPUT_FILE = "predictions.csv"
# Garbage collection and interpreter shutdown would take a third of this short process's time.
RUN_SCRIPT = """
import gc, os, runpy, sys
gc.disable()
sys.modules["mlcore"] = None
runpy.run_path("predict.py", run_name="__main__")
os._exit(0)
"""


def generate_synthetic_rows(schema: BundleSchema, row_count: int) -> pd.DataFrame:
    """Return random typed inputs that fit `schema`. They are derived from no training row."""
    rng = np.random.default_rng(0)
    columns = {}
    for column in schema.columns:
        if column.value_type == "text":
            values = pd.Series(
                rng.choice([*column.categories, OTHER_LABEL], row_count), dtype="str"
            )
        elif column.value_type == "boolean":
            values = pd.Series(rng.random(row_count) < 0.5, dtype="boolean")
        elif column.value_type == "date":
            days = pd.to_timedelta(rng.integers(SYNTHETIC_DAY_COUNT, size=row_count), unit="D")
            values = convert_to_timezone(pd.Series(SYNTHETIC_START_DATE + days), column)
        else:
            low, high = schema.training.profile.bounds.get(column.name, (0, 1))
            values = pd.Series(rng.uniform(low, high, row_count))
        columns[column.name] = values
    return pd.DataFrame(columns)


@contextlib.contextmanager
def verify_in_background(files: Mapping[str, bytes], predictor: Predictor) -> Iterator[None]:
    """Run the predict.py in `files` in a subprocess while the `with` block runs.

    On exit, raises an `InputError` unless the script wrote what `predictor` predicts.

    A killed process leaves its temporary directory behind, so nothing in it comes from a row: the
    inputs are synthetic, and the model, which may store rows, goes through standard input.
    """
    inputs = generate_synthetic_rows(predictor.schema, VERIFIED_ROW_COUNT)
    inputs = inputs.mask(np.random.default_rng(1).random(inputs.shape) < MISSING_RATE)
    script_files = {name: content for name, content in files.items() if name.endswith(".py")}
    del script_files["train.py"]
    script_files |= {"schema.json": files["schema.json"], INPUT_FILE: inputs.to_parquet()}
    with tempfile.TemporaryDirectory() as directory:
        write_files(script_files, Path(directory))
        with _run_predict_script(directory, files["model.joblib"]):
            yield
        actual = pd.read_csv(Path(directory, OUTPUT_FILE)).iloc[:, inputs.shape[1] :]
    scored = predictor.score(Upload(INPUT_FILE, script_files[INPUT_FILE]), ReadOptions())
    expected = pd.read_csv(io.BytesIO(serialize_csv(scored.predictions)), skip_blank_lines=False)
    _validate_predictions(actual, expected)


@contextlib.contextmanager
def _run_predict_script(directory: str, model_content: bytes) -> Iterator[None]:
    """Start predict.py on entry and wait for it on exit. An exception kills it."""
    arguments = [INPUT_FILE, "--model", "-", "--out", OUTPUT_FILE]
    with (
        subprocess.Popen(
            [sys.executable, "-B", "-c", RUN_SCRIPT, *arguments],
            cwd=directory,
            env=os.environ | {"PYTHONSAFEPATH": ""},
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
        ) as process,
        ThreadPoolExecutor(1) as pool,
    ):
        try:
            output_future = pool.submit(process.communicate, model_content)
            yield
            _, error_output = output_future.result()
        except BaseException:
            process.kill()
            raise
    if process.returncode:
        last_line = error_output.decode(errors="replace").strip().rpartition("\n")[2]
        raise _build_error(last_line)


def _validate_predictions(actual: pd.DataFrame, expected: pd.DataFrame) -> None:
    # Tied scores can differ in their last digits, and then swap their ranks.
    tables = (table.drop(columns="rank", errors="ignore") for table in (actual, expected))
    try:
        pd.testing.assert_frame_equal(*tables, rtol=1e-7, atol=1e-12)
    except AssertionError as error:
        raise _build_error(str(error).strip().partition("\n")[0]) from None


def _build_error(cause: str) -> InputError:
    return InputError(
        "Bundle verification failed: in a separate process, predict.py did not reproduce the run's "
        f"predictions, so nothing was exported. {cause}"
    )
