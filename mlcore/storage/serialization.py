"""Save a run as JSON and Parquet, with the pickled model as a cache. See docs/storage.md."""

import functools
import json
import os
import re
import warnings
from collections.abc import Iterable
from dataclasses import asdict, replace
from importlib.metadata import version
from pathlib import Path
from typing import Any

import joblib
import numpy as np
import pandas as pd
from pydantic import TypeAdapter

from mlcore.data.dataset import Dataset
from mlcore.findings import Finding
from mlcore.formats.records import FindingRecord, StrictRecord
from mlcore.formats.saved_run import RUN_FORMAT, RunRecord, parse_run_record
from mlcore.plan import Plan
from mlcore.run import (
    Calibration,
    ClusterStructure,
    Feature,
    ModelSelectionResult,
    NestedScores,
    PreparedData,
    Run,
    Split,
    TrialResult,
)
from mlcore.runtime.atomic_write import report_write_errors
from mlcore.runtime.exceptions import InputError
from mlcore.runtime.formatting import quote_path
from mlcore.runtime.messages import Message, OptionName
from mlcore.runtime.options import ReadOptions
from mlcore.runtime.table import Table
from mlcore.tasks.registry import TASKS
from mlcore.tasks.scoring import Score
from mlcore.training.full_refit import build_refit_run
from mlcore.utils.directory_write import is_writable_target, write_directory

RECORD_FILE = "run.json"
TABLE_FILE = "table.parquet"
ROWS_FILE = "rows.parquet"
MODEL_FILE = "model.joblib"
# The optional columns of rows.parquet, each with the field of `Dataset` that it stores.
FIELDS_BY_COLUMN = {
    "weights": "weights",
    "groups": "groups",
    "times": "times",
    "heuristic": "heuristic",
    "balance": "reweighting_groups",
}
QUOTED_OPTION_PATTERN = re.compile(f"'({'|'.join(Plan.model_fields)})'")
UNUSED, TRAIN, VALIDATION = range(3)  # A training row's role in a fold.
VERIFIED_ROW_COUNT = 50

_get_adapter = functools.cache(TypeAdapter)


def _convert_from_record(record: StrictRecord | None, domain_type: Any) -> Any:
    if record is None:
        return None
    content = record.model_dump(exclude_unset=True, by_alias=False)
    return _get_adapter(domain_type).validate_python(content, extra="forbid")


def _convert_all(records: Iterable[StrictRecord], domain_type: Any) -> tuple[Any, ...]:
    return tuple(_convert_from_record(record, domain_type) for record in records)


def _convert_finding(record: FindingRecord) -> Finding:
    finding = _convert_from_record(record, Finding)
    parts = QUOTED_OPTION_PATTERN.split(finding.remedy)  # Option names are at the odd indices.
    remedy = Message(*(OptionName(part) if index % 2 else part for index, part in enumerate(parts)))
    return replace(finding, remedy=remedy)


def _build_record(run: Run) -> RunRecord:
    data = run.prepared_data
    selection = run.model_selection
    table = data.table
    tasks = {"posed": data.task, "compared": selection.task, "decided": run.task}
    findings = {"study": data.findings, "choice": selection.findings, "all": run.findings}
    return RunRecord.model_validate(
        {
            "format": RUN_FORMAT,
            "request": data.plan.to_dict(),
            "plan": run.plan.to_dict(),
            "table_name": table.name,
            "table_schema": table.schema,
            "table_notes": table.notes,
            "unreadable": table.invalid_counts,
            "reading": table.read_options.to_dict(),
            "task": run.task.name,
            "tasks": {stage: asdict(task) for stage, task in tasks.items()},
            "split": data.split.strategy,
            "inputs": run.features,
            "features": _get_adapter(tuple[Feature, ...]).dump_python(data.features),
            "leaderboard": list(map(asdict, selection.leaderboard)),
            "trials": list(map(asdict, selection.trials)),
            "calibration": asdict(selection.calibration),
            "nested": selection.nested and asdict(selection.nested),
            "structure": selection.structure and asdict(selection.structure),
            "scores": {name: asdict(score) for name, score in run.scores.items()},
            "findings": {
                stage: list(map(asdict, stage_findings))
                for stage, stage_findings in findings.items()
            },
            "trained_at": run.trained_at,
            "seconds": run.seconds,
            "versions": run.versions,
        }
    )


def _build_row_table(run: Run) -> pd.DataFrame:
    """Return the content of rows.parquet: the training rows, then the test rows."""
    data = run.prepared_data
    split = data.split
    subsets = []
    for is_test, dataset, row_indices in (
        (False, data.train_set, split.train_indices),
        (True, data.test_set, split.test_indices),
    ):
        columns = {"position": row_indices, "held_out": is_test, "truth": dataset.y_true}
        for column, field_name in FIELDS_BY_COLUMN.items():
            if (values := getattr(dataset, field_name)) is not None:
                columns[column] = values
        subsets.append(pd.DataFrame(columns))
    row_table = pd.concat(subsets, ignore_index=True)
    fold_columns = {}
    for number, (train_indices, validation_indices) in enumerate(split.folds, start=1):
        roles = np.full(len(row_table), UNUSED, dtype="int8")
        roles[train_indices] = TRAIN
        roles[validation_indices] = VALIDATION
        fold_columns[f"fold_{number}"] = roles
    outputs = np.concatenate([run.out_of_fold, run.test_output])
    output_indices = np.r_[
        split.out_of_fold_indices, np.arange(len(split.train_indices), len(row_table))
    ]
    output_columns = pd.DataFrame(outputs, output_indices).add_prefix("output_")
    return row_table.assign(**fold_columns).join(output_columns)


def write_run_files(run: Run, directory: Path) -> None:
    content = _build_record(run).model_dump_json(indent=1, exclude_unset=True)
    (directory / RECORD_FILE).write_text(content, encoding="utf-8")
    run.prepared_data.table.frame.to_parquet(directory / TABLE_FILE, index=False)
    _build_row_table(run).to_parquet(directory / ROWS_FILE, index=False)
    if run.pipeline is not None:
        joblib.dump(run.pipeline, directory / MODEL_FILE, compress=1)


def save(run: Run, folder: str | os.PathLike[str]) -> Path:
    """Save a run with its table, atomically.

    Parameters
    ----------
    run : Run
        The run to save.
    folder : path
        A new or empty directory, or one that holds a saved run to replace.

    Returns
    -------
    Path
        The absolute path of the directory.
    """
    with report_write_errors(folder):
        destination = Path(folder).expanduser().resolve()
        if (
            destination.exists()
            and not (destination / RECORD_FILE).is_file()
            and (destination.is_file() or not is_writable_target(destination))
        ):
            raise InputError(
                f"{quote_path(folder)} exists and is not a saved run. Set folder to a new or empty "
                "directory."
            )
        write_directory(destination, functools.partial(write_run_files, run), RECORD_FILE)
    return destination


def load(folder: str | os.PathLike[str]) -> Run:
    """Open a saved run. The model is a pickle, so load only directories that you trust.

    Parameters
    ----------
    folder : path
        A directory that `save` wrote.

    Returns
    -------
    Run
        The run. If its model no longer loads, `pipeline` is None and all else is present.
    """
    run = load_results(folder)
    return replace(run, pipeline=_load_pipeline(Path(folder).expanduser() / MODEL_FILE, run))


def load_results(directory: str | os.PathLike[str]) -> Run:
    """Open a saved run without its model."""
    path = Path(directory).expanduser()
    name = quote_path(directory)
    try:
        content = json.loads((path / RECORD_FILE).read_bytes())
        if content["format"] <= RUN_FORMAT:
            return _build_run(
                parse_run_record(content),
                pd.read_parquet(path / TABLE_FILE),
                pd.read_parquet(path / ROWS_FILE),
            )
    except (OSError, ValueError, LookupError, TypeError) as error:
        cause = str(error).partition("\n")[0]
        raise InputError(f"{name} is not a saved run, or is damaged ({cause}).") from None
    raise InputError(
        f"{name} was saved by a newer mlcore: {RECORD_FILE} has format {content['format']}, and "
        f"this version reads up to format {RUN_FORMAT}. Upgrade mlcore."
    )


def _build_dataset(row_table: pd.DataFrame, inputs: pd.DataFrame) -> Dataset:
    arrays = {
        field_name: row_table[column].to_numpy()
        for column, field_name in FIELDS_BY_COLUMN.items()
        if column in row_table and row_table[column].count()
    }
    codes = {
        name: arrays[name].astype(int)
        for name in ("groups", "reweighting_groups")
        if name in arrays
    }
    return Dataset(
        inputs.iloc[row_table["position"]], row_table["truth"].to_numpy(), **arrays | codes
    )


def _build_run(record: RunRecord, frame: pd.DataFrame, row_table: pd.DataFrame) -> Run:
    task_type = TASKS[record.task]
    tasks = {stage: _convert_from_record(task, task_type) for stage, task in record.tasks.items()}
    findings = {
        stage: tuple(map(_convert_finding, records)) for stage, records in record.findings.items()
    }
    table = Table(
        record.table_name,
        frame,
        record.table_schema,
        record.table_notes,
        record.unreadable,
        ReadOptions.from_dict(record.reading),
    )
    train_rows = row_table[~row_table["held_out"]]
    test_rows = row_table[row_table["held_out"]]
    folds = tuple(
        (np.flatnonzero(roles == TRAIN), np.flatnonzero(roles == VALIDATION))
        for roles in train_rows.filter(like="fold_").to_numpy().T
    )
    split = Split(
        record.split, train_rows["position"].to_numpy(), test_rows["position"].to_numpy(), folds
    )
    data = PreparedData(
        table,
        Plan.from_dict(record.request),
        tasks["posed"],
        split,
        _convert_all(record.features, Feature),
        _build_dataset(train_rows, frame[record.inputs]),
        _build_dataset(test_rows, frame[record.inputs]),
        findings["study"],
    )
    outputs = row_table.filter(like="output_").to_numpy()
    outputs = outputs[:, 0] if outputs.shape[1] == 1 else outputs
    return Run(
        prepared_data=data,
        plan=Plan.from_dict(record.plan),
        task=tasks["decided"],
        model_selection=ModelSelectionResult(
            _convert_all(record.leaderboard, TrialResult),
            _convert_all(record.trials, TrialResult),
            tasks["compared"],
            _convert_from_record(record.calibration, Calibration),
            _convert_from_record(record.nested, NestedScores),
            _convert_from_record(record.structure, ClusterStructure),
            findings["choice"],
        ),
        pipeline=None,
        out_of_fold=outputs[split.out_of_fold_indices],
        test_output=outputs[len(train_rows) :],
        scores={name: _convert_from_record(score, Score) for name, score in record.scores.items()},
        findings=findings["all"],
        trained_at=record.trained_at,
        seconds=record.seconds,
        versions=record.versions,
        build_refit_run=build_refit_run,
    )


def _load_pipeline(path: Path, run: Run) -> Any:
    """Return the cached pipeline, or None unless it loads and reproduces the stored predictions."""
    if version("scikit-learn") != run.versions["scikit-learn"]:
        return None
    dataset = run.prepared_data.test_set if run.has_holdout else run.prepared_data.train_set
    try:
        with warnings.catch_warnings(action="ignore"):
            pipeline = joblib.load(path)
            output = run.task.compute_fast_output(pipeline, dataset.inputs.head(VERIFIED_ROW_COUNT))
    except Exception:  # Unpickling can raise anything.
        return None
    expected = run.test_output[:VERIFIED_ROW_COUNT] if run.has_holdout else output
    return pipeline if (np.isclose(output, expected) | np.isnan(output)).all() else None
