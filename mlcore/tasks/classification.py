"""Binary and multiclass classification tasks."""

from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd

from mlcore.data.dataset import Dataset
from mlcore.metrics.classification import (
    DECISION_METRICS,
    PROBABILITY_METRICS,
    aggregate_weights_by_score,
)
from mlcore.metrics.group_metrics import compute_decision_rates
from mlcore.runtime.conditions import match_value
from mlcore.runtime.formatting import quote_value
from mlcore.runtime.value_parsing import format_cell
from mlcore.tasks.base import SupervisedTask
from mlcore.tasks.threshold_selection import Decision, build_threshold_counts, select_threshold

MIN_PROBABILITY = np.finfo(float).eps


@dataclass(frozen=True)
class Classification(SupervisedTask):
    """A task whose `y_true` indexes `classes`, and whose output has a probability column per class."""

    family = "classifier"
    fallback_metric = "log_loss"
    group_measures: ClassVar[tuple[str, ...]] = ("selection_rate", "fpr", "fnr")
    outcome_is_rate = True
    error_name = "error rate"

    classes: tuple[Any, ...]

    @property
    def class_names(self) -> list[str]:
        return [format_cell(label) for label in self.classes]

    @property
    def scored_class_codes(self) -> tuple[int, ...]:
        return tuple(range(len(self.classes)))

    @property
    def audited_labels(self) -> list[Any]:
        return [self.class_names[code] for code in self.scored_class_codes]

    def encode_target(self, target: pd.Series) -> np.ndarray:
        return pd.Index(self.classes).get_indexer(target)

    def decode_target(self, y_true: np.ndarray) -> np.ndarray:
        return np.array(self.classes)[y_true]

    def get_strata(self, y_true: np.ndarray) -> np.ndarray:
        return y_true

    def compute_output(self, model: Any, inputs: Any) -> np.ndarray:
        probabilities = model.predict_proba(inputs)
        output = np.zeros((len(probabilities), len(self.classes)))
        output[:, [self.classes.index(label) for label in model.classes_]] = probabilities
        return output

    def predict_class_codes(self, output: np.ndarray) -> np.ndarray:
        return output.argmax(axis=1)

    def select_explained_outputs(self, output: np.ndarray) -> np.ndarray:
        return output[:, list(self.scored_class_codes)]

    def compute_row_errors(self, y_true: np.ndarray, output: np.ndarray) -> np.ndarray:
        return (self.predict_class_codes(output) != y_true).astype("float64")

    def compute_row_losses(self, y_true: np.ndarray, output: np.ndarray) -> np.ndarray:
        return self.compute_residual_losses(
            self.compute_residuals(y_true, output), self.fallback_metric
        )

    def compute_residuals(self, y_true: np.ndarray, output: np.ndarray) -> np.ndarray:
        return output[np.arange(len(y_true)), y_true]

    def compute_residual_losses(self, residuals: np.ndarray, metric: str) -> np.ndarray:
        return -np.log(np.maximum(residuals, MIN_PROBABILITY))

    def get_label_code(self, label: Any) -> int:
        if label is None:
            return self.scored_class_codes[0]
        return self.classes.index(match_value(label, list(self.classes), "class"))

    def select_explained_output(self, output: np.ndarray, label: Any) -> np.ndarray:
        return output[:, self.get_label_code(label)]

    def describe_outcome(self, label: Any) -> str:
        return f"probability of {quote_value(self.class_names[self.get_label_code(label)])}"

    def compute_group_metrics(
        self, dataset: Dataset, output: np.ndarray, groups: pd.Series, label: Any
    ) -> pd.DataFrame:
        code = self.get_label_code(label)
        y_pred = self.predict_class_codes(output) == code
        y_true = dataset.y_true == code
        probabilities = output[:, code]
        aggregator = compute_decision_rates(
            y_true, y_pred, groups, dataset.effective_weights, dataset.groups
        )
        aggregator.add_auc(y_true, probabilities)
        aggregator.add_mean("calibration", probabilities - y_true)
        return aggregator.table

    def compute_baseline_prediction(
        self, metric: str, train_set: Dataset
    ) -> tuple[np.ndarray, str]:
        class_weights = np.bincount(
            train_set.y_true, train_set.effective_weights, len(self.classes)
        )
        if metric not in DECISION_METRICS:
            return class_weights / class_weights.sum(), "guessing from the class shares"
        # Outside [0, 1], so that no threshold changes the predicted class.
        majority_output = np.where(
            np.arange(len(class_weights)) == class_weights.argmax(), 2.0, -1.0
        )
        return (
            majority_output,
            f"always saying {quote_value(self.class_names[class_weights.argmax()])}",
        )


@dataclass(frozen=True)
class Multiclass(Classification):
    name = target_type = "multiclass"
    label = "One of several classes"
    metrics: ClassVar = {
        "log_loss": PROBABILITY_METRICS["log_loss"],
        **PROBABILITY_METRICS,
        **DECISION_METRICS,
    }

    def describe_objective(self) -> str:
        return f"Which of {len(self.classes)} classes is {quote_value(self.target)}?"


@dataclass(frozen=True)
class TwoClassTask(Classification):
    target_type = "binary"

    positive: int = 1

    @property
    def positive_name(self) -> str:
        return self.class_names[self.positive]

    @property
    def scored_class_codes(self) -> tuple[int, ...]:
        return (self.positive,)

    def compute_threshold_counts(self, dataset: Dataset, output: np.ndarray) -> pd.DataFrame:
        """Return the confusion matrix counts at every threshold."""
        y_true = dataset.y_true == self.positive
        y_score = output[:, self.positive]
        distinct_scores, positive_weights, negative_weights = aggregate_weights_by_score(
            y_true, y_score, dataset.effective_weights[None]
        )
        return build_threshold_counts(distinct_scores, positive_weights[0], negative_weights[0])

    def get_prediction_metadata(self) -> dict[str, Any]:
        return super().get_prediction_metadata() | {"positive": self.classes[self.positive]}


@dataclass(frozen=True)
class Binary(TwoClassTask):
    name = "binary"
    label = "Yes or no"
    metrics: ClassVar = PROBABILITY_METRICS | DECISION_METRICS

    decision: Decision = field(default_factory=Decision)

    def describe_objective(self) -> str:
        return f"In which rows is {quote_value(self.target)} {quote_value(self.positive_name)}?"

    def predict_class_codes(self, output: np.ndarray) -> np.ndarray:
        is_positive = output[:, self.positive] >= self.decision.threshold
        return np.where(is_positive, self.positive, 1 - self.positive)

    def is_decision_metric(self, metric: str) -> bool:
        return metric in DECISION_METRICS

    def tune_decision(self, dataset: Dataset, output: np.ndarray) -> Self:
        return replace(
            self,
            decision=select_threshold(
                self.decision, self.compute_threshold_counts(dataset, output)
            ),
        )

    def wrap_with_decision(self, model: Any) -> Any:
        from sklearn.model_selection import FixedThresholdClassifier

        model = model.estimator_ if isinstance(model, FixedThresholdClassifier) else model
        threshold_classifier = FixedThresholdClassifier(
            model,
            threshold=self.decision.threshold,
            pos_label=self.classes[self.positive],
            response_method="predict_proba",
        )
        # Its `fit` would only refit `model`. A FrozenEstimator would avoid that too, but
        # refitting the exported pipeline would then silently have no effect.
        threshold_classifier.estimator_ = model
        return threshold_classifier

    def get_prediction_metadata(self) -> dict[str, Any]:
        return super().get_prediction_metadata() | {"threshold": self.decision.threshold}
