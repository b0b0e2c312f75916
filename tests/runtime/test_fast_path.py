"""Tests that the reader's fast paths return the same table as parsing every value."""

import functools
import pickle

import numpy as np
import pandas as pd
import pytest

from mlcore.runtime.options import ReadOptions
from mlcore.runtime.reader import read_new_rows, read_table
from mlcore.runtime.readers import byte_scan, csv, decimal_columns, sources
from mlcore.runtime.readers.sources import Upload
from mlcore.runtime.type_inference import columns
from tests.helpers.files import read_content

HEADER = "id,city,day,count,a,b,c,d"
INSERTED_ROW_INDEX = 1500
PLAIN_ROW = "1500,Oslo,2020-01-01,7,1.5,2.5,3.5,4.5"


@functools.cache
def generate_rows():
    numbers = np.random.default_rng(0).uniform(0, 100, (2000, 4))
    return [
        f"{index},{('Oslo', 'Bern')[index % 2]},2020-01-{index % 28 + 1:02},{index % 9},"
        + ",".join(f"{number:.2f}" for number in row)
        for index, row in enumerate(numbers)
    ]


def build_csv(inserted_row=PLAIN_ROW, footer_rows=(), title_rows=(), line_terminator="\n"):
    body = generate_rows()
    return line_terminator.join(
        [
            *title_rows,
            HEADER,
            *body[:INSERTED_ROW_INDEX],
            inserted_row,
            *body[INSERTED_ROW_INDEX:],
            *footer_rows,
            "",
        ]
    )


def build_totals_row(label):
    decimals = [row.split(",")[4:] for row in [*generate_rows(), PLAIN_ROW]]
    totals = np.array(decimals, float).sum(axis=0)
    return f"{label},,,," + ",".join(f"{total:.2f}" for total in totals)


CSV_CASES = {
    "clean": build_csv(),
    "titles": build_csv(title_rows=["Sales by day", ""], line_terminator="\r\n"),
    "CR line terminators": build_csv(line_terminator="\r"),
    "sep directive": build_csv(title_rows=["sep=,"]),
    "empty cells": build_csv("1500,,,,,2.5,,"),
    "invalid number": build_csv(PLAIN_ROW.replace("2.5", "soon")),
    "invalid date": build_csv(PLAIN_ROW.replace("2020-01-01", "soon")),
    "missing marker": build_csv(PLAIN_ROW.replace("2.5", "N/A")),
    "missing marker in text": build_csv(PLAIN_ROW.replace("Oslo", "NULL")),
    "nan": build_csv(PLAIN_ROW.replace("2.5", "NaN")),
    "padding": build_csv(PLAIN_ROW.replace("2.5", " 2.5 ").replace("Oslo", " Oslo")),
    "leading zero": build_csv(PLAIN_ROW.replace(",7,", ",007,")),
    "leading zero in decimals": build_csv(PLAIN_ROW.replace("2.5", "02.5")),
    "accent": build_csv(PLAIN_ROW.replace("Oslo", "Zürich")),
    "nul": build_csv(PLAIN_ROW.replace("Oslo", "Oslo\0")),
    "quote": build_csv(PLAIN_ROW.replace("Oslo", '"Oslo,\nNorway"')),
    "blank line": build_csv(""),
    "blank row": build_csv(" ,,,,,,,"),
    "repeated header": build_csv(HEADER),
    "total": build_csv(footer_rows=[build_totals_row("Total")]),
    "unlabeled total": build_csv(footer_rows=[build_totals_row("")]),
    "sums under another label": build_csv(footer_rows=[build_totals_row("All")]),
    "note": build_csv(footer_rows=["Source: the shop's own books"]),
}


@pytest.fixture(autouse=True)
def low_size_thresholds(monkeypatch):
    monkeypatch.setattr(decimal_columns, "MIN_CONVERSION_BYTES", 0)
    monkeypatch.setattr(sources, "MIN_MMAP_BYTES", 0)
    monkeypatch.setattr(byte_scan, "BLOCK_BYTES", 1000)


def assert_tables_equal(left, right):
    pd.testing.assert_frame_equal(left.frame, right.frame, check_exact=True)
    pd.testing.assert_frame_equal(left.grid.cells, right.grid.cells)
    assert left.schema == right.schema
    assert left.notes == right.notes
    assert left.invalid_counts == right.invalid_counts


@pytest.mark.parametrize("case", CSV_CASES)
def test_fast_path_matches_slow_path(monkeypatch, case):
    fast_path_table = read_content(CSV_CASES[case])
    monkeypatch.setattr(byte_scan, "BLOCK_BYTES", 1 << 30)
    monkeypatch.setattr(csv, "find_decimal_columns", lambda *_: [])
    monkeypatch.setattr(csv, "_trim_if_needed", csv.trim_rows)
    monkeypatch.setattr(columns, "parse_plain_values", lambda *_: None)
    monkeypatch.setattr(columns, "parse_plain_text", lambda *_: None)
    assert_tables_equal(fast_path_table, read_content(CSV_CASES[case]))


@pytest.mark.parametrize("case", ["clean", "titles", "CR line terminators", "empty cells"])
def test_clean_decimals_are_converted_by_parser(case):
    assert read_content(CSV_CASES[case]).grid.parsed_frame["a"].dtype == "float64"


@pytest.mark.parametrize("options", [{"categorical": "a"}, {"gaps": "2.5"}, {"numeric": "b"}])
def test_memory_mapped_column_is_retyped_after_file_changes(tmp_path, options):
    path = tmp_path / "table.csv"
    path.write_text(build_csv())
    table = read_table(path)
    path.write_text("gone")
    table.frame.loc[0, "b"] = -1.0
    for retained_table in (table, pickle.loads(pickle.dumps(table))):
        assert_tables_equal(
            retained_table.with_read_options(ReadOptions.from_dict(options)),
            read_content(build_csv(), **options),
        )


@pytest.mark.parametrize("min_conversion_bytes", [0, 1 << 30])
def test_typed_values_are_writable(monkeypatch, min_conversion_bytes):
    monkeypatch.setattr(decimal_columns, "MIN_CONVERSION_BYTES", min_conversion_bytes)
    frame = read_content(build_csv()).frame
    frame.iloc[0] = frame.iloc[1]
    assert frame.iloc[0].tolist() == frame.iloc[1].tolist()


def test_new_rows_preserve_raw_decimal_text():
    content = build_csv(PLAIN_ROW.replace("2.5", "2.500"))
    table = read_content(content)
    for data in (table, Upload("new.csv", content.encode())):
        assert (
            read_new_rows(data, table.schema, ReadOptions()).grid.cells["b"][INSERTED_ROW_INDEX]
            == "2.500"
        )


def test_late_missing_marker_in_identifier_column():
    codes = [f"C{index}" for index in range(60_000)]
    codes[55_000] = "NULL"
    table = read_content("code,n\n" + "".join(f"{code},1\n" for code in codes))
    assert table.frame["code"].isna().sum() == 1
