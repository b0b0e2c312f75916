import datetime as dt
from decimal import Decimal

import dateutil.tz
import numpy as np
import pandas as pd
import pytest

from mlcore.runtime.exceptions import InputError, Undecided
from mlcore.runtime.reader import read_table
from mlcore.runtime.schema import Schema
from tests.helpers.files import (
    build_gzip_bytes,
    build_workbook_bytes,
    build_zip_bytes,
    get_values_by_column,
    read_content,
    to_nullable_list,
)

TEXT = "city,amount\nOslo,1.5\nRome,-2\n"
ROWS = [["city", "amount"], ["Oslo", 1.5], ["Rome", -2]]
EXPECTED_VALUES = {"city": ["Oslo", "Rome"], "amount": [1.5, -2]}
CONTENT_BY_FORMAT = {
    "csv": TEXT,
    "tsv": TEXT.replace(",", "\t"),
    "gzip": build_gzip_bytes(TEXT),
    "zip": build_zip_bytes({"a.csv": TEXT}),
    "mac zip": build_zip_bytes({"d/": "", "d/a.csv": TEXT, "__MACOSX/d/._a.csv": "x"}),
    "workbook": build_workbook_bytes(One=ROWS),
    "zipped workbook": build_zip_bytes({"a.xlsx": build_workbook_bytes(One=ROWS)}),
    "parquet": pd.DataFrame(EXPECTED_VALUES).to_parquet(),
}


@pytest.mark.parametrize("file_format", CONTENT_BY_FORMAT)
def test_all_formats_give_same_table(file_format):
    table = read_content(CONTENT_BY_FORMAT[file_format])
    assert get_values_by_column(table) == EXPECTED_VALUES
    assert table.fingerprint == read_table(pd.DataFrame(EXPECTED_VALUES)).fingerprint


def test_overwritten_file_is_reread(tmp_path):
    path = tmp_path / "sales.csv"
    path.write_text(TEXT)
    before = read_table(path)
    path.write_text(TEXT.replace("city", "town"))
    after = read_table(str(path))
    assert (after.name, list(after.frame)) == ("sales.csv", ["town", "amount"])
    assert after.fingerprint != before.fingerprint


def test_first_non_empty_sheet_is_default():
    content = build_workbook_bytes(Blank=[], One=ROWS, Two=[["n"], [7]])
    assert get_values_by_column(read_content(content)) == EXPECTED_VALUES
    assert read_content(content).grid.sheet_names == ("Blank", "One", "Two")
    assert get_values_by_column(read_content(content, sheet="Two")) == {"n": [7]}
    with pytest.raises(InputError, match="Did you mean 'Two'"):
        read_content(content, sheet="Twoo")


def test_multi_file_zip_requires_sheet_option():
    archive = build_zip_bytes({"a.csv": TEXT, "b.csv": "n\n7\n"})
    with pytest.raises(Undecided, match=r"Set 'sheet' to .*'b\.csv'"):
        read_content(archive)
    assert get_values_by_column(read_content(archive, sheet="b.csv")) == {"n": [7]}


def test_sheet_with_title_total_and_text_numbers():
    days = [dt.datetime(2024, 1, day) for day in (1, 2, 3)]
    body = zip(["007", "012", "100"], days, [1.234, "2,5", 3], [True, False, True], strict=True)
    rows = [["Sales"], [], ["code", "day", 2024, "paid"], *body, ["Total", None, 6.734]]
    assert get_values_by_column(read_content(build_workbook_bytes(One=rows))) == {
        "code": ["007", "012", "100"],
        "day": days,
        "2024": [1.234, 2.5, 3],
        "paid": [True, False, True],
    }


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "empty"),
        (b"\n\n", "empty"),
        (b"a,b\n", "no rows"),
        (b"%PDF-1.7", "a PDF"),
        (b'[{"a": 1}]', "JSON"),
        (b"<html><table>", "HTML"),
        (build_gzip_bytes(TEXT)[:-12], "cannot be decompressed"),
        (CONTENT_BY_FORMAT["workbook"][:300], "cannot be decompressed"),
        (b"\xd0\xcf\x11\xe0 broken", "cannot be opened"),
        (b"PAR1 broken PAR1", "Parquet file cannot be read"),
        (build_workbook_bytes(One=[]), "no cells in sheet 'One'"),
        (build_workbook_bytes(One=ROWS[:1]), "no rows"),
    ],
    ids=range(12),
)
def test_non_tabular_content_is_rejected_with_reason(content, message):
    with pytest.raises(InputError, match=message):
        read_content(content)


def test_invalid_path_or_object_is_rejected(tmp_path):
    with pytest.raises(InputError, match="Check the path"):
        read_table(tmp_path / "absent.csv")
    with pytest.raises(InputError, match="got list"):
        read_table([1, 2])


TIMESTAMP = pd.Timestamp("2024-01-02")


@pytest.mark.parametrize(
    ("raw_values", "column_type", "expected"),
    [
        ([True, False], "boolean", [True, False]),
        (pd.array([True, None]), "boolean", [True, None]),
        ([True, None], "boolean", [True, None]),
        (pd.array([1, None], dtype="Int8"), "number", [1, None]),
        (pd.array([1.5, None], dtype="double[pyarrow]"), "number", [1.5, None]),
        ([np.inf, 2.5], "number", [None, 2.5]),
        ([Decimal("1.234"), None], "number", [1.234, None]),
        (pd.arrays.SparseArray([0, 2]), "number", [0, 2]),
        (pd.to_timedelta([1, None], unit="h"), "number", [3600, None]),
        (pd.array(["1.5", None], dtype="string[python]"), "number", [1.5, None]),
        (pd.Categorical(["a", None]), "text", ["a", None]),
        (pd.Categorical(["01", "02"]), "text", ["01", "02"]),
        ([1, "a"], "text", ["1", "a"]),
        ([[1], {}], "text", ["[1]", "{}"]),
        ([1j, 2j], "text", ["1j", "2j"]),
        ([10**18 + 1, 1], "text", ["1000000000000000001", "1"]),
        ([None, None], "text", [None, None]),
        ([TIMESTAMP.date(), None], "date", [TIMESTAMP, None]),
        (
            [TIMESTAMP.tz_localize("Asia/Istanbul")] * 2,
            "date",
            [TIMESTAMP.tz_localize("+03:00")] * 2,
        ),
        (
            [TIMESTAMP.tz_localize(dateutil.tz.tzoffset("x", 0))] * 2,
            "date",
            [TIMESTAMP.tz_localize("UTC")] * 2,
        ),
    ],
)
def test_dataframe_dtypes_are_converted(raw_values, column_type, expected):
    table = read_table(pd.DataFrame({"x": raw_values}).set_axis([5, 5]))
    assert (table.schema.columns[0].value_type, to_nullable_list(table.frame["x"])) == (
        column_type,
        expected,
    )


def test_integer_duplicate_and_multiindex_column_names():
    assert list(read_table(pd.DataFrame([[1, 2, 3]], columns=[0, 0, ""])).frame) == [
        "0",
        "0_2",
        "column_3",
    ]
    assert list(read_table(pd.DataFrame({("a", "x"): [1], ("b", ""): [2]})).frame) == ["a x", "b"]


def test_schema_json_round_trip():
    schema = read_content("a;b;c\n1,5 TL;5 Ocak 2024;Evet\n2 TL;6 Mart 2024;EVET\n").schema
    assert Schema.model_validate_json(schema.model_dump_json()) == schema
    assert schema.columns_by_name["a"].units == ("TL",)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1254"])
@pytest.mark.parametrize("name", ["table.csv", "table.csv.gz", "table.zip", "table.parquet"])
def test_memory_mapped_file_reads_correctly(tmp_path, monkeypatch, name, encoding):
    frame = pd.DataFrame({"şehir": ["İstanbul", 'Çarşı "2"\nIğdır', "Şile"], "x": [1.5, 2.25, 3]})
    path = tmp_path / name
    if "parquet" in name:
        frame.to_parquet(path)
    else:
        frame.to_csv(path, index=False, encoding=encoding)
    monkeypatch.setattr("mlcore.runtime.readers.sources.MIN_MMAP_BYTES", 1)
    pd.testing.assert_frame_equal(read_table(path).frame, frame)
