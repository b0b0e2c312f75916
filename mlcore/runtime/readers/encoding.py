"""Decode a text file."""

import codecs
import re

import chardet
import numpy as np
import pyarrow as pa

from ..exceptions import InputError
from ..messages import OptionName
from ..schema import Schema
from .sources import Content

UNICODE_ENCODINGS = ["ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be"]
LATIN_ENCODINGS = ["cp1252", "cp1254"]
NON_LATIN_ENCODINGS = ["cp1251", "cp932", "gb18030", "cp949", "big5hkscs"]
# Without such a run of bytes, chardet often detects a few accents or symbols as another script.
NON_LATIN_WORD = re.compile(rb"([\x80-\xff])(?!\1)[\x80-\xff]{2}")
# As a default candidate, it lowers chardet's accuracy on cp1252; see docs/benchmarks.md.
CENTRAL_EUROPEAN_ENCODING = "cp1250"
CHUNK_BYTES = 1 << 16
_SAMPLE_BYTES = 4 * CHUNK_BYTES


def list_legacy_encodings(sample: bytes, schema: Schema | None) -> list[str]:
    """Return the encodings other than Unicode among which chardet chooses for `sample`.

    A few new rows hold too little text for detection, so the column names and categories of the
    training `schema` narrow the candidates to the encodings that can represent them.
    """
    defaults = LATIN_ENCODINGS + (NON_LATIN_ENCODINGS if NON_LATIN_WORD.search(sample) else [])
    if schema is None:
        return defaults
    encoding = schema.file_format.encoding
    is_legacy = encoding not in UNICODE_ENCODINGS
    training_encodings = [encoding] if encoding and is_legacy and _is_detectable(encoding) else []
    text = "".join(column.name + "".join(column.categories) for column in schema.columns)
    letters = "".join(letter for letter in set(text) if letter.isalpha() and not letter.isascii())
    if not letters:
        return [*defaults, *training_encodings]
    letter_counts = {name: len(letters.encode(name, "ignore")) for name in LATIN_ENCODINGS}
    max_count = max(letter_counts.values())
    if len(letters.encode(CENTRAL_EUROPEAN_ENCODING, "ignore")) > max_count:
        return [*training_encodings, CENTRAL_EUROPEAN_ENCODING]
    if max_count < len(letters) / 2:
        return training_encodings or [*LATIN_ENCODINGS, *NON_LATIN_ENCODINGS]
    best_encodings = [name for name, count in letter_counts.items() if count == max_count]
    return [*training_encodings, *best_encodings]


def _is_detectable(encoding: str) -> bool:
    """Return whether chardet has a model of `encoding`, which may be any codec of Python's."""
    try:
        chardet.detect(b"a", include_encodings=[encoding], no_match_encoding=None)
    except ValueError:
        return False
    return True


def convert_to_utf8(
    content: Content, encoding: str | None, ascii_prefix_length: int, schema: Schema | None
) -> tuple[Content, str]:
    # ASCII decodes identically in every candidate encoding, so sample after the ASCII prefix.
    is_ascii = ascii_prefix_length >= len(content)
    sample_start = 0 if is_ascii else ascii_prefix_length - ascii_prefix_length % CHUNK_BYTES
    sample = content[sample_start : sample_start + _SAMPLE_BYTES]
    if not encoding:
        legacy_encodings = list_legacy_encodings(sample, schema)
        encoding = chardet.detect(
            sample,
            include_encodings=[*UNICODE_ENCODINGS, *legacy_encodings],
            no_match_encoding=legacy_encodings[0],
        )["encoding"]
    if encoding is None:
        raise InputError(
            "The file is not text, and its binary format is not supported. Use a CSV, Excel or "
            "Parquet file."
        )
    try:
        codec_name = codecs.lookup(encoding).name
        if codec_name not in ("ascii", "utf-8", "utf-8-sig"):
            content = str(content, codec_name).encode()
        elif not is_ascii:
            _validate_utf8(content)
    except LookupError:
        raise InputError(
            t"Unknown encoding '{encoding}'. Set {OptionName('encoding')} to a codec name, such as "
            t"utf-8 or cp1254."
        ) from None
    except UnicodeDecodeError as error:
        line_number = content[: error.start].count(b"\n") + 1
        raise InputError(
            t"Line {line_number:,} is not valid {encoding}. Save the file as UTF-8, or set "
            t"{OptionName('encoding')}."
        ) from None
    content = content[3:] if content[:3] == codecs.BOM_UTF8 else content
    return content, "utf-8" if codec_name == "ascii" else codec_name


def _validate_utf8(content: Content) -> None:
    """Raise `UnicodeDecodeError` unless `content` is valid UTF-8.

    Arrow validates without a copy. On failure, Python's decoder reports the byte offset.
    """
    offsets = pa.py_buffer(np.array([0, len(content)], dtype=np.int64))
    try:
        pa.LargeStringArray.from_buffers(1, offsets, pa.py_buffer(content)).validate(full=True)
    except pa.ArrowInvalid:
        str(content, "utf-8")
