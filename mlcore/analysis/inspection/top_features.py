"""Select the features whose importance or contribution is large enough to report."""

import pandas as pd

from mlcore.analysis.inspection.importance_methods import ImportanceViews
from mlcore.analysis.inspection.permutation_importance import related_importance
from mlcore.analysis.inspection.row_explanations import RowExplanation
from mlcore.run import Run

# Related columns dominate if their joint importance exceeds this multiple of the largest
# single-column importance.
_RELATED_IMPORTANCE_FACTOR = 2
_MIN_CONTRIBUTION_STANDARD_ERRORS = 2
_MIN_CONTRIBUTION_FRACTION = 0.05  # Of the largest absolute SHAP value in the row.


def select_significant_importances(importances: pd.DataFrame) -> pd.DataFrame:
    # With five permutations, one standard deviation exceeds two standard errors of the mean.
    return importances[importances["mean"] > importances["std"]]


def find_dominant_related_group(run: Run, importances: pd.DataFrame) -> pd.Series | None:
    """Return the first row of `related_importance`, if it dominates every single column."""
    related_groups = related_importance(run)
    if related_groups.empty:
        return None
    top_group = related_groups.iloc[0]
    threshold = _RELATED_IMPORTANCE_FACTOR * max(importances["mean"].max(), 0)
    return top_group if top_group["together"] > threshold else None


def normalize_importances(views: ImportanceViews) -> pd.DataFrame:
    """Return each method's non-negative importances as fractions of their sum."""
    importances = views.table.clip(lower=0)
    return (importances / importances.sum()).fillna(0)


def select_significant_contributions(explanation: RowExplanation) -> pd.Series:
    """Return the SHAP values that are neither sampling noise nor negligible, largest first."""
    magnitudes = explanation.shapley_values.abs()
    threshold = max(
        _MIN_CONTRIBUTION_STANDARD_ERRORS * explanation.error,
        _MIN_CONTRIBUTION_FRACTION * magnitudes.max(),
    )
    return explanation.shapley_values[magnitudes > threshold]
