"""Resolve ambiguous decimal marks and date orders with evidence from outside the column."""

from collections.abc import Mapping
from dataclasses import replace

from ..options import ALL_COLUMNS, ReadOptions
from ..schema import Column, FileFormat, Schema
from .inference import ColumnInference

FORMAT_OPTION_BY_COLUMN_TYPE = {"number": "decimal", "date": "date_order"}


def resolve_formats(
    inferences: list[ColumnInference],
    file_format: FileFormat,
    read_options: ReadOptions,
    training_schema: Schema | None,
) -> list[Column | None]:
    """Return the columns of `inferences`, each with its format, or None if that stays ambiguous."""
    shared_formats = _find_shared_formats(inferences)
    training_formats = (
        _find_training_formats(inferences, file_format, training_schema) if training_schema else {}
    )
    # If the delimiter is a comma, the decimal mark is not.
    allows_fallback = file_format.delimiter == "," or file_format.container == "frame"

    def resolve_column(inference: ColumnInference) -> Column | None:
        column = inference.column
        if column.value_type not in FORMAT_OPTION_BY_COLUMN_TYPE:
            return column
        option = FORMAT_OPTION_BY_COLUMN_TYPE[column.value_type]
        requested_formats: Mapping[str, str] = getattr(read_options, option)
        default_formats = [  # In order of precedence.
            requested_formats.get(ALL_COLUMNS),
            training_formats.get(column.name),
            shared_formats.get(column.value_type),
            inference.fallback_format if allows_fallback else None,
        ]
        candidates = inference.candidate_formats
        valid_defaults = (
            default
            for default in filter(None, default_formats)
            if not candidates or default in candidates
        )
        selected_format = (
            requested_formats.get(column.name) or _get_format(column) or next(valid_defaults, None)
        )
        if candidates and selected_format is None:
            return None
        if column.value_type == "number":
            return replace(column, decimal=selected_format)
        if candidates or column.name in requested_formats:
            return replace(column, date_order=selected_format)
        return column

    return [resolve_column(inference) for inference in inferences]


def _get_format(column: Column) -> str | None:
    return column.decimal if column.value_type == "number" else column.date_order


def _list_unambiguous_columns(inferences: list[ColumnInference]) -> list[Column]:
    """Return the numeric and date columns whose own values determine their format."""
    return [
        inference.column
        for inference in inferences
        if inference.column.value_type in FORMAT_OPTION_BY_COLUMN_TYPE
        and not inference.candidate_formats
        and _get_format(inference.column)
    ]


def _find_shared_formats(inferences: list[ColumnInference]) -> dict[str, str | None]:
    """Return the format of each column type whose unambiguous columns all agree."""
    formats_by_type: dict[str, set[str | None]] = {}
    for column in _list_unambiguous_columns(inferences):
        formats_by_type.setdefault(column.value_type, set()).add(_get_format(column))
    return {
        column_type: formats.pop()
        for column_type, formats in formats_by_type.items()
        if len(formats) == 1
    }


def _find_training_formats(
    inferences: list[ColumnInference], file_format: FileFormat, training_schema: Schema
) -> dict[str, str | None]:
    """Return each column's training format, unless this file formats that column type differently."""
    formats = {column.name: _get_format(column) for column in training_schema.columns}
    changed_types = {
        column.value_type
        for column in _list_unambiguous_columns(inferences)
        if formats[column.name] != _get_format(column)
    }
    if file_format.delimiter not in (None, training_schema.file_format.delimiter):
        changed_types.add("number")
    return {
        inference.column.name: formats[inference.column.name]
        for inference in inferences
        if inference.column.value_type not in changed_types
    }
