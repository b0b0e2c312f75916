"""A typed_column table, with the schema and options by which it was read."""

import functools
import hashlib
import itertools
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field, replace

import pandas as pd

from .exceptions import InputError, build_unknown_name_error
from .formatting import format_count, format_names, join_items, quote_value
from .messages import OptionName
from .options import ALL_COLUMNS, ReadOptions
from .readers.decimal_columns import requires_text_parsing
from .readers.grid import Grid
from .schema import Schema
from .type_inference.columns import (
    FORMAT_DESCRIPTIONS,
    MAX_EXAMPLE_LENGTH,
    TypedColumn,
    infer_column_types,
    validate_parsed_column,
)

FEATURE_TYPE_BY_COLUMN_TYPE = {
    "number": "numeric",
    "text": "categorical",
    "boolean": "categorical",
    "date": "date",
}


@dataclass(frozen=True, eq=False)
class Table:
    """A file or DataFrame after type inference. `read_table` returns one.

    Attributes
    ----------
    name : str
        The file name, or "DataFrame".
    frame : pandas.DataFrame
        The typed_column values.
    schema : Schema
        The file's format, and the type and format of each column.
    notes : tuple of str
        What the reader detected, skipped and converted.
    invalid_counts : dict of str to int
        For each column that has any, the number of values that failed to parse and are missing.
    """

    name: str
    frame: pd.DataFrame = field(repr=False)
    schema: Schema = field(repr=False)
    notes: tuple[str, ...] = ()
    invalid_counts: dict[str, int] = field(default_factory=dict)
    read_options: ReadOptions = field(default_factory=ReadOptions, repr=False)
    # The verbatim cells, for parsing a column again as another type.
    grid: Grid | None = field(default=None, repr=False)

    @classmethod
    def from_grid(
        cls, name: str, grid: Grid, read_options: ReadOptions, unused_columns: Collection[str] = ()
    ) -> Table:
        _validate_column_options(read_options, grid.parsed_frame.columns)
        has_parsed_decimals = grid.read_text_cells is not None and not requires_text_parsing(
            read_options
        )
        typed_columns = infer_column_types(
            grid.parsed_frame if has_parsed_decimals else grid.cells,
            grid.file_format,
            read_options,
            unused_columns=unused_columns,
            has_parsed_decimals=has_parsed_decimals,
        )
        for typed_column in typed_columns:
            if typed_column.column.name in (*read_options.numeric, *read_options.date):
                validate_parsed_column(typed_column)
        typed_columns = [
            replace(typed_column, column=replace(typed_column.column, is_percent_formatted=True))
            if typed_column.column.name in grid.percent_columns
            else typed_column
            for typed_column in typed_columns
        ]
        return cls.from_columns(name, grid, typed_columns, read_options)

    @classmethod
    def from_columns(
        cls, name: str, grid: Grid, typed_columns: list[TypedColumn], read_options: ReadOptions
    ) -> Table:
        return cls(
            name,
            pd.DataFrame(
                {typed_column.column.name: typed_column.values for typed_column in typed_columns},
                copy=False,
            ),
            Schema(
                file_format=grid.file_format,
                columns=tuple(typed_column.column for typed_column in typed_columns),
            ),
            (*grid.notes, *_describe_columns(typed_columns)),
            {
                typed_column.column.name: len(typed_column.invalid_values)
                for typed_column in typed_columns
                if len(typed_column.invalid_values)
            },
            read_options,
            grid,
        )

    def with_read_options(self, read_options: ReadOptions) -> Table:
        """Return this table, parsed again with `read_options` merged into its own options."""
        read_options = self.read_options.with_options(**read_options.to_dict())
        if read_options == self.read_options:
            return self
        grid = self.grid or Grid(self.frame, self.schema.file_format)
        table = Table.from_grid(self.name, grid, read_options)
        if self.grid:
            return table
        # Typed values do not show the file's formats, which are needed to read new rows.
        column_pairs = zip(self.schema.columns, table.schema.columns, strict=True)
        columns = tuple(
            replace(old, missing_markers=new.missing_markers)
            if old.value_type == new.value_type
            else new
            for old, new in column_pairs
        )
        return replace(
            table, schema=Schema(file_format=self.schema.file_format, columns=columns), grid=None
        )

    def drop_grid(self) -> Table:
        return replace(self, grid=None)

    @functools.cached_property
    def feature_types(self) -> dict[str, str]:
        """The feature type of each column: numeric, categorical or date."""
        return {
            column.name: "categorical"
            if column.name in self.read_options.categorical
            else FEATURE_TYPE_BY_COLUMN_TYPE[column.value_type]
            for column in self.schema.columns
        }

    @functools.cached_property
    def fingerprint(self) -> str:
        """A hash of the column names and typed_column values, which is independent of the file format."""
        digest = hashlib.sha256("\0".join(self.frame.columns).encode())
        digest.update(pd.util.hash_pandas_object(self.frame, index=False).to_numpy().tobytes())
        return digest.hexdigest()


def require_columns(required_names: Iterable[str | None], columns: Collection[str]) -> None:
    for name in required_names:
        if name is not None and name not in columns:
            raise build_unknown_name_error("column", name, columns)


def _validate_column_options(read_options: ReadOptions, columns: Collection[str]) -> None:
    """Raise `InputError` if `read_options` names an unknown column, or gives a column two types."""
    type_options = ("numeric", "date", "categorical")
    for option in (*type_options, "keep_case", "decimal", "date_order"):
        names = getattr(read_options, option)
        require_columns((name for name in names if name != ALL_COLUMNS), columns)
    for first, second in itertools.combinations(type_options, 2):
        shared_names = set(getattr(read_options, first)) & set(getattr(read_options, second))
        if shared_names:
            raise InputError(
                t"Both {OptionName(first)} and {OptionName(second)} list "
                t"{format_names(sorted(shared_names))}. Give each column one type."
            )


def _describe_columns(typed_columns: list[TypedColumn]) -> list[str]:
    names_by_format: dict[str, list[str]] = {}
    notes = []
    for typed_column in typed_columns:
        column = typed_column.column
        quoted_name = quote_value(column.name)
        date_order_description = FORMAT_DESCRIPTIONS.get(column.date_order or "")
        for applies, description in (
            (column.decimal == ",", "Numbers with a decimal comma"),
            (column.units, f"Numbers in {join_items(column.units)}"),
            (column.date_order, f"Dates with the {date_order_description}"),
            (column.timezone, f"Times in the zone {column.timezone}"),
        ):
            if applies:
                names_by_format.setdefault(description, []).append(column.name)
        if len(typed_column.invalid_values):
            examples = (
                quote_value(value, MAX_EXAMPLE_LENGTH)
                for value in typed_column.invalid_values.unique()
            )
            cell_count = format_count(len(typed_column.invalid_values), "cell")
            notes.append(
                f"In {quoted_name}, {cell_count} held no {column.value_type} and became gaps: "
                f"{join_items(examples, max_items=4)}."
            )
        if column.spellings:
            merges = (
                f"{quote_value(variant)} is {quote_value(canonical)}"
                for variant, canonical in column.spellings.items()
            )
            notes.append(
                f"In {quoted_name}, spellings were merged: {join_items(merges, max_items=4)}."
            )
    format_notes = [
        f"{description}: {format_names(names)}." for description, names in names_by_format.items()
    ]
    return format_notes + notes
