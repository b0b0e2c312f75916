"""Serialize tables for spreadsheets, so that no cell is evaluated as a formula."""

import io
from typing import Any, Literal

import pandas as pd

from .exceptions import InputError

MAX_EXCEL_ROWS = 1_048_575
_EXCEL_COLUMN_WIDTH = 16  # In characters.
SHEET_NAME = "Predictions"
_FORMULA_PATTERN = r"\s*[-+=@]|[\t\r]"
_NUMBER_PATTERN = r"(?:[-+]?[$€£₺%]? ?\d[\d.,' ]*(?:[eE][-+]?\d+)? ?(?:[$€£₺%]|TL)?|[-+]?\.\d+|-+)"

type OutputFormat = Literal["csv", "xlsx"]


def serialize_table(table: pd.DataFrame, file_format: OutputFormat) -> bytes:
    return serialize_excel(table) if file_format == "xlsx" else serialize_csv(table)


def serialize_csv(table: pd.DataFrame) -> bytes:
    text = escape_formulas(table).to_csv(index=False)
    # Without a byte order mark, Excel decodes the file in the system's legacy encoding.
    return text.encode("ascii" if text.isascii() else "utf-8-sig")


def serialize_excel(table: pd.DataFrame) -> bytes:
    """Return `table` as an .xlsx file. Text is stored as strings, so it needs no escaping."""
    if len(table) > MAX_EXCEL_ROWS:
        raise InputError(
            f"The table has {len(table):,} rows, and an Excel sheet holds {MAX_EXCEL_ROWS:,} rows at "
            "most. Write a CSV file instead."
        )
    timezone_columns = table.select_dtypes("datetimetz").columns
    table = table.astype(dict.fromkeys(timezone_columns, "str"))  # Excel has no time zones.
    buffer = io.BytesIO()
    # Without `in_memory`, the rows pass through the temporary directory.
    options = {"strings_to_formulas": False, "strings_to_urls": False, "in_memory": True}
    with pd.ExcelWriter(buffer, engine="xlsxwriter", engine_kwargs={"options": options}) as writer:
        sheet = writer.book.add_worksheet(SHEET_NAME)
        sheet.freeze_panes(1, 0)
        sheet.set_column(0, table.shape[1] - 1, _EXCEL_COLUMN_WIDTH)
        sheet.add_write_handler(str, _write_string)
        table.to_excel(writer, sheet_name=SHEET_NAME, index=False)
    return buffer.getvalue()


def _write_string(sheet: Any, row: int, column: int, text: str, *cell_format: Any) -> Any:
    """Write `text` without interpreting it. None leaves an empty string to the default handler."""
    return sheet.write_string(row, column, text, *cell_format) if text else None


def escape_formulas(frame: pd.DataFrame) -> pd.DataFrame:
    """Prefix an apostrophe to text that a spreadsheet would evaluate. Numbers are unchanged."""
    columns = [_escape_column(values) for _, values in frame.items()]
    names = _escape_column(pd.Series(frame.columns, dtype="str"))
    return pd.concat(columns or [frame], axis=1).set_axis(names, axis=1)


def _escape_column(values: pd.Series) -> pd.Series:
    if values.dtype.kind in "biufcmM":  # Booleans, numbers, durations and dates.
        return values
    text = values.astype("str")
    is_formula = text.str.match(_FORMULA_PATTERN) & ~text.str.fullmatch(_NUMBER_PATTERN)
    if not is_formula.any():
        return values
    return values.astype(object).mask(is_formula, "'" + text).infer_objects()
