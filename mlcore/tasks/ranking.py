"""The ranking task: rows are sorted by score, and only the top k are selected."""

import math
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np

from mlcore.data.dataset import Dataset
from mlcore.metrics.ranking import ORDER_METRICS, RANKING_METRICS
from mlcore.runtime.formatting import quote_value
from mlcore.tasks.classification import TwoClassTask


@dataclass(frozen=True)
class CampaignEconomics:
    """A campaign's cost and payoff. They are assumptions of the user, and are not learned."""

    action_cost: float = 0
    hit_worth: float = 0
    success_rate: float = 1

    def compute_profit(self, action_count: Any, hit_count: Any) -> Any:
        """Return the profit relative to taking no action."""
        return hit_count * self.success_rate * self.hit_worth - action_count * self.action_cost

    def compute_break_even_rate(self, action_count: int, hit_count: float) -> float:
        """Return the `success_rate` at which the profit is zero."""
        if not hit_count:
            return math.inf
        return action_count * self.action_cost / (hit_count * self.hit_worth)


@dataclass(frozen=True)
class Ranking(TwoClassTask):
    """A task that scores the same top fraction of any dataset, so folds are comparable."""

    name = "ranking"
    label = "Whom first"
    group_measures = ("selection_rate", "fnr")
    error_name = "mean error of probability"
    metrics: ClassVar = RANKING_METRICS

    top_k: int = 1
    population: int = 1
    heuristic: str | None = None
    economics: CampaignEconomics = CampaignEconomics()

    @property
    def top_k_fraction(self) -> float:
        return self.top_k / self.population

    def describe_objective(self) -> str:
        return (
            f"In which {self.top_k:,} of {self.population:,} rows is {quote_value(self.target)} "
            f"likeliest to be {quote_value(self.positive_name)}?"
        )

    def describe_general_objective(self) -> str:
        target = quote_value(self.target)
        name = quote_value(self.positive_name)
        return f"In which rows is {target} likeliest to be {name}?"

    def predict_class_codes(self, output: np.ndarray) -> np.ndarray:
        ranks = np.argsort(-output[:, self.positive], kind="stable").argsort()
        return np.where(
            ranks < round(self.top_k_fraction * len(output)), self.positive, 1 - self.positive
        )

    def compute_row_errors(self, y_true: np.ndarray, output: np.ndarray) -> np.ndarray:
        # Most rows are outside the top k under any model, so label errors would mislead.
        return 1 - output[np.arange(len(y_true)), y_true]

    def convert_to_output(self, priority: np.ndarray) -> np.ndarray:
        """Return `priority` in the shape of a model's output."""
        return np.column_stack([priority, priority]).astype("float64")

    def compute_baseline_prediction(
        self, metric: str, train_set: Dataset
    ) -> tuple[np.ndarray, str]:
        class_priors, name = super().compute_baseline_prediction(metric, train_set)
        return class_priors, "a random order" if metric in ORDER_METRICS else name

    def get_heuristic_output(self, metric: str, dataset: Dataset) -> np.ndarray | None:
        if dataset.heuristic is None or metric not in ORDER_METRICS:
            return None
        return self.convert_to_output(dataset.heuristic)

    def compute_best_score(self, metric: str, dataset: Dataset) -> float:
        if metric not in ORDER_METRICS:
            return super().compute_best_score(metric, dataset)
        return self.compute_score(
            metric, dataset, self.convert_to_output(dataset.y_true == self.positive)
        )

    def get_metric_upper_bound(self, metric: str) -> float:
        return self.top_k if metric == "hits_at_k" else 1

    def is_decision_metric(self, metric: str) -> bool:
        return metric.endswith("_at_k")

    def get_stable_metric(self, metric: str) -> str:
        return "roc_auc" if self.is_decision_metric(metric) else metric

    def drop_unscored_settings(self) -> Self:
        return replace(self, economics=CampaignEconomics())

    def get_fallback_sample_size(self, metric: str, min_class_size: int, unit_count: int) -> float:
        return (
            self.top_k_fraction * unit_count if self.is_decision_metric(metric) else min_class_size
        )

    def get_prediction_metadata(self) -> dict[str, Any]:
        return super().get_prediction_metadata() | {
            "top_k": self.top_k,
            "population": self.population,
        }
