"""Detect a date column, its date order, its month names and its time zone."""

import functools
import re
from dataclasses import replace

import pandas as pd

from ..schema import Column
from ..value_parsing import (
    DAY_MONTH_DATE_PATTERN,
    TIMEZONE_PATTERN,
    WEEKDAY_PATTERN,
    compute_case_keys,
    parse_dates,
)
from .inference import ColumnInference, has_few_invalid_values

MONTH_NAME_LOCALES = ("en", "tr", "de", "fr", "es", "it", "pt", "nl")
NUMERIC_DATE_PATTERN = r"\d{1,4}[-./]\d\d?[-./]\d{1,4}|\d{4}-\d\d$|\d\d[./](?:19|20)\d\d$"
MONTH_NAME_DATE_PATTERN = r"(?:\d\d?\S{0,2}[- /]*)?[^-\d ,./]{3,10}\.?[-, /]*\d"
VERSION_NUMBER_PATTERN = r"\d\.\d+\.\d\d?|\d+\.\d\.\d\d?"
_MIN_YEAR_MONTH_VALUES = 4
_MAX_MONTH_NAME_CANDIDATES = 200


def infer_date_format(
    text: pd.Series, counts: pd.Series, column: Column, is_forced: bool
) -> ColumnInference | None:
    """Return the inferred date format, or None if the column has no dates and is not `is_forced`.

    `text` holds the unique non-missing values, and `counts` their frequencies.
    """
    text = text.str.replace(WEEKDAY_PATTERN, "", regex=True)
    is_date_like = text.str.match(f"(?:{NUMERIC_DATE_PATTERN}|{MONTH_NAME_DATE_PATTERN})")
    is_date_like &= ~text.str.fullmatch(f"(?:{VERSION_NUMBER_PATTERN})")
    if not is_forced and not has_few_invalid_values(counts[~is_date_like].sum(), counts.sum()):
        return None
    if (
        not is_forced
        and len(text) < _MIN_YEAR_MONTH_VALUES
        and text.str.fullmatch(r"\d{4}-\d\d").all()
    ):
        return None  # More likely a fiscal year, such as 2010-11.
    has_training_timezone = column.value_type == "date"
    column = replace(
        column,
        value_type="date",
        date_order=None,
        months=_detect_month_names(text),
        timezone=column.timezone if has_training_timezone else _detect_timezone(text, counts),
    )
    numeric_dates = text[text.str.match(DAY_MONTH_DATE_PATTERN.removeprefix("^"))]
    orders: list[str | None] = [None]
    if len(numeric_dates) and not column.months:
        has_two_digit_year = numeric_dates.str.match(r"\d\d[-/]\d\d[-/]\d\d\b").all()
        orders = ["day", "month", "year"] if has_two_digit_year else ["day", "month"]
    dates_by_order = {
        order: parse_dates(text, replace(column, date_order=order)) for order in orders
    }
    invalid_counts = {order: counts[dates.isna()].sum() for order, dates in dates_by_order.items()}
    best_orders = [
        order for order in orders if invalid_counts[order] == min(invalid_counts.values())
    ]
    if not is_forced and not has_few_invalid_values(invalid_counts[best_orders[0]], counts.sum()):
        return None
    if "year" in best_orders and len(best_orders) > 1:
        # Parsing days as years spreads the dates over decades.
        year_counts = {order: dates_by_order[order].dt.year.nunique() for order in best_orders}
        if year_counts["year"] > min(year_counts.values()):
            best_orders.remove("year")
    if all(dates_by_order[order].equals(dates_by_order[best_orders[0]]) for order in best_orders):
        # 01/01/2024 parses identically in both orders, so it is no evidence for either.
        fits_both_orders = {"day", "month"} <= set(best_orders)
        return ColumnInference(
            replace(column, date_order=None if fits_both_orders else best_orders[0])
        )
    return ColumnInference(
        column, candidate_formats=tuple(map(str, best_orders)), example=numeric_dates.iloc[0]
    )


@functools.cache
def get_month_numbers() -> dict[str, int]:
    from babel.dates import get_month_names

    month_by_name = {"sept": 9}
    for language in MONTH_NAME_LOCALES:
        for names in (
            get_month_names("wide", locale=language),
            get_month_names("abbreviated", locale=language),
        ):
            for month, name in names.items():
                month_by_name.setdefault(compute_case_keys(name.rstrip("."))[0], month)
    return month_by_name


def _detect_month_names(text: pd.Series) -> dict[str, int]:
    textual_dates = text[text.str.match(MONTH_NAME_DATE_PATTERN)]
    month_names = textual_dates.str.replace(
        r"^(?:\d\d?(?:st|nd|rd|th)?\W*)?([^-\d ,./]+).*", r"\1", regex=True
    )
    return {
        month_name: get_month_numbers()[key]
        for month_name in month_names.unique()[:_MAX_MONTH_NAME_CANDIDATES]
        for key in compute_case_keys(month_name)
        if key in get_month_numbers()
    }


def _detect_timezone(text: pd.Series, counts: pd.Series) -> str | None:
    text = text.str.replace(r" ?(?:UTC|GMT)$", "Z", regex=True)
    text_with_offset = text[text.str.fullmatch(TIMEZONE_PATTERN)]
    if text_with_offset.empty:
        return None
    offsets = text_with_offset.str.replace(r"^.*?(Z|[-+]\d\d(?::?\d\d)?)$", r"\1", regex=True)
    offset = counts[text_with_offset.index].groupby(offsets).sum().idxmax()
    digits = re.sub(r"\D", "", offset).ljust(4, "0")
    return "UTC" if digits == "0000" else f"{offset[0]}{digits[:2]}:{digits[2:]}"
