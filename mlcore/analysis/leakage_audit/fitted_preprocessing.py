"""Record the parameters that each preprocessing step learned, and from which rows."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.preprocessing import TargetEncoder

from mlcore.cache import cached
from mlcore.models.builder import suppress_fit_warnings
from mlcore.models.pipeline_view import Branch, PipelineView
from mlcore.models.refitting import refit_preprocessor
from mlcore.plan import Plan
from mlcore.preprocessing.column_transformer import build_column_transformer
from mlcore.run import Feature, PreprocessingConfig, Run
from mlcore.runtime.exceptions import InputError
from mlcore.runtime.formatting import quote_value
from mlcore.runtime.messages import OptionName
from mlcore.runtime.reader import DataSource, load_table, read_new_rows
from mlcore.tasks.clustering import Clustering

MAX_LISTED_IMPUTED_CELLS = 500
# The display label of each fitted attribute, by scaler.
SCALER_PARAMETER_LABELS = {
    "StandardScaler": {"mean_": "mean", "scale_": "spread"},
    "MinMaxScaler": {"data_min_": "lowest", "data_max_": "highest"},
    "RobustScaler": {"center_": "median", "scale_": "spread"},
}
KNN_FILL_LABEL = "from similar rows"

type LearnedParameter = tuple[str, str, str, Any]  # The step, column, parameter label and value.


@dataclass(frozen=True)
class PreprocessingRecord:
    """One fit of the preprocessor. The table itself is never modified."""

    fitted_row_count: int  # The number of rows that it was fitted on.
    fitted_test_row_count: int  # The number of test rows among those.
    values: pd.DataFrame  # Columns: step, column, learned, value.
    imputed_counts: pd.DataFrame  # By column, in the `learned` and in the `unseen` rows.
    imputed_cells: pd.DataFrame  # The first imputed cells. Columns: row, side, column, value.

    def get_fill_value(self, column: str) -> Any:
        fill_rows = self.values[
            (self.values["learned"] == "fill") & (self.values["column"] == column)
        ]
        return fill_rows["value"].iloc[0] if len(fill_rows) else None


def _iter_imputer_parameters(branch: Branch, names: list[str]) -> Iterator[LearnedParameter]:
    fill_values = getattr(branch.imputer, "statistics_", [KNN_FILL_LABEL] * len(names))
    for name, fill_value in zip(names, fill_values, strict=True):
        yield "Imputer", name, "fill", fill_value


def _iter_scaler_parameters(branch: Branch, names: list[str]) -> Iterator[LearnedParameter]:
    for attribute, label in SCALER_PARAMETER_LABELS[type(branch.scaler).__name__].items():
        for name, value in zip(names, getattr(branch.scaler, attribute), strict=True):
            yield "Scaler", name, label, float(value)


def _iter_learned_parameters(branch: Branch) -> Iterator[LearnedParameter]:
    """Yield the parameters of the steps of `branch`, in the order in which they are applied."""
    names = branch.feature_names
    if branch.is_scaled_before_imputation:
        yield from _iter_scaler_parameters(branch, names)
    if branch.imputer is not None:
        yield from _iter_imputer_parameters(branch, names)
        names = [*names, *(f"{names[index]}: was missing" for index in branch.indicator_indices)]
    if (encoder := branch.encoder) is not None:
        for name, categories in zip(names, encoder.categories_, strict=True):
            yield "Encoder", name, "categories", tuple(categories)
        if isinstance(encoder, TargetEncoder):
            class_count = len(encoder.encodings_) // len(names)
            names = [
                f"{name}: class {class_index + 1}" if class_count > 1 else name
                for name in names
                for class_index in range(class_count)
            ]
            for name, means in zip(names, encoder.encodings_, strict=True):
                yield "Encoder", name, "target means", tuple(means.tolist())
    if branch.scaler is not None and not branch.is_scaled_before_imputation:
        yield from _iter_scaler_parameters(branch, names)


def _iter_imputed_values(branch: Branch, inputs: pd.DataFrame) -> Iterator[tuple[str, pd.Series]]:
    """Yield each feature name of `branch` with its imputed values, indexed by row."""
    if branch.imputer is None or inputs.empty:
        return
    imputer_inputs = branch.compute_imputer_inputs(inputs)
    missing_mask = np.asarray(pd.isna(imputer_inputs))
    if not missing_mask.any():
        return
    imputed = branch.imputer.transform(imputer_inputs)[:, : len(branch.feature_names)]
    if branch.is_scaled_before_imputation:
        imputed = branch.scaler.inverse_transform(imputed)
    for index in np.flatnonzero(missing_mask.any(axis=0)):
        is_missing = missing_mask[:, index]
        values = pd.Series(imputed[is_missing, index], inputs.index[is_missing])
        yield branch.feature_names[index], values


def _build_parameter_table(view: PipelineView) -> pd.DataFrame:
    parameters = [row for branch in view.branches for row in _iter_learned_parameters(branch)]
    return pd.DataFrame(parameters, columns=["step", "column", "learned", "value"])


def _build_preprocessing_record(
    view: PipelineView,
    fitted_inputs: pd.DataFrame,
    unseen_inputs: pd.DataFrame,
    test_index: pd.Index,
) -> PreprocessingRecord:
    inputs_by_partition = {"learned": fitted_inputs, "unseen": unseen_inputs}
    imputed_cells = []
    imputed_counts: dict[str, dict[str, int]] = {}
    for branch in view.branches:
        for partition, inputs in inputs_by_partition.items():
            for name, values in _iter_imputed_values(branch, inputs):
                counts = imputed_counts.setdefault(name, dict.fromkeys(inputs_by_partition, 0))
                counts[partition] = len(values)
                imputed_cells += [
                    (row_index + 1, partition, name, value)
                    for row_index, value in values.head(MAX_LISTED_IMPUTED_CELLS).items()
                ]
    cell_table = pd.DataFrame(imputed_cells, columns=["row", "side", "column", "value"])
    return PreprocessingRecord(
        len(fitted_inputs),
        int(fitted_inputs.index.isin(test_index).sum()),
        _build_parameter_table(view),
        pd.DataFrame.from_dict(imputed_counts, "index", columns=list(inputs_by_partition)),
        cell_table.sort_values("row").head(MAX_LISTED_IMPUTED_CELLS),
    )


@cached
def learned(run: Run, fold: int | None = None) -> PreprocessingRecord:
    """Return what the preprocessor learned in the final fit, or in one fold.

    Parameters
    ----------
    run : Run
        The trained run.
    fold : int, optional
        The fold number, counted from 1. By default, the final fit.

    Returns
    -------
    PreprocessingRecord
        The learned parameters of each step, and the imputed cells. Rows are numbered from 1.
    """
    prepared_data = run.prepared_data
    folds = prepared_data.split.folds
    if fold is None:
        train_set = prepared_data.train_set
        unseen_set = prepared_data.test_set
        view = PipelineView.from_run(run)
    elif 1 <= fold <= len(folds):
        train_set, unseen_set = map(prepared_data.train_set.take, folds[fold - 1])
        view = PipelineView(refit_preprocessor(run, train_set), prepared_data.features)
    else:
        raise InputError(f"fold={fold} is out of range. The run has folds 1 to {len(folds)}.")
    test_index = prepared_data.test_set.inputs.index
    return _build_preprocessing_record(view, train_set.inputs, unseen_set.inputs, test_index)


@cached
def compute_leaky_fill_values(run: Run) -> pd.Series:
    """Return the fill values of a fit that includes the test set, for contrast. No model uses them."""
    datasets = (run.prepared_data.train_set, run.prepared_data.test_set)
    inputs = pd.concat([dataset.inputs for dataset in datasets])
    y_true = np.concatenate([dataset.y_true for dataset in datasets])
    preprocessor = clone(PipelineView.from_run(run).preprocessor)
    with suppress_fit_warnings():
        preprocessor.fit(inputs, run.task.decode_target(y_true))
    parameters = _build_parameter_table(PipelineView(preprocessor, run.prepared_data.features))
    return parameters[parameters["learned"] == "fill"].set_index("column")["value"]


def learn_preprocessing(
    training: DataSource, held_out: DataSource, **options: Any
) -> PreprocessingRecord:
    """Fit the preprocessor alone, which needs no target and accepts any number of rows.

    Parameters
    ----------
    training : path, DataFrame or Table
        The rows to fit on.
    held_out : path, DataFrame or Table
        The rows that are only transformed.
    **options
        Plan options, such as `imputer`, `scaler` and `encoder`, and read options.

    Returns
    -------
    PreprocessingRecord
        The learned parameters of each step, and the imputed cells. Rows are numbered from 1.
    """
    plan = Plan.from_dict(options)
    table = load_table(training, plan.get_read_options())
    if plan.encoder in ("target", "mixed"):
        raise InputError(
            t"The {quote_value(plan.encoder)} encoder needs a target, and learn_preprocessing has none. "
            t"Set {OptionName('encoder')} to onehot or ordinal, or train a model."
        )
    test_inputs = read_new_rows(held_out, table.schema, plan.get_read_options()).frame
    test_inputs.index += len(table.frame)
    features = tuple(
        Feature(column.name, table.feature_types[column.name], column)
        for column in table.schema.columns
    )
    config = PreprocessingConfig(
        plan.imputer or "median",
        plan.scaler or "standard",
        plan.encoder or "onehot",
        plan.indicators,
    )
    task = Clustering("")  # The only task without a target.
    preprocessor = build_column_transformer(features, config, plan, task, table.frame)
    view = PipelineView(preprocessor.fit(table.frame), features)
    return _build_preprocessing_record(view, table.frame, test_inputs, test_inputs.index)
