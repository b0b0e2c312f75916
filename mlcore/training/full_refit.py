"""The exported model: either the evaluated one, or a refit on the training and test rows."""

from dataclasses import replace

import numpy as np
import pandas as pd
from sklearn.pipeline import Pipeline

from mlcore.cache import cached
from mlcore.data.dataset import Dataset
from mlcore.model_selection.cross_validation import FIT_ERRORS, describe_fit_error
from mlcore.models.refitting import refit_best_model
from mlcore.run import Run
from mlcore.runtime.exceptions import InputError
from mlcore.runtime.messages import OptionName
from mlcore.training.row_selection import compute_reweighting_groups


def _concatenate_optional(first: np.ndarray | None, second: np.ndarray | None) -> np.ndarray | None:
    return None if first is None or second is None else np.concatenate([first, second])


def select_deployment_rows(run: Run) -> tuple[np.ndarray, Dataset]:
    """Return the table indices and the dataset of the rows that the exported model is fitted on."""
    prepared_data = run.prepared_data
    if not run.exports_refit:
        return prepared_data.split.train_indices, prepared_data.train_set
    if not run.task.is_supervised:
        raise InputError(
            t"A refit would relabel the clusters. Train with {OptionName('holdout')} set to 0 instead."
        )
    row_indices = np.r_[prepared_data.split.train_indices, prepared_data.split.test_indices]
    train_set = prepared_data.train_set
    test_set = prepared_data.test_set
    groups = _concatenate_optional(train_set.groups, test_set.groups)
    if groups is None and train_set.groups is not None:
        # Each test row is a group of its own.
        groups = np.r_[train_set.groups, -1 - np.arange(len(test_set))]
    dataset = Dataset(
        inputs=pd.concat([train_set.inputs, test_set.inputs]),
        y_true=np.concatenate([train_set.y_true, test_set.y_true]),
        weights=_concatenate_optional(train_set.weights, test_set.weights),
        groups=groups,
        times=_concatenate_optional(train_set.times, test_set.times),
    )
    if run.plan.reweight:
        dataset = replace(
            dataset,
            reweighting_groups=compute_reweighting_groups(
                prepared_data.table, run.plan.reweight, row_indices
            ),
        )
    return row_indices, dataset


@cached
def fit_on_all_rows(run: Run) -> Pipeline:
    """Return the refit. It keeps the hyperparameters, threshold and interval widths of `run`."""
    dataset = select_deployment_rows(run)[1]
    try:
        pipeline = refit_best_model(run, dataset)
    except FIT_ERRORS as error:
        raise InputError(
            t"The refit on the training and test rows failed: {describe_fit_error(error).rstrip('.')}. "
            t"Export without {OptionName('refit')}."
        ) from None
    pipeline.steps[-1] = ("model", run.task.wrap_with_decision(pipeline[-1]))
    if hasattr(run.model, "interval_"):
        pipeline.interval_ = run.model.interval_
    return pipeline


def build_refit_run(run: Run) -> Run:
    return _build_refit_run(run)


@cached
def _build_refit_run(run: Run) -> Run:
    """Cache the run under a private name, so that a worker returns the pipeline but not the table."""
    return replace(run, pipeline=fit_on_all_rows(run), is_refit=True)
