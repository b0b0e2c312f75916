"""Detect a numeric column, its unit and its decimal mark."""

import re
from dataclasses import replace

import pandas as pd

from ..schema import Column
from ..value_parsing import build_number_pattern, strip_units
from .inference import ColumnInference, has_few_invalid_values

UNIT_SYNONYMS = {"TL": "₺", "tl": "₺", "TRY": "₺", "USD": "$", "US$": "$", "EUR": "€", "GBP": "£"}
UNIT_SYMBOLS = ("%", "$", "€", "£", "₺", "¥", "₹", "CHF", "R$", *UNIT_SYNONYMS)
MEASUREMENT_UNITS = ("kg", "km", "cm", "mm", "m²", "m³", "°C", "°F", "kWh")
MAX_DIGITS = 15  # The decimal precision of float64.
_MAX_ORDINAL_LEVELS = 12
_MIN_ORDINAL_LEVEL_ROWS = 3
_MAX_UNIT_TEMPLATES = 50
IDENTIFIER_CODE_PATTERN = rf"0\d+|\+\d{{10,}}|\d{{{MAX_DIGITS + 1},}}"
CALENDAR_COLUMN_PATTERN = re.compile(
    r"mm|dd|hh|month|day|hour|hr|minute|week|ay|gün|saat|hafta", re.IGNORECASE
)


def infer_number_format(
    text: pd.Series, counts: pd.Series, column: Column, is_forced: bool
) -> ColumnInference | None:
    """Return the inferred number format, or None if the column is not numeric and not `is_forced`.

    `text` holds the unique non-missing values, and `counts` their frequencies.
    """
    units = _detect_units(text)
    if column.units and units and _normalize_units(units) != _normalize_units(column.units):
        units = ()  # Values in a unit other than the training unit are invalid.
    units = tuple(dict.fromkeys((*column.units, *units)))
    number_text = strip_units(text, units)
    valid_masks = {mark: number_text.str.fullmatch(build_number_pattern(mark)) for mark in ".,"}
    valid_counts = {mark: int(counts[valid_mask].sum()) for mark, valid_mask in valid_masks.items()}
    best_mark = max(valid_counts, key=lambda mark: valid_counts[mark])
    if not is_forced and not _is_numeric(number_text, counts, valid_masks[best_mark], column.name):
        return None
    column = replace(column, value_type="number", units=units, decimal=None)
    if valid_counts["."] != valid_counts[","]:
        return ColumnInference(replace(column, decimal=best_mark))
    ambiguous_values = number_text[
        (valid_masks["."] | valid_masks[","]) & number_text.str.contains("[.,]")
    ]
    if ambiguous_values.empty:
        return ColumnInference(column)
    has_only_commas = not ambiguous_values.str.contains(".", regex=False).any()
    if has_only_commas and _normalize_units(units) in ({"$"}, {"£"}):
        return ColumnInference(replace(column, decimal="."))
    # In a column with integers such as 950, 1.234 is as likely to mean 1234.
    has_only_points = (
        not ambiguous_values.str.contains(",").any()
        and not number_text.str.fullmatch(r"\d{3}").any()
    )
    fallback_format = "." if (has_only_points and not units) or has_only_commas else None
    return ColumnInference(
        column,
        candidate_formats=(".", ","),
        example=ambiguous_values.iloc[0],
        fallback_format=fallback_format,
    )


def _is_numeric(
    number_text: pd.Series, counts: pd.Series, valid_mask: pd.Series, name: str
) -> bool:
    if not has_few_invalid_values(counts[~valid_mask].sum(), counts.sum()):
        return False
    # 1, 2, 3 and "4+" are ordinal levels, not numbers with an invalid value.
    if valid_mask.sum() <= _MAX_ORDINAL_LEVELS:
        is_frequent = counts[~valid_mask] >= _MIN_ORDINAL_LEVEL_ROWS
        if (is_frequent & number_text[~valid_mask].str.contains(r"\d")).any():
            return False
    codes = number_text[number_text.str.fullmatch(f"(?:{IDENTIFIER_CODE_PATTERN})")]
    if codes.empty or number_text[valid_mask].str.contains("[.,]").any():
        return True
    # A zero-padded month or hour, such as 07, is a number.
    return bool(CALENDAR_COLUMN_PATTERN.fullmatch(name)) and codes.str.len().max() == 2


def _detect_units(text: pd.Series) -> tuple[str, ...]:
    """Return every spelling of the unit in `text`, or an empty tuple if the units are mixed."""
    text_with_digits = text[text.str.contains(r"\d")]
    masked_text = text_with_digits.str.replace(
        r"[-+−–(]?[.,]?\d(?:[\d.,'’ ]*\d)?(?:[eE][-+]?\d+)?", "#", regex=True
    )
    templates = [
        template.strip("-+−–() ") for template in masked_text.unique()[:_MAX_UNIT_TEMPLATES]
    ]
    affixes = {
        template.replace("#", "").strip("-+() ")
        for template in templates
        if template.count("#") == 1
    }
    units = tuple(sorted(affixes & {*UNIT_SYMBOLS, *MEASUREMENT_UNITS}))
    if units:
        return units if len(_normalize_units(units)) == 1 else ()
    # Any other word is a unit only if every number has it as a suffix.
    if len(templates) == 1 and (
        suffix_match := re.fullmatch(r"# ([^\W\d][\w/]{0,11})", templates[0])
    ):
        return (suffix_match[1],)
    return ()


def _normalize_units(units: tuple[str, ...]) -> set[str]:
    return {UNIT_SYNONYMS.get(unit, unit) for unit in units}
