"""Detect the delimiter and the quote character of a text file."""

import csv
import itertools
import re
import warnings
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from ..exceptions import InputError
from ..formatting import join_items
from ..messages import OptionName
from ..value_parsing import build_number_pattern

DELIMITER_NAMES = {",": "commas", ";": "semicolons", "\t": "tabs", "|": "bars"}
SNIFF_SAMPLE_CHARACTERS = 6_000
_MAX_SAMPLE_CHARACTERS = 40 * SNIFF_SAMPLE_CHARACTERS
_MIN_SAMPLE_LINES = 3
LINE_PATTERN = re.compile(r"[^\r\n]*(?:\r\n?|\n)|[^\r\n]+")
SINGLE_VALUE_PATTERN = re.compile(
    rf"[$€£₺% ]*(?:{build_number_pattern('.')}|{build_number_pattern(',')}) ?(?:[€₺%]|TL)?|[^\d,]+, [^\d,]+"
)


@dataclass(frozen=True)
class Dialect:
    delimiter: str
    quote: str | None
    skip_initial_space: bool = False  # A space follows each delimiter.
    is_quote_explicit: bool = False  # The user set the `quote` option.

    def parse_rows(self, lines: Iterator[str]) -> Iterator[list[str]]:
        return csv.reader(
            lines,
            delimiter=self.delimiter,
            quotechar=self.quote,
            quoting=csv.QUOTE_MINIMAL if self.quote else csv.QUOTE_NONE,
            skipinitialspace=self.skip_initial_space,
        )


def iterate_lines(text: str) -> Iterator[str]:
    """Return a lazy iterator over the lines of `text`, with their line terminators."""
    return (line[0] for line in LINE_PATTERN.finditer(text))


def detect_dialect(text: str, delimiter: str | None, quote: str | None) -> Dialect:
    """Return the dialect of `text`. `delimiter` and `quote` are detected unless they are given."""
    sample = _extract_sample(text)
    candidates = delimiter or _find_delimiter_candidates(sample)
    # A single-column file has no delimiter, and a tab does not split its values.
    candidates = candidates or "\t"
    delimiter = candidates
    is_quote_explicit = quote is not None
    if len(candidates) > 1 or (quote is None and "'" in sample):
        delimiter, sniffed_quote = _sniff_dialect(sample, candidates)
        quote = quote or sniffed_quote
    quote = quote or '"'
    without_empty_fields = sample.replace(f"{delimiter}{quote}{delimiter}", "")
    skip_initial_space = (
        f"{delimiter} {quote}" in sample and f"{delimiter}{quote}" not in without_empty_fields
    )
    return Dialect(
        delimiter, None if quote == "none" else quote, skip_initial_space, is_quote_explicit
    )


def _extract_sample(text: str) -> str:
    """Return the first whole lines of `text`, with LF line terminators."""
    min_length = sum(map(len, itertools.islice(iterate_lines(text), _MIN_SAMPLE_LINES)))
    # CRLF counts as one character, so twice the sample size suffices unless the lines are long.
    sample_end = max(2 * SNIFF_SAMPLE_CHARACTERS, min_length)
    sample_end += len(next(iterate_lines(text[sample_end:_MAX_SAMPLE_CHARACTERS]), ""))
    lines = re.split(r"\r\n|\r|\n", text[: min(sample_end, _MAX_SAMPLE_CHARACTERS)])
    line_end_offsets = np.cumsum([len(line) + 1 for line in lines])
    line_count = int(np.searchsorted(line_end_offsets, SNIFF_SAMPLE_CHARACTERS)) + 1
    return "\n".join(lines[: max(_MIN_SAMPLE_LINES, line_count)])


def _sniff_dialect(sample: str, candidates: str) -> tuple[str, str]:
    """Return the delimiter among `candidates`, and the quote character."""
    import clevercsv  # Importing it takes longer than reading a small file.

    with warnings.catch_warnings(action="ignore"):
        dialect = clevercsv.Sniffer().sniff(sample, delimiters=candidates)
    quote = "'" if dialect and dialect.quotechar == "'" else '"'
    if len(candidates) == 1:
        return candidates, quote
    if dialect is None:
        names = join_items((DELIMITER_NAMES[mark] for mark in candidates), conjunction="or")
        raise InputError(
            t"Cannot detect whether the file is delimited by {names}. "
            t"Set {OptionName('delimiter')}."
        )
    return dialect.delimiter or "\t", quote


def _find_delimiter_candidates(sample: str) -> str:
    """Return the delimiters that occur in the most consecutive lines, as in a header and data."""
    lines = [line for line in re.sub(r'"[^"]*"', '""', sample).split("\n") if line.strip()]

    def compute_longest_run(delimiter: str) -> int:
        delimiter_flags = [delimiter in line for line in lines]
        run_lengths = [
            len(list(run))
            for has_delimiter, run in itertools.groupby(delimiter_flags)
            if has_delimiter
        ]
        if not run_lengths or delimiter_flags[0]:
            return max(run_lengths, default=0)
        # Absent from the first line, it may belong to the values: sporadically, or as in 1,5.
        is_sporadic = max(run_lengths) <= max(1, sum(run_lengths) / 2)
        is_inside_values = all(
            SINGLE_VALUE_PATTERN.fullmatch(line) for line in lines if delimiter in line
        )
        return 0 if is_sporadic or (is_inside_values and delimiter == ",") else max(run_lengths)

    longest_runs = {delimiter: compute_longest_run(delimiter) for delimiter in DELIMITER_NAMES}
    best_delimiters = "".join(
        candidate
        for candidate, length in longest_runs.items()
        if length == max(*longest_runs.values(), 1)
    )
    # Commas are common inside values, so prefer a candidate with a constant count per line.
    consistent_delimiters = [
        candidate
        for candidate in best_delimiters
        if candidate != ","
        and len({line.count(candidate) for line in lines if candidate in line}) == 1
    ]
    return "".join(consistent_delimiters) or best_delimiters
