"""Score a file with a bundle. `mlcore predict` and the bundle's scripts both call this module."""

import argparse
import contextlib
import gc
import importlib
import io
import sys
from collections.abc import Iterable
from pathlib import Path

import pandas as pd

from .atomic_write import report_write_errors, write_file_atomically
from .bundle_schema import load_bundle_schema
from .exceptions import InputError, exit_on_input_error
from .formatting import format_count, quote_path, quote_value, remove_control_characters
from .messages import OptionName, format_flag
from .options import CAUTIONS_HELP, EXCLUDE_POSITIVE_HELP, ReadOptions
from .predictor import Predictor
from .reader import read_rows_verbatim
from .schema import Schema
from .writers import OutputFormat, serialize_table

BUNDLE_FILES = (
    "model.joblib",
    "model_card.html",
    "model_card.md",
    "model_summary.html",
    "report.json",
    "plan.json",
    "schema.json",
    "requirements.txt",
    "predict.py",
    "train.py",
    "rows.npz",
)
OUTPUT_FORMATS: dict[str, OutputFormat] = {".csv": "csv", ".txt": "csv", "": "csv", ".xlsx": "xlsx"}
STANDARD_INPUT = Path("-")


def predict_file(
    bundle: Path,
    input_path: Path,
    output_path: Path,
    options: ReadOptions,
    cautions: bool = False,
    exclude_positive: bool = False,
    model_path: Path | None = None,
) -> None:
    """Write the rows of `input_path` with their predictions to `output_path`, and report on it."""
    protected_paths = [input_path, bundle, *(bundle / name for name in BUNDLE_FILES)]
    if model_path:
        protected_paths.append(model_path)
    _validate_output_path(output_path, protected_paths)
    file_format = OUTPUT_FORMATS[output_path.suffix.lower()]
    model_file = io.BytesIO(sys.stdin.buffer.read()) if model_path == STANDARD_INPUT else model_path
    predictor = Predictor.load(bundle, model_file)
    scored = predictor.score(input_path, options, cautions, exclude_positive)
    content = serialize_table(scored.build_output(file_format), file_format)
    with report_write_errors(output_path):
        write_file_atomically(output_path, content)
    for message in (*scored.notes, *scored.cautions):
        print(remove_control_characters(message), file=sys.stderr)
    row_count = format_count(len(scored.predictions), "row")
    print(remove_control_characters(f"Wrote {row_count} to {output_path}"))


def _validate_output_path(output_path: Path, protected_paths: Iterable[Path]) -> None:
    with report_write_errors(output_path), contextlib.suppress(FileNotFoundError):
        output_path.stat()  # Unlike `exists`, this raises for a name that is too long.
        if any(path.exists() and output_path.samefile(path) for path in protected_paths):
            raise InputError(
                t"{quote_path(output_path)} is an input file or part of the bundle, so writing to it "
                t"would overwrite an input. Set {OptionName('out')} to another path."
            )
    if output_path.suffix.lower() not in OUTPUT_FORMATS:
        raise InputError(
            t"Predictions are written as CSV or Excel, not as {quote_value(output_path.suffix)}. "
            t"Set {OptionName('out')} to a path that ends with .csv or .xlsx."
        )


def run_predict_script(bundle: Path) -> None:
    """Run the command line of the predict.py in the directory `bundle`."""
    parser = argparse.ArgumentParser(description="Add predictions to each row of a file.")
    parser.add_argument("file", type=Path, help="A CSV, TSV, Excel or Parquet file.")
    parser.add_argument("--out", type=Path, required=True, help="CSV or Excel file to write.")
    parser.add_argument("--model", type=Path, help="Another model.joblib; - for standard input.")
    parser.add_argument("--cautions", action="store_true", help=CAUTIONS_HELP)
    parser.add_argument("--exclude-positive", action="store_true", help=EXCLUDE_POSITIVE_HELP)
    group = parser.add_argument_group("reading the file")
    for name, option in ReadOptions.model_fields.items():
        action = "append" if isinstance(option.default, tuple | dict) else "store"
        group.add_argument(
            format_flag(name), action=action, metavar="VALUE", help=option.description
        )
    arguments = parser.parse_args()
    _import_sklearn_without_gc()
    read_options = {name: getattr(arguments, name) for name in ReadOptions.model_fields}
    with exit_on_input_error():
        predict_file(
            bundle,
            arguments.file,
            arguments.out,
            ReadOptions.from_dict(read_options),
            arguments.cautions,
            arguments.exclude_positive,
            arguments.model,
        )


def _import_sklearn_without_gc() -> None:
    """Import scikit-learn, and exempt all imported objects from later garbage collections.

    Scanning them, during the import and at exit, takes a sixth of the time to score a small file.
    """
    was_enabled = gc.isenabled()
    gc.disable()
    importlib.import_module("sklearn.pipeline")
    gc.freeze()
    if was_enabled:
        gc.enable()


def read_training_file(bundle: Path, path: str) -> pd.DataFrame:
    """Return the typed inputs and target of the training file, for the train.py in `bundle`."""
    with exit_on_input_error():
        schema = load_bundle_schema(bundle)
        training = schema.training
        frame = read_rows_verbatim(
            path,
            Schema(
                file_format=schema.file_format, columns=(*schema.columns, *training.target_columns)
            ),
            ReadOptions.from_dict(training.read_options),
        )
        if len(frame) != training.row_count:
            raise InputError(
                f"The training file had {training.row_count:,} rows, but {quote_path(path)} has "
                f"{len(frame):,}. Pass the file that the model was trained on."
            )
    return frame
