"""Size limits of a table. `.streamlit/config.toml` sets the matching upload limit."""

import contextlib
import math
from collections.abc import Iterator
from contextvars import ContextVar

from ..exceptions import InputError

MAX_BYTES = 1024**3
MAX_ROWS = 5_000_000
MAX_COLUMNS = 2_000
# Compressed formats can hold more cells than MAX_BYTES of text could.
MAX_CELLS = MAX_BYTES // 2

_context_limit: ContextVar[tuple[float, str]] = ContextVar("byte_limit", default=(math.inf, ""))


@contextlib.contextmanager
def limit_bytes(max_bytes: float, error_message: str) -> Iterator[None]:
    """Lower this thread's read limit to `max_bytes`. Exceeding it raises `error_message`."""
    token = _context_limit.set((max_bytes, error_message))
    try:
        yield
    finally:
        _context_limit.reset(token)


def get_max_bytes() -> int:
    return int(min(MAX_BYTES, _context_limit.get()[0]))


def validate_byte_count(byte_count: int) -> None:
    max_bytes, error_message = _context_limit.get()
    if byte_count > max_bytes:
        raise InputError(error_message)
    if byte_count > MAX_BYTES:
        raise InputError(
            f"The file is larger than {MAX_BYTES / 1024**3:g} GB uncompressed, which is the "
            "limit. Use fewer rows or columns."
        )


def validate_shape(row_count: int, column_count: int) -> None:
    for count, limit, noun in (
        (row_count, MAX_ROWS, "rows"),
        (column_count, MAX_COLUMNS, "columns"),
        (row_count * column_count, MAX_CELLS, "cells"),
    ):
        if count > limit:
            raise InputError(
                f"The table has more than {limit:,} {noun}, which is the limit. Use fewer {noun}."
            )
