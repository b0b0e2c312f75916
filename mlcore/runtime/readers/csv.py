"""Parse a delimited text file into untyped cells."""

import csv
import io
import itertools
import re
from collections import Counter
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial

import pandas as pd
import pyarrow as pa
import pyarrow.csv

from ..exceptions import InputError
from ..formatting import quote_value
from ..messages import OptionName
from ..options import ReadOptions
from ..schema import FileFormat, Schema
from ..type_inference.fast_path import can_match_names
from . import size_limits
from .byte_scan import ByteScan
from .decimal_columns import copy_buffer, find_decimal_columns, requires_text_parsing
from .dialect import DELIMITER_NAMES, Dialect, detect_dialect, iterate_lines
from .encoding import CHUNK_BYTES, convert_to_utf8
from .footer_detection import count_footer_rows, trim_rows
from .grid import Grid
from .header_detection import HEAD_ROWS, Layout, detect_layout
from .ragged_rows import resolve_ragged_rows
from .sources import Content

HEAD_BYTES = 1 << 21
# A quoted cell has absorbed rows if this fraction of its lines has a row's delimiter count.
_MIN_ROW_LIKE_LINE_RATE = 0.8
_SEPARATOR_DIRECTIVE = re.compile(rb'"?sep=([ -~\t])"?[,;\t]*(?:\r\n|\r|\n)')  # Excel's first line.


def read_csv_grid(content: Content, read_options: ReadOptions, schema: Schema | None) -> Grid:
    """Return the cells of a text file. `schema` is the training schema, if these are new rows."""
    expected_names = schema.column_names if schema else []
    data, encoding, byte_scan = _decode_content(content, read_options.encoding, schema)
    delimiter = read_options.delimiter
    if separator_directive := _SEPARATOR_DIRECTIVE.match(data):
        delimiter = delimiter or separator_directive[1].decode()
        data = data[separator_directive.end() :]
        byte_scan = ByteScan.from_content(data)
    head_text = str(memoryview(data)[:HEAD_BYTES], "utf-8", "ignore")
    dialect = detect_dialect(head_text, delimiter, read_options.quote)
    try:
        head = list(itertools.islice(dialect.parse_rows(iterate_lines(head_text)), HEAD_ROWS))
        size_limits.validate_shape(0, max(map(len, head), default=0) - 1)
        layout = detect_layout(head, read_options.header, expected_names)
        width = _compute_row_width(head, layout)
        _validate_row_count(data, byte_scan, dialect, layout, width)
        decimal_result = None
        # New rows are written back verbatim, and quote validation needs the text.
        if not (
            expected_names or requires_text_parsing(read_options) or _is_quoted(byte_scan, dialect)
        ):
            decimal_indices = find_decimal_columns(len(data), head, layout, width)
            decimal_result = _parse_with_decimals(
                data, byte_scan, dialect, layout, width, decimal_indices, read_options.footer
            )
        if decimal_result is None:
            frame, ragged_rows = _split_cells(
                data, byte_scan, dialect, layout.data_start_index, width
            )
    except (csv.Error, pa.ArrowInvalid) as error:
        raise InputError(
            t"Cannot parse the file as CSV: {error}. Check it for an unclosed quote, or set "
            t"{OptionName('quote')}."
        ) from None
    if decimal_result is None:
        frame, footer_row_count, trim_notes = _trim_if_needed(
            frame, layout.names[:width], read_options.footer, expected_names
        )
        frame, ragged_notes = resolve_ragged_rows(frame, ragged_rows, read_options.ragged)
        row_notes = [*trim_notes, *ragged_notes]
        read_text_cells = None
    else:
        frame, read_text_cells = decimal_result
        footer_row_count = 0
        row_notes = []
    file_format = FileFormat(
        container="text",
        encoding=encoding,
        delimiter=dialect.delimiter if width > 1 else None,
        quote=dialect.quote,
        skip_initial_space=dialect.skip_initial_space,
        footer=footer_row_count,
    )
    notes = [_describe_format(file_format), *layout.notes, *row_notes]
    grid = Grid.from_rows(frame, layout, file_format, notes)
    return replace(grid, read_text_cells=read_text_cells)


def _decode_content(
    content: Content, encoding: str | None, schema: Schema | None
) -> tuple[Content, str, ByteScan]:
    """Return `content` as UTF-8 without NUL bytes, its original encoding, and its scan."""
    byte_scan = ByteScan.from_content(content)
    data, encoding = convert_to_utf8(content, encoding, byte_scan.ascii_prefix_length, schema)
    if data is not content:
        byte_scan = ByteScan.from_content(data)
    if byte_scan.has_nul:
        data = bytes(data).replace(b"\0", b"")  # Fixed-width exports pad their cells with NUL.
    return data, encoding, byte_scan


def _describe_format(file_format: FileFormat) -> str:
    if (delimiter := file_format.delimiter) is None:
        return f"Read as {file_format.encoding} text in one column."
    delimiter_name = DELIMITER_NAMES.get(delimiter, quote_value(delimiter))
    return f"Read as {file_format.encoding} text with {delimiter_name} between the cells."


def _compute_row_width(head: list[list[str]], layout: Layout) -> int:
    """Return the cell count of a regular row.

    This is the header's cell count, or more if most rows end with a delimiter.
    """
    data_rows = [row for row in head[layout.data_start_index :] if any(row)]
    modal_width = Counter(map(len, data_rows)).most_common(1)[0][0] if data_rows else 0
    if layout.header_index is None:
        return modal_width
    header_width = len(head[layout.header_index])
    while header_width > max(modal_width, 1) and not layout.names[header_width - 1]:
        header_width -= 1
    if any(
        cell.strip() for row in data_rows if len(row) == modal_width for cell in row[header_width:]
    ):
        return header_width
    return max(header_width, modal_width)


def _validate_row_count(
    data: Content, byte_scan: ByteScan, dialect: Dialect, layout: Layout, width: int
) -> None:
    """Raise `InputError` if `data` exceeds the row limit, before any row is loaded."""
    if len(data) < min(size_limits.MAX_ROWS, size_limits.MAX_CELLS // max(width, 1)):
        return
    has_line_feed = data.find(b"\n", 0, HEAD_BYTES) >= 0
    line_scan = byte_scan if has_line_feed else ByteScan.from_content(data, line_end="\r")
    line_count = line_scan.line_end_count
    max_non_data_rows = layout.data_start_index + HEAD_ROWS  # Titles and footers are not data rows.
    if line_count - max_non_data_rows > size_limits.MAX_ROWS and _is_quoted(byte_scan, dialect):
        # A line break inside quotes does not start a row.
        text_stream = io.TextIOWrapper(io.BytesIO(data), encoding="utf-8", newline="")
        max_line_count = size_limits.MAX_ROWS + max_non_data_rows + 1
        line_count = sum(
            1 for _ in itertools.islice(dialect.parse_rows(text_stream), max_line_count)
        )
    size_limits.validate_shape(line_count - max_non_data_rows, width - 1)


def _is_quoted(byte_scan: ByteScan, dialect: Dialect) -> bool:
    return dialect.quote is not None and dialect.quote in byte_scan.quote_characters


def _trim_if_needed(
    frame: pd.DataFrame, names: Sequence[str], footer: int | None, input_names: Sequence[str] = ()
) -> tuple[pd.DataFrame, int, list[str]]:
    """Call `trim_rows` only if it may remove a row: it strips a whole column on one thread."""
    may_drop_rows = can_match_names(frame.iloc[:, 0], names[:1])
    if may_drop_rows or (count_footer_rows(frame) if footer is None else footer):
        return trim_rows(frame, names, footer, input_names)
    return frame, 0, []


def _parse_with_arrow(
    data: Content,
    dialect: Dialect,
    is_quoted: bool,
    arrow_types: dict[str, pa.DataType],
    skip_rows: int = 0,
    invalid_row_handler: Callable[[pyarrow.csv.InvalidRow], str] | None = None,
) -> pa.Table:
    # Arrow numbers the rows only when it reads them on one thread. Small blocks stay in the
    # CPU cache, but each must hold a whole row.
    return pyarrow.csv.read_csv(
        pa.BufferReader(pa.py_buffer(data)),
        pyarrow.csv.ReadOptions(
            column_names=list(arrow_types),
            skip_rows=skip_rows,
            use_threads=not invalid_row_handler,
            block_size=4 * HEAD_BYTES if invalid_row_handler else HEAD_BYTES,
        ),
        pyarrow.csv.ParseOptions(
            delimiter=dialect.delimiter,
            quote_char=dialect.quote or False,
            newlines_in_values=is_quoted,
            ignore_empty_lines=False,
            invalid_row_handler=invalid_row_handler,
        ),
        pyarrow.csv.ConvertOptions(
            column_types=arrow_types,
            null_values=[""],
            strings_can_be_null=True,
            check_utf8=False,
        ),
    )


def _parse_with_decimals(
    data: Content,
    byte_scan: ByteScan,
    dialect: Dialect,
    layout: Layout,
    width: int,
    decimal_indices: list[int],
    footer: int | None,
) -> tuple[pd.DataFrame, Callable[[], pd.DataFrame]] | None:
    """Return a frame with floats at `decimal_indices`, and a function that reparses it as text.

    Return None unless every row is a regular data row.
    """
    if not decimal_indices or footer:
        return None
    arrow_types = {
        str(index): pa.float64() if index in decimal_indices else pa.large_string()
        for index in range(width)
    }
    with ThreadPoolExecutor(pa.cpu_count()) as pool:
        copy_future = pool.submit(copy_buffer, data)
        try:
            arrow_table = _parse_with_arrow(
                data, dialect, False, arrow_types, layout.data_start_index
            )
        except pa.ArrowInvalid:
            return None
        # Table.to_pandas would concatenate the chunks of every column on one thread.
        columns = pool.map(_convert_to_writable_series, arrow_table.columns)
        frame = pd.DataFrame(dict(zip(arrow_types, columns, strict=True)), copy=False)
    if len(_trim_if_needed(frame, layout.names[:width], footer)[0]) < len(frame):
        return None
    return frame, partial(
        _parse_as_text, copy_future.result(), byte_scan, dialect, layout.data_start_index, width
    )


def _convert_to_writable_series(column: pa.ChunkedArray) -> pd.Series:
    series = column.to_pandas()
    return series.copy() if column.num_chunks == 1 else series  # One chunk gives a read-only view.


def _parse_as_text(
    data: bytes | pa.Buffer, byte_scan: ByteScan, dialect: Dialect, start_row: int, width: int
) -> pd.DataFrame:
    return _split_cells(bytes(data), byte_scan, dialect, start_row, width)[0]


def _split_cells(
    data: Content, byte_scan: ByteScan, dialect: Dialect, start_row: int, width: int
) -> tuple[pd.DataFrame, dict[int, list[str]]]:
    """Return the cells indexed by row number, and the fields of each ragged row.

    In the frame, ragged rows are truncated or padded to `width`.
    """
    quote = (dialect.quote or "").encode()
    delimiter = dialect.delimiter.encode()
    is_quoted = _is_quoted(byte_scan, dialect)
    if dialect.skip_initial_space and is_quoted:
        space_pattern = rb"(%b[^%b]*%b)|(%b) +" % (*[quote] * 3, re.escape(delimiter))
        data = re.sub(space_pattern, rb"\1\2", data)
    names = [str(index) for index in range(width)]
    ragged_rows: dict[int, list[str]] = {}

    def collect_ragged_row(row: pyarrow.csv.InvalidRow) -> str:
        ragged_rows[row.number] = next(dialect.parse_rows(iter([row.text])))
        return "skip"

    arrow_types = dict.fromkeys(names, pa.large_string())
    try:
        frame = _parse_with_arrow(data, dialect, is_quoted, arrow_types).to_pandas()
    except pa.ArrowInvalid:
        frame = _parse_with_arrow(
            data, dialect, is_quoted, arrow_types, invalid_row_handler=collect_ragged_row
        ).to_pandas()
    frame.index = pd.RangeIndex(1, len(frame) + 1)
    if ragged_rows:
        row_numbers = pd.RangeIndex(1, len(frame) + len(ragged_rows) + 1)
        frame.index = row_numbers.difference(list(ragged_rows))
        resized_rows = [
            [*(cell or None for cell in row), *[None] * width][:width]
            for row in ragged_rows.values()
        ]
        ragged_frame = pd.DataFrame(
            resized_rows, index=list(ragged_rows), columns=names, dtype="str"
        )
        frame = pd.concat([frame, ragged_frame]).sort_index()
    terminated_row_count = len(frame) if data[-1:] == b"\n" else len(frame) - 1
    has_one_line_per_row = 0 < byte_scan.line_end_count <= terminated_row_count
    if is_quoted and not has_one_line_per_row:
        ends_with_quote = data[-CHUNK_BYTES:].rstrip().endswith(quote)
        _validate_quotes(frame, dialect, ends_with_quote)
    ragged_rows = {number: fields for number, fields in ragged_rows.items() if number > start_row}
    return frame.iloc[start_row:], ragged_rows


def _validate_quotes(frame: pd.DataFrame, dialect: Dialect, ends_with_quote: bool) -> None:
    """Raise `InputError` if an unmatched quote has merged the following rows into one cell."""
    delimiter_count = max(frame.shape[1] - 1, 1)
    for name, column in frame.items():
        multiline_cells = column[column.str.contains("\n", regex=False)]
        for row_number, cell in multiline_cells.items():
            row_like_flags = [
                line.count(dialect.delimiter) == delimiter_count for line in cell.split("\n")
            ]
            is_last_cell = row_number == frame.index[-1] and name == frame.columns[-1]
            is_unterminated = is_last_cell and not ends_with_quote
            min_row_like_count = max(2, _MIN_ROW_LIKE_LINE_RATE * (len(row_like_flags) - 2))
            contains_rows = sum(row_like_flags[1:]) >= min_row_like_count
            if is_unterminated or (contains_rows and not dialect.is_quote_explicit):
                raise InputError(
                    t"Row {row_number:,} opens a quoted field that spans the following rows. Close "
                    t"the quote, or set {OptionName('quote')} to none. If the field is meant to "
                    t"span these lines, set {OptionName('quote')} to {dialect.quote}."
                )
