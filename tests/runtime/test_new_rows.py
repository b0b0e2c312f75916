import functools

import pandas as pd
import pytest

from mlcore.runtime.exceptions import InputError, Undecided
from mlcore.runtime.options import ReadOptions
from mlcore.runtime.reader import read_new_rows
from mlcore.runtime.readers.column_names import match_names
from tests.helpers.files import (
    build_upload,
    build_workbook_bytes,
    get_values_by_column,
    read_content,
)

HEADER = "code;amount;day;answer\n"
ROWS = [
    "007;1.234,5;31.01.2024;Hayır\n",
    "120;1.234;01.02.2024;HAYIR\n",
    "300;NA;03.03.2024;Hayır\n",
    "410;7;;None\n",
]
EUROPEAN_CSV = HEADER + "".join(ROWS)
STANDARD_CSV = (
    "code,amount,day,answer\n007,1234.5,2024-01-31,Hayır\n120,1234,2024-02-01,Hayır\n"
    "300,,2024-03-03,Hayır\n410,7,,None\n"
)


@functools.cache
def build_schema(text, **options):
    table = read_content(text, **options)
    text_columns = table.frame.select_dtypes("str")
    categories = {
        name: tuple(column_values.dropna().unique()) for name, column_values in text_columns.items()
    }
    return table.schema.select_columns(dict.fromkeys(table.frame, ()) | categories)


def read_with_training_schema(data, training_csv=EUROPEAN_CSV, **options):
    data = data if isinstance(data, pd.DataFrame) else build_upload(data)
    return read_new_rows(data, build_schema(training_csv), ReadOptions.from_dict(options))


@pytest.mark.parametrize("training_csv", [EUROPEAN_CSV, STANDARD_CSV], ids=["european", "clean"])
def test_european_and_standard_csv_parse_identically(training_csv):
    expected = get_values_by_column(read_content(STANDARD_CSV))
    assert (
        get_values_by_column(read_with_training_schema(EUROPEAN_CSV, training_csv))
        == get_values_by_column(read_with_training_schema(STANDARD_CSV, training_csv))
        == expected
    )
    assert (
        get_values_by_column(
            read_with_training_schema(read_content(STANDARD_CSV).frame, training_csv)
        )
        == expected
    )


@pytest.mark.parametrize("row_index", range(len(ROWS)))
def test_single_row_parses_as_in_batch(row_index):
    single_row = read_with_training_schema(HEADER + ROWS[row_index])
    assert get_values_by_column(single_row) == {
        name: [column_values[row_index]]
        for name, column_values in get_values_by_column(
            read_with_training_schema(EUROPEAN_CSV)
        ).items()
    }
    assert single_row.feature_types == read_content(EUROPEAN_CSV).feature_types


def test_columns_match_in_any_order_and_case():
    table = read_with_training_schema("Answer,extra,DAY,amount,code\nHayır,0012,2024-05-06,2.5,9\n")
    day = pd.Timestamp("2024-05-06")
    assert list(get_values_by_column(table).items()) == [
        ("code", ["9"]),
        ("amount", [2.5]),
        ("day", [day]),
        ("answer", ["Hayır"]),
    ]
    assert table.grid.cells["extra"].tolist() == ["0012"]


def test_missing_column_error_names_column():
    with pytest.raises(InputError, match="needs the column 'day'"):
        read_with_training_schema("code,amount,answer\n1,2,x\n")


def test_spelling_variants_map_to_known_categories():
    table = read_with_training_schema("answer\n hayır\nNONE\nBelki\n", "answer\nHayır\nNone\n")
    assert get_values_by_column(table) == {"answer": ["Hayır", "None", "Belki"]}


def test_workbook_numbers_match_text_categories():
    assert get_values_by_column(
        read_with_training_schema(
            build_workbook_bytes(One=[["size"], [1], [2]]), "size\n1\n2\nXL\n"
        )
    ) == {"size": ["1", "2"]}


def test_text_and_other_units_count_as_invalid():
    table = read_with_training_schema("price,n\n€5,soon\n", "price,n\n$4,1\n")
    assert get_values_by_column(table) == {"price": [None], "n": [None]}
    assert table.invalid_counts == {"price": 1, "n": 1}


def test_decimal_separator_is_not_inherited_across_dialects():
    with pytest.raises(Undecided, match="Set 'decimal'"):
        read_with_training_schema("a\tb\n1.234\t1\n", "a;b\n0,5;1\n")
    assert get_values_by_column(
        read_with_training_schema("a\tb\n1.234\t1\n", "a;b\n0,5;1\n", decimal=".")
    )["a"] == [1.234]


def test_ambiguous_date_uses_training_date_order():
    table = read_with_training_schema(
        "a,b\n01/01/2024,03/04/2024\n", "a,b\n01/31/2024,02/20/2024\n"
    )
    assert get_values_by_column(table)["b"] == [pd.Timestamp("2024-03-04")]


@pytest.mark.parametrize("raw_value", ["2024-01-01 13:00", "2024-01-01T10:00:00Z"])
def test_timestamps_convert_to_training_time_zone(raw_value):
    (timestamp,) = get_values_by_column(
        read_with_training_schema(f"at\n{raw_value}\n", "at\n2024-01-01T09:00+03:00\n")
    )["at"]
    assert str(timestamp) == "2024-01-01 13:00:00+03:00"


def test_headerless_training_schema_reads_new_rows():
    assert get_values_by_column(
        read_with_training_schema("red,no\n", "red,yes\nblue,no\nred,no\nblue,yes\n")
    ) == {
        "column_1": ["red"],
        "column_2": ["no"],
    }
    assert get_values_by_column(
        read_with_training_schema("column_2,column_1\n3,4\n", "5,6\n7,9\n")
    ) == {
        "column_1": [4],
        "column_2": [3],
    }


def test_name_matching_ignores_punctuation_and_rejects_ambiguity():
    assert match_names(["Lot.Area", "dose 1.5"], ["lot area", "dose 15"]) == {
        "Lot.Area": "lot area"
    }
    assert match_names(["a.b", "a_b"], ["a b"]) == {}
