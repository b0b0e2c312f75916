"""The one path from new rows to predictions, for the pages, the commands and Python."""

import io
import warnings
import zipfile
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, BinaryIO

import joblib
import numpy as np
import pandas as pd

from .bundle_schema import BundleSchema, load_bundle_schema
from .exceptions import InputError, MissingColumnsError
from .formatting import format_count, join_items, quote_path, quote_value
from .input_cells import convert_input_cells
from .input_validation import (
    InputWarnings,
    describe_input_warnings,
    detect_input_warnings,
    format_row_cautions,
)
from .messages import Message, OptionName
from .options import ReadOptions
from .outputs import append_columns, build_rank_table, predict_table
from .prediction_intervals import widen_intervals
from .reader import DataSource, read_new_rows
from .schema import Schema
from .table import Table
from .value_parsing import format_cell
from .writers import OutputFormat

BUNDLE_MARKERS = ("model.joblib", "schema.json")
RETRAIN_ADVICE = Message(t"retrain it with {OptionName('plan')} set to its plan.json.")


@dataclass(frozen=True, eq=False)
class ScoredRows:
    inputs: Table  # The model's columns, typed. Its grid holds the original cells.
    predictions: pd.DataFrame  # Indexed by the row's index in `inputs`.
    input_warnings: InputWarnings
    cautions: list[str]
    notes: tuple[str, ...]

    def with_cautions(self) -> ScoredRows:
        """Return a copy whose predictions have the column `caution`."""
        labels = format_row_cautions(self.input_warnings)[self.predictions.index]
        return replace(self, predictions=self.predictions.assign(caution=labels))

    def drop_positive_rows(self, is_positive: np.ndarray) -> ScoredRows:
        """Return the ranking of the other rows, as if the file held only those."""
        remaining = self.predictions[~is_positive]
        ranks = build_rank_table(remaining["score"].to_numpy())["rank"].to_numpy()
        note = f"Excluded {format_count(is_positive.sum(), 'row')} with a positive target."
        return replace(self, predictions=remaining.assign(rank=ranks), notes=(*self.notes, note))

    def build_output(self, file_format: OutputFormat) -> pd.DataFrame:
        """Return the original columns, followed by the predictions."""
        inputs = convert_input_cells(self.inputs, file_format)
        return append_columns(inputs.iloc[self.predictions.index], self.predictions)


@dataclass(frozen=True, eq=False)
class Predictor:
    """A fitted pipeline, with the schema by which new rows are read and checked."""

    model: Any
    schema: BundleSchema

    @classmethod
    def load(cls, bundle: Path, model_file: Path | BinaryIO | None = None) -> Predictor:
        """Load a bundle directory or zip. `model_file` replaces its model.joblib.

        Unpickling can run code, so load only bundles that you trust.
        """
        from sklearn.exceptions import InconsistentVersionWarning

        name = quote_path(bundle)
        if not (is_bundle(bundle) or (model_file and (bundle / "schema.json").exists())):
            raise InputError(
                f"{name} is not a bundle: expected a directory or zip that contains "
                f"{join_items(BUNDLE_MARKERS)}, as training writes."
            )
        root = open_bundle(bundle)
        try:
            schema = load_bundle_schema(root)
            with warnings.catch_warnings():
                warnings.simplefilter("error", InconsistentVersionWarning)
                source = model_file or io.BytesIO((root / "model.joblib").read_bytes())
                return cls(joblib.load(source), schema)
        except InputError:
            raise
        except InconsistentVersionWarning as mismatch:
            raise InputError(
                t"The model in {name} was pickled with scikit-learn "
                t"{mismatch.original_sklearn_version}, but this environment has "
                t"{mismatch.current_sklearn_version}. Run the bundle's predict.py in a separate "
                t"environment with its requirements.txt, or {RETRAIN_ADVICE}"
            ) from None
        except Exception as error:  # Unpickling a damaged file can raise anything.
            raise InputError(
                t"The model in {name} cannot be loaded ({error}). Export it again, or "
                t"{RETRAIN_ADVICE}"
            ) from None

    def predict(self, inputs: pd.DataFrame) -> tuple[pd.DataFrame, InputWarnings]:
        """Return the predictions for typed `inputs`, and the cells that raise a caution."""
        profile = self.schema.training.profile
        input_warnings = detect_input_warnings(inputs, self.schema.columns, profile)
        predictions = predict_table(self.model, inputs, self.schema.task)
        if self.schema.task["task"] == "regression":
            predictions = widen_intervals(predictions, self.model, inputs, input_warnings, profile)
        return predictions, input_warnings

    def score(
        self,
        data: DataSource,
        options: ReadOptions,
        cautions: bool = False,
        exclude_positive: bool = False,
    ) -> ScoredRows:
        """Read `data` and predict each row.

        `cautions` adds the column `caution`. For a ranking, `exclude_positive` drops the rows whose
        target in `data` is the positive class already.
        """
        schema = self.schema
        if exclude_positive and schema.task["task"] != "ranking":
            raise InputError(
                t"{OptionName('exclude_positive')} applies to ranking only, but the model's task is "
                t"{schema.task['task']}. Unset the option."
            )
        table = read_new_rows(data, schema, options)
        notes = list(table.notes)
        if schema.where:
            conditions = join_items(
                f"'{condition.describe(condition.column)}'" for condition in schema.where
            )
            notes.append(
                f"The model learned only from rows that meet {conditions}. All rows are scored."
            )
        predictions, input_warnings = self.predict(table.frame)
        messages = describe_input_warnings(
            input_warnings, table.frame, schema.columns, schema.training.profile
        )
        scored = ScoredRows(table, predictions, input_warnings, messages, tuple(notes))
        if exclude_positive:
            scored = scored.drop_positive_rows(self.find_positive_rows(table))
        return scored.with_cautions() if cautions else scored

    def find_positive_rows(self, table: Table) -> np.ndarray:
        """Return the mask of the rows of `table` whose target is the positive class."""
        training = self.schema.training
        [column] = training.target_columns
        target_schema = Schema(file_format=self.schema.file_format, columns=(column,))
        try:
            target = read_new_rows(table, target_schema, ReadOptions()).frame[column.name]
        except MissingColumnsError:
            raise InputError(
                t"{OptionName('exclude_positive')} needs the target column {quote_value(column.name)}, "
                t"which the new rows lack. Add the column, or unset the option."
            ) from None
        positive = self.schema.task["positive"]
        if training.yes_if is None:
            labels = target.astype(object).map(format_cell, na_action="ignore")
            return (labels == format_cell(positive)).to_numpy(bool)
        is_yes = training.yes_if.compute_mask(target, training.yes_if.values)
        return ((is_yes == (positive == "yes")) & target.notna()).to_numpy(bool)


def open_bundle(path: Path) -> Path | zipfile.Path:
    return zipfile.Path(path) if path.is_file() else path


def is_bundle(path: Path) -> bool:
    try:
        root = open_bundle(path)
        return all((root / name).exists() for name in BUNDLE_MARKERS)
    except OSError, zipfile.BadZipFile:
        return False
