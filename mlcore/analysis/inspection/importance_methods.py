"""Four measures of feature importance. Coefficients and impurity come from the fitted estimator."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.preprocessing import MinMaxScaler

from mlcore.analysis.inspection.partial_dependence import build_value_grid
from mlcore.analysis.inspection.permutation_importance import importance
from mlcore.analysis.inspection.perturbation import PredictionEngine
from mlcore.analysis.inspection.shapley import compute_shapley_summary
from mlcore.analysis.sampling import (
    sample_train_set,
)
from mlcore.cache import cached
from mlcore.data.profiling import format_value_label
from mlcore.models.builder import unwrap_estimators
from mlcore.models.pipeline_view import Branch, PipelineView
from mlcore.plan import get_base_model_name
from mlcore.run import Run
from mlcore.runtime.exceptions import InputError
from mlcore.runtime.messages import OptionName

MAX_COEFFICIENT_SAMPLE_ROWS = 20_000
UNAVAILABLE_VIEW_REASONS = {
    "coefficients": "Only a linear model has coefficients.",
    "impurity": "Only trees and forests report impurity.",
}


@dataclass(frozen=True)
class ImportanceViews:
    table: pd.DataFrame  # A row per input column, and a column per view that the model supports.
    unavailable_reasons: dict[str, str]  # The reason for each unsupported view.


class _Term(NamedTuple):
    column: str
    category: str
    per_unit: float
    per_sd: float = np.nan


def _get_linear_weights(run: Run) -> np.ndarray | None:
    """Return a linear model's weights by encoded column (axis 0) and audited label (axis 1)."""
    if get_base_model_name(run.best_trial.candidate.model) != "linear":
        return None
    estimators = unwrap_estimators(PipelineView.from_run(run).estimator)
    if hasattr(estimators[0], "regressor_"):  # It was fitted to a scaled target.
        return (estimators[0].regressor_.coef_ * estimators[0].transformer_.scale_)[:, None]
    weights = np.mean([np.atleast_2d(model.coef_) for model in estimators], axis=0).T
    if run.task.family != "classifier":
        return weights
    class_weights = np.column_stack([-weights, weights]) if weights.shape[1] == 1 else weights
    # Inside a calibrator, an estimator has only the indices of the classes.
    weights_by_class_code = pd.DataFrame(
        class_weights, columns=run.task.encode_target(pd.Series(run.model.classes_))
    )
    audited_codes = [run.task.get_label_code(label) for label in run.task.audited_labels]
    return weights_by_class_code.reindex(columns=audited_codes, fill_value=0).to_numpy()


def _compute_category_effects(
    branch: Branch, weights: np.ndarray, inputs: pd.DataFrame, column: str
) -> tuple[list[_Term], float]:
    """Return a term for each frequent category of `column`, and the std of their effects."""
    categories, fractions = build_value_grid(inputs[column], "categorical", include_missing=False)
    probe_rows = inputs.iloc[[0] * len(categories)].assign(**{column: categories.array})
    effects = branch.transform(probe_rows) @ weights
    centered_effects = effects - np.average(effects, weights=fractions)
    terms = [
        _Term(column, format_value_label(category), effect - effects[0])
        for category, effect in zip(categories, effects, strict=True)
    ]
    return terms, np.sqrt(np.average(centered_effects**2, weights=fractions))


def _compute_numeric_terms(
    branch: Branch, weights: np.ndarray, inputs: pd.DataFrame
) -> list[_Term]:
    """Return a term for each feature of `branch`, then for each missing value indicator."""
    names = branch.feature_names
    per_unit = weights * _get_scaler_slopes(branch)
    per_std = weights * np.asarray(branch.transform(inputs), dtype="float64").std(axis=0)
    terms = [_Term(name, "", per_unit[index], per_std[index]) for index, name in enumerate(names)]
    return terms + [
        _Term(names[feature_index], "was missing", per_unit[output_index])
        for output_index, feature_index in enumerate(branch.indicator_indices, len(names))
    ]


def _get_scaler_slopes(branch: Branch) -> np.ndarray:
    """Return the change in each output of `branch` per unit of the original column."""
    slopes = np.ones(branch.output_count)
    if (scaler := branch.scaler) is not None:
        # MinMaxScaler multiplies by `scale_`, whereas the other scalers divide by it.
        scales = scaler.scale_ if isinstance(scaler, MinMaxScaler) else 1 / scaler.scale_
        slopes[: len(scales)] = scales
    return slopes


@cached
def coefficients(run: Run, label: Any = None) -> pd.DataFrame:
    """Return the coefficients of a linear model in the units of the input columns.

    A category's coefficient is relative to the most frequent category. For a classifier, the
    values are log odds before any calibration.

    Parameters
    ----------
    run : Run
        A run whose best model is linear.
    label : optional
        The class of a multiclass target, or the cluster. By default, the first.

    Returns
    -------
    pandas.DataFrame
        One row per term, with its `column`, `category` and `per_unit`, and `per_sd` for numeric
        columns. For a classifier, `odds_ratio` is the factor for one unit.
    """
    weights = _get_linear_weights(run)
    if weights is None:
        raise InputError(
            t"Coefficients require a linear model, and the run's best model is "
            t"'{run.best_trial.candidate.model}'. Train with {OptionName('models')} set to linear."
        )
    weights = weights[:, run.task.get_audited_label_index(label)]
    inputs = sample_train_set(run, MAX_COEFFICIENT_SAMPLE_ROWS).inputs
    terms: list[_Term] = []
    effect_stds: dict[str, float] = {}
    for branch in PipelineView.from_run(run).branches:
        branch_weights = weights[branch.output_slice]
        if branch.encoder is None:
            terms += _compute_numeric_terms(branch, branch_weights, inputs)
            continue
        for column in branch.columns:
            column_terms, effect_stds[column] = _compute_category_effects(
                branch, branch_weights, inputs, column
            )
            terms += column_terms
    table = pd.DataFrame(terms, columns=list(_Term._fields))
    # Sort by standard deviation, so that a rare category's large effect does not rank first.
    magnitudes = table["per_sd"].abs().fillna(table["column"].map(effect_stds))
    magnitudes = magnitudes.groupby(table["column"]).transform("max")
    table = table.iloc[np.argsort(-magnitudes, kind="stable")].reset_index(drop=True)
    if run.task.family == "classifier":
        with np.errstate(over="ignore"):
            table["odds_ratio"] = np.exp(table["per_unit"])
    return table


@cached
def importance_views(run: Run) -> ImportanceViews:
    """Return every measure of feature importance that the model supports.

    Parameters
    ----------
    run : Run
        The trained run.

    Returns
    -------
    ImportanceViews
        A table with a row per input column and a column per view (`coefficients`, `impurity`,
        `permutation`, `shapley`), and the reason for each unsupported view. `coefficients` is the
        standard deviation of a column's contribution to the linear score.
    """
    engine = PredictionEngine(run)
    weights = _get_linear_weights(run)
    estimators = unwrap_estimators(PipelineView.from_run(run).estimator)
    views = {}
    if weights is not None:
        matrix = engine.encode(sample_train_set(run, MAX_COEFFICIENT_SAMPLE_ROWS).inputs).matrix
        attribution_matrix = engine.attribution_matrix
        contribution_stds = [
            (matrix @ (attribution_matrix * label_weights[:, None])).std(axis=0)
            for label_weights in weights.T
        ]
        views["coefficients"] = pd.Series(np.mean(contribution_stds, axis=0), run.features)
    if not run.best_trial.candidate.members and hasattr(estimators[0], "feature_importances_"):
        impurity_importances = np.mean([model.feature_importances_ for model in estimators], axis=0)
        views["impurity"] = pd.Series(
            impurity_importances @ engine.attribution_matrix, run.features
        )
    views["permutation"] = importance(run).set_index("column")["mean"]
    views["shapley"] = compute_shapley_summary(run).mean_absolute
    table = pd.DataFrame(views).loc[views["permutation"].index].rename_axis("column")
    reasons = {name: text for name, text in UNAVAILABLE_VIEW_REASONS.items() if name not in views}
    return ImportanceViews(table, reasons)
