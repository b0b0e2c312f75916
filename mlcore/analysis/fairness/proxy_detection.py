"""Detect whether the model's inputs predict a sensitive column, even one that was withheld."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd
from sklearn.ensemble import ExtraTreesClassifier

from mlcore.analysis.sampling import (
    sample_train_set,
)
from mlcore.cache import cached
from mlcore.data.profiling import bin_column
from mlcore.findings import Finding, FindingCode
from mlcore.metrics.classification import compute_roc_auc
from mlcore.run import Run
from mlcore.runtime.formatting import format_names, quote_value
from mlcore.runtime.table import require_columns
from mlcore.splitters import select_test_mask

MAX_PROXY_SAMPLE_ROWS = 4_000
MIN_PROXY_GROUP_ROWS = 25
MIN_PROXY_AUC = 0.7  # ROC AUC of all inputs together.
MIN_PROXY_COLUMN_AUC = 0.6  # ROC AUC of one input.
SMOOTHING_PRIOR_ROWS = 5
MIN_PROXY_AUC_LOWER_BOUND = 0.55
LOWER_BOUND_STANDARD_ERRORS = 3
MAX_LISTED_PROXIES = 4
PROXY_TEST_FRACTION = 0.4
PROXY_BIN_COUNT = 16
MAX_PROXY_CATEGORIES = 40
PROXY_FOREST_PARAMETERS = {"n_estimators": 40, "min_samples_leaf": 8, "max_features": 0.4}
MAX_PROXY_FOREST_COLUMNS = 30


@dataclass(frozen=True)
class ProxyResult:
    """One-vs-rest ROC AUC of predicting the groups, weighted by group size. NaN if too few rows."""

    auc: float
    low: float
    auc_by_column: pd.Series

    @property
    def is_detected(self) -> bool:
        return self.auc >= MIN_PROXY_AUC and self.low > MIN_PROXY_AUC_LOWER_BOUND

    @property
    def top_proxy_columns(self) -> pd.Series:
        """The inputs with at least half of the best input's ROC AUC gain over chance."""
        min_auc = max(MIN_PROXY_COLUMN_AUC, 0.5 + (self.auc_by_column.max() - 0.5) / 2)
        return self.auc_by_column[self.auc_by_column >= min_auc].head(MAX_LISTED_PROXIES)


class _GroupScorer:
    """Scores predicted group probabilities on the rows of `test_mask`."""

    def __init__(self, groups: np.ndarray, test_mask: np.ndarray) -> None:
        self.membership = np.eye(groups.max() + 1)[groups]
        self.test_mask = test_mask
        test_counts = self.membership[test_mask].sum(axis=0)
        # A group's ROC AUC needs test rows both inside and outside the group.
        self.scored_codes = np.flatnonzero((test_counts > 0) & (test_counts < test_mask.sum()))
        self.group_sizes = test_counts[self.scored_codes]

    def compute_auc(self, probabilities: np.ndarray) -> float:
        is_member = self.membership[self.test_mask] > 0
        unit_weights = np.ones((1, len(probabilities)))
        group_aucs = [
            compute_roc_auc(is_member[:, code], probabilities[:, code], unit_weights)[0]
            for code in self.scored_codes
        ]
        return float(np.average(group_aucs, weights=self.group_sizes))

    def compute_standard_error(self) -> float:
        """Return the standard error of the ROC AUC under independence, which is an upper bound."""
        other_sizes = self.test_mask.sum() - self.group_sizes
        inverse_sizes = np.average(1 / self.group_sizes + 1 / other_sizes, weights=self.group_sizes)
        return np.sqrt(inverse_sizes / 12)  # The variance of a uniformly distributed rank is 1/12.


def _estimate_group_probabilities(
    bin_codes: np.ndarray, membership: np.ndarray, train_mask: np.ndarray
) -> np.ndarray:
    """Return each group's probability (axis 1) in each bin (axis 0), smoothed toward the prior."""
    bin_membership = np.eye(bin_codes.max() + 1)[bin_codes[train_mask]]
    prior_counts = SMOOTHING_PRIOR_ROWS * membership.mean(axis=0)
    counts = bin_membership.T @ membership[train_mask] + prior_counts
    return counts / counts.sum(axis=1, keepdims=True)


@cached
def proxies(run: Run, column: str) -> ProxyResult:
    """Measure how well the model's inputs predict the groups of `column`.

    The classifiers are fitted on a subsample of the training rows and scored on other training rows.

    Parameters
    ----------
    run : Run
        The trained run.
    column : str
        Any column of the table, typically a sensitive one.

    Returns
    -------
    ProxyResult
        The ROC AUC of all inputs together, its lower bound, and the ROC AUC of each input.
    """
    table = run.prepared_data.table
    column_types = table.feature_types
    require_columns([column], column_types)
    sample = sample_train_set(run, MAX_PROXY_SAMPLE_ROWS)
    column_values = table.frame[column].loc[sample.inputs.index]
    groups = bin_column(column_values, column_types[column]).cat.codes.to_numpy()
    kept_indices = np.flatnonzero(np.bincount(groups)[groups] >= MIN_PROXY_GROUP_ROWS)
    sample = sample.take(kept_indices)
    groups = np.unique(groups[kept_indices], return_inverse=True)[1]
    feature_names = [name for name in run.features if name != column]
    undefined_result = ProxyResult(np.nan, np.nan, pd.Series(dtype=float))
    if not feature_names or not groups.any():
        return undefined_result
    test_mask = select_test_mask(PROXY_TEST_FRACTION, groups, sample.groups, None, run.plan.seed)
    scorer = _GroupScorer(groups, test_mask)
    if not len(scorer.scored_codes):
        return undefined_result

    column_aucs = {}
    ordinal_codes = {}
    for name in feature_names:
        bins = bin_column(
            sample.inputs[name], column_types[name], PROXY_BIN_COUNT, MAX_PROXY_CATEGORIES
        )
        codes = bins.cat.codes.to_numpy()
        probabilities = _estimate_group_probabilities(codes, scorer.membership, ~test_mask)
        column_aucs[name] = scorer.compute_auc(probabilities[codes[test_mask]])
        if column_types[name] == "categorical":
            # Rank the categories by a group's probability, so that a tree can split on them.
            codes = probabilities[:, 0].argsort().argsort()[codes]
        ordinal_codes[name] = codes
    auc_by_column = pd.Series(column_aucs).sort_values(ascending=False)
    top_columns = auc_by_column.index[:MAX_PROXY_FOREST_COLUMNS]
    matrix = np.column_stack([ordinal_codes[name] for name in top_columns])
    forest = ExtraTreesClassifier(**PROXY_FOREST_PARAMETERS, random_state=run.plan.seed)
    forest.fit(matrix[~test_mask], groups[~test_mask])
    joint_auc = scorer.compute_auc(forest.predict_proba(matrix[test_mask]))
    auc = max(joint_auc, auc_by_column.iloc[0])
    lower_bound = auc - LOWER_BOUND_STANDARD_ERRORS * scorer.compute_standard_error()
    return ProxyResult(auc, lower_bound, auc_by_column)


def check_proxies(run: Run) -> Iterator[Finding]:
    for column in run.plan.sensitive:
        result = proxies(run, column)
        if result.is_detected:
            proxy_clause = (
                f", chiefly through {format_names(result.top_proxy_columns.index)}"
                if len(result.top_proxy_columns)
                else ""
            )
            yield Finding(
                FindingCode.PROXY,
                "medium",
                f"The model's inputs give {quote_value(column)} away (ROC AUC {result.auc:.2f}, where "
                f"0.5 is chance){proxy_clause}.",
                "Withholding it does not keep the model from treating its groups differently.",
                (column, *result.top_proxy_columns.index),
                {"auc": result.auc},
            )
