"""Detect columns that jointly leak a regression target, such as terms that sum to it."""

import itertools
from collections.abc import Iterator

import numpy as np
import pandas as pd

from mlcore.checks.association import MAX_MISMATCH_RATE
from mlcore.findings import Finding, FindingCode, build_suggestions
from mlcore.runtime.formatting import format_names, quote_value
from mlcore.runtime.messages import Message, OptionName

MAX_FORMULA_TERMS = 12
MIN_FORMULA_ROWS = 20
MAX_UNEXPLAINED_FRACTION = 1e-4  # Allows for rounding.
MIN_ROWS_PER_TERM = 4
MIN_TERM_CONTRIBUTION = 0.01  # A term's standard deviation, relative to that of the target.
MIN_NORM = 1e-300  # Prevents division by zero.
ZERO_TOLERANCE = 1e-9


def detect_formula_leak(numeric_inputs: pd.DataFrame, y_true: np.ndarray) -> Finding | None:
    """Return a finding if a sum, difference, product or ratio of columns equals `y_true`."""
    values = numeric_inputs.to_numpy(dtype="float64", na_value=np.nan)
    log_values, log_target = (
        np.log(np.where(array > 0, array, np.nan)) for array in (values, y_true)
    )
    variants = [(values, y_true, "+−"), (log_values, log_target, "×/")]
    if np.isnan(values).any():
        variants.append((np.nan_to_num(values), y_true, "+−"))  # A zero term is often left missing.
    possible_leak = None
    for columns, target, operators in variants:
        for indices, coefficients, terms, fit_target in _iter_forward_selection(columns, target):
            names = [str(numeric_inputs.columns[index]) for index in indices]
            unit_coefficients = np.round(coefficients / np.abs(coefficients).max())
            total = (terms @ unit_coefficients)[:, None]
            scales = (1.0, _fit_coefficients(total, fit_target)[0])
            if np.count_nonzero(unit_coefficients) > 1 and any(
                _is_exact(total * scale, fit_target) for scale in scales
            ):
                coefficient_by_name = dict(zip(names, unit_coefficients, strict=True))
                return _build_leak_finding(coefficient_by_name, operators)
            if _is_exact(terms * coefficients, fit_target):
                contributions = np.abs(coefficients) * terms.std(axis=0)
                relevant_mask = contributions > MIN_TERM_CONTRIBUTION * fit_target.std()
                relevant_names = list(itertools.compress(names, relevant_mask))
                possible_leak = possible_leak or _build_possible_leak_finding(relevant_names)
                break
    return possible_leak


def _build_leak_finding(unit_coefficients: dict[str, float], operators: str) -> Finding:
    names = [name for name, coefficient in unit_coefficients.items() if coefficient]
    names.sort(key=lambda name: -unit_coefficients[name])
    formula = " ".join(
        f"{operators[int(unit_coefficients[name] < 0)]} {quote_value(name)}" for name in names
    )
    return Finding(
        FindingCode.LEAK,
        "high",
        f"The target follows from {formula.removeprefix(f'{operators[0]} ')} in the training rows.",
        Message(
            t"Bring back with {OptionName('keep')} those that are really known before the outcome."
        ),
        tuple(names),
        {"explained": 1.0},
        left_out=True,
        suggestions=build_suggestions("keep", names),
    )


def _build_possible_leak_finding(names: list[str]) -> Finding | None:
    if len(names) < 2:
        return None
    return Finding(
        FindingCode.POSSIBLE_LEAK,
        "medium",
        f"The target can be calculated from {format_names(names)} in the training rows.",
        "Check that they are known before the outcome. Drop those that are not.",
        tuple(names),
        {"explained": 1.0},
        suggestions=build_suggestions("drop", names),
    )


def _iter_forward_selection(
    values: np.ndarray, y_true: np.ndarray
) -> Iterator[tuple[np.ndarray, ...]]:
    """Yield least-squares fits on a growing set of columns.

    Each is a tuple of the column indices, the coefficients, the complete rows and their target.
    """
    values = values[np.isfinite(y_true)]
    y_true = y_true[np.isfinite(y_true)]
    min_row_count = max(MIN_FORMULA_ROWS, len(y_true) / 2)
    usable_indices = np.flatnonzero(np.isfinite(values).sum(axis=0) >= min_row_count)
    if len(usable_indices) < 2 or not y_true.std():
        return
    values = values[:, usable_indices]
    centered = np.nan_to_num(values - np.nanmean(values, axis=0))
    scaled = centered / np.maximum(np.linalg.norm(centered, axis=0), MIN_NORM)
    selected_indices = _find_best_pair(scaled, y_true)
    while len(set(selected_indices)) == len(selected_indices) <= MAX_FORMULA_TERMS:
        complete_mask = np.isfinite(values[:, selected_indices]).all(axis=1)
        if complete_mask.sum() < max(MIN_FORMULA_ROWS, MIN_ROWS_PER_TERM * len(selected_indices)):
            return
        terms = values[:, selected_indices][complete_mask]
        fit_target = y_true[complete_mask]
        coefficients = _fit_coefficients(terms, fit_target)
        if not coefficients.any():
            return
        yield usable_indices[selected_indices], coefficients, terms, fit_target
        residual = fit_target - terms @ coefficients
        residual_projections = scaled[complete_mask].T @ (residual - residual.mean())
        selected_indices.append(int(np.abs(residual_projections).argmax()))


def _find_best_pair(scaled: np.ndarray, y_true: np.ndarray) -> list[int]:
    """Return the indices of the two unit-norm columns that explain the most variance of `y_true`.

    The search is exhaustive, as neither term of a difference need correlate with it.
    """
    correlations = scaled.T @ scaled
    projections = scaled.T @ (y_true - y_true.mean())
    cross_terms = 2 * correlations * np.outer(projections, projections)
    numerators = projections[:, None] ** 2 + projections**2 - cross_terms
    scores = numerators / np.maximum(1 - correlations**2, ZERO_TOLERANCE)
    scores = np.where(correlations**2 < 1 - ZERO_TOLERANCE, scores, 0)
    return [int(index) for index in np.unravel_index(scores.argmax(), scores.shape)]


def _fit_coefficients(terms: np.ndarray, y_true: np.ndarray) -> np.ndarray:
    return np.linalg.lstsq(terms - terms.mean(axis=0), y_true - y_true.mean())[0]


def _is_exact(terms: np.ndarray, y_true: np.ndarray) -> bool:
    """Return whether `terms` sum to `y_true`, up to a constant, rounding and a few outliers."""

    def compute_trimmed_variance(values: np.ndarray) -> float:
        squares = np.sort((values - np.median(values)) ** 2)
        return float(squares[: int(np.ceil((1 - MAX_MISMATCH_RATE) * len(values)))].mean())

    residual = y_true - terms.sum(axis=1)
    return bool(
        compute_trimmed_variance(residual)
        < MAX_UNEXPLAINED_FRACTION * compute_trimmed_variance(y_true)
        or residual.var() < ZERO_TOLERANCE * y_true.var()
    )
