"""The data that is prepared for training, and the run that training returns."""

import datetime as dt
import functools
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import StrEnum, auto
from typing import Any

import numpy as np
import pandas as pd

from mlcore.data.dataset import Dataset
from mlcore.data.derived_columns import DerivedColumn
from mlcore.data.training_profile import (
    build_input_schema,
    build_training_profile,
    is_binary_column,
)
from mlcore.findings import Finding
from mlcore.plan import Plan
from mlcore.runtime.bundle_schema import BundleSchema, TrainingMetadata
from mlcore.runtime.conditions import match_value
from mlcore.runtime.exceptions import InputError
from mlcore.runtime.options import ReadOptions
from mlcore.runtime.predictor import Predictor
from mlcore.runtime.reader import DataSource, read_new_rows
from mlcore.runtime.schema import Column, Schema
from mlcore.runtime.table import Table
from mlcore.tasks.base import Task
from mlcore.tasks.scoring import Score

Fold = tuple[np.ndarray, np.ndarray]
BLEND = "blend"


def get_out_of_fold_indices(folds: Sequence[Fold]) -> np.ndarray:
    """Return the sorted indices of the training rows that get an out-of-fold prediction."""
    return np.sort(np.concatenate([validation_indices for _, validation_indices in folds]))


@dataclass(frozen=True, eq=False)
class Split:
    """The table's training and test rows. `folds` hold indices into `train_indices`."""

    strategy: str
    train_indices: np.ndarray
    test_indices: np.ndarray
    folds: tuple[Fold, ...]

    @functools.cached_property
    def out_of_fold_indices(self) -> np.ndarray:
        return get_out_of_fold_indices(self.folds)


@dataclass(frozen=True)
class Feature:
    """An input of the model: a column of the table, or a column derived from others."""

    name: str
    column_type: str
    column: Column | None = None
    derived: DerivedColumn | None = None

    @property
    def sources(self) -> tuple[str, ...]:
        return self.derived.columns if self.derived else (self.name,)


@dataclass(frozen=True, eq=False)
class PreparedData:
    """The task, split, features and findings, which are fixed before any model is fitted."""

    table: Table
    plan: Plan
    task: Task
    split: Split
    features: tuple[Feature, ...]
    train_set: Dataset
    test_set: Dataset
    findings: tuple[Finding, ...]

    @property
    def metric(self) -> str:
        return self.task.resolve_metric(self.plan.metric)

    @property
    def selection_metric(self) -> str:
        return self.task.get_selection_metric(self.plan.metric)

    @functools.cached_property
    def out_of_fold_set(self) -> Dataset:
        """The training rows that get an out-of-fold prediction."""
        return self.train_set.take(self.split.out_of_fold_indices)

    @property
    def inputs(self) -> list[str]:
        return list(self.train_set.inputs.columns)

    def select_features_without(self, columns: Collection[str]) -> tuple[Feature, ...]:
        return tuple(
            feature for feature in self.features if set(feature.sources).isdisjoint(columns)
        )

    def build_exclusion_options(self, columns: Collection[str]) -> dict[str, Any]:
        """Return the options that exclude `columns` and the features derived from them."""
        remaining_names = {feature.name for feature in self.select_features_without(columns)}
        dependent_names = [
            feature.name for feature in self.features if feature.name not in remaining_names
        ]
        excluded = [*columns, *dependent_names]
        options = {
            option: [name for name in getattr(self.plan, option) if name not in excluded]
            for option in ("keep", "features")
        }
        return options | {"drop": list(dict.fromkeys([*self.plan.drop, *excluded]))}


@dataclass(frozen=True)
class PreprocessingConfig:
    """The imputer, scaler and encoder of a candidate."""

    imputer: str
    scaler: str
    encoder: str
    indicators: bool = False


@dataclass(frozen=True)
class Candidate:
    """A model with its parameters. An ensemble has `members`, which share its preprocessing."""

    model: str
    preprocessing: PreprocessingConfig
    parameters: Mapping[str, Any]
    members: tuple[Candidate, ...] = ()
    weight: float = 1.0

    @property
    def parts(self) -> tuple[Candidate, ...]:
        return self.members or (self,)


class TrialStatus(StrEnum):
    """The state of a trial. The leaderboard is sorted in this order."""

    DONE = auto()
    RUNNING = auto()
    WAITING = auto()
    STOPPED = auto()
    FAILED = auto()
    SKIPPED = auto()


@dataclass(frozen=True)
class TrialResult:
    """A row of the leaderboard. A score is NaN for a fold in which the metric is undefined."""

    label: str
    candidate: Candidate
    status: TrialStatus = TrialStatus.WAITING
    reason: str = ""
    scores: tuple[float, ...] = ()
    training_scores: tuple[float, ...] = ()
    seconds: float = 0.0
    stopped_early: bool = False

    @property
    def has_ended(self) -> bool:
        return self.status not in (TrialStatus.WAITING, TrialStatus.RUNNING)

    @property
    def mean(self) -> float:
        return float(pd.Series(self.scores, dtype=float).mean())

    @property
    def std(self) -> float:
        return float(pd.Series(self.scores, dtype=float).std())

    @property
    def training_mean(self) -> float:
        return float(pd.Series(self.training_scores, dtype=float).mean())


@dataclass(frozen=True)
class Calibration:
    """The out-of-fold log loss, before and after calibration."""

    method: str = "none"
    before: float | None = None
    after: float | None = None


@dataclass(frozen=True)
class NestedScores:
    """For each outer fold, the best score of the inner model selection, and its outer score."""

    inner: tuple[float, ...]
    outer: tuple[float, ...]


@dataclass(frozen=True)
class ClusterStructure:
    """The mean distance to the nearest center, on the data and on shuffled copies of it."""

    mean_distance: float
    null_mean_distance: float
    null_std: float
    is_significant: bool


@dataclass(frozen=True, eq=False)
class ModelSelectionResult:
    """The trials of model selection, with what was decided on their out-of-fold outputs."""

    leaderboard: tuple[TrialResult, ...]  # Each model's best trial, the selected one first.
    trials: tuple[TrialResult, ...]  # Every trial, in order of submission.
    task: Task  # As it was during selection, before any later threshold or budget.
    calibration: Calibration = Calibration()
    nested: NestedScores | None = None
    structure: ClusterStructure | None = None
    findings: tuple[Finding, ...] = ()


@dataclass(frozen=True, eq=False)
class Run:
    """A fitted pipeline with its results.

    `prepared_data.plan` is the user's request, and `plan` is resolved, so it repeats the fit.
    `prepared_data.task` has the requested decision rule, and `task` the threshold that it gave.
    """

    prepared_data: PreparedData = field(repr=False)
    plan: Plan = field(repr=False)
    task: Task
    model_selection: ModelSelectionResult = field(repr=False)
    pipeline: Any = field(repr=False)
    out_of_fold: np.ndarray = field(repr=False)  # For the rows of `split.out_of_fold_indices`.
    test_output: np.ndarray = field(repr=False)
    scores: Mapping[str, Score] = field(repr=False)
    findings: tuple[Finding, ...] = field(repr=False)
    trained_at: dt.datetime
    seconds: float
    versions: Mapping[str, str] = field(repr=False)
    # Returns the run with a pipeline that is fitted on all rows. Injected, as fitting is a higher layer.
    build_refit_run: Callable[[Run], Run] = field(repr=False)
    is_refit: bool = field(default=False, repr=False)  # `pipeline` is fitted on all rows.

    @property
    def leaderboard(self) -> tuple[TrialResult, ...]:
        return self.model_selection.leaderboard

    @property
    def best_trial(self) -> TrialResult:
        return self.leaderboard[0]

    @property
    def metric(self) -> str:
        return self.prepared_data.metric

    @property
    def score(self) -> Score:
        return self.scores[self.metric]

    @property
    def features(self) -> list[str]:
        return self.prepared_data.inputs

    @property
    def has_holdout(self) -> bool:
        return len(self.prepared_data.test_set) > 0

    @property
    def scores_were_revised(self) -> bool:
        """Whether the leaderboard's scores belong to an earlier threshold or budget."""
        changed = (
            self.model_selection.task.drop_unscored_settings()
            != self.prepared_data.task.drop_unscored_settings()
        )
        return changed and self.task.is_decision_metric(self.prepared_data.selection_metric)

    @property
    def cross_validation_score(self) -> float:
        """The out-of-fold score of the model as it is delivered: calibrated, and at its threshold."""
        if self.scores_were_revised:
            return self.task.compute_score(
                self.prepared_data.selection_metric, *self.out_of_fold_results
            )
        if self.model_selection.calibration.method == "none":
            return self.best_trial.mean
        dataset, output = self.out_of_fold_results
        split = self.prepared_data.split
        fold_indices = (
            np.searchsorted(split.out_of_fold_indices, indices) for _, indices in split.folds
        )
        scores = [
            self.task.compute_score(
                self.prepared_data.selection_metric, dataset.take(indices), output[indices]
            )
            for indices in fold_indices
        ]
        return float(pd.Series(scores, dtype=float).mean())

    @property
    def scored_on(self) -> str:
        if self.has_holdout:
            return "held-out rows"
        return "out-of-fold rows" if self.task.is_supervised else "training rows"

    @property
    def out_of_fold_results(self) -> tuple[Dataset, np.ndarray]:
        """The training rows that have an out-of-fold output, with that output."""
        return self.prepared_data.out_of_fold_set, self.out_of_fold

    @functools.cached_property
    def scored_results(self) -> tuple[Dataset, np.ndarray]:
        """The rows behind `scores` and the model's output for them."""
        return (
            (self.prepared_data.test_set, self.test_output)
            if self.has_holdout
            else self.out_of_fold_results
        )

    @property
    def model(self) -> Any:
        """The pipeline, which a run loaded under other versions may lack."""
        if self.pipeline is None:
            raise InputError(
                "The saved model of this run no longer loads. Refit the run, "
                "with mlcore.refit or in the dashboard."
            )
        return self.pipeline

    @property
    def exports_refit(self) -> bool:
        return self.plan.refit and self.has_holdout

    @property
    def deployed(self) -> Run:
        """The run whose pipeline predicts new rows and is exported."""
        return self.build_refit_run(self) if self.exports_refit and not self.is_refit else self

    @functools.cached_property
    def fitted_rows(self) -> Dataset:
        """The inputs and the target that `pipeline` learned from."""
        train_set = self.prepared_data.train_set
        if not self.is_refit:
            return train_set
        test_set = self.prepared_data.test_set
        return Dataset(
            pd.concat([train_set.inputs, test_set.inputs]), np.r_[train_set.y_true, test_set.y_true]
        )

    @functools.cached_property
    def schema(self) -> Schema:
        """The schema by which new rows are read."""
        return build_input_schema(self.prepared_data.table.schema, self.fitted_rows.inputs)

    @functools.cached_property
    def predictor(self) -> Predictor:
        """The predictor for `pipeline`. The one that a bundle holds is `deployed.predictor`."""
        table = self.prepared_data.table
        dataset = self.fitted_rows
        categorical_columns = {
            name
            for name, column_type in table.feature_types.items()
            if column_type == "categorical"
        }
        y_true = dataset.y_true if self.task.name == "regression" else None
        training = TrainingMetadata.model_validate(
            {
                "row_count": len(table.frame),
                "read_options": table.read_options.to_dict(),
                "target_columns": self._build_target_columns(),
                "yes_if": self.plan.yes_if,
                "profile": build_training_profile(dataset.inputs, categorical_columns, y_true),
            }
        )
        fields = {
            "task": self.task.get_prediction_metadata(),
            "where": self.plan.where,
            "training": training,
        }
        return Predictor(self.model, BundleSchema.model_validate(dict(self.schema) | fields))

    def _build_target_columns(self) -> tuple[Column, ...]:
        """Return the target's schema, with only the categories that the model or the plan names."""
        name = self.plan.target
        table = self.prepared_data.table
        if name is None or not self.task.is_supervised:
            return ()
        categories: list[str] = []
        if table.schema.columns_by_name[name].value_type == "text":
            categories = sorted(table.frame[name].dropna().unique())
            if self.plan.yes_if is None:
                categories = [label for label in categories if label in self.model.classes_]
            else:
                categories = [
                    match_value(value, categories, "value") for value in self.plan.yes_if.values
                ]
        [column] = table.schema.select_columns({name: tuple(categories)}).columns
        return (replace(column, is_binary=is_binary_column(table.frame[name])),)

    def read(self, data: DataSource, **options: Any) -> Table:
        """Return the model's columns of the new rows in `data`, typed as in training."""
        return read_new_rows(data, self.schema, ReadOptions.from_dict(options))

    def cautions(self, data: DataSource, **options: Any) -> list[str]:
        """Describe the missing and unusual values of new rows.

        Parameters
        ----------
        data : path, DataFrame or Table
            The new rows.
        **options
            The options of `read_table`.

        Returns
        -------
        list of str
            The messages. Empty if nothing is unusual.
        """
        return self.deployed.predictor.score(data, ReadOptions.from_dict(options)).cautions

    def predict(
        self,
        data: DataSource,
        *,
        cautions: bool = False,
        exclude_positive: bool = False,
        **options: Any,
    ) -> pd.DataFrame:
        """Predict new rows, as the exported bundle does.

        Parameters
        ----------
        data : path, DataFrame or Table
            The new rows.
        cautions : bool, default False
            Whether to add the column `caution`.
        exclude_positive : bool, default False
            For a ranking, whether to drop the rows whose target is the positive class already.
        **options
            The options of `read_table`.

        Returns
        -------
        pandas.DataFrame
            A row of predictions for each row that is kept. A DataFrame keeps its index.
        """
        read_options = ReadOptions.from_dict(options)
        scored = self.deployed.predictor.score(data, read_options, cautions, exclude_positive)
        predictions = scored.predictions
        if isinstance(data, pd.DataFrame):
            return predictions.set_axis(data.index[predictions.index])
        return predictions
