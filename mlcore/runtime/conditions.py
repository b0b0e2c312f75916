"""Conditions on the values of one column. No text is evaluated as code."""

import operator
import re
from collections.abc import Sequence
from typing import Annotated, Any, Literal

import pandas as pd
from pydantic import Field, model_validator

from .exceptions import InputError, build_unknown_name_error
from .formatting import format_names, join_items, quote_value
from .options import Name, Names, Options
from .value_parsing import compute_case_keys, format_cell

COMPARISONS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}


def match_value(query: object, values: list[Any], description: str) -> Any:
    """Return the element of `values` that matches `query`, which may be its text form."""
    query_text = format_cell(query).strip()
    for is_match in (
        lambda text: text == query_text,
        lambda text: bool(set(compute_case_keys(text)) & set(compute_case_keys(query_text))),
        lambda text: (
            pd.to_numeric(text, errors="coerce") == pd.to_numeric(query_text, errors="coerce")
        ),
    ):
        for value in values:
            if is_match(format_cell(value)):
                return value
    raise build_unknown_name_error(description, query, map(format_cell, values))


class Predicate(Options):
    """A comparison such as `<=5`, or a membership test such as `=a|b`."""

    sign: Literal["<", "<=", ">", ">=", "=", "!="]
    values: Annotated[Names, Field(min_length=1)]

    @model_validator(mode="before")
    @classmethod
    def _parse_text(cls, raw_value: Any) -> Any:
        if isinstance(raw_value, list | tuple):
            return {"sign": "=", "values": [format_cell(value) for value in raw_value]}
        if not isinstance(raw_value, str):
            return raw_value
        match = re.fullmatch(r"(.*?)\s*(<=|>=|!=|==?|<|>)\s*(.*)", raw_value.strip(), re.DOTALL)
        column, sign, values = match.groups() if match else ("", "=", raw_value)
        parsed = {"sign": sign.replace("==", "="), "values": values.split("|")}
        if column and "column" in cls.model_fields:
            parsed["column"] = column
        return parsed

    def compute_mask(self, series: pd.Series, categories: Sequence[Any] = ()) -> pd.Series:
        """Return the mask of the values that satisfy the predicate. A missing value never does.

        Each of `self.values` must occur in `series` or in `categories`.
        """
        if self.sign in ("=", "!="):
            valid_values = [*series.dropna().unique().tolist(), *categories]
            description = f"value of {quote_value(series.name)} like"
            match_mask = series.isin(
                [match_value(value, valid_values, description) for value in self.values]
            )
            return match_mask if self.sign == "=" else ~match_mask & series.notna()
        if len(self.values) > 1:
            raise InputError(
                f"The operator '{self.sign}' takes one value, but got {format_names(self.values)}."
            )
        try:
            if pd.api.types.is_datetime64_any_dtype(series):
                bound = pd.to_datetime(self.values[0], format="ISO8601").tz_localize(series.dt.tz)
            else:
                bound = float(self.values[0])
            return COMPARISONS[self.sign](series, bound)
        except ValueError, TypeError:
            raise InputError(
                f"Column {quote_value(series.name)} cannot be compared with "
                f"{quote_value(self.values[0])} by '{self.sign}'. Use a number such as 2.5 for a "
                "numeric column, a date such as 2024-01-31 for a date column, and '=' for a "
                "categorical column."
            ) from None

    def describe(self, column: str) -> str:
        sign = {"<=": "≤", ">=": "≥", "=": "is", "!=": "is not"}.get(self.sign, self.sign)
        return f"{column} {sign} {join_items(self.values, conjunction='or')}"


class Condition(Predicate):
    """A predicate on a named column, such as `age>=18`."""

    column: Name
