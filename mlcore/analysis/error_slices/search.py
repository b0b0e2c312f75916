"""Search for weak slices out of fold, and confirm the candidates on the test set."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import ndtri

from mlcore.analysis.error_slices.candidates import CandidateSelector
from mlcore.analysis.error_slices.difficulty import (
    build_difficulty_basis,
    compute_excess_loss,
    compute_residuals,
)
from mlcore.analysis.error_slices.group_errors import MIN_SLICE_ROWS, compute_group_errors
from mlcore.analysis.error_slices.rules import SliceRule, describe_rules, generate_rules
from mlcore.analysis.preconditions import validate_supervised
from mlcore.cache import cached
from mlcore.data.privacy import MIN_GROUP_ROWS
from mlcore.data.profiling import to_float_array
from mlcore.findings import Finding, FindingCode
from mlcore.metrics.bootstrap import compute_unit_codes
from mlcore.run import Run

MAX_SLICE_SEARCH_ROWS = 20_000
MAX_SLICE_SEARCH_COLUMNS = 60
COLUMN_SCREENING_ROWS = 2_000
FAMILYWISE_ERROR_RATE = 0.025  # The probability of confirming any slice if none is weak.
MIN_SLICE_ERROR_RATIO = 1.25  # Relative to the error of the other rows.


@dataclass(frozen=True)
class Slice:
    columns: tuple[str, ...]
    text: str
    rows: int  # This count and the errors are of test rows.
    error: float
    low: float
    high: float
    others: float  # The error of the test rows outside the slice.
    confirmed: bool


@dataclass(frozen=True)
class SliceSearch:
    tried: int
    slices: tuple[Slice, ...]


def _test_slice(
    run: Run,
    rules: list[SliceRule],
    test_frame: pd.DataFrame,
    basis: np.ndarray,
    candidate_count: int,
) -> Slice | None:
    """Evaluate the slice of `rules` on the test set. Return None if either side has too few rows.

    `basis` is the difficulty basis of the test rows.
    """
    mask = np.all([rule.compute_mask(test_frame) for rule in rules], axis=0)
    if min(mask.sum(), (~mask).sum()) < MIN_GROUP_ROWS:
        return None
    test_set, output = run.scored_results
    # A score test with a cluster-robust variance and a Bonferroni correction.
    excess_loss = compute_excess_loss(run, test_set, output, basis)
    row_scores = excess_loss * compute_residuals(mask, basis, test_set.effective_weights)
    unit_scores = np.bincount(compute_unit_codes(test_set), row_scores)
    critical_value = ndtri(1 - FAMILYWISE_ERROR_RATE / candidate_count)
    is_significant = unit_scores.sum() > critical_value * np.linalg.norm(unit_scores)
    group_errors = compute_group_errors(run, test_set, output, pd.Series(mask))
    outside, inside = group_errors.to_dict("records")
    is_large = inside["error"] > MIN_SLICE_ERROR_RATIO * outside["error"]
    return Slice(
        columns=tuple(dict.fromkeys(rule.column for rule in rules)),
        text=describe_rules(rules),
        rows=inside["n"],
        error=inside["error"],
        low=inside["error_low"],
        high=inside["error_high"],
        others=outside["error"],
        confirmed=bool(is_significant and is_large),
    )


@cached
def weak_slices(run: Run) -> SliceSearch:
    """Search for slices with a high error, and confirm them on the test set.

    Without a test set no slice can be confirmed, so the search is skipped.

    Parameters
    ----------
    run : Run
        The trained run. It must have a target.

    Returns
    -------
    SliceSearch
        The number of slices `tried`, and the candidate `slices`, each with its test error and
        whether it is `confirmed`.
    """
    validate_supervised(run, "The slice search", "clusters have no true labels")
    if not run.has_holdout:
        return SliceSearch(0, ())
    validation_set, out_of_fold = run.out_of_fold_results
    sample_indices = validation_set.sample_indices(MAX_SLICE_SEARCH_ROWS, run.plan.seed)
    search_set = validation_set.take(sample_indices)
    search_output = out_of_fold[sample_indices]
    test_set, test_output = run.scored_results
    table = run.prepared_data.table
    row_index = search_set.inputs.index.append(test_set.inputs.index)
    frame = table.frame[_select_search_columns(run)].loc[row_index]
    search_frame = frame.iloc[: len(search_set)]
    test_frame = frame.iloc[len(search_set) :]
    rules = [
        rule
        for name, values in search_frame.items()
        for rule in generate_rules(values, table.feature_types[name])
    ]
    if not rules:
        return SliceSearch(0, ())

    inputs = frame[[name for name in frame if name in run.features]]
    outputs = np.concatenate([search_output, test_output])
    basis = build_difficulty_basis(run, inputs, outputs, len(search_set))
    search_basis, test_basis = np.split(basis, [len(search_set)])
    masks = np.column_stack([rule.compute_mask(search_frame) for rule in rules]).astype("float32")
    excess_loss = compute_excess_loss(run, search_set, search_output, search_basis)
    # A candidate must be large enough to have about `MIN_SLICE_ROWS` test rows too.
    min_rows = MIN_SLICE_ROWS * max(1, len(search_set) / len(test_set))
    selector = CandidateSelector(masks, excess_loss.astype("float32"), min_rows)
    candidates, tested_count = selector.select_candidates()

    errors = run.task.compute_row_errors(search_set.y_true, search_output)
    weights = search_set.effective_weights
    centered_errors = weights * (errors - np.average(errors, weights=weights))
    slices = []
    for rule_indices in candidates:
        # A slice with excess loss for its difficulty is not weak if its error is below average.
        if centered_errors[masks[:, rule_indices].all(axis=1)].sum() <= 0:
            continue
        slice_rules = [rules[index] for index in rule_indices]
        if tested_slice := _test_slice(run, slice_rules, test_frame, test_basis, len(candidates)):
            slices.append(tested_slice)
    return SliceSearch(tested_count, tuple(slices))


def _select_search_columns(run: Run) -> list[str]:
    """Return the sensitive columns and the inputs.

    Of a wide table, keeps the inputs that are most correlated with the prediction.
    """
    columns = run.features
    if len(columns) > MAX_SLICE_SEARCH_COLUMNS:
        validation_set, output = run.out_of_fold_results
        sample_indices = validation_set.sample_indices(COLUMN_SCREENING_ROWS, run.plan.seed)
        column_types = run.prepared_data.table.feature_types
        predictions = pd.Series(run.task.select_explained_output(output[sample_indices], None))
        numeric_columns = {
            column: to_float_array(values)
            for column, values in validation_set.inputs.iloc[sample_indices].items()
            if column_types[column] != "categorical"
        }
        with np.errstate(all="ignore"):
            correlations = pd.DataFrame(numeric_columns).corrwith(predictions).abs().fillna(0)
        correlations = correlations.reindex(columns, fill_value=1)  # Categorical columns go first.
        columns = list(correlations.nlargest(MAX_SLICE_SEARCH_COLUMNS).index)
    return [
        name for name in dict.fromkeys([*run.plan.sensitive, *columns]) if name != run.plan.target
    ]


def check_weak_slices(run: Run) -> Iterator[Finding]:
    format_error = run.task.format_outcome
    for weak_slice in weak_slices(run).slices if run.task.is_supervised else ():
        if weak_slice.confirmed:
            yield Finding(
                FindingCode.WEAK_SLICE,
                "medium",
                f"The model is weak where {weak_slice.text}. Its {run.task.error_name} is "
                f"{format_error(weak_slice.error)} in these {weak_slice.rows:,} held-out rows, against "
                f"{format_error(weak_slice.others)} in the rest.",
                "Rely on it less there, or add columns that bear on those rows.",
                weak_slice.columns,
                {"rows": weak_slice.rows, "error": weak_slice.error, "others": weak_slice.others},
            )
