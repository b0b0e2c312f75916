"""The automatic model's portfolio: the model variants to try for a table of a given size."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from mlcore.data.dataset import Dataset
from mlcore.data.privacy import MIN_GROUP_ROWS
from mlcore.plan import get_base_model_name
from mlcore.run import PreprocessingConfig
from mlcore.tasks.base import Task

# All candidates share one preprocessing, so a blend encodes its rows once.
PORTFOLIO_PREPROCESSING = PreprocessingConfig("median", "standard", "mixed", indicators=True)
# The threshold on boosting's loss divided by the best linear or spline loss.
TREE_ADVANTAGE_LOSS_RATIO = 0.88
MAX_SMALL_TABLE_ROWS = 6_000
MAX_MEDIUM_TABLE_ROWS = 30_000
MAX_LARGE_TABLE_ROWS = 100_000
WIDE_TABLE_COLUMNS = 200
HIGH_CLASS_COUNT = 10
MAX_BAGGING_CELLS = 120_000
PORTFOLIO_BAG_COUNT = 5
MAX_FOREST_LEAVES = 150_000  # Approximate, summed over all trees.

ModelVariants = dict[str, dict[str, Any]]


def build_first_round(task: Task, dataset: Dataset) -> ModelVariants:
    """Return fast variants of different model types."""
    variants: ModelVariants = {"linear": {}, "splines": {}, "boosting": {}, "network": {}}
    if len(dataset) > MAX_LARGE_TABLE_ROWS:
        variants = {"linear": {}, "boosting": {"max_leaf_nodes": 48, "learning_rate": 0.15}}
    elif len(dataset) > MAX_MEDIUM_TABLE_ROWS:
        variants = {"linear": {}, "boosting": {"max_leaf_nodes": 24, "learning_rate": 0.15}}
        variants["network"] = {}
    if dataset.inputs.shape[1] > WIDE_TABLE_COLUMNS:
        variants["boosting"] |= {"max_bins": 31, "max_features": 0.3, "max_leaf_nodes": 8}
        variants.pop("splines", None)
    if _count_classes(task, dataset) > HIGH_CLASS_COUNT:
        variants["boosting"] |= {"max_leaf_nodes": 5, "learning_rate": 0.2, "max_bins": 63}
        variants.pop("splines", None)
    return variants


def build_second_round(task: Task, dataset: Dataset) -> ModelVariants:
    """Return the variants to add if boosting leads, where further models still lower the loss."""
    if (
        len(dataset) > MAX_LARGE_TABLE_ROWS
        or dataset.inputs.shape[1] > WIDE_TABLE_COLUMNS
        or _count_classes(task, dataset) > HIGH_CLASS_COUNT
    ):
        return {}
    variants: ModelVariants = {}
    if len(dataset) <= MAX_MEDIUM_TABLE_ROWS:
        variants["boosting:pairs"] = _build_boosting_parameters(24, 0.1, 0.3, pairs=8)
    if _is_skewed(task, dataset):
        variants["boosting:log scale"] = _build_boosting_parameters(16, 0.1, 0.4, loss="poisson")
    if len(dataset) <= MAX_SMALL_TABLE_ROWS:
        variants["network:loose"] = {"alpha": 3.0, "steps": 80}
        variants["extra_trees"] = _build_forest_parameters(dataset, 40, 0.5)
    return variants


def iter_thorough_rounds(task: Task, dataset: Dataset) -> Iterator[ModelVariants]:
    """Yield the rounds of thorough effort, most promising first, as a time limit may stop them."""
    yield {
        "boosting:shallow": _build_boosting_parameters(4, 0.08, 0.3),
        "network:curved": {"knots": 7, "alpha": 5.0, "steps": 120},
        "splines:stiff": {"C": 0.04} if task.family == "classifier" else {"alpha": 30.0},
    }
    loss_parameters = {"loss": "poisson"} if _is_skewed(task, dataset) else {}
    yield {"boosting:deep": _build_boosting_parameters(64, 0.05, 0.3, pairs=12, **loss_parameters)}
    yield {
        "network:bagged": {"width": 32, "alpha": 3.0, "steps": 120, "bags": 5},
        "random_forest": _build_forest_parameters(dataset, 100, 0.25),
    }
    yield {"boosting:slow": _build_boosting_parameters(8, 0.04, 0.2, pairs=4)}
    yield {"extra_trees:large": _build_forest_parameters(dataset, 150, 0.4)}
    yield {"network:large": {"width": 64, "knots": 7, "alpha": 1.0, "steps": 250}}


def add_bagging(variants: ModelVariants, dataset: Dataset) -> ModelVariants:
    """Bag the boosting `variants` on a small table, where variance is high and fits are cheap."""
    if len(dataset) > MAX_SMALL_TABLE_ROWS or dataset.inputs.size > MAX_BAGGING_CELLS:
        return variants
    return {
        name: variant | {"bags": PORTFOLIO_BAG_COUNT}
        if get_base_model_name(name) == "boosting"
        else variant
        for name, variant in variants.items()
    }


def _build_boosting_parameters(
    max_leaf_nodes: int, learning_rate: float, max_features: float, **extra_parameters: Any
) -> dict[str, Any]:
    return {
        "max_leaf_nodes": max_leaf_nodes,
        "learning_rate": learning_rate,
        "max_features": max_features,
        "min_samples_leaf": 10,
        "l2_regularization": 3.0,
        **extra_parameters,
    }


def _build_forest_parameters(
    dataset: Dataset, n_estimators: int, max_features: float
) -> dict[str, Any]:
    """Return forest parameters with at least `MIN_GROUP_ROWS` rows in each leaf.

    `min_samples_leaf` grows with the row count, to limit the model size.
    """
    min_samples_leaf = max(MIN_GROUP_ROWS, len(dataset) * n_estimators // MAX_FOREST_LEAVES)
    return {
        "n_estimators": n_estimators,
        "max_features": max_features,
        "min_samples_leaf": min_samples_leaf,
    }


def _count_classes(task: Task, dataset: Dataset) -> int:
    return int(task.get_strata(dataset.y_true).max()) + 1


def _is_skewed(task: Task, dataset: Dataset) -> bool:
    """Return whether this is a non-negative, right-skewed regression target, such as a price."""
    y_true = dataset.y_true
    return task.family == "regressor" and y_true.min() >= 0 and y_true.mean() > np.median(y_true)
