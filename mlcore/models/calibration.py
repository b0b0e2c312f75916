"""Calibrate a classifier's probabilities if that reduces the out-of-fold log loss."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.calibration import CalibratedClassifierCV
from sklearn.dummy import DummyClassifier
from sklearn.ensemble import VotingClassifier
from sklearn.model_selection import StratifiedKFold

from mlcore.data.dataset import Dataset
from mlcore.models.sample_weights import fit_weighted
from mlcore.run import Calibration, Fold, get_out_of_fold_indices
from mlcore.runtime.exceptions import InputError
from mlcore.runtime.messages import OptionName
from mlcore.tasks.classification import Classification

MIN_CALIBRATION_CLASS_ROWS = 20
# With fewer rows in the smallest class, isotonic regression overfits.
MIN_ISOTONIC_CLASS_ROWS = 2_000
# Both gains are fractions of the uncalibrated log loss.
MIN_RELATIVE_GAIN = 0.01
SUFFICIENT_RELATIVE_GAIN = 0.1
PRIOR_SMOOTHING_WEIGHT = 0.1


class _PassthroughClassifier(ClassifierMixin, BaseEstimator):
    """A classifier that returns `X` as its probabilities, for scikit-learn's calibrators."""

    def fit(self, X: np.ndarray, y: np.ndarray, sample_weight: Any = None) -> Self:
        self.classes_ = np.arange(X.shape[1])
        return self

    def predict(self, X: np.ndarray) -> np.ndarray:
        return X.argmax(axis=1)

    def predict_proba(self, X: np.ndarray) -> np.ndarray:
        return X


def _smooth_with_prior(model: Any, reference_model: Any) -> Any:
    """Return `model` mixed with the class prior, unless `reference_model` outputs log-odds.

    Calibrators fit on log-odds, where a probability of exactly 0 from a tree or a vote would
    dominate all other rows.
    """
    if hasattr(reference_model, "decision_function"):
        return model
    members = [("model", model), ("shares", DummyClassifier())]
    return VotingClassifier(
        members, voting="soft", weights=[1 - PRIOR_SMOOTHING_WEIGHT, PRIOR_SMOOTHING_WEIGHT]
    )


def wrap_in_calibrator(
    model: Any, method: str, folds: Sequence[Fold], dataset: Dataset, seed: int
) -> Any:
    """Wrap the unfitted `model` in a calibrator whose folds respect groups and time order."""
    model = _smooth_with_prior(model, model)
    if dataset.times is not None:
        return CalibratedClassifierCV(model, method=method, cv=list(folds[-2:]), ensemble=True)
    if dataset.groups is None:
        splitter = StratifiedKFold(len(folds), shuffle=True, random_state=seed)
        return CalibratedClassifierCV(model, method=method, cv=splitter, ensemble=False)
    is_partition = sum(len(validation_indices) for _, validation_indices in folds) == len(dataset)
    return CalibratedClassifierCV(model, method=method, cv=list(folds), ensemble=not is_partition)


def select_calibration(
    task: Classification,
    requested_method: str,
    model: Any,
    dataset: Dataset,
    folds: Sequence[Fold],
    output: np.ndarray,
) -> tuple[Calibration, np.ndarray]:
    """Return the selected calibration, and the out-of-fold `output` calibrated by it."""
    is_automatic = requested_method == "auto"
    min_class_count = int(np.bincount(dataset.y_true, minlength=len(task.classes)).min())
    if requested_method == "none" or (
        is_automatic and min_class_count < MIN_CALIBRATION_CLASS_ROWS
    ):
        return Calibration(), output
    if min_class_count < len(folds):
        raise InputError(
            t"Calibration requires {len(folds)} rows of each class, one for each fold, but the "
            t"smallest class has {min_class_count}. Set {OptionName('calibrate')} to none."
        )
    passthrough_model = _smooth_with_prior(_PassthroughClassifier(), model)

    def compute_loss(probabilities: np.ndarray) -> float:
        return task.compute_score("log_loss", dataset, probabilities)

    def has_in_sample_gain(method: str) -> bool:
        calibrator = _fit_calibrator(passthrough_model, method, dataset, output)
        return (
            compute_loss(calibrator.predict_proba(output)) < (1 - MIN_RELATIVE_GAIN) * initial_loss
        )

    initial_loss = compute_loss(output)
    methods = [requested_method]
    if is_automatic:
        # A method with no in-sample gain will have no out-of-sample gain.
        methods = list(
            filter(has_in_sample_gain, _list_methods(len(task.classes), min_class_count))
        )
    if not methods:
        return Calibration("none", initial_loss), output
    outputs_by_method = {
        method: _cross_fit_calibrator(passthrough_model, method, dataset, folds, output)
        for method in methods
    }
    best_method = min(methods, key=lambda method: compute_loss(outputs_by_method[method]))
    best_output = outputs_by_method[best_method]
    best_loss = compute_loss(best_output)
    required_gain = _compute_required_gain(task, dataset, output, best_output, initial_loss)
    # Without signal, a calibrator flattens the probabilities or even reverses their order.
    baseline_loss = compute_loss(task.compute_baselines(model, dataset, dataset)["log_loss"].output)
    is_flattened = best_loss > (1 - MIN_RELATIVE_GAIN / 2) * baseline_loss
    if is_automatic and (initial_loss - best_loss <= required_gain or is_flattened):
        return Calibration("none", initial_loss, best_loss), output
    return Calibration(best_method, initial_loss, best_loss), best_output


def _list_methods(class_count: int, min_class_count: int) -> list[str]:
    methods = ["sigmoid"]
    if class_count > 2:
        methods.append("temperature")
    if min_class_count >= MIN_ISOTONIC_CLASS_ROWS:
        methods.append("isotonic")
    return methods


def _compute_required_gain(
    task: Classification,
    dataset: Dataset,
    output: np.ndarray,
    calibrated_output: np.ndarray,
    initial_loss: float,
) -> float:
    """Return two standard errors of the gain in log loss, within bounds relative to `initial_loss`.

    The cap is needed because a few confident errors inflate the standard error, and they are what
    calibration corrects.
    """
    losses = task.compute_row_losses(dataset.y_true, output)
    gains = losses - task.compute_row_losses(dataset.y_true, calibrated_output)
    standard_error = gains.std() / np.sqrt(len(gains))
    return np.clip(
        2 * standard_error,
        MIN_RELATIVE_GAIN * initial_loss,
        SUFFICIENT_RELATIVE_GAIN * initial_loss,
    )


def _fit_calibrator(
    passthrough_model: Any, method: str, dataset: Dataset, output: np.ndarray
) -> Any:
    all_indices = np.arange(len(dataset))
    calibrator = CalibratedClassifierCV(
        passthrough_model, method=method, cv=[(all_indices,) * 2], ensemble=True
    )
    return fit_weighted(calibrator, output, dataset.y_true, dataset.effective_weights)


def _cross_fit_calibrator(
    passthrough_model: Any, method: str, dataset: Dataset, folds: Sequence[Fold], output: np.ndarray
) -> np.ndarray:
    """Return `output` with each fold calibrated on the other folds, or on the earlier ones."""
    out_of_fold_indices = get_out_of_fold_indices(folds)
    calibrated_output = output.copy()
    for train_indices, validation_indices in folds:
        train_mask = np.isin(out_of_fold_indices, train_indices)
        validation_mask = np.isin(out_of_fold_indices, validation_indices)
        # No out-of-fold rows precede the first time-series fold.
        train_mask = train_mask if train_mask.any() else validation_mask
        if len(np.unique(dataset.y_true[train_mask])) == output.shape[1]:
            calibrator = _fit_calibrator(
                passthrough_model,
                method,
                dataset.take(np.flatnonzero(train_mask)),
                output[train_mask],
            )
            calibrated_output[validation_mask] = calibrator.predict_proba(output[validation_mask])
    return calibrated_output
