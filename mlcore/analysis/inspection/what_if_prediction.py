"""Predict and explain a manually entered row, in which only some features are set."""

from typing import Any

import numpy as np
import pandas as pd

from mlcore.analysis.inspection.permutation_importance import importance
from mlcore.analysis.inspection.row_explanations import RowExplanation, explain_rows
from mlcore.analysis.inspection.what_if import (
    NEAREST_ROW_COUNT,
    build_typical_row,
    compute_typical_values,
    find_nearest_rows,
)
from mlcore.cache import cached
from mlcore.parallel.thread_limits import limit_to_one_thread
from mlcore.run import Run
from mlcore.runtime.input_validation import EMPTY, MOSTLY_EMPTY
from mlcore.runtime.options import ReadOptions
from mlcore.runtime.reader import read_rows_verbatim

type InputValues = tuple[tuple[str, Any], ...]  # One row, as (column, value) pairs.

DEFAULT_WHAT_IF_FEATURE_COUNT = 6
_Z_90 = 1.645  # The z-score of a two-sided 90% interval.


def list_features_by_importance(run: Run) -> list[str]:
    return list(importance(run)["column"])


def get_default_what_if_inputs(run: Run) -> InputValues:
    """Return the features that the what-if form shows first, with their typical values."""
    typical_values = build_typical_row(run)
    top_features = list_features_by_importance(run)[:DEFAULT_WHAT_IF_FEATURE_COUNT]
    return tuple((name, typical_values[name]) for name in top_features)


@cached
def _find_similar_rows(run: Run, input_values: InputValues) -> pd.DataFrame:
    return find_nearest_rows(run, dict(input_values))


@cached
def _build_complete_row(run: Run, input_values: InputValues) -> pd.DataFrame:
    """Return a typed row of `input_values`, with the other features imputed from similar rows.

    Features are correlated (a large house has a large basement), so overall typical values could
    form an unrealistic row.
    """
    row = dict(input_values)
    if len(row) < len(run.features):
        row = compute_typical_values(run, _find_similar_rows(run, input_values)) | row
    return read_rows_verbatim(pd.DataFrame([row]), run.schema, ReadOptions())


def _widen_interval(run: Run, input_values: InputValues, predictions: pd.DataFrame) -> pd.DataFrame:
    """Widen the interval for the variance, in similar rows, of features not in `input_values`."""
    shuffled_rows = _find_similar_rows(run, input_values).sample(frac=1, random_state=0)
    similar_rows = shuffled_rows.head(NEAREST_ROW_COUNT)
    complete_row = _build_complete_row(run, input_values)
    for name, _ in input_values:
        similar_rows[name] = complete_row[name].repeat(len(similar_rows)).array
    y_pred = predictions["prediction"]
    imputation_margin = _Z_90 * run.model.predict(similar_rows).std()
    low = y_pred - np.hypot(y_pred - predictions["low"], imputation_margin)
    low = low.clip(run.model.interval_["floor"])
    high = y_pred + np.hypot(predictions["high"] - y_pred, imputation_margin)
    return predictions.assign(low=np.minimum(low, predictions["low"]), high=high)


@cached
def predict_what_if(run: Run, input_values: InputValues) -> tuple[pd.Series, list[str]]:
    """Return the row's prediction, and the columns whose missing value was rare in training."""
    with limit_to_one_thread():
        predictions, input_warnings = run.predictor.predict(_build_complete_row(run, input_values))
        if "low" in predictions and len(input_values) < len(run.features):
            predictions = _widen_interval(run, input_values, predictions)
    is_unusual = (input_warnings[EMPTY] | input_warnings[MOSTLY_EMPTY]).iloc[0]
    return predictions.astype(object).iloc[0], list(is_unusual.index[is_unusual])


@cached
def explain_what_if(run: Run, input_values: InputValues) -> RowExplanation:
    return explain_rows(run, _build_complete_row(run, input_values))[0]
