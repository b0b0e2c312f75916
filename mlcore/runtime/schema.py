"""The schema of a parsed file, by which later files are parsed the same way."""

from collections.abc import Container
from dataclasses import dataclass, field, replace
from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field, with_config

ColumnType = Literal["number", "text", "boolean", "date"]


# An alias is the stored key.
_ALIAS_CONFIG = ConfigDict(validate_by_name=True, serialize_by_alias=True)


@with_config(_ALIAS_CONFIG)
@dataclass(frozen=True)
class Column:
    """The type and format of one column. `None` means that the file had no evidence of it."""

    name: str
    value_type: Annotated[ColumnType, Field(alias="kind")]
    decimal: str | None = None
    units: tuple[str, ...] = ()
    date_order: str | None = None
    months: dict[str, int] = field(default_factory=dict)
    timezone: str | None = None
    missing_markers: Annotated[tuple[str, ...], Field(alias="gaps")] = ()  # Given by the user.
    merge_case: bool = True
    categories: tuple[str, ...] = ()
    spellings: dict[str, str] = field(default_factory=dict)
    is_percent_formatted: bool = False  # In a workbook, which stores 22% as 0.22.
    is_binary: bool = False  # A numeric column whose training values are all 0 or 1.
    # The smallest, median and largest nonzero absolute training values, coarsely rounded.
    magnitudes: tuple[float, ...] = ()

    def select_spellings(self, categories: Container[str]) -> dict[str, str]:
        """Return the spellings that map to one of `categories`."""
        return {text: name for text, name in self.spellings.items() if name in categories}


class FileFormat(BaseModel):
    """The container, dialect and position of the table in its file."""

    model_config = ConfigDict(frozen=True) | _ALIAS_CONFIG

    container: str = "frame"  # One of frame, text, workbook and parquet.
    sheet: str | None = None
    encoding: str | None = None
    delimiter: str | None = None
    quote: str | None = None
    # A space follows each delimiter.
    skip_initial_space: bool = Field(
        default=False, validation_alias="spaced", serialization_alias="spaced"
    )
    header: int | None = None  # The 1-based header row, or 0 for no header.
    footer: int = 0  # The number of footer rows.
    width: int = 0  # The number of columns.


class Schema(BaseModel):
    """The format of a file, and the type and format of each of its columns."""

    model_config = ConfigDict(frozen=True) | _ALIAS_CONFIG

    file_format: FileFormat = Field(
        default=FileFormat(), validation_alias="form", serialization_alias="form"
    )
    columns: tuple[Column, ...]

    @property
    def column_names(self) -> list[str]:
        return [column.name for column in self.columns]

    @property
    def columns_by_name(self) -> dict[str, Column]:
        return {column.name: column for column in self.columns}

    def select_columns(self, categories: dict[str, tuple[str, ...]]) -> Schema:
        """Return a schema of the columns in `categories`, each restricted to its listed values."""
        columns_by_name = self.columns_by_name
        columns = []
        for name, column_categories in categories.items():
            spellings = columns_by_name[name].select_spellings(set(column_categories))
            columns.append(
                replace(columns_by_name[name], categories=column_categories, spellings=spellings)
            )
        return Schema(file_format=self.file_format, columns=tuple(columns))
