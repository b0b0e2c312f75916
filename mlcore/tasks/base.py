"""The base classes of all tasks."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
import pandas as pd

from mlcore.data.dataset import Dataset
from mlcore.metrics.base import Metric
from mlcore.runtime.exceptions import InputError, build_unknown_name_error
from mlcore.runtime.formatting import UNAVAILABLE, format_number, format_percent


class Baseline(NamedTuple):
    output: np.ndarray
    name: str


@dataclass(frozen=True)
class Task(ABC):
    """A prediction task on a table. An `output` is an array of the model's result for each row."""

    name: ClassVar[str]
    label: ClassVar[str]
    family: ClassVar[str]  # The estimator type, such as "classifier".
    target_type: ClassVar[str]  # As scikit-learn's `type_of_target` names it.
    metrics: ClassVar[Mapping[str, Metric]]  # The first is the default.
    fallback_metric: ClassVar[str]  # A metric that is defined on any dataset.
    group_measures: ClassVar[tuple[str, ...]]  # The metrics by which groups are compared.
    outcome_is_rate: ClassVar[bool] = False
    error_name: ClassVar[str] = "mean error"
    is_supervised: ClassVar[bool] = True

    target: str

    @abstractmethod
    def encode_target(self, target: pd.Series) -> np.ndarray: ...

    @abstractmethod
    def compute_output(self, model: Any, inputs: Any) -> np.ndarray: ...

    def compute_fast_output(self, model: Any, inputs: Any) -> np.ndarray:
        """Return the output for `inputs`, without the values that only metrics need."""
        return self.compute_output(model, inputs)

    @abstractmethod
    def compute_baselines(
        self, model: Any, train_set: Dataset, dataset: Dataset
    ) -> dict[str, Baseline]:
        """Return, for each metric, the output for `dataset` of a baseline without the model."""

    def get_heuristic_output(self, metric: str, dataset: Dataset) -> np.ndarray | None:
        """Return the output of the user's existing heuristic, or None if there is none."""
        return None

    @abstractmethod
    def describe_objective(self) -> str: ...

    def describe_general_objective(self) -> str:
        """Return the objective as a heading for a page whose scores may use another `top_k`."""
        return self.describe_objective()

    @abstractmethod
    def compute_group_metrics(
        self, dataset: Dataset, output: np.ndarray, groups: pd.Series, label: Any
    ) -> pd.DataFrame:
        """Return a row per group, with `n` and the applicable metrics of `GROUP_METRICS`."""

    def select_explained_output(self, output: np.ndarray, label: Any) -> np.ndarray:
        """Return the scalar per row that explanations describe. `label` selects a class."""
        return output

    def select_explained_outputs(self, output: np.ndarray) -> np.ndarray:
        """Return a column of `select_explained_output` for each of `audited_labels`."""
        return np.column_stack(
            [self.select_explained_output(output, label) for label in self.audited_labels]
        )

    def get_label_code(self, label: Any) -> int:
        """Return the index of the class or cluster `label`."""
        return 0

    def get_audited_label_index(self, label: Any) -> int:
        codes = [self.get_label_code(audited_label) for audited_label in self.audited_labels]
        if self.get_label_code(label) not in codes:
            raise InputError(
                f"Explanations are of the {self.describe_outcome(None)}. Leave 'label' out."
            )
        return codes.index(self.get_label_code(label))

    def compute_row_errors(self, y_true: np.ndarray, output: np.ndarray) -> np.ndarray:
        """Return the error per row that is shown to users under `error_name`."""
        return np.abs(output - y_true)

    def compute_row_losses(self, y_true: np.ndarray, output: np.ndarray) -> np.ndarray:
        return self.compute_row_errors(y_true, output)

    def compute_residuals(self, y_true: np.ndarray, output: np.ndarray) -> np.ndarray:
        """Return a value per row that determines its loss, and is linear in `output`."""
        return output - y_true

    def compute_residual_losses(self, residuals: np.ndarray, metric: str) -> np.ndarray:
        return np.abs(residuals) if metric == "mae" else residuals**2

    def format_outcome_change(self, change: float, signed: bool = False) -> str:
        """Format `change`, a difference between two outcomes."""
        if not np.isfinite(change):
            return UNAVAILABLE
        text = (
            f"{100 * abs(change):.1f} points"
            if self.outcome_is_rate
            else format_number(abs(change), 3)
        )
        is_nonzero = any(digit in text for digit in "123456789")  # Avoids "−0.0".
        sign = "−" if change < 0 else "+" if signed else ""
        return sign + text if is_nonzero else text

    def compute_fit_weights(self, dataset: Dataset) -> np.ndarray | None:
        """Return the sample weights for fitting `dataset`.

        If `dataset.reweighting_groups` is set, they make group and class independent (Kamiran and Calders).
        Without classes, they give every group the same total weight.
        """
        if dataset.reweighting_groups is None:
            return dataset.weights
        weights = pd.Series(dataset.effective_weights)
        strata = self.get_strata(dataset.y_true)
        group_totals, stratum_totals, joint_totals = (
            weights.groupby(keys).transform("sum")
            for keys in (dataset.reweighting_groups, strata, [dataset.reweighting_groups, strata])
        )
        balanced_weights = weights * (
            group_totals * stratum_totals / joint_totals if strata.any() else 1 / group_totals
        )
        return (balanced_weights / balanced_weights.mean()).to_numpy()

    def describe_outcome(self, label: Any) -> str:
        """Return the name of the value that `select_explained_output` returns."""
        return f"predicted {self.target}"

    def format_outcome(self, value: float) -> str:
        return format_percent(value) if self.outcome_is_rate else format_number(value)

    @property
    def audited_labels(self) -> list[Any]:
        """Return the classes for which groups are compared."""
        return [None]

    def decode_target(self, y_true: np.ndarray) -> np.ndarray:
        """Return `y_true` as the `y` that an estimator is fitted to."""
        return y_true

    def get_strata(self, y_true: np.ndarray) -> np.ndarray:
        """Return the codes by which a split is stratified."""
        return np.zeros(len(y_true), dtype=int)

    def tune_decision(self, dataset: Dataset, output: np.ndarray) -> Self:
        """Return the task with the settings that it learns from the out-of-fold `output`."""
        return self

    def wrap_with_decision(self, model: Any) -> Any:
        """Return the fitted `model` with the task's decision rule built in."""
        return model

    def get_prediction_metadata(self) -> dict[str, Any]:
        """Return the JSON metadata that is needed to format predictions."""
        return {"task": self.name, "target": self.target}

    def compute_best_score(self, metric: str, dataset: Dataset) -> float:
        return 0.0 if self.metrics[metric].sign < 0 else 1.0

    def get_metric_upper_bound(self, metric: str) -> float:
        """Return the upper bound of `metric`, whose scale is "proportion"."""
        return 1

    def get_fallback_sample_size(self, metric: str, min_class_size: int, unit_count: int) -> float:
        """Return the effective sample size of a perfect score on the "proportion" scale."""
        return min_class_size

    def build_score_drop_function(
        self, metric: str, dataset: Dataset, original_output: np.ndarray
    ) -> Callable[[np.ndarray], float]:
        """Return a function from the output after permuting a column to the score drop."""
        score = self.compute_score(metric, dataset, original_output)
        sign = self.metrics[metric].sign
        return lambda permuted_output: (
            sign * (score - self.compute_score(metric, dataset, permuted_output))
        )

    def is_decision_metric(self, metric: str) -> bool:
        """Return whether `metric` depends on the threshold or on `top_k`."""
        return False

    def get_stable_metric(self, metric: str) -> str:
        """Return `metric`, or a substitute if it depends on too few rows to rank features."""
        return metric

    def drop_unscored_settings(self) -> Self:
        """Return the task without the settings that affect no score."""
        return self

    def get_selection_metric(self, metric: str | None) -> str:
        """Return the metric that selects among candidates."""
        return self.resolve_metric(metric)

    def resolve_metric(self, name: str | None) -> str:
        if name is not None and name not in self.metrics:
            raise build_unknown_name_error(f"{self.name} metric", name, self.metrics)
        return name or next(iter(self.metrics))

    def compute_score(self, metric: str, dataset: Dataset, output: np.ndarray) -> float:
        """Return the score of `output` on `metric`, or NaN if it is undefined."""
        with np.errstate(all="ignore"):
            return float(
                self.metrics[metric].compute(
                    self, dataset.y_true, output, dataset.effective_weights[None]
                )[0]
            )


@dataclass(frozen=True)
class SupervisedTask(Task):
    """A task with a target, whose baseline predicts a constant."""

    @abstractmethod
    def compute_baseline_prediction(self, metric: str, train_set: Dataset) -> tuple[Any, str]:
        """Return the best constant prediction for `metric`, and its name."""

    def compute_baselines(
        self, model: Any, train_set: Dataset, dataset: Dataset
    ) -> dict[str, Baseline]:
        predictions = {
            metric: self.compute_baseline_prediction(metric, train_set) for metric in self.metrics
        }
        return {
            metric: Baseline(
                np.broadcast_to(prediction, (len(dataset), *np.shape(prediction))), name
            )
            for metric, (prediction, name) in predictions.items()
        }
