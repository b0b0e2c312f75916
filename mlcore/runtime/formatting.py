"""Format numbers, counts and names for display."""

import math
import re
from collections.abc import Iterable

UNAVAILABLE = "unavailable"
MAX_PATH_LENGTH = 300
CONTROL_CHARACTERS = re.compile(r"[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]+")


def format_count(count: float, noun: str, plural: str | None = None) -> str:
    """Return `count` with its noun, such as `1 row` or `1,200 rows`."""
    return f"{count:,.0f} {noun if round(count) == 1 else plural or noun + 's'}"


def format_number(value: float | None, digits: int = 4) -> str:
    """Return `value` to `digits` significant digits, without rounding its integer digits."""
    if value is None or not math.isfinite(value):
        return UNAVAILABLE
    if value == 0:
        return "0"
    if not 1e-6 <= abs(value) < 1e15:
        return f"{value:.{digits - 1}e}"
    decimals = max(0, digits - 1 - math.floor(math.log10(abs(value))))
    text = f"{value:,.{decimals}f}"
    return text.rstrip("0").rstrip(".") if decimals else text


def format_amount(value: float) -> str:
    """Return an estimated monetary `value` to 3 significant digits, to avoid false precision."""
    return format_number(float(f"{value:.3g}"), 3)


def format_percent(fraction: float | None) -> str:
    """Return `fraction` as a percentage, with a decimal where it could round to 0% or 100%."""
    if fraction is None or not math.isfinite(fraction):
        return UNAVAILABLE
    if 0 < fraction < 0.001:
        return "under 0.1%"
    if 0.999 < fraction < 1:
        return "over 99.9%"
    return f"{fraction:.1%}" if 0 < fraction < 0.0995 or 0.99 < fraction < 1 else f"{fraction:.0%}"


def quote_value(value: object, max_length: int = 80) -> str:
    text = str(value)
    return f"'{text if len(text) <= max_length else text[: max_length - 1] + '…'}'"


def quote_path(path: object) -> str:
    return quote_value(path, MAX_PATH_LENGTH)


def join_items(texts: Iterable[str], max_items: int = 6, conjunction: str = "and") -> str:
    """Return `texts` as `a, b and c`, or as `a, b and 4 more` if there are more than `max_items`."""
    items = list(texts)
    if len(items) > max_items:
        items = [*items[: max_items - 1], f"{len(items) - max_items + 1:,} more"]
    return f" {conjunction} ".join(filter(None, [", ".join(items[:-1]), *items[-1:]]))


def format_names(values: Iterable[object], max_items: int = 6, conjunction: str = "and") -> str:
    return join_items(map(quote_value, values), max_items, conjunction)


def split_first_sentence(text: str) -> tuple[str, str]:
    """Return the first sentence of `text`, and the remainder."""
    first_sentence = re.split(r"(?<=[.?]) (?=[A-Z\d])", text, maxsplit=1)[0]
    return first_sentence, text[len(first_sentence) + 1 :]


def remove_control_characters(text: object) -> str:
    """Replace control characters, which a terminal would interpret, with spaces."""
    return CONTROL_CHARACTERS.sub(" ", str(text))
