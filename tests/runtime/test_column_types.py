import pandas as pd
import pytest

from mlcore.runtime.exceptions import InputError, Undecided
from mlcore.runtime.options import ReadOptions
from mlcore.runtime.reader import load_table, read_table
from tests.helpers.files import (
    build_csv_with_ids,
    build_upload,
    get_values_by_column,
    parse_column_values,
    read_content,
)


@pytest.mark.parametrize(
    ("raw_values", "expected"),
    [
        (["1.234,56", "-7,5"], [1234.56, -7.5]),
        (["1,234.56", "-7.5"], [1234.56, -7.5]),
        (["1 234,56", "1\u00a0000"], [1234.56, 1000]),
        (["1'234.5", "12,34,567.5"], [1234.5, 1234567.5]),
        (["12,5 TL", "₺3"], [12.5, 3]),
        (["$1,200", "-$30"], [1200, -30]),
        (["%22,5", "%3"], [22.5, 3]),
        (["22.69%", "-1%"], [22.69, -1]),
        (["(300)", "20-", "−5", "+4"], [-300, -20, -5, 4]),
        (["９９", "－１．５", "3"], [99, -1.5, 3]),
        (["1e3", "2.5E-2"], [1000, 0.025]),
        (["1.234", "1.234.567"], [1234, 1234567]),
        (["1.234", "0.5"], [1.234, 0.5]),
        (["1,234", "0,5"], [1.234, 0.5]),
        (["5 kg", "7.5 kg"], [5, 7.5]),
        (["1.5", "inf", "-inf"], [1.5, None, None]),
        (["1", "NA", "?", "-", " ", "None", "#N/A", "2"], [1, *[None] * 6, 2]),
        (["TRUE", "false", ""], [True, False, None]),
    ],
)
def test_number_formats_are_parsed(raw_values, expected):
    assert parse_column_values(raw_values) == expected


@pytest.mark.parametrize(
    "raw_values",
    [
        ["00123", "10001"],
        ["123456789012345678", "123456789012345679"],
        ["+905321234567", "+905321234568"],
        ["0x1F", "12"],
        ["$2", "€3"],
        ["1.2.10", "1.3.11"],
        ["12:30", "13:45"],
        ["1", "2", "3", "4+"] * 3,
        ["None", "NA", "EU", "-"],
        ["13/01/2024", "01/13/2024"],
    ],
)
def test_non_numeric_text_is_preserved(raw_values):
    assert parse_column_values(raw_values) == raw_values


@pytest.mark.parametrize(
    ("common_value", "last_value", "expected"),
    [
        ("12", "007", "007"),
        ("12", "123456789012345678", "123456789012345678"),
        ("12", "1.5", 1.5),
        ("12", "NA", None),
        ("1,5", "1.234", 1234),
        ("1.5", "1,234", 1234),
        ("2024-01-05", "2024-02-30", None),
        ("Oslo", " Oslo\u00a0", "Oslo"),
        ("Oslo", "OSLO", "Oslo"),
        ("Oslo", "?", None),
    ],
)
def test_atypical_last_value_is_parsed(common_value, last_value, expected):
    assert parse_column_values([common_value] * 1000 + [last_value])[-1] == expected


def test_long_identifier_column_is_normalized():
    ids = [f"C{index}" for index in range(60_000)]
    for last_value, expected in (("C-1", "C-1"), (" C-1", "C-1"), ("NULL", None)):
        assert get_values_by_column(read_table(pd.DataFrame({"x": [*ids, last_value]})))["x"] == [
            *ids,
            expected,
        ]


@pytest.mark.parametrize(
    ("raw_value", "column_type"),
    [
        *(
            (raw_value, "numeric")
            for raw_value in ("R$ 5,5", "12 kWh", "3 boxes", "1e5", "20°C", "USD 5")
        ),
        *(
            (raw_value, "date")
            for raw_value in ("Mon, 15 Jan 2024 1:30 PM", "5 ŞUBAT 2024", "May 1st, 2024")
        ),
        ("C123", "categorical"),
    ],
)
def test_letters_do_not_force_text_type_in_long_column(raw_value, column_type):
    assert read_content(build_csv_with_ids([raw_value] * 40)).feature_types["x"] == column_type


def test_unparsable_numbers_are_counted_and_reported():
    table = read_content(build_csv_with_ids([*range(30), "ask Bob", "ask Bob"]))
    assert get_values_by_column(table)["x"] == [*range(30), None, None]
    assert table.invalid_counts == {"x": 2}
    assert "2 cells held no number and became gaps: 'ask Bob'" in table.notes[-1]


def test_decimal_separator_is_inferred_from_other_columns():
    assert get_values_by_column(read_content("a;b\n1.234;0,5\n"))["a"] == [1234]
    assert get_values_by_column(read_content("a;b\n1.234;0.5\n"))["a"] == [1.234]
    assert get_values_by_column(read_content("a;b\n1.200 $;0,5\n"))["a"] == [1200]


def test_ambiguous_decimal_separator_raises():
    raw_values = ["1.234", "2.500"]
    with pytest.raises(
        Undecided, match=r"column 'x', '1.234'.*Set 'decimal' to .*','"
    ) as error_info:
        parse_column_values(raw_values)
    assert (error_info.value.option, error_info.value.column) == ("decimal", "x")
    assert parse_column_values(raw_values, decimal=",") == [1234, 2500]
    assert (
        parse_column_values(raw_values, decimal="x=.")
        == parse_column_values(raw_values, decimal={"x": "."})
        == [1.234, 2.5]
    )
    assert (
        get_values_by_column(
            load_table(
                build_upload(build_csv_with_ids(raw_values)), ReadOptions(), unused_columns=["x"]
            )
        )["x"]
        == raw_values
    )


@pytest.mark.parametrize(
    ("raw_value", "expected"),
    [
        *(
            (raw_value, "2024-01-31")
            for raw_value in (
                *("2024-01-31", "2024/1/31", "31.01.2024", "1/31/2024", "31-Jan-24"),
                *("31JAN2024", "January 31st, 2024", "31 Ocak 2024", "Wednesday, 31 Jan 2024"),
            )
        ),
        ("01/2024", "2024-01-01"),
        ("31/12/85", "1985-12-31"),
        ("31.01.2024 09:05", "2024-01-31 09:05"),
        ("2024-01-31T09:05:07.25", "2024-01-31 09:05:07.25"),
        ("1/31/2024 1:30 PM", "2024-01-31 13:30"),
        ("1/31/2024 12:05 am", "2024-01-31 00:05"),
        ("2024-01-31T09:05:00Z", "2024-01-31 09:05+00:00"),
        ("2024-01-31 09:05:00+03:00", "2024-01-31 09:05+03:00"),
        ("9999-12-31", "9999-12-31"),
    ],
)
def test_date_formats_are_parsed(raw_value, expected):
    assert list(map(str, parse_column_values([raw_value, ""]))) == [
        str(pd.Timestamp(expected)),
        "None",
    ]


def test_mixed_time_zones_convert_to_most_frequent():
    raw_values = ["2024-01-01T10:00Z", "2024-01-01T10:00+03:00", "2024-01-01T11:00+03:00"]
    assert [timestamp.hour for timestamp in parse_column_values(raw_values)] == [13, 10, 11]


def test_unambiguous_date_sets_file_date_order():
    assert get_values_by_column(read_content("a,b\n01/02/2024,13/02/2024\n"))["a"] == [
        pd.Timestamp("2024-02-01")
    ]
    assert get_values_by_column(read_content("a,b\n01/02/2024,02/13/2024\n"))["a"] == [
        pd.Timestamp("2024-01-02")
    ]


def test_ambiguous_date_order_raises():
    with pytest.raises(Undecided, match=r"column 'x'.*Set 'date_order' to 'day'"):
        parse_column_values(["01/02/2024"])
    assert parse_column_values(["01/02/2024"], date_order="day") == [pd.Timestamp("2024-02-01")]
    assert parse_column_values(["01/02/2024"], date_order="x=month") == [pd.Timestamp("2024-01-02")]
    assert parse_column_values(["01/02/03"], date_order="year") == [pd.Timestamp("2001-02-03")]


def test_symmetric_dates_do_not_set_date_order():
    assert parse_column_values(["01/01/2024"]) == [pd.Timestamp("2024-01-01")]
    with pytest.raises(Undecided, match="column 'b'"):
        read_content("a,b\n01/01/2024,03/04/2024\n")


@pytest.mark.parametrize(
    ("raw_values", "expected"),
    [
        (["Hayır", "HAYIR", "Hayır", "hayır "], ["Hayır"] * 4),
        (["İZMİR", "İzmir", "İzmir", "izmir"], ["İzmir"] * 4),
        (["new  york", "New York", "New York"], ["New York"] * 3),
        (["Lima", "LIMA", "Lima"], ["Lima"] * 3),
        (["Zoë", "Zoë", "Zoe\u0308"], ["Zoë"] * 3),
        (["kır", "kir", "kır"], ["kır", "kir", "kır"]),
    ],
)
@pytest.mark.parametrize("repeat_count", [1, 10])
def test_spelling_variants_merge_into_most_frequent(raw_values, expected, repeat_count):
    assert parse_column_values(raw_values * repeat_count) == expected * repeat_count


@pytest.mark.parametrize("keep_case", ["x", "*"])
def test_keep_case_preserves_case(keep_case):
    assert parse_column_values(["aa", "AA", "Aa"], keep_case=keep_case) == ["aa", "AA", "Aa"]


def test_gaps_option_adds_missing_value_markers():
    assert parse_column_values(["5", "-999"], gaps=-999) == [5, None]
    assert parse_column_values(["Oslo", "unknown"] * 10, gaps=["unknown"]) == ["Oslo", None] * 10
    assert get_values_by_column(read_table(pd.DataFrame({"x": [5, -999]}), gaps=-999))["x"] == [
        5,
        None,
    ]


def test_column_type_overrides():
    assert parse_column_values(["007", "x"], numeric="x") == [7, None]
    assert parse_column_values(["20240131", "45322"], date="x") == [pd.Timestamp("2024-01-31")] * 2
    assert parse_column_values(["2024-01-31"], categorical="x") == ["2024-01-31"]
    assert read_content("x\n1\n2\n", categorical="x").feature_types == {"x": "categorical"}
    assert get_values_by_column(read_table(read_content("x\n007\n"), numeric="x")) == {"x": [7]}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"numeric": "city"}, "holds no numbers.*as categorical"),
        ({"date": "city"}, "holds no dates.*as categorical"),
        ({"numeric": "cty"}, "Did you mean 'city'"),
        ({"numeric": "n", "date": "n"}, "Both 'numeric' and 'date' list 'n'"),
        ({"decimal": ";"}, "'decimal' cannot be"),
        ({"delimeter": ";"}, "Did you mean 'delimiter'"),
        ({"header": 9}, "Row 9 is not among the file's first 2 rows"),
        ({"footer": 9}, "no rows"),
    ],
)
def test_invalid_read_options_raise(options, message):
    with pytest.raises(InputError, match=message):
        read_content("city,n\nOslo,1\n", **options)


def test_two_digit_year_is_inferred_last_but_never_first():
    assert parse_column_values(["15/01/24", "16/01/24"]) == list(
        pd.to_datetime(["2024-01-15", "2024-01-16"])
    )
    with pytest.raises(Undecided, match=r"Set 'date_order' to .*'year'"):
        parse_column_values(["15/01/23", "15/01/24"])
