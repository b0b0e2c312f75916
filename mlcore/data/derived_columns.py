"""Columns derived from other columns. No user input is evaluated as code."""

import re
from collections.abc import Callable
from typing import Any, Literal, Self

import numpy as np
import pandas as pd
from pydantic import model_validator

from mlcore.runtime.exceptions import InputError
from mlcore.runtime.formatting import format_count, format_names
from mlcore.runtime.messages import OptionName
from mlcore.runtime.options import Names, Options
from mlcore.runtime.table import Table, require_columns

FunctionStep = tuple[Callable[..., Any], dict[str, Any]]

DERIVED_NAME_TEMPLATES = {
    "ratio": "{} / {}",
    "difference": "{} − {}",
    "product": "{} × {}",
    "log": "log({})",
    "days": "days from {} to {}",
}


class DerivedColumn(Options):
    """A column computed from others, such as `ratio:debt,income`."""

    operation: Literal["ratio", "difference", "product", "log", "days"]
    columns: Names

    @model_validator(mode="before")
    @classmethod
    def _parse_text(cls, value: Any) -> Any:
        if isinstance(value, str):
            operation, _, columns = value.partition(":")
            return {
                "operation": operation.strip(),
                "columns": re.split(r"\s*,\s*", columns.strip()),
            }
        return value

    @model_validator(mode="after")
    def _validate_column_count(self) -> Self:
        expected_count = DERIVED_NAME_TEMPLATES[self.operation].count("{}")
        if len(set(self.columns)) != expected_count or len(self.columns) != expected_count:
            raise InputError(
                f"'{self.operation}' takes {format_count(expected_count, 'different column')}."
            )
        return self

    @property
    def name(self) -> str:
        return DERIVED_NAME_TEMPLATES[self.operation].format(*self.columns)

    def validate_sources(self, table: Table) -> None:
        require_columns(self.columns, table.feature_types)
        column_type = "date" if self.operation == "days" else "numeric"
        if invalid_columns := [
            name for name in self.columns if table.feature_types[name] != column_type
        ]:
            raise InputError(
                t"The derived column '{self.name}' requires {column_type} source columns, but got "
                t"{format_names(invalid_columns)}. Change it in {OptionName('derive')}."
            )
        if self.name in table.feature_types:
            raise InputError(
                t"The table already has a column '{self.name}'. Rename that column, or remove the "
                t"derived column from {OptionName('derive')}."
            )

    def build_steps(self) -> list[FunctionStep]:
        """Return the library calls that compute the column, for a plain scikit-learn pipeline."""
        last_column = self.columns[-1]
        to_float: FunctionStep = (pd.DataFrame.astype, {"dtype": "float64"})
        zero_to_nan: FunctionStep = (
            pd.DataFrame.replace,
            {"to_replace": {last_column: 0.0}, "value": np.nan},
        )
        row_wise: dict[str, Any] = {"axis": 1, "keepdims": True}
        steps_by_operation: dict[str, list[FunctionStep]] = {
            "ratio": [to_float, zero_to_nan, (np.asarray, {}), (np.divide.reduce, row_wise)],
            "difference": [to_float, (np.asarray, {}), (np.subtract.reduce, row_wise)],
            "product": [to_float, (np.asarray, {}), (np.multiply.reduce, row_wise)],
            "log": [
                to_float,
                (pd.DataFrame.clip, {"lower": 0.0}),
                zero_to_nan,
                (np.asarray, {}),
                (np.log, {}),
            ],
            "days": [
                (pd.DataFrame.apply, {"func": pd.to_datetime, "format": "ISO8601", "utc": True}),
                (pd.DataFrame.diff, {"axis": 1}),
                (pd.DataFrame.filter, {"items": [last_column]}),
                (pd.DataFrame.astype, {"dtype": "timedelta64[us]"}),
                (pd.DataFrame.div, {"other": np.timedelta64(1, "D")}),
                (np.asarray, {}),
            ],
        }
        return steps_by_operation[self.operation]

    def compute_values(self, frame: pd.DataFrame) -> pd.Series:
        result = frame[list(self.columns)]
        for function, arguments in self.build_steps():
            result = function(result, **arguments)
        return pd.Series(result[:, 0], index=frame.index, name=self.name)
