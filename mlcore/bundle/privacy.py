"""Reject the export of a model that violates the five-row rule, as one saved by 0.2.0 can."""

import numpy as np
from sklearn.preprocessing import TargetEncoder

from mlcore.data.privacy import MAX_FEW_CATEGORIES, MIN_GROUP_ROWS
from mlcore.models.pipeline_view import PipelineView
from mlcore.run import Run
from mlcore.runtime.exceptions import InputError
from mlcore.runtime.formatting import quote_value


def validate_model_privacy(run: Run) -> None:
    if violation := describe_privacy_violation(run):
        raise InputError(
            f"This run's model {violation}, so it is not exported. Refit the run with mlcore.refit "
            "or in the dashboard."
        )


def describe_privacy_violation(run: Run) -> str:
    """Return what the pipeline of `run` reveals of fewer than five rows, or an empty string."""
    view = PipelineView.from_run(run)
    if not run.task.is_supervised:
        cluster_sizes = np.unique_counts(view.estimator.labels_).counts
        if cluster_sizes.min() < MIN_GROUP_ROWS:
            return f"holds the center of a cluster of under {MIN_GROUP_ROWS} rows"
    inputs = run.fitted_rows.inputs
    for branch in view.branches:
        encoder = branch.encoder
        if encoder is None or not isinstance(encoder.categories, str):
            continue  # Its categories were pooled, or are the user's own order.
        for name, categories in zip(branch.feature_names, encoder.categories_, strict=True):
            has_many_categories = len(categories) > MAX_FEW_CATEGORIES
            has_rare_category = inputs[name].value_counts().min() < MIN_GROUP_ROWS
            if has_rare_category and (has_many_categories or isinstance(encoder, TargetEncoder)):
                return f"holds categories of {quote_value(name)} with under {MIN_GROUP_ROWS} rows"
    return ""
