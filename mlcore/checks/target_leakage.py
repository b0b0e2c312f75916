"""Detect target leakage in single columns."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from scipy.special import gammaln

from mlcore.checks.association import (
    MIN_EXPECTED_TRANSITIONS,
    compute_between_value_association,
    compute_class_association,
    compute_expected_transitions,
    compute_numeric_association,
)
from mlcore.data.profiling import to_float_array
from mlcore.findings import Finding, FindingCode, Suggestion
from mlcore.runtime.formatting import format_percent, quote_value
from mlcore.runtime.messages import Message, OptionName

# Thresholds on the fraction of the target's variation that one column explains.
CLASS_LEAK_THRESHOLD = 0.98
CLASS_COPY_THRESHOLD = 0.9
CLASS_ONE_SIDED_THRESHOLD = 0.85
CLASS_WARNING_THRESHOLD = 0.8
REGRESSION_LEAK_THRESHOLD = 0.998
REGRESSION_WARNING_THRESHOLD = 0.9
# With fewer, a strong legitimate feature often separates the classes.
MIN_CONCLUSIVE_TRANSITIONS = 30
LEAK_SIGNIFICANCE_LEVEL = 1e-6
MAX_DISCRETE_LEVELS = 20  # A numeric column with more distinct values is continuous.
DOMINANT_AUC = 0.85
DOMINANT_AUC_MARGIN = 0.08
MIN_DOMINANCE_COLUMNS = 3
MIN_DOMINANCE_CLASS_ROWS = 50
MIN_ROWS_PER_BIN = 10
MAX_BIN_SEPARATION = 0.1  # Between adjacent bins of the target, in standard deviations.
MIN_NON_MISSING_RATE = 0.25  # From this rate, the non-missing values are also checked separately.
MIN_BETWEEN_ASSOCIATION = 0.5  # Below it, an association is attributed to repeated entities.
MIN_LEAK_COVERAGE = 0.5  # The fraction of a target value's rows in which the column is non-missing.
POSSIBLE_LEAK_REMEDY = "Check that it is known before the outcome. If it is not, drop it."
LEAK_REMEDY = Message(
    t"If it is really known before the outcome, bring it back with {OptionName('keep')}."
)


def detect_leak(
    column: pd.Series, column_type: str, y_true: np.ndarray, is_classification: bool
) -> Finding | None:
    """Return the most severe leakage finding for `column`, whose rows must be shuffled."""
    missing_mask = column.isna().to_numpy()
    values = (
        pd.factorize(column)[0].astype(float)
        if column_type == "categorical"
        else to_float_array(column)
    )
    values = np.where(missing_mask, np.finfo(float).max, values)
    findings = [_detect_value_leak(column, column_type, values, y_true, is_classification)]
    if missing_mask.any() and not missing_mask.all():
        findings = [
            *_check_missingness_leaks(column, missing_mask, y_true, is_classification),
            *findings,
        ]
        if np.mean(~missing_mask) >= MIN_NON_MISSING_RATE:
            qualifier = ", where it is filled in,"
            findings.append(
                _detect_value_leak(
                    column,
                    column_type,
                    values[~missing_mask],
                    y_true[~missing_mask],
                    is_classification,
                    qualifier,
                )
            )
    return max(filter(None, findings), key=lambda finding: finding.left_out, default=None)


def detect_dominant_feature(numeric_inputs: pd.DataFrame, y_true: np.ndarray) -> Finding | None:
    """Return a finding if one column has a far higher ROC AUC than any other, as call duration can."""
    minority_count = min(y_true.sum(), (~y_true).sum())
    if numeric_inputs.shape[1] < MIN_DOMINANCE_COLUMNS or minority_count < MIN_DOMINANCE_CLASS_ROWS:
        return None
    ranks = numeric_inputs.rank(pct=True)
    auc = ((ranks[y_true].mean() - ranks[~y_true].mean()).abs() + 0.5).sort_values(ascending=False)
    if not (auc.iloc[0] >= DOMINANT_AUC and auc.iloc[0] - auc.iloc[1] >= DOMINANT_AUC_MARGIN):
        return None
    message = (
        f"{quote_value(auc.index[0])} alone reaches a ROC AUC of {auc.iloc[0]:.2f}, well ahead "
        "of every other number."
    )
    return Finding(
        FindingCode.POSSIBLE_LEAK,
        "low",
        message,
        POSSIBLE_LEAK_REMEDY,
        (auc.index[0],),
        {"auc": auc.iloc[0]},
        suggestions=(Suggestion("drop", auc.index[0]),),
    )


def _detect_value_leak(
    column: pd.Series,
    column_type: str,
    values: np.ndarray,
    y_true: np.ndarray,
    is_classification: bool,
    qualifier: str = "",
) -> Finding | None:
    subject = f"{quote_value(column.name)} alone{qualifier}"
    is_ordered = column_type != "categorical"
    level_count = len(np.unique(values))
    if is_classification:
        association = _compute_copy_association(values, y_true, is_ordered)
        is_conclusive = (
            level_count <= MAX_DISCRETE_LEVELS
            or not is_ordered
            or compute_expected_transitions(y_true) >= MIN_CONCLUSIVE_TRANSITIONS
        )
        is_copy = _is_copy(values, y_true, association)
        is_leak = is_copy or (is_conclusive and association >= CLASS_LEAK_THRESHOLD)
        is_possible_leak = association >= CLASS_WARNING_THRESHOLD
    else:
        association = compute_numeric_association(values, y_true, is_ordered)
        is_leak = association >= REGRESSION_LEAK_THRESHOLD or _is_binned_target(values, y_true)
        is_possible_leak = association >= REGRESSION_WARNING_THRESHOLD
    if is_possible_leak and is_ordered and MAX_DISCRETE_LEVELS < level_count < len(values) / 2:
        between_association = compute_between_value_association(values, y_true, is_classification)
        if between_association < MIN_BETWEEN_ASSOCIATION and not (
            is_classification and _is_separable(values, y_true)
        ):
            return _build_group_finding(column)
    if column_type == "date":
        # A target that drifts, or is constant within a day, depends on the date without leakage.
        is_leak = is_leak and is_classification and _is_separable(values, y_true)
    if is_leak:
        return _build_association_leak_finding(
            column, f"{subject} gives the target away", association
        )
    if is_possible_leak:
        description = f"accounts for {format_percent(association)} of the target's variation"
        return _build_possible_leak_finding(
            column, f"{subject} {description}, which is unusually much.", {"explained": association}
        )
    has_fewer_levels = is_classification and 1 < level_count < len(np.unique(y_true))
    if (
        has_fewer_levels
        and compute_class_association(y_true, pd.factorize(values)[0], is_ordered=False)
        >= CLASS_LEAK_THRESHOLD
    ):
        message = f"{quote_value(column.name)} follows from the target, like a grouping of classes."
        return _build_possible_leak_finding(column, message, {"explained": association})
    return None


def _check_missingness_leaks(
    column: pd.Series, missing_mask: np.ndarray, y_true: np.ndarray, is_classification: bool
) -> Iterator[Finding]:
    """Yield findings if missingness depends on a class, or on the target's mode, such as a zero claim."""
    name = quote_value(column.name)
    target_values, counts = np.unique(y_true, return_counts=True)
    for target_value in target_values if is_classification else [target_values[counts.argmax()]]:
        indicator = (y_true == target_value).astype(int)
        association = _compute_copy_association(missing_mask, indicator, is_ordered=False)
        if _is_copy(missing_mask, indicator, association):
            yield _build_association_leak_finding(
                column, f"Whether {name} is filled in gives the target away", association
            )
        elif (
            indicator[~missing_mask].all()
            and indicator.mean() ** np.count_nonzero(~missing_mask) < LEAK_SIGNIFICANCE_LEVEL**2
        ):
            coverage = np.count_nonzero(~missing_mask) / indicator.sum()
            message = (
                f"{name} is filled in for only one value of the target, in "
                f"{format_percent(coverage)} of its training rows."
            )
            if coverage < MIN_LEAK_COVERAGE:
                yield _build_possible_leak_finding(column, message, {"covered": coverage})
            else:
                yield _build_leak_finding(column, message, {"covered": coverage})


def _build_association_leak_finding(
    column: pd.Series, description: str, association: float
) -> Finding:
    message = (
        f"{description}: it accounts for {format_percent(association)} of its variation in "
        "training rows."
    )
    return _build_leak_finding(column, message, {"explained": association})


def _build_leak_finding(column: pd.Series, message: str, evidence: dict[str, float]) -> Finding:
    return Finding(
        FindingCode.LEAK,
        "high",
        message,
        LEAK_REMEDY,
        (str(column.name),),
        evidence,
        left_out=True,
        suggestions=(Suggestion("keep", str(column.name)),),
    )


def _build_possible_leak_finding(
    column: pd.Series, message: str, evidence: dict[str, float]
) -> Finding:
    return Finding(
        FindingCode.POSSIBLE_LEAK,
        "medium",
        message,
        POSSIBLE_LEAK_REMEDY,
        (str(column.name),),
        evidence,
        suggestions=(Suggestion("drop", str(column.name)),),
    )


def _build_group_finding(column: pd.Series) -> Finding:
    return Finding(
        FindingCode.SUGGEST_GROUP,
        "medium",
        f"Rows with the same {quote_value(column.name)} nearly always share their target, and "
        "rows with a similar one do not, as if each person or case had several rows.",
        Message(t"If so, split with {OptionName('group')} on the column that names them."),
        (str(column.name),),
        {"groups": column.nunique()},
        suggestions=(Suggestion("group", str(column.name)),),
    )


def _compute_copy_association(values: np.ndarray, y_true: np.ndarray, is_ordered: bool) -> float:
    """Return the class association, which is 1 for an exact copy even if a class is tiny."""
    if _is_exact_copy(values, y_true):
        return 1.0
    return compute_class_association(values, y_true, is_ordered)


def _is_exact_copy(values: np.ndarray, y_true: np.ndarray) -> bool:
    """Return whether `values` maps one-to-one to `y_true`, beyond what chance would give."""
    level_codes = pd.factorize(values)[0]
    class_codes = pd.factorize(y_true)[0]
    if not np.array_equal(level_codes, class_codes):
        return False
    log_permutation_count = gammaln(len(y_true) + 1) - gammaln(np.bincount(class_codes) + 1).sum()
    return bool(log_permutation_count > -np.log(LEAK_SIGNIFICANCE_LEVEL))


def _is_copy(values: np.ndarray, y_true: np.ndarray, association: float) -> bool:
    """Return whether `values` has a level per class, and matches but for a few errors or updates."""
    if association < CLASS_ONE_SIDED_THRESHOLD or len(np.unique(values)) > len(np.unique(y_true)):
        return False
    class_counts_by_level = pd.Series(y_true).groupby(values).nunique()
    return association >= CLASS_COPY_THRESHOLD or bool((class_counts_by_level == 1).any())


def _is_separable(values: np.ndarray, y_true: np.ndarray) -> bool:
    """Return whether each class occupies one contiguous range of `values`."""
    transition_count = np.count_nonzero(np.diff(y_true[np.argsort(values, kind="stable")]))
    return bool(transition_count < len(np.unique(y_true)))


def _is_binned_target(values: np.ndarray, y_true: np.ndarray) -> bool:
    """Return whether `values` is `y_true` discretized into adjacent bins."""
    order = np.argsort(y_true, kind="stable")
    boundary_indices = np.flatnonzero(values[order[1:]] != values[order[:-1]])
    if (
        not 0 < len(boundary_indices) <= len(values) / MIN_ROWS_PER_BIN
        or len(boundary_indices) != len(np.unique(values)) - 1
    ):
        return False
    # One outlier with its own level is not a bin.
    smaller_side_count = np.minimum(boundary_indices + 1, len(values) - boundary_indices - 1).max()
    differences = np.diff(y_true[order])
    if smaller_side_count < MIN_EXPECTED_TRANSITIONS or not differences.any():
        return False
    max_separation = max(MAX_BIN_SEPARATION * y_true.std(), np.median(differences[differences > 0]))
    return bool(np.median(differences[boundary_indices]) <= max_separation)
