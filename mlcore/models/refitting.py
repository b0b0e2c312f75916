"""Fit the best model of a run again, on other rows."""

from sklearn.compose import ColumnTransformer
from sklearn.pipeline import Pipeline

from mlcore.data.dataset import Dataset
from mlcore.models.builder import ModelBuilder, suppress_fit_warnings
from mlcore.run import Run


def refit_best_model(run: Run, train_set: Dataset) -> Pipeline:
    """Return the best model of `run`, with its calibration, fitted on `train_set`."""
    calibration = run.model_selection.calibration.method
    return ModelBuilder.from_run(run).fit(run.best_trial.candidate, train_set, calibration)


def refit_preprocessor(run: Run, train_set: Dataset) -> ColumnTransformer:
    """Return the preprocessor of the best model of `run`, fitted on `train_set`."""
    builder = ModelBuilder.from_run(run)
    with suppress_fit_warnings():
        preprocessor = builder.build_preprocessor(run.best_trial.candidate, train_set)
        return preprocessor.fit(train_set.inputs, run.task.decode_target(train_set.y_true))
