"""The regression task."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from mlcore.data.dataset import Dataset
from mlcore.metrics.group_metrics import GroupAggregator
from mlcore.metrics.regression import REGRESSION_METRICS
from mlcore.runtime.formatting import quote_value
from mlcore.tasks.base import SupervisedTask


@dataclass(frozen=True)
class Regression(SupervisedTask):
    name = "regression"
    label = "An amount"
    target_type = "continuous"
    family = "regressor"
    fallback_metric = "rmse"
    group_measures = ("mae", "bias")
    metrics: ClassVar = REGRESSION_METRICS

    def describe_objective(self) -> str:
        return f"How much is {quote_value(self.target)}?"

    def encode_target(self, target: pd.Series) -> np.ndarray:
        return target.to_numpy(dtype="float64", na_value=np.nan)

    def compute_output(self, model: Any, inputs: Any) -> np.ndarray:
        return np.asarray(model.predict(inputs), dtype="float64")

    def compute_group_metrics(
        self, dataset: Dataset, output: np.ndarray, groups: pd.Series, label: Any
    ) -> pd.DataFrame:
        aggregator = GroupAggregator(groups, dataset.effective_weights, dataset.groups)
        aggregator.add_mean("actual", dataset.y_true)
        aggregator.add_mean("mae", np.abs(output - dataset.y_true), floor=0)
        aggregator.add_mean("bias", output - dataset.y_true)
        return aggregator.table

    def compute_baseline_prediction(self, metric: str, train_set: Dataset) -> tuple[float, str]:
        if metric != "mae":
            average = np.average(train_set.y_true, weights=train_set.weights)
            return float(average), "always saying the training mean"
        if train_set.weights is None:
            median = np.median(train_set.y_true)
        else:
            median = np.quantile(
                train_set.y_true, 0.5, weights=train_set.weights, method="inverted_cdf"
            )
        return float(median), "always saying the training median"
