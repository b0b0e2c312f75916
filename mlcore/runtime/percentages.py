"""Convert the percentages of new rows to the scale of the training column.

The text `22%` is read as 22 percentage points, while a spreadsheet stores it as 0.22. Where
neither file shows the scale and the values fit both, `InputError` is raised.
"""

from dataclasses import replace

import numpy as np
import pandas as pd

from .exceptions import InputError
from .formatting import format_number, quote_value
from .readers.grid import Grid
from .schema import Column
from .type_inference.columns import TypedColumn
from .value_parsing import format_cell

RANGE_TOLERANCE = 1.5  # New values may exceed the largest training magnitude by this factor.
MIN_EVIDENCE_VALUES = 5  # Fewer distinct values can lie at one end of the range by chance.
MAX_FRACTION = 10  # A column with larger values does not hold fractions: 10 is 1,000%.
SCALING_DECIMALS = 12  # Removes the rounding error of scaling, as in 0.07 * 100.
_MIN_IN_RANGE_RATE = 0.9  # The fraction of rescaled values that must be in the training range.
_MAX_MEDIAN_RATIO = (
    10  # Values that are this many times below the training median may be fractions.
)


def rescale_percentages(
    typed_column: TypedColumn, training_column: Column, grid: Grid, source_name: str
) -> tuple[TypedColumn, str]:
    """Return `typed_column` on the scale of `training_column`, and a note on any conversion.

    `source_name` is the column's name in `grid`.
    """
    is_workbook = grid.file_format.container == "workbook"
    if training_column.value_type != "number" or not (
        "%" in typed_column.column.units or is_workbook
    ):
        return typed_column, ""
    raw_values = grid.cells[source_name]
    values = typed_column.values.astype("float64")
    has_sign = np.zeros(len(values), dtype=bool)
    if raw_values.dtype.kind == "O":
        has_sign = raw_values.astype("str").str.contains("%", regex=False).to_numpy()
    is_formatted = source_name in grid.percent_columns
    factors = np.ones(len(values))
    if "%" in training_column.units:
        if is_formatted or _are_fractions(values[~has_sign], training_column, is_workbook):
            factors[~has_sign] = 100
    elif training_column.magnitudes and not training_column.units:
        points = values.where(has_sign, 100 * values) if is_formatted else values[has_sign]
        if _is_fraction_scale(training_column, points):
            factors[has_sign] = 0.01
        elif is_formatted:
            factors[~has_sign] = 100
    is_converted = (factors != 1) & (values.abs() > 0).to_numpy()
    if not is_converted.any():
        return typed_column, ""
    converted = values.mask(is_converted, (values * factors).round(SCALING_DECIMALS))
    index = values[is_converted].abs().idxmax()
    note = (
        f"In {quote_value(training_column.name)}, percentages were converted to the training scale: "
        f"{format_cell(raw_values[index])} is {format_cell(converted[index])}."
    )
    return replace(typed_column, values=converted), note


def _compute_magnitudes(values: pd.Series) -> pd.Series:
    return values[values != 0].dropna().abs()


def _compute_in_range_rate(magnitudes: pd.Series, training_column: Column) -> float:
    smallest, _, largest = training_column.magnitudes
    return float(magnitudes.between(smallest, RANGE_TOLERANCE * largest).mean())


def _is_fraction_scale(training_column: Column, points: pd.Series) -> bool:
    """Return whether `training_column`, which has no unit, would hold 22 of these `points` as 0.22."""
    magnitudes = _compute_magnitudes(points)
    largest = training_column.magnitudes[-1]
    if training_column.is_percent_formatted or magnitudes.empty or largest > MAX_FRACTION:
        return training_column.is_percent_formatted
    rate_as_points = _compute_in_range_rate(magnitudes, training_column)
    rate_as_fractions = _compute_in_range_rate(magnitudes / 100, training_column)
    if rate_as_fractions > rate_as_points or (rate_as_fractions == rate_as_points and largest <= 1):
        return True
    if rate_as_points > rate_as_fractions and magnitudes.nunique() >= MIN_EVIDENCE_VALUES:
        return False
    example = magnitudes.max()
    raise InputError(
        f"Column {quote_value(training_column.name)} was trained on numbers without a % sign, so "
        f"{format_number(example)}% is ambiguous: it may mean {format_number(example)} or "
        f"{format_number(example / 100)}. Write the values on the training scale, without a % sign."
    )


def _are_fractions(values: pd.Series, training_column: Column, is_workbook: bool) -> bool:
    """Return whether plain `values` are fractions, in a column that was trained on points."""
    magnitudes = _compute_magnitudes(values)
    if magnitudes.empty or not training_column.magnitudes:
        return False
    smallest, median, _ = training_column.magnitudes
    has_evidence = magnitudes.nunique() >= MIN_EVIDENCE_VALUES
    is_below_training = magnitudes.median() < min(smallest, 1)
    fits_as_fractions = (
        _compute_in_range_rate(100 * magnitudes, training_column) >= _MIN_IN_RANGE_RATE
    )
    if is_below_training and fits_as_fractions and (has_evidence or is_workbook):
        return True
    is_far_below_median = magnitudes.max() < median / _MAX_MEDIAN_RATIO
    if is_below_training or (has_evidence and fits_as_fractions and is_far_below_median):
        example = magnitudes.max()
        raise InputError(
            f"Column {quote_value(training_column.name)} was trained on percentages, and the "
            f"scale of its new values is ambiguous: {format_number(example)} may mean "
            f"{format_number(example)}% or {format_number(100 * example)}%. "
            "Write the values with a % sign."
        )
    return False
