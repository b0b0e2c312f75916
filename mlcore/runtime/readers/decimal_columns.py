"""Select the columns that Arrow converts to floats while parsing, without building strings."""

import re

import numpy as np
import pyarrow as pa

from ..options import ReadOptions
from ..type_inference.fast_path import HEAD_VALUE_COUNT, UNAMBIGUOUS_DECIMALS
from .header_detection import Layout
from .sources import Content

MIN_CONVERSION_BYTES = 1 << 23
PLAIN_DECIMAL_PATTERN = re.compile(r"(?:-?[0-9]+(?:\.[0-9]+)?(?:[eE][-+]?[0-9]+)?)?")


def find_decimal_columns(
    byte_count: int, head: list[list[str]], layout: Layout, width: int
) -> list[int]:
    """Return the indices of the columns whose values in `head` are unambiguous decimals.

    The list is empty if the file is small, or if under half of the columns qualify.
    """
    rows = head[layout.data_start_index : layout.data_start_index + HEAD_VALUE_COUNT]
    if byte_count < MIN_CONVERSION_BYTES or any(len(row) != width for row in rows):
        return []
    decimal_indices = [
        column_index
        for column_index, values in enumerate(zip(*rows, strict=True))
        # Trimming reads the whole first column and every unnamed column as text.
        if column_index
        and (layout.last_header_row or layout.names)[column_index]
        and all(map(PLAIN_DECIMAL_PATTERN.fullmatch, values))
        and any(map(UNAMBIGUOUS_DECIMALS["."].fullmatch, values))
    ]
    # Conversion retains a copy of the file's bytes, which costs more than a few columns save.
    return decimal_indices if 2 * len(decimal_indices) >= width else []


def requires_text_parsing(read_options: ReadOptions) -> bool:
    """Return whether `read_options` can change how a column of plain decimals is parsed."""
    return bool(
        read_options.gaps or read_options.decimal or read_options.categorical or read_options.date
    )


def copy_buffer(data: Content) -> bytes | pa.Buffer:
    """Return `data` as a buffer that a change to the file does not affect.

    Arrow's allocator reuses memory for the copy.
    """
    if isinstance(data, bytes):
        return data
    copy = pa.allocate_buffer(len(data))
    np.copyto(np.frombuffer(copy, np.uint8), np.frombuffer(data, np.uint8))
    return copy
