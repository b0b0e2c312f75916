"""Detect whether a fitted pipeline stores training rows."""

from typing import Any

from mlcore.data.privacy import MIN_GROUP_ROWS
from mlcore.models.builder import unwrap_estimators
from mlcore.models.pipeline_view import PipelineView
from mlcore.run import Run


def _has_training_rows(estimator: Any) -> bool:
    estimator = getattr(estimator, "regressor_", estimator)
    has_small_leaves = getattr(estimator, "min_samples_leaf", MIN_GROUP_ROWS) < MIN_GROUP_ROWS
    has_neighbors = hasattr(estimator, "n_samples_fit_")
    has_support_vectors = hasattr(estimator, "support_")
    return has_small_leaves or has_neighbors or has_support_vectors


def has_stored_rows(run: Run) -> bool:
    """Return whether the pipeline stores training rows, or allows leaves under `MIN_GROUP_ROWS`."""
    estimators = unwrap_estimators(PipelineView.from_run(run).estimator)
    return run.plan.imputer == "neighbours" or any(map(_has_training_rows, estimators))
