"""Infer the type of every column, and parse its values."""

import datetime as dt
from collections import Counter
from collections.abc import Collection
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import pyarrow as pa

from ..exceptions import InputError, Undecided
from ..formatting import quote_value
from ..options import ALL_COLUMNS, ReadOptions
from ..schema import Column, ColumnType, FileFormat, Schema
from ..value_parsing import (
    UniqueValues,
    convert_to_timezone,
    group_spellings,
    is_missing_marker,
    parse_sentinel_values,
    remove_invisible_characters,
)
from .dates import infer_date_format
from .fast_path import (
    MAX_MERGED_CATEGORIES,
    has_mostly_words,
    has_spelling_variants,
    parse_plain_text,
    parse_plain_values,
    wrap_decimals,
)
from .format_resolution import FORMAT_OPTION_BY_COLUMN_TYPE, resolve_formats
from .inference import ColumnInference
from .numbers import MAX_DIGITS, infer_number_format

FORMAT_DESCRIPTIONS = {
    ".": "the point marks decimals",
    ",": "the comma marks decimals",
    "day": "day first",
    "month": "month first",
    "year": "year first",
}
MAX_EXAMPLE_LENGTH = 30  # Of a value that a note or an error quotes.
_MAX_SINGLE_THREADED_ROWS = 20_000
_BOOLEAN_SPELLING_LIMIT = 12  # A column with this many unique values is not boolean.
_INTEGER_PRECHECK_COUNT = 100
_EXACT_INTEGER_LIMIT = 2**53  # float64 represents every integer below this exactly.


@dataclass(frozen=True)
class TypedColumn:
    column: Column
    values: pd.Series
    invalid_values: pd.Series


def infer_column_types(
    frame: pd.DataFrame,
    file_format: FileFormat,
    read_options: ReadOptions,
    training_schema: Schema | None = None,
    unused_columns: Collection[str] = (),
    has_parsed_decimals: bool = False,
) -> list[TypedColumn]:
    """Return the schema and the parsed values of each column of `frame`.

    `training_schema` fixes the column types of new rows. An ambiguous column in `unused_columns`
    is read as text, and does not raise `Undecided`. `has_parsed_decimals` means that the CSV
    parser converted the float columns, which had decimal points.
    """
    training_columns = training_schema.columns_by_name if training_schema else {}

    def infer_column(series: pd.Series) -> ColumnInference:
        return _infer_column(
            series, read_options, training_columns.get(series.name), has_parsed_decimals
        )

    # Threads help only where a column is long enough for Arrow to do most of the work.
    thread_count = pa.cpu_count() if len(frame) > _MAX_SINGLE_THREADED_ROWS else 1
    with ThreadPoolExecutor(thread_count) as pool:
        inferences = list(pool.map(infer_column, [frame[name] for name in frame.columns]))
        resolved_columns = resolve_formats(inferences, file_format, read_options, training_schema)
        columns = []
        for inference, column in zip(inferences, resolved_columns, strict=True):
            if column is None and inference.column.name not in unused_columns:
                raise _build_ambiguity_error(inference)
            columns.append(column or Column(inference.column.name, "text"))
        return list(pool.map(_parse_column, inferences, columns))


def _build_ambiguity_error(inference: ColumnInference) -> Undecided:
    column = inference.column
    format_name = "decimal mark" if column.value_type == "number" else "date order"
    return Undecided(
        f"In column {quote_value(column.name)}, {quote_value(inference.example)} has an ambiguous "
        f"{format_name}, which no other value in the file determines.",
        FORMAT_OPTION_BY_COLUMN_TYPE[column.value_type],
        {candidate: FORMAT_DESCRIPTIONS[candidate] for candidate in inference.candidate_formats},
        column.name,
    )


def _get_requested_type(name: str, read_options: ReadOptions) -> ColumnType | None:
    if name in read_options.numeric:
        return "number"
    return "date" if name in read_options.date else None


def _infer_column(
    series: pd.Series,
    read_options: ReadOptions,
    training_column: Column | None,
    has_parsed_decimals: bool,
) -> ColumnInference:
    name = series.name
    merge_case = not {name, ALL_COLUMNS} & set(read_options.keep_case)
    column = training_column or Column(
        name, "text", missing_markers=read_options.gaps, merge_case=merge_case
    )
    column_type = (
        training_column.value_type if training_column else _get_requested_type(name, read_options)
    )
    if has_parsed_decimals and series.dtype == "float64":
        return wrap_decimals(series, column, ".")
    if isinstance(series.dtype, pd.CategoricalDtype | pd.SparseDtype):
        series = pd.Series(np.asarray(series), name=name).infer_objects()
    if dtype_inference := _infer_from_dtype(series, column, column_type):
        return dtype_inference
    if not isinstance(series.dtype, pd.StringDtype):
        series = series.astype(object).map(
            lambda value: value if pd.api.types.is_scalar(value) else str(value)
        )
    else:
        series = series.astype("str")
        has_overrides = (
            column.missing_markers
            or name in read_options.decimal
            or name in read_options.categorical
        )
        if not has_overrides and (inference := parse_plain_values(series, column, column_type)):
            return inference
        if column_type is None and has_mostly_words(series):
            column_type = "text"
            if inference := parse_plain_text(series, column):
                return inference

    unique_values = UniqueValues.from_series(series)
    counts = unique_values.count_occurrences()
    inference = _infer_from_values(unique_values, counts, column, column_type)
    if (
        inference
        and inference.column.value_type != "boolean"
        and name in read_options.categorical
        and not training_column
    ):
        # In a categorical column, invalid values and dates keep their original text.
        is_lossy = len(unique_values.parse(inference.column)[1]) or inference.candidate_formats
        inference = None if is_lossy or inference.column.value_type == "date" else inference
    if inference is None or column_type == "text":
        if not training_column:
            column = _merge_spellings(column, unique_values.text, counts)
        inference = ColumnInference(column)
    return replace(inference, unique_values=unique_values)


def _infer_from_dtype(
    series: pd.Series, column: Column, column_type: ColumnType | None
) -> ColumnInference | None:
    types = pd.api.types
    if types.is_bool_dtype(series) and column_type in (None, "boolean"):
        return ColumnInference(
            replace(column, value_type="boolean"), values=series.astype("boolean")
        )
    if types.is_datetime64_any_dtype(series) and column_type in (None, "date"):
        timestamps = pd.Series(pd.DatetimeIndex(series))
        if column.value_type != "date" and timestamps.dt.tz is not None:
            column = replace(column, timezone=_get_timezone_name(timestamps.dt.tz))
        timestamps = convert_to_timezone(timestamps, column)
        return ColumnInference(replace(column, value_type="date"), values=timestamps)
    if types.is_timedelta64_dtype(series):
        series = series.dt.total_seconds()
    if not types.is_numeric_dtype(series) or types.is_complex_dtype(series):
        return None
    numbers = pd.Series(series.to_numpy(dtype="float64", na_value=np.nan))
    exceeds_precision = types.is_integer_dtype(series) and numbers.abs().max() >= 10**MAX_DIGITS
    if column_type not in (None, "number") or (exceeds_precision and column_type is None):
        return None
    numbers = numbers.where(np.isfinite(numbers) & ~numbers.isin(parse_sentinel_values(column)))
    return ColumnInference(replace(column, value_type="number", decimal=None), values=numbers)


def _get_timezone_name(timezone: dt.tzinfo) -> str:
    if isinstance(timezone, dt.timezone):
        return str(dt.timezone(timezone.utcoffset(None)))
    return getattr(timezone, "key", None) or getattr(timezone, "zone", None) or "UTC"


def _infer_from_values(
    unique_values: UniqueValues, counts: pd.Series, column: Column, column_type: ColumnType | None
) -> ColumnInference | None:
    if column_type in ("text", "boolean"):
        return ColumnInference(column)
    text = remove_invisible_characters(unique_values.text)
    text = text[~is_missing_marker(text, replace(column, value_type="number"))]
    if column_type is None:
        if text.empty:
            return None
        if len(text) < _BOOLEAN_SPELLING_LIMIT and text.str.lower().isin(["true", "false"]).all():
            return ColumnInference(replace(column, value_type="boolean"))
        if not text.str.contains(r"\d").any():
            return None
    counts = counts[text.index]
    if column_type != "date":
        # A workbook's native numbers are valid with either decimal mark, as integers are.
        native_numbers = unique_values.native_numbers
        native_indices = native_numbers.index[native_numbers.abs() < 10**MAX_DIGITS]
        number_text = text.mask(text.index.isin(native_indices), "1")
        is_forced = column_type == "number"
        if inference := infer_number_format(number_text, counts, column, is_forced):
            return inference
    return infer_date_format(text, counts, column, is_forced=column_type == "date")


def _merge_spellings(column: Column, text: pd.Series, counts: pd.Series) -> Column:
    if (
        not column.merge_case
        or len(text) > MAX_MERGED_CATEGORIES
        or not has_spelling_variants(text.tolist())
    ):
        return column
    spelling_counts = Counter[str]()
    for spelling, count in zip(text.tolist(), counts.tolist(), strict=True):
        spelling_counts[spelling] += count
    canonical_spellings = group_spellings(spelling for spelling, _ in spelling_counts.most_common())
    spellings = {
        variant: canonical
        for variant, canonical in canonical_spellings.items()
        if variant != canonical
    }
    return replace(column, spellings=spellings)


def _parse_column(inference: ColumnInference, column: Column) -> TypedColumn:
    if inference.unique_values is None:
        values = inference.values
        invalid_values = pd.Series(dtype="str")
    else:
        values, invalid_values = inference.unique_values.parse(column)
    assert values is not None
    if column.value_type == "number" and values.dtype != "int64":
        numbers = values.to_numpy()
        head = numbers[:_INTEGER_PRECHECK_COUNT]
        if (head == np.round(head)).all() and np.abs(numbers).max() < _EXACT_INTEGER_LIMIT:
            integers = numbers.astype("int64")
            values = pd.Series(integers, copy=False) if (integers == numbers).all() else values
    elif column.value_type == "boolean" and values.notna().all():
        values = values.astype(bool)
    return TypedColumn(column, values, invalid_values)


def validate_parsed_column(typed_column: TypedColumn) -> None:
    """Raise `InputError` if no value of `typed_column` parses as the requested column type."""
    column = typed_column.column
    if len(typed_column.invalid_values) and typed_column.values.isna().all():
        example = quote_value(typed_column.invalid_values.iloc[0], MAX_EXAMPLE_LENGTH)
        raise InputError(
            f"Column {quote_value(column.name)} holds no {column.value_type}s: every value fails to "
            f"parse, such as {example}. Treat it as categorical."
        )
