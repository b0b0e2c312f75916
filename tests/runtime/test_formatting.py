import pytest

from mlcore.runtime.formatting import (
    format_count,
    format_names,
    format_number,
    format_percent,
    join_items,
    quote_value,
)


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        (0, "0"),
        (0.000123456, "0.0001235"),
        (-2.5, "-2.5"),
        (100.0, "100"),
        (999.96, "1,000"),
        (1234567.8, "1,234,568"),
        (2e-9, "2.000e-09"),
        (None, "unavailable"),
        (float("nan"), "unavailable"),
    ],
)
def test_format_number(value, expected):
    assert format_number(value) == expected


@pytest.mark.parametrize(
    ("fraction", "expected"),
    [
        (0, "0%"),
        (0.0004, "under 0.1%"),
        (0.034, "3.4%"),
        (0.5, "50%"),
        (0.996, "99.6%"),
        (0.9996, "over 99.9%"),
        (1, "100%"),
        (None, "unavailable"),
    ],
)
def test_format_percent_never_rounds_to_0_or_100(fraction, expected):
    assert format_percent(fraction) == expected


def test_format_counts_and_lists():
    assert [format_count(n, "row") for n in (0, 1, 1200)] == ["0 rows", "1 row", "1,200 rows"]
    assert format_names("ab", conjunction="or") == "'a' or 'b'"
    assert join_items("abcdef", max_items=3) == "a, b and 4 more"
    assert quote_value("abcdef", 4) == "'abc…'"
