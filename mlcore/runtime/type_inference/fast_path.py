"""Fast paths for columns in machine-written formats.

A parser returns None if the column requires per-value inference.
"""

import itertools
import re
import unicodedata
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ..schema import Column, ColumnType
from ..value_parsing import (
    INVISIBLE_CHARACTERS,
    SPECIAL_SPACES,
    TEXT_MISSING_MARKERS,
    VALUE_MISSING_PATTERN,
    WEEKDAY_PATTERN,
    compute_case_keys,
)
from .dates import get_month_numbers
from .inference import ColumnInference
from .numbers import MAX_DIGITS, MEASUREMENT_UNITS, UNIT_SYMBOLS

# A column with more unique values holds identifiers, not categories.
MAX_MERGED_CATEGORIES = 50_000
COMMON_MISSING_MARKERS = ("", " ", "NA", "N/A", "?", "-", "null", "NULL", "None")
HEAD_VALUE_COUNT = 500
_TRIAL_CAST_COUNT = 50
_MIN_HEAD_UNIQUE_COUNT = 50  # With fewer unique values in the head, a column is categorical.
_WORD_DRAW_COUNT = 200  # Includes missing values, which the sample skips.
_WORD_SAMPLE_SIZE = 30
_MIN_WORD_COUNT = 10
# A sample of this size from at most MAX_MERGED_CATEGORIES unique values has over 100 duplicates.
_CARDINALITY_SAMPLE_SIZE = 4000
_MAX_CATEGORICAL_UNIQUE_COUNT = 3950
# Numbers whose decimal mark cannot be a thousands separator.
UNAMBIGUOUS_DECIMALS = {
    mark: re.compile(rf"[-+]?(?:\d*[{mark}](?:\d\d?|\d{{4,}})|(?:0|\d{{4,}})[{mark}]\d+)([eE].*)?")
    for mark in ".,"
}
ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d")
LETTERS = re.compile(r"[^\W\d_]+")
# The alphabetic tokens that numbers and dates may contain, other than month names.
VALUE_TOKEN_PATTERN = re.compile(
    "|".join([WEEKDAY_PATTERN, *map(re.escape, (*UNIT_SYMBOLS, *MEASUREMENT_UNITS))])
    + r"|(?<=\d) ?(?i:[tze]|[ap]m|utc|gmt|st|nd|rd|th)(?![^\W\d])"
)
NON_WORD_PATTERN = re.compile(
    rf"{VALUE_MISSING_PATTERN}|true|false|[-+(]?[\d.,' ]+ \S+", re.IGNORECASE
)


def parse_plain_values(
    values: pd.Series, column: Column, column_type: ColumnType | None
) -> ColumnInference | None:
    """Parse ISO dates, or numbers without units or thousands separators."""
    text = _convert_to_arrow(values)
    head = text.slice(0, HEAD_VALUE_COUNT)
    head_values = (value.as_py() for value in head)
    non_missing = (value for value in head_values if value and value not in COMMON_MISSING_MARKERS)
    first_value = next(non_missing, "0")
    if ISO_DATE.match(first_value):
        if column_type not in (None, "date"):
            return None
        return _parse_iso_dates(text, column, is_utc=first_value.endswith("Z"))
    if column_type not in (None, "number") or first_value[0] not in "+-.0123456789":
        return None
    decimal_mark = next((mark for mark in ".," if _contains_character(head, mark)), None)
    if decimal_mark is None:
        return _parse_integers(text, column)
    pattern = UNAMBIGUOUS_DECIMALS[decimal_mark]
    if any(map(pattern.fullmatch, itertools.chain([first_value], non_missing))):
        return _parse_decimals(text, column, decimal_mark)
    return None


def _parse_integers(text: pa.ChunkedArray, column: Column) -> ColumnInference | None:
    numbers = _try_cast(text, pa.int64())
    if numbers is None or numbers.null_count == len(numbers):
        return None
    for chunk in filter(len, text.chunks):
        lengths = np.diff(_get_buffers(chunk)[0])
        if lengths.max() > MAX_DIGITS:
            return None
        first_bytes = _get_first_bytes(chunk)
        if (((first_bytes == ord("0")) | (first_bytes == ord("+"))) & (lengths > 1)).any():
            return None
    values = _convert_to_series(numbers)
    return ColumnInference(replace(column, value_type="number", decimal=None), values=values)


def _parse_decimals(
    text: pa.ChunkedArray, column: Column, decimal_mark: str
) -> ColumnInference | None:
    if decimal_mark == ",":
        if _contains_character(text, "."):
            return None
        text = pc.replace_substring(text, ",", ".")
    if (floats := _try_cast(text, pa.float64())) is None:
        return None
    return wrap_decimals(_convert_to_series(floats), column, decimal_mark)


def wrap_decimals(numbers: pd.Series, column: Column, decimal_mark: str) -> ColumnInference:
    is_infinite = np.isinf(numbers.to_numpy())
    values = numbers.mask(is_infinite) if is_infinite.any() else numbers
    return ColumnInference(
        replace(column, value_type="number", decimal=decimal_mark), values=values
    )


def _parse_iso_dates(text: pa.ChunkedArray, column: Column, is_utc: bool) -> ColumnInference | None:
    timezone = "UTC" if is_utc else None
    if column.value_type == "date" and column.timezone != timezone:
        return None
    if is_utc and not pc.all(pc.ends_with(text, "Z")).as_py():
        return None
    if (timestamps := _try_cast(text, pa.timestamp("us", timezone))) is None:
        return None
    column = replace(column, value_type="date", date_order=None, timezone=timezone)
    return ColumnInference(column, values=timestamps.to_pandas().copy())  # Writable.


def _try_cast(text: pa.ChunkedArray, target_type: pa.DataType) -> pa.ChunkedArray | None:
    # A failing cast is slow, so try the first values before the whole array.
    def cast_values(values: pa.ChunkedArray) -> pa.ChunkedArray:
        pc.cast(values.slice(0, _TRIAL_CAST_COUNT), target_type)
        return pc.cast(values, target_type)

    try:
        return cast_values(text)
    except pa.ArrowInvalid:
        missing_mask = pc.is_in(text, pa.array(COMMON_MISSING_MARKERS, text.type))
    if not pc.any(missing_mask).as_py():
        return None
    try:
        return cast_values(pc.if_else(missing_mask, None, text))
    except pa.ArrowInvalid:
        return None


def has_mostly_words(values: pd.Series) -> bool:
    """Return whether a sample of `values` has too many words for a numeric or date column."""
    text = _convert_to_arrow(values)
    draw_count = min(_WORD_DRAW_COUNT, len(text))
    indices = np.random.default_rng(0).choice(len(text), draw_count, replace=False)
    drawn_values = (text[index].as_py() for index in indices.tolist())
    non_missing = (value for value in drawn_values if value is not None)
    sample = list(itertools.islice(non_missing, _WORD_SAMPLE_SIZE))
    return sum(map(_is_word, sample)) >= max(_MIN_WORD_COUNT, len(sample) / 2)


def _is_word(value: str) -> bool:
    if NON_WORD_PATTERN.fullmatch(value := value.strip()):
        return False
    if not any(map(str.isdigit, value)):
        return True
    words = LETTERS.findall(VALUE_TOKEN_PATTERN.sub(" ", value))
    return any(get_month_numbers().keys().isdisjoint(compute_case_keys(word)) for word in words)


def parse_plain_text(values: pd.Series, column: Column) -> ColumnInference | None:
    """Accept `values` unchanged if they have no padding, missing markers or spelling variants."""
    text = _convert_to_arrow(values)
    unique_values = (
        text if _is_mostly_unique(text) else pa.chunked_array([pc.unique(text).drop_null()])
    )
    missing_markers = TEXT_MISSING_MARKERS + column.missing_markers
    if (
        can_match_names(unique_values, missing_markers)
        and pc.any(pc.is_in(unique_values, pa.array(missing_markers, text.type))).as_py()
    ):
        return None
    if _needs_whitespace_normalization(unique_values):
        return None
    if (
        column.merge_case
        and len(unique_values) <= MAX_MERGED_CATEGORIES
        and has_spelling_variants(unique_values.to_pylist())
    ):
        return None
    return ColumnInference(column, values=values)


def _needs_whitespace_normalization(text: pa.ChunkedArray) -> bool:
    if all(map(_is_ascii_without_spaces, text.chunks)):
        return False
    if not pc.utf8_trim_whitespace(text).equals(text):
        return True
    match_mask = pc.match_substring_regex(text, f"{SPECIAL_SPACES}|{INVISIBLE_CHARACTERS}")
    return bool(pc.any(match_mask).as_py())


def _is_mostly_unique(text: pa.ChunkedArray) -> bool:
    if (
        len(text) <= MAX_MERGED_CATEGORIES
        or len(pc.unique(text.slice(0, HEAD_VALUE_COUNT))) < _MIN_HEAD_UNIQUE_COUNT
    ):
        return False
    sample = _sample_values(text, _CARDINALITY_SAMPLE_SIZE)
    return len(pc.unique(sample)) > _MAX_CATEGORICAL_UNIQUE_COUNT


def has_spelling_variants(spellings: list[str]) -> bool:
    """Return False if no two `spellings` can differ only in case or whitespace."""
    visible_text = re.sub(INVISIBLE_CHARACTERS, "", "\0".join(spellings))
    casefolded_text = unicodedata.normalize("NFKC", visible_text).casefold()
    keys = "".join(casefolded_text.replace("ı", "i").replace("\u0307", "").split()).split("\0")
    return len(set(keys)) < len(keys)


def can_match_names(values: pd.Series | pa.ChunkedArray, names: Sequence[str]) -> bool:
    """Return False if the first bytes show that no stripped value is blank or in `names`."""
    text = _convert_to_arrow(values) if isinstance(values, pd.Series) else values
    if text.null_count or not len(text):
        return True
    first_bytes = np.concatenate([_get_first_bytes(chunk) for chunk in text.chunks]).tobytes()
    # As int8, non-ASCII bytes are also less than the space character.
    may_have_padding = np.frombuffer(first_bytes, np.int8).min() <= ord(" ")
    return bool(may_have_padding or any(name.encode()[:1] in first_bytes for name in names if name))


def _convert_to_arrow(values: pd.Series) -> pa.ChunkedArray:
    text = pa.array(values, pa.large_string())
    return text if isinstance(text, pa.ChunkedArray) else pa.chunked_array([text])


def _convert_to_series(numbers: pa.ChunkedArray) -> pd.Series:
    # A single chunk converts to a read-only view, and users may assign to `Table.frame`.
    return pd.Series(np.require(numbers.to_numpy(), requirements="W"), copy=False)


def _sample_values(text: pa.ChunkedArray, sample_size: int) -> pa.ChunkedArray:
    # Sample randomly, since a fixed stride can coincide with a period in the rows.
    rng = np.random.default_rng(0)
    fraction = min(1, sample_size / len(text))
    chunk_samples = [
        chunk.take(rng.choice(len(chunk), int(np.ceil(fraction * len(chunk))), replace=False))
        for chunk in text.chunks
    ]
    sample = pa.chunked_array(chunk_samples, text.type)
    return sample.take(rng.permutation(len(sample))[:sample_size])


def _get_buffers(chunk: pa.Array) -> tuple[np.ndarray, np.ndarray]:
    """Return the offsets of the values in `chunk`, and the data buffer that they index."""
    _, offsets, characters = chunk.buffers()
    value_offsets = np.frombuffer(
        offsets, np.int64, len(chunk) + 1, np.int64().itemsize * chunk.offset
    )
    return value_offsets, np.frombuffer(characters or b"", np.uint8)


def _get_bytes(chunk: pa.Array) -> np.ndarray:
    offsets, characters = _get_buffers(chunk)
    return characters[offsets[0] : offsets[-1]]


def _get_first_bytes(chunk: pa.Array) -> np.ndarray:
    """Return the first byte of each value, or 0 for an empty value."""
    offsets, characters = _get_buffers(chunk)
    if not len(characters):
        return np.zeros(len(chunk), np.uint8)
    return characters.take(offsets[:-1], mode="clip") * (offsets[1:] != offsets[:-1])


def _contains_character(text: pa.ChunkedArray, character: str) -> bool:
    return any((_get_bytes(chunk) == ord(character)).any() for chunk in text.chunks if len(chunk))


def _is_ascii_without_spaces(chunk: pa.Array) -> bool:
    """Return whether every value in `chunk` is ASCII without spaces or control characters."""
    return not len(chunk) or bool(_get_bytes(chunk).view(np.int8).min(initial=127) > ord(" "))
