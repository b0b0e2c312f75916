"""Build a candidate's pipeline using only scikit-learn classes, and fit it."""

import contextlib
import re
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from sklearn import ensemble
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.dummy import DummyClassifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.pipeline import Pipeline

from mlcore.data.dataset import Dataset
from mlcore.models._compat import assemble_fitted_blend
from mlcore.models.calibration import wrap_in_calibrator
from mlcore.models.registry import get_model_spec
from mlcore.models.sample_weights import fit_weighted
from mlcore.parallel.base import BroadcastArgument
from mlcore.parallel.executor import LARGE_TABLE_CELLS, run_parallel
from mlcore.parallel.thread_limits import configure_threads
from mlcore.plan import Plan
from mlcore.preprocessing.column_transformer import build_column_transformer
from mlcore.preprocessing.feature_expansion import FEATURE_EXPANSIONS, build_feature_expansion
from mlcore.run import Candidate, Feature, PreparedData, Run
from mlcore.splitters import build_folds
from mlcore.tasks.base import Task

BAGGING_SAMPLE_FRACTION = 0.85
MAX_BLEND_CALIBRATION_FOLDS = 3  # A calibrator refits every member on each fold.
# Up to this size Newton's method is much faster than saga, but its memory is quadratic.
MAX_NEWTON_COEFFICIENTS = 2_000
VOTING_CLASSES = {"classifier": ensemble.VotingClassifier, "regressor": ensemble.VotingRegressor}
BAGGING_CLASSES = {"classifier": ensemble.BaggingClassifier, "regressor": ensemble.BaggingRegressor}


@dataclass(frozen=True, eq=False)
class FitData(BroadcastArgument):
    """A preprocessed training matrix, with its dataset."""

    matrix: np.ndarray
    dataset: Dataset

    def __setstate__(self, state: dict[str, Any]) -> None:
        """Align the arrays: Dask may leave them unaligned, which changes NumPy's summation."""
        for name, value in state.items():
            is_array = isinstance(value, np.ndarray)
            vars(self)[name] = np.require(value, requirements="A") if is_array else value


@dataclass(frozen=True)
class ModelBuilder:
    """Builds and fits models from the configuration that all fits share. It holds no rows."""

    plan: Plan
    task: Task
    features: tuple[Feature, ...]

    @classmethod
    def from_prepared_data(cls, prepared_data: PreparedData) -> Self:
        """Return the builder for model selection, with the plan as the user gave it."""
        return cls(prepared_data.plan, prepared_data.task, prepared_data.features)

    @classmethod
    def from_run(cls, run: Run) -> Self:
        """Return the builder that repeats the fit of `run`, with its resolved plan and threshold."""
        return cls(run.plan, run.task, run.prepared_data.features)

    @property
    def metric(self) -> str:
        return self.task.get_selection_metric(self.plan.metric)

    def build_preprocessor(
        self, candidate: Candidate, dataset: Dataset, normalize_text: bool = True
    ) -> Any:
        return build_column_transformer(
            self.features,
            candidate.preprocessing,
            self.plan,
            self.task,
            dataset.inputs,
            normalize_text,
        )

    def build_estimator(
        self,
        candidate: Candidate,
        dataset: Dataset,
        matrix: np.ndarray | None = None,
        **overrides: Any,
    ) -> Any:
        """Return the unfitted estimator. If `matrix` is None, it has no feature expansion."""
        family = self.task.family
        seed = self.plan.seed
        if members := candidate.members:
            return VOTING_CLASSES[family](
                [
                    (
                        re.sub(r"[\W_]+", "_", f"{member_number} {component.model}"),
                        self.build_estimator(component, dataset, matrix),
                    )
                    for member_number, component in enumerate(members, start=1)
                ],
                weights=[member.weight for member in members],
                **({"voting": "soft"} if family == "classifier" else {}),
            )
        parameters = {**candidate.parameters, **overrides}
        estimator_parameters = {
            key: value
            for key, value in parameters.items()
            if key not in (*FEATURE_EXPANSIONS, "bags")
        }
        model = get_model_spec(candidate.model).estimator_factories[family](
            seed, **estimator_parameters
        )
        if isinstance(model, CalibratedClassifierCV):
            min_class_count = np.unique(dataset.y_true, return_counts=True)[1].min()
            # The smallest class has fewer rows than there are folds.
            if min_class_count < model.cv:
                model.set_params(cv=[(np.arange(len(dataset)),) * 2], ensemble=True)
        if matrix is not None and getattr(model, "solver", None) == "saga":
            class_count = len(np.unique(dataset.y_true))
            if matrix.shape[1] * (class_count if class_count > 2 else 1) <= MAX_NEWTON_COEFFICIENTS:
                model.set_params(solver="newton-cd-gram")
        if (n_estimators := parameters.get("bags", 1)) > 1:
            # Bagging applies sample weights as draw frequencies, which requires replacement.
            sampling_parameters = {
                "max_samples": BAGGING_SAMPLE_FRACTION,
                "bootstrap": self.task.compute_fit_weights(dataset) is not None,
            }
            model = BAGGING_CLASSES[family](
                model, n_estimators, random_state=seed, **sampling_parameters
            )
        expansion_step = None if matrix is None else build_feature_expansion(parameters, matrix)
        return (
            model
            if expansion_step is None
            else Pipeline([("expand", expansion_step), ("model", model)])
        )

    def fit(self, candidate: Candidate, dataset: Dataset, calibration: str = "none") -> Pipeline:
        """Return the fitted pipeline of a resolved `candidate`."""
        return self.fit_with_matrix(candidate, dataset, calibration)[0]

    def fit_with_matrix(
        self, candidate: Candidate, dataset: Dataset, calibration: str
    ) -> tuple[Pipeline, np.ndarray]:
        """Return the fitted pipeline, and the preprocessed matrix that its model was fitted on."""
        task = self.task
        cell_count = dataset.inputs.size
        with suppress_fit_warnings():
            preprocessor = self.build_preprocessor(candidate, dataset)
            matrix = preprocessor.fit_transform(dataset.inputs, task.decode_target(dataset.y_true))
        dataset = dataset.with_inputs([])
        model = self.build_estimator(candidate, dataset, matrix)
        if calibration != "none":
            strata = task.get_strata(dataset.y_true)
            # With a time column, only the last two folds are fitted, so no cap is needed.
            should_cap_folds = candidate.members and dataset.times is None
            fold_count = (
                min(self.plan.folds, MAX_BLEND_CALIBRATION_FOLDS)
                if should_cap_folds
                else self.plan.folds
            )
            folds = build_folds(fold_count, strata, dataset.groups, dataset.times, self.plan.seed)
            model = wrap_in_calibrator(model, calibration, folds, dataset, self.plan.seed)
        if candidate.members and calibration == "none" and cell_count < LARGE_TABLE_CELLS:
            fit_data = FitData(matrix, dataset)
            calls = [(clone(member), task, fit_data) for _, member in model.estimators]
            model = assemble_fitted_blend(model, list(run_parallel(_fit_member, calls, cell_count)))
        else:
            with configure_threads(cell_count):
                fit_model(model, task, matrix, dataset)
        return Pipeline([("prepare", preprocessor), ("model", model)]), matrix


def fit_model(model: Any, task: Task, matrix: np.ndarray, dataset: Dataset) -> Any:
    y = task.decode_target(dataset.y_true)
    weights = task.compute_fit_weights(dataset)
    with suppress_fit_warnings():
        if weights is None:
            return model.fit(matrix, y)
        return fit_weighted(model, matrix, y, weights)


def _fit_member(model: Any, task: Task, fit_data: FitData) -> Any:
    return fit_model(model, task, fit_data.matrix, fit_data.dataset)


@contextlib.contextmanager
def suppress_fit_warnings() -> Iterator[None]:
    """Suppress expected fit warnings. An unconverged model is ranked by its scores, like any other."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        warnings.filterwarnings("ignore", "The number of unique classes is greater than")
        warnings.filterwarnings("ignore", "Got `batch_size` less than")
        yield


def unwrap_estimators(model: Any) -> list[Any]:
    """Return the fitted estimators inside a threshold, calibration, voting or bagging wrapper."""
    if hasattr(model, "threshold"):
        inner_models = [model.estimator_]
    elif hasattr(model, "calibrated_classifiers_"):
        inner_models = [inner.estimator for inner in model.calibrated_classifiers_]
    elif type(model) in (*VOTING_CLASSES.values(), *BAGGING_CLASSES.values()):
        inner_models = [
            inner for inner in model.estimators_ if not isinstance(inner, DummyClassifier)
        ]
    elif isinstance(model, Pipeline):
        inner_models = [model[-1]]
    else:
        return [model]
    return [estimator for inner in inner_models for estimator in unwrap_estimators(inner)]
