"""Prepare the original cells of a scored file, so that they are written as they were read."""

import datetime as dt
from decimal import Decimal
from typing import Any

import pandas as pd

from .readers.column_names import match_names
from .table import Table
from .value_parsing import format_cell
from .writers import OutputFormat

MAX_EXCEL_DIGITS = 15
# Text that a number displays identically. It excludes 007, 1.10, and 1.234, which may mean 1234.
CANONICAL_NUMBER = r"0|-?(?:0\.[0-9]*[1-9]|[1-9][0-9]*(?:\.(?:[0-9]?|[0-9]{3,})[1-9])?)"


def convert_input_cells(table: Table, file_format: OutputFormat) -> pd.DataFrame:
    """Return the cells of `table.grid`, in the types that `file_format` stores without loss."""
    assert table.grid is not None
    frame = table.grid.cells
    container = table.grid.file_format.container
    if container != "text":
        frame = frame.apply(_convert_unwritable_values)
    if file_format == "csv":
        return frame.apply(_format_whole_numbers) if container == "workbook" else frame
    if container != "text":
        return frame.apply(_convert_long_numbers_to_text)
    matches = match_names(table.schema.column_names, list(frame.columns))
    numbers = {
        matches[column.name]: table.frame[column.name]
        for column in table.schema.columns
        if column.value_type == "number" and not column.units and not column.is_binary
    }
    return frame.apply(lambda text: _convert_text_to_numbers(text, numbers.get(text.name)))


def _convert_unwritable_values(values: pd.Series) -> pd.Series:
    """Convert the types that the writers would reject or display differently."""
    if values.dtype == "float32":
        return values.astype("str").astype("float64")
    if values.dtype == object or values.dtype.kind == "m":
        return pd.Series(map(_format_unwritable_value, values), values.index, object, values.name)
    return values


def _format_unwritable_value(value: Any) -> Any:
    if isinstance(value, bytes):
        return value.hex()
    if isinstance(value, dt.timedelta):
        minutes, seconds = divmod(abs(value.total_seconds()), 60)
        sign = "-" if value.total_seconds() < 0 else ""
        text = f"{sign}{minutes // 60:.0f}:{minutes % 60:02.0f}:{seconds:09.6f}"
        return text.rstrip("0").rstrip(".")
    return value


def _format_whole_numbers(values: pd.Series) -> pd.Series:
    """Write 1001.0 as 1001, since a workbook stores every number as a float."""
    if values.dtype not in ("float64", object):
        return values
    return values.map(format_cell, na_action="ignore")


def _convert_long_numbers_to_text(values: pd.Series) -> pd.Series:
    """Convert a column to text if Excel would round one of its integers or decimals."""
    if values.dtype.kind in "iu":
        is_too_long = (values.astype("float64").abs() >= 10**MAX_EXCEL_DIGITS).any()
    else:
        is_too_long = values.dtype == object and any(
            isinstance(value, int | Decimal)
            and len(Decimal(value).as_tuple().digits) > MAX_EXCEL_DIGITS
            for value in values
        )
    return values.astype("str") if is_too_long else values


def _convert_text_to_numbers(text: pd.Series, parsed_values: pd.Series | None) -> pd.Series:
    """Convert the cells of a text file, which Excel would not parse once they are stored as text.

    `parsed_values` are the column's numbers, if the model reads it as numeric.
    """
    if parsed_values is not None:
        is_number = parsed_values.abs() < 10**MAX_EXCEL_DIGITS
        return parsed_values.astype(object).where(is_number, text)
    non_missing = text.dropna()
    digit_counts = non_missing.str.lstrip("-0.").str.replace(".", "").str.len()
    is_canonical = non_missing.str.fullmatch(f"(?:{CANONICAL_NUMBER})")
    is_lossless = is_canonical & (digit_counts <= MAX_EXCEL_DIGITS)
    return pd.to_numeric(text) if is_lossless.all() else text
