"""The entry points that read files and DataFrames, for training and for prediction."""

import os
from collections.abc import Collection
from dataclasses import replace
from typing import Any

import pandas as pd

from .exceptions import InputError, MissingColumnsError
from .options import ReadOptions
from .percentages import rescale_percentages
from .readers.column_names import match_names
from .readers.csv import read_csv_grid
from .readers.grid import Grid
from .readers.sources import Upload, load_file, unpack_file
from .schema import Schema
from .table import Table
from .type_inference.columns import TypedColumn, infer_column_types
from .value_matching import match_training_values

type DataSource = str | os.PathLike[str] | Upload | pd.DataFrame | Table


def read_table(data: DataSource, **options: Any) -> Table:
    """Read a CSV, TSV, Excel or Parquet file, or a DataFrame, and infer its column types.

    Parameters
    ----------
    data : str, path-like, pandas.DataFrame or Table
        The file or table to read. A file may be compressed with gzip or zip.
    **options
        Fields of `ReadOptions` that override the format detection, such as `delimiter`,
        `header` or `date_order`.

    Returns
    -------
    Table
        `.frame` holds the typed values, `.notes` describes how the file was read, and `.schema`
        holds the detected formats.

    Raises
    ------
    Undecided
        If the format is ambiguous and no option resolves it.
    InputError
        If `data` cannot be read, or an option is invalid.
    """
    return load_table(data, ReadOptions.from_dict(options))


def load_table(
    data: DataSource, options: ReadOptions, unused_columns: Collection[str] = ()
) -> Table:
    """Read `data` and infer its column types. An ambiguous column in `unused_columns` is read as text."""
    if isinstance(data, Table):
        return data.with_read_options(options)
    return Table.from_grid(*_read_grid(data, options), options, unused_columns)


def read_new_rows(data: DataSource, schema: Schema, options: ReadOptions) -> Table:
    """Return the columns of `schema`, typed as in training. `.grid` keeps every original cell."""
    if isinstance(data, Table):
        name = data.name
        grid = data.grid or Grid(data.frame, data.schema.file_format)
        options = data.read_options.with_options(**options.to_dict())
    elif schema.file_format.header == 0 and options.header is None:
        name, grid = _read_grid(data, options.with_options(header=0), schema)
    else:
        name, grid = _read_grid(data, options, schema)
    source_names, columns = _parse_schema_columns(grid, schema, options)
    notes: list[str] = []
    aligned_columns = []
    for column, training_column, source_name in zip(
        columns, schema.columns, source_names, strict=True
    ):
        column = match_training_values(column)
        column, note = rescale_percentages(column, training_column, grid, source_name)
        notes += filter(None, [note])
        # Spellings that were merged in training need no note.
        aligned_columns.append(replace(column, column=replace(column.column, spellings={})))
    table = Table.from_columns(name, grid, aligned_columns, options)
    return replace(table, notes=(*table.notes, *notes))


def read_rows_verbatim(data: DataSource, schema: Schema, options: ReadOptions) -> pd.DataFrame:
    """Return the columns of `schema`, without the adjustments that `read_new_rows` makes.

    This suits the training file, and values that are on the training scale already.
    """
    grid = _read_grid(data, options)[1]
    columns = _parse_schema_columns(grid, schema, options)[1]
    return pd.DataFrame({column.column.name: column.values for column in columns})


def _parse_schema_columns(
    grid: Grid, schema: Schema, options: ReadOptions
) -> tuple[list[str], list[TypedColumn]]:
    """Return, for each column of `schema`, its name in `grid` and its typed values."""
    names = schema.column_names
    matches = match_names(names, list(grid.cells.columns))
    if missing_names := [name for name in names if name not in matches]:
        raise MissingColumnsError(missing_names)
    source_names = [matches[name] for name in names]
    frame = grid.cells[source_names].set_axis(names, axis=1)
    return source_names, infer_column_types(
        frame, grid.file_format, options, training_schema=schema
    )


def _read_grid(
    data: DataSource, options: ReadOptions, schema: Schema | None = None
) -> tuple[str, Grid]:
    if isinstance(data, pd.DataFrame):
        return "DataFrame", Grid.from_frame(data)
    if not isinstance(data, Upload | str | os.PathLike):
        raise InputError(f"data must be a path, a DataFrame or a Table, got {type(data).__name__}.")
    upload = data if isinstance(data, Upload) else load_file(data)
    container, content = unpack_file(upload, options.sheet)
    if container == "parquet":
        from .readers.parquet import read_parquet_grid

        return upload.name, read_parquet_grid(bytes(content))
    if container == "workbook":
        from .readers.excel import read_excel_grid

        return upload.name, read_excel_grid(bytes(content), options, schema)
    return upload.name, read_csv_grid(content, options, schema)
