"""Impute missing values, and add their indicators."""

from dataclasses import replace

import numpy as np
import pandas as pd
from sklearn.impute import KNNImputer, SimpleImputer

from mlcore.data.profiling import MISSING_LABEL
from mlcore.plan import Plan
from mlcore.preprocessing.scaling import build_scaler_steps
from mlcore.preprocessing.steps import PipelineSteps, build_function_step
from mlcore.run import PreprocessingConfig

RARELY_MISSING_BRANCH = "rarely_missing"  # The branch of the numeric columns that get no indicator.
MIN_INDICATOR_ROWS = 10


def select_numeric_branch(missing_count: int, row_count: int, config: PreprocessingConfig) -> str:
    if missing_count == row_count:
        return "empty"
    is_split = config.indicators and config.imputer not in ("none", "neighbours")
    return (
        RARELY_MISSING_BRANCH
        if is_split and _is_rarely_missing(missing_count, row_count)
        else "numbers"
    )


def _is_rarely_missing(missing_count: int, row_count: int) -> bool:
    """Return whether an indicator would fit the noise of a few rows.

    Scaling makes such an indicator large, and a model then gives extreme predictions for it.
    """
    return 0 < missing_count < min(MIN_INDICATOR_ROWS, row_count / MIN_INDICATOR_ROWS)


def build_sentinel_steps(plan: Plan) -> PipelineSteps:
    values = pd.to_numeric(pd.Series(plan.gaps, dtype=object), errors="coerce").dropna().tolist()
    step = build_function_step(pd.DataFrame.replace, to_replace=values, value=np.nan)
    return [("stand_ins", step)] if values else []


def build_single_column_steps(
    values: pd.Series, config: PreprocessingConfig, plan: Plan
) -> PipelineSteps:
    """Return the imputer and the scaler of a column in a branch of its own."""
    missing_count = int(values.isna().sum())
    imputer = "median" if config.imputer == "neighbours" else config.imputer
    if missing_count == len(values):
        imputer = "constant"
    if _is_rarely_missing(missing_count, len(values)):
        config = replace(config, indicators=False)
    return build_numeric_steps(imputer, config, plan)


def build_numeric_steps(imputer: str, config: PreprocessingConfig, plan: Plan) -> PipelineSteps:
    if imputer == "none":
        return build_scaler_steps(config)
    imputer_options = {"add_indicator": config.indicators, "keep_empty_features": True}
    if imputer == "neighbours":
        # Scale first, or the column with the largest scale would dominate the distances.
        return [*build_scaler_steps(config), ("impute", KNNImputer(**imputer_options))]
    fill_options = {"fill_value": plan.fill_value} if imputer == "constant" else {}
    cast_steps = [("floats", build_function_step(np.asarray, dtype="float64"))]
    return [
        *cast_steps,
        ("impute", SimpleImputer(strategy=imputer, **fill_options, **imputer_options)),
        *build_scaler_steps(config),
    ]


def build_category_imputer(uses_mode: bool) -> SimpleImputer:
    if uses_mode:
        return SimpleImputer(strategy="most_frequent", keep_empty_features=True)
    return SimpleImputer(strategy="constant", fill_value=MISSING_LABEL, keep_empty_features=True)
