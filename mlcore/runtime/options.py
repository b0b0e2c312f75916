"""The options that control how a file is read."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from .exceptions import InputError, build_unknown_name_error
from .formatting import quote_value
from .messages import Message, OptionName

ALL_COLUMNS = "*"
CAUTIONS_HELP = "Mark the rows that are unlike the training rows."
EXCLUDE_POSITIVE_HELP = "Ranking: leave out the rows whose target is the positive class already."
DateOrder = Literal["day", "month", "year"]


def as_list(value: Any) -> list[Any]:
    if value is None:
        return []
    is_single_value = isinstance(value, str | Mapping | BaseModel) or not hasattr(value, "__iter__")
    return [value] if is_single_value else list(value)


def _parse_per_column_option(value: Any) -> Any:
    """Accept `VALUE` for every column and `COLUMN=VALUE` for one."""
    if isinstance(value, Mapping):
        return value
    pairs = (str(text).rpartition("=") for text in as_list(value))
    return {column or ALL_COLUMNS: setting for column, _, setting in pairs}


Name = Annotated[str, BeforeValidator(str)]
Names = Annotated[tuple[Name, ...], BeforeValidator(as_list)]


class Options(BaseModel):
    """Immutable options whose validation errors are raised as `InputError`."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    @classmethod
    def from_dict(cls, options: Mapping[str, Any]) -> Self:
        try:
            return cls.model_validate(
                {name: value for name, value in options.items() if value is not None}
            )
        except ValidationError as error:
            first_error = error.errors()[0]
            option = first_error["loc"][0] if first_error["loc"] else None
            if first_error["type"] == "extra_forbidden" and len(first_error["loc"]) == 1:
                raise build_unknown_name_error("option", option, cls.model_fields) from None
            if option is None:  # A model validator failed. Its message may hold option names.
                cause = first_error.get("ctx", {}).get("error", first_error["msg"])
                raise InputError(Message(cause)) from None
            reason = first_error["msg"].removeprefix("Value error, ").rstrip(".")
            quoted_input = quote_value(first_error["input"])
            raise InputError(
                t"Option {OptionName(str(option))} cannot be {quoted_input}. {reason}."
            ) from None

    def with_options(self, **changes: Any) -> Self:
        return self.from_dict({**dict(self), **changes})

    def to_dict(self) -> dict[str, Any]:
        """Return the options that differ from their defaults, as JSON-compatible values."""
        return self.model_dump(mode="json", exclude_defaults=True)


class ReadOptions(Options):
    """Overrides for the reader's format detection."""

    sheet: Name | None = Field(default=None, description="Sheet of a workbook, or file in a zip.")
    encoding: str | None = Field(
        default=None, description="Text encoding, such as utf-8 or cp1254."
    )
    delimiter: Annotated[
        Annotated[str, Field(pattern=r"^[\t -~]$")] | None,
        BeforeValidator(lambda value: "\t" if value in ("tab", "\\t") else value),
    ] = Field(default=None, description="Character between cells, or 'tab'.")
    quote: Literal['"', "'", "none"] | None = Field(
        default=None, description="Character around cells."
    )
    header: int | None = Field(
        default=None, ge=0, description="Row that holds the column names, from 1; 0 for no header."
    )
    footer: int | None = Field(
        default=None, ge=0, description="Number of filled rows at the end that are not data."
    )
    ragged: Literal["pad", "skip"] | None = Field(
        default=None, description="Rows of the wrong length: pad short ones, or skip them all."
    )
    decimal: Annotated[dict[Name, Literal[".", ","]], BeforeValidator(_parse_per_column_option)] = (
        Field(
            default={},
            description="Decimal mark: '.' or ',' where the file leaves it open, or COLUMN=MARK.",
        )
    )
    date_order: Annotated[dict[Name, DateOrder], BeforeValidator(_parse_per_column_option)] = Field(
        default={}, description="What comes first in dates: day, month or year, or COLUMN=ORDER."
    )
    gaps: Names = Field(
        default=(),
        title="Values that also mean 'missing'",
        description="Further values that mean 'missing', such as -999.",
    )
    keep_case: Names = Field(
        default=(), description="Columns whose spellings are not merged; '*' for every column."
    )
    numeric: Names = Field(
        default=(), title="Read as numbers", description="Columns to treat as numbers."
    )
    categorical: Names = Field(
        default=(), title="Read as categories", description="Columns to treat as categories."
    )
    date: Names = Field(default=(), title="Read as dates", description="Columns to treat as dates.")

    def get_read_options(self) -> ReadOptions:
        """Return only the `ReadOptions` fields, also if `self` is a `Plan`."""
        return ReadOptions.from_dict(
            {name: getattr(self, name) for name in ReadOptions.model_fields}
        )
