"""Read the cells of an Excel workbook."""

import datetime as dt
import io
import itertools
import re
import warnings
import zipfile
from collections import Counter
from dataclasses import replace
from functools import partial

import pandas as pd
from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, SheetVisibleEnum

from ..exceptions import InputError, build_unknown_name_error
from ..formatting import format_names, quote_value
from ..messages import OptionName
from ..options import ReadOptions
from ..schema import FileFormat, Schema
from ..value_parsing import format_cell
from .footer_detection import trim_rows
from .grid import Grid
from .header_detection import HEAD_ROWS, detect_layout
from .size_limits import validate_shape

# A sheet is loaded as a dense array of objects, however few of its cells have a value.
MAX_SHEET_CELLS = 100_000_000
PERCENT_STYLE = re.compile(rb'numFmtId="(?:9|10)"|%')  # 9 and 10 are the built-in formats.
_DIMENSION_PATTERN = re.compile(rb'<dimension ref="\w+:([A-Z]+)(\d+)"')
_DIMENSION_SEARCH_BYTES = 4096  # The <dimension> element is near the start of a sheet's XML.


def read_excel_grid(content: bytes, read_options: ReadOptions, schema: Schema | None) -> Grid:
    """Return the cells of one sheet. `schema` is the training schema, if these are new rows."""
    expected_names = schema.column_names if schema else []
    try:
        workbook = CalamineWorkbook.from_filelike(io.BytesIO(content))
        _validate_sheet_dimensions(content)
        sheet = _load_sheet(workbook, read_options.sheet)
        validate_shape(sheet.height - HEAD_ROWS, sheet.width)
        first_row, first_column = sheet.start or (0, 0)
        rows = [[""] * sheet.width] * first_row + sheet.to_python()
    except CalamineError as error:
        raise InputError(
            f"The workbook cannot be opened ({error}). It may be corrupt or encrypted. Save it "
            "again, without a password."
        ) from None
    head = [[_format_header_cell(cell) for cell in row] for row in rows[:HEAD_ROWS]]
    layout = detect_layout(head, read_options.header, expected_names)
    frame = pd.DataFrame(rows, dtype=object, index=range(1, len(rows) + 1))
    frame = frame.iloc[layout.data_start_index :]
    frame, footer_row_count, trim_notes = trim_rows(
        frame.mask(frame == ""), layout.names, read_options.footer, expected_names
    )
    other_names = [name for name in workbook.sheet_names if name != sheet.name]
    format_note = f"Read sheet {quote_value(sheet.name)}"
    format_note += f"; the workbook also has {format_names(other_names)}." if other_names else "."
    file_format = FileFormat(container="workbook", sheet=sheet.name, footer=footer_row_count)
    notes = [format_note, *layout.notes, *trim_notes]
    grid = Grid.from_rows(frame.infer_objects(), layout, file_format, notes, workbook.sheet_names)
    find_indices = partial(
        _find_percent_indices, content, sheet.name, layout.data_start_index, first_column
    )
    return replace(grid, find_percent_indices=find_indices)


def _load_sheet(workbook: CalamineWorkbook, sheet_name: str | None) -> CalamineSheet:
    """Return the sheet `sheet_name`, or by default the first visible sheet that has cells."""
    if sheet_name is not None and sheet_name not in workbook.sheet_names:
        raise build_unknown_name_error("sheet", sheet_name, workbook.sheet_names)
    visible_names = [
        metadata.name
        for metadata in workbook.sheets_metadata
        if metadata.visible == SheetVisibleEnum.Visible
    ]
    candidate_names = [sheet_name] if sheet_name else visible_names or workbook.sheet_names
    for name in candidate_names:
        sheet = workbook.get_sheet_by_name(name, load_merged_cells=False)
        if sheet.height:
            return sheet
    raise InputError(
        t"Found no cells in sheet {format_names(candidate_names, conjunction='or')}. Set "
        t"{OptionName('sheet')} to a sheet that contains a table."
    )


def _find_percent_indices(
    content: bytes, sheet_name: str, first_row: int, first_column: int
) -> set[int]:
    """Return the indices of the columns whose first numbers are mostly formatted as percentages.

    Calamine does not expose number formats. openpyxl does, for .xlsx files only.
    """
    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            if not PERCENT_STYLE.search(archive.read("xl/styles.xml")):
                return set()
        import openpyxl

        with warnings.catch_warnings(action="ignore"):
            workbook = openpyxl.load_workbook(io.BytesIO(content), read_only=True, data_only=True)
            rows = workbook[sheet_name].iter_rows(
                first_row + 1, first_row + HEAD_ROWS, first_column + 1
            )
            votes = Counter[int]()
            for index, cell in itertools.chain.from_iterable(map(enumerate, rows)):
                if isinstance(cell.value, int | float):
                    # A quoted or escaped sign is a literal, which does not scale the value.
                    format_codes = re.sub(r'"[^"]*"|\\.', "", cell.number_format)
                    votes[index] += 1 if "%" in format_codes else -1
    except OSError, LookupError, ValueError, TypeError, zipfile.BadZipFile:
        return set()
    return {index for index, vote in votes.items() if vote > 0}


def _format_header_cell(cell: object) -> str:
    return cell.isoformat() if isinstance(cell, dt.date) else format_cell(cell)


def _validate_sheet_dimensions(content: bytes) -> None:
    if not zipfile.is_zipfile(io.BytesIO(content)):
        return
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        for member_name in archive.namelist():
            with archive.open(member_name) as stream:
                dimension = _DIMENSION_PATTERN.search(stream.read(_DIMENSION_SEARCH_BYTES))
            if dimension is None:
                continue
            column_letters, row_count = dimension.groups()
            cell_count = _parse_column_number(column_letters) * int(row_count)
            if cell_count > MAX_SHEET_CELLS:
                raise InputError(
                    f"A sheet spans {cell_count:,} cells, more than {MAX_SHEET_CELLS:,}, which is "
                    "the limit for workbooks. Clear the cells far from the table, or save it as CSV."
                )


def _parse_column_number(letters: bytes) -> int:
    """Return the 1-based number of the column `letters`, such as 27 for AA."""
    digits = (letter - ord("A") + 1 for letter in reversed(letters))
    return sum(digit * 26**exponent for exponent, digit in enumerate(digits))
