"""Parse cells into typed values, as a column's schema specifies."""

import re
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from .schema import Column

TEXT_MISSING_MARKERS = (
    "",
    "?",
    "#N/A",
    "#DIV/0!",
    "#VALUE!",
    "#REF!",
    "#NUM!",
    "NaN",
    "nan",
    "NULL",
    "\\N",
)
# Numeric and date columns have more missing-value markers than text columns.
VALUE_MISSING_PATTERN = (
    r"|[-–—.?_*]+|n/?a|n\.a\.|n\.d\.|nan|nat|null|none|nil|missing|<na>|\\n|yok|#[\w/]+[!?]?"
    r"|[-+]?(?:inf|infinity|∞)"
)
SPECIAL_SPACES = "[\u00a0\u2009\u202f]"
# Soft hyphen, zero-width characters, direction marks, word joiner and byte order mark.
INVISIBLE_CHARACTERS = "[\u00ad\u200b-\u200f\u202a-\u202e\u2060\u2066-\u2069\ufeff]"
FULL_WIDTH_TO_ASCII = {code + 0xFEE0: code for code in range(0x21, 0x7F)}
TIME_PATTERN = (
    r"(?:[ T,]+\d{1,2}:\d\d(?::\d\d(?:\.\d+)?)?(?: ?[AP]M)?(?: ?(?:Z|[-+]\d\d(?::?\d\d)?))?)?"
)
TIMEZONE_PATTERN = r".*:\d\d(?:\.\d+)? ?(?:Z|[-+]\d\d(?::?\d\d)?)"
DAY_MONTH_DATE_PATTERN = r"^(\d{1,2})[-./](\d{1,2})[-./](\d{4}|\d\d)\b"
WEEKDAY_PATTERN = r"^(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun)(?:[a-z]*day)?,? +"
SERIAL_DATE_EPOCH = "1899-12-30"  # The epoch of spreadsheet serial dates.
SERIAL_DATE_PATTERN = r"[2-5]\d{4}(?:\.\d+)?"  # Matches the years 1954 to 2064.
_INTEGER_FORMAT_LIMIT = 1e18  # Floats of this magnitude keep their exponent notation.


def format_cell(value: object) -> str:
    """Return `value` as text, with an integral float as an integer: 3.0 is `3`."""
    if (
        isinstance(value, float | np.floating)
        and float(value).is_integer()
        and abs(float(value)) < _INTEGER_FORMAT_LIMIT
    ):
        return str(int(value))
    return str(value)


def normalize_whitespace(text: pd.Series) -> pd.Series:
    return text.str.replace(SPECIAL_SPACES, " ", regex=True).str.strip()


def remove_invisible_characters(text: pd.Series) -> pd.Series:
    return text.str.replace(INVISIBLE_CHARACTERS, "", regex=True).str.strip()


def is_missing_marker(text: pd.Series, column: Column) -> pd.Series:
    """Return the mask of the missing-value markers in whitespace-normalized `text`."""
    if column.value_type == "text":
        return text.isin(TEXT_MISSING_MARKERS + column.missing_markers)
    return text.str.fullmatch(f"(?:{VALUE_MISSING_PATTERN})", case=False) | text.isin(
        column.missing_markers
    )


def parse_sentinel_values(column: Column) -> pd.Series:
    """Return the missing-value markers of `column` that are numbers."""
    return pd.to_numeric(pd.Series(column.missing_markers, dtype=object), errors="coerce").dropna()


def build_number_pattern(decimal: str) -> str:
    decimal_pattern, thousands_pattern = (r"\.", ",") if decimal == "." else (",", r"\.")
    grouped_patterns = [
        rf"[1-9]\d{{0,2}}(?:{separator}\d{{3}})+" for separator in (thousands_pattern, " ", "['’]")
    ]
    integer_pattern = "|".join(
        [
            r"\d+",
            *grouped_patterns,
            rf"[1-9]\d?(?:{thousands_pattern}\d\d)+{thousands_pattern}\d{{3}}",
        ]
    )
    return rf"[-+]?(?:(?:{integer_pattern})(?:{decimal_pattern}\d*)?|{decimal_pattern}\d+)(?:[eE][-+]?\d+)?"


def strip_units(text: pd.Series, units: Iterable[str]) -> pd.Series:
    """Remove `units` from `text`, and rewrite every negative notation with a leading minus."""
    if (full_width_mask := text.str.contains("[０-９]")).any():  # East Asian keyboards type these.
        text = text.mask(full_width_mask, text[full_width_mask].str.translate(FULL_WIDTH_TO_ASCII))
    text = text.str.replace("[−–]", "-", regex=True)
    if unit := "|".join(re.escape(unit) for unit in sorted(units, key=len, reverse=True)):
        text = text.str.replace(rf"^([-+(]?) *(?:{unit}) *", r"\1", regex=True)
        text = text.str.replace(rf" *(?:{unit})(\)?)$", r"\1", regex=True)
    return text.str.replace(r"^(?:\( *(.*\d) *\)|(.*\d)-|- +(.*))$", r"-\1\2\3", regex=True)


def parse_numbers(text: pd.Series, column: Column) -> pd.Series:
    decimal = column.decimal or "."
    number_text = strip_units(text, column.units)
    number_text = number_text.where(number_text.str.fullmatch(build_number_pattern(decimal)))
    digits = number_text.str.replace(f"[ '’{',' if decimal == '.' else '.'}]", "", regex=True)
    return digits.str.replace(",", ".").astype("float64")


def convert_to_iso_dates(text: pd.Series, column: Column) -> pd.Series:
    """Rewrite dates with the year first and the month as a number."""
    text = text.str.replace(WEEKDAY_PATTERN, "", regex=True)
    for month_name, month in column.months.items():
        month_pattern = rf"{re.escape(month_name)}\.?"
        day_pattern = r"(\d{1,2})(?:st|nd|rd|th|\.)?"
        year_pattern = r"(\d{4}|\d\d)\b"
        for pattern in (
            rf"^{day_pattern}[- /]*{month_pattern}[-, /]*{year_pattern}",
            rf"^{month_pattern}[- ]{day_pattern}[-, ]+{year_pattern}",
        ):
            text = text.str.replace(pattern, rf"\2-{month}-\1", regex=True)
        text = text.str.replace(rf"^{month_pattern}[- ](\d{{4}})$", rf"\1-{month}-1", regex=True)
    if not column.months and column.date_order != "year":
        if column.date_order is None and text.str.match(DAY_MONTH_DATE_PATTERN).any():
            components = text.str.extract(DAY_MONTH_DATE_PATTERN).astype("float64")
            text = text.mask(components[0].notna() & (components[0] != components[1]))
        iso_template = r"\3-\1-\2" if column.date_order == "month" else r"\3-\2-\1"
        text = text.str.replace(DAY_MONTH_DATE_PATTERN, iso_template, regex=True)
    # The standard two-digit year pivot: 69 to 99 are 1969 to 1999.
    text = text.str.replace(r"^(69|[7-9]\d)([-./]\d\d?[-./]\d\d?)\b", r"19\1\2", regex=True)
    text = text.str.replace(r"^(\d\d[-./]\d\d?[-./]\d\d?)\b", r"20\1", regex=True)
    text = text.str.replace(r"^(\d\d)[./](\d{4})$", r"\2-\1", regex=True)
    text = text.str.replace(r"^(\d{4})[./](\d\d?)[./]", r"\1-\2-", regex=True)
    text = text.str.replace(r"^(\d{4})(\d\d)(\d\d)$", r"\1-\2-\3", regex=True)
    text = text.str.replace(r"^(\d{4}-\d\d)$", r"\1-01", regex=True)
    return text.str.replace(r" ?(?:UTC|GMT)$", "Z", regex=True)


def parse_dates(text: pd.Series, column: Column) -> pd.Series:
    if (is_serial := text.str.fullmatch(SERIAL_DATE_PATTERN)).any():
        days = pd.to_timedelta(text[is_serial].astype("float64"), unit="D").dt.round("s")
        text = text.mask(is_serial, (pd.Timestamp(SERIAL_DATE_EPOCH) + days).astype("str"))
    text = convert_to_iso_dates(text, column).str.upper()
    text = text.where(text.str.fullmatch(r"\d{4}-\d\d?-\d\d?" + TIME_PATTERN))
    is_am = text.str.contains("AM")
    is_pm = text.str.contains("PM")
    is_hour_12 = text.str.contains(r"[ T]12:\d\d(?::[\d.]+)? ?[AP]M")
    text = text.str.replace(r" ?[AP]M", "", regex=True).str.replace(r"[ ,]+", " ", regex=True)
    has_timezone = text.str.fullmatch(TIMEZONE_PATTERN)
    if column.timezone is None:
        without_offset = text.str.replace(r" ?(?:Z|[-+]\d\d(?::?\d\d)?)$", "", regex=True)
        text = text.mask(has_timezone, without_offset)
    elif not has_timezone.all():
        naive_times = pd.to_datetime(text.mask(has_timezone), format="ISO8601", errors="coerce")
        localized = convert_to_timezone(naive_times, column)
        text = text.where(has_timezone, localized.astype("str"))
    timestamps = pd.to_datetime(text, format="ISO8601", errors="coerce", utc=bool(column.timezone))
    hour_offsets = 12 * ((is_pm & ~is_hour_12).astype(int) - (is_am & is_hour_12).astype(int))
    return convert_to_timezone(timestamps + pd.to_timedelta(hour_offsets, unit="h"), column)


def convert_to_timezone(timestamps: pd.Series, column: Column) -> pd.Series:
    """Return `timestamps` in `column.timezone`. Naive timestamps are localized to it."""
    timestamps = timestamps.dt.as_unit("us")
    if column.timezone and timestamps.dt.tz is not None:
        return timestamps.dt.tz_convert(column.timezone)
    is_dst = np.ones(len(timestamps), dtype=bool)
    return timestamps.dt.tz_localize(column.timezone, ambiguous=is_dst, nonexistent="shift_forward")


def compute_case_keys(text: str) -> tuple[str, str]:
    """Return `text` lowercased by Turkish rules, where `I` is `ı`, and by the default rules."""
    visible_text = re.sub(INVISIBLE_CHARACTERS, "", text)
    words = unicodedata.normalize("NFKC", visible_text).split()
    normalized_text = " ".join(words).replace("İ", "i")
    return normalized_text.replace("I", "ı").lower(), normalized_text.lower()


def group_spellings(spellings: Iterable[str]) -> dict[str, str]:
    """Map each spelling to the first one that differs from it only in case or spacing."""
    spellings = list(spellings)
    group_by_key: dict[str, str] = {}
    group_by_spelling: dict[str, str] = {}
    # `I` may be `i` or `ı`, so such spellings come last: they join a group and never merge two.
    for spelling in sorted(spellings, key=lambda text: text.count("I")):
        keys = compute_case_keys(spelling)
        group_by_spelling[spelling] = next(
            (group_by_key[case_key] for case_key in keys if case_key in group_by_key), spelling
        )
        for key in keys:
            group_by_key.setdefault(key, group_by_spelling[spelling])
    first_by_group: dict[str, str] = {}
    return {
        spelling: first_by_group.setdefault(group_by_spelling[spelling], spelling)
        for spelling in spellings
    }


def parse_text(text: pd.Series, column: Column) -> pd.Series:
    if column.spellings:
        text = text.map(column.spellings).fillna(text).astype("str")
    unknown_values = text[~text.isin(column.categories)].dropna() if column.categories else text[:0]
    if column.merge_case and len(unknown_values):
        canonical_spellings = group_spellings([*column.categories, *unknown_values])
        mapped_values = unknown_values.map(canonical_spellings)
        matched_values = mapped_values[mapped_values.isin(column.categories)]
        text = matched_values.reindex(text.index).fillna(text).astype("str")
    return text


def parse_booleans(text: pd.Series, column: Column) -> pd.Series:
    boolean_by_text = {"true": True, "false": False, "1": True, "0": False}
    return text.str.lower().map(boolean_by_text).astype("boolean")


PARSERS = {
    "number": parse_numbers,
    "date": parse_dates,
    "text": parse_text,
    "boolean": parse_booleans,
}


@dataclass(frozen=True)
class UniqueValues:
    """The unique values of a column as whitespace-normalized text, so each is parsed once."""

    codes: np.ndarray
    text: pd.Series
    native_numbers: pd.Series  # The values that a workbook or DataFrame already stores as numbers.

    @classmethod
    def from_series(cls, series: pd.Series) -> UniqueValues:
        codes, uniques = pd.factorize(series)
        if isinstance(uniques.dtype, pd.StringDtype):
            text = pd.Series(uniques, dtype="str")
            return cls(codes, normalize_whitespace(text), pd.Series(dtype="float64"))
        objects = pd.Series(uniques.astype(object), dtype=object)
        is_numeric = [
            pd.api.types.is_number(value) and not isinstance(value, bool | np.bool_ | complex)
            for value in objects
        ]
        native_numbers = objects[np.array(is_numeric, dtype=bool)].astype("float64")
        text = objects.map(format_cell).astype("str")
        return cls(codes, normalize_whitespace(text), native_numbers)

    def count_occurrences(self) -> pd.Series:
        """Return the row count of each value in `text`."""
        # A missing value has the code -1.
        return pd.Series(np.bincount(self.codes + 1, minlength=len(self.text) + 1)[1:])

    def parse(self, column: Column) -> tuple[pd.Series, pd.Series]:
        """Return the typed values, and the text of each cell that failed to parse."""
        visible_text = remove_invisible_characters(self.text)
        # A category keeps its invisible characters, which some scripts need for spelling.
        text = self.text if column.value_type == "text" else visible_text
        text = text.mask(is_missing_marker(visible_text, column))
        values = PARSERS[column.value_type](text, column)
        if column.value_type == "number":
            values.update(self.native_numbers[text[self.native_numbers.index].notna()])
            sentinel_values = parse_sentinel_values(column)
            text = text.mask(values.isin(sentinel_values))  # The marker -999 also matches -999.00.
            values = values.where(np.isfinite(values) & text.notna())
        invalid_mask = np.append((text.notna() & values.isna()).to_numpy(), False)[self.codes]
        invalid_values = pd.Series(
            text.array.take(self.codes[invalid_mask]), index=np.flatnonzero(invalid_mask)
        )
        return pd.Series(values.array.take(self.codes, allow_fill=True)), invalid_values
