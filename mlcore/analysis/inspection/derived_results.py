"""Quantities that the Explain page derives from the results of the other inspection modules."""

from typing import Any

import numpy as np
import pandas as pd

from mlcore.analysis.inspection.permutation_importance import importance, related_importance
from mlcore.run import Run

MIN_RELATIVE_GROUP_IMPORTANCE = 0.02  # As a fraction of the largest absolute importance.
MIN_ODDS_RATIO = 1e-6
MAX_ODDS_RATIO = 1e6


def select_important_feature_groups(run: Run) -> pd.DataFrame:
    """Return the rows of `related_importance` whose joint importance is not negligible."""
    groups = related_importance(run)
    min_importance = MIN_RELATIVE_GROUP_IMPORTANCE * importance(run)["mean"].abs().max()
    return groups[groups["together"] > min_importance]


def mask_extreme_odds_ratios(coefficients: pd.DataFrame) -> pd.DataFrame:
    """Blank the per-unit odds ratios of columns whose range is far below 1, as they are meaningless."""
    odds_ratios = coefficients["odds_ratio"]
    is_in_range = odds_ratios.between(MIN_ODDS_RATIO, MAX_ODDS_RATIO)
    return coefficients.assign(odds_ratio=odds_ratios.where(is_in_range))


def compute_odds_ratios_per_std(coefficients: pd.DataFrame) -> pd.Series:
    return np.exp(coefficients["per_sd"])


def get_predicted_label(run: Run, row_number: int) -> Any:
    """Return the most probable label of the scored row at `row_number`, which counts from 1."""
    dataset, output = run.scored_results
    row_index = dataset.inputs.index.get_loc(row_number - 1)
    return run.task.audited_labels[run.task.select_explained_outputs(output)[row_index].argmax()]
