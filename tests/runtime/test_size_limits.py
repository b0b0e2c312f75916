import tracemalloc

import pandas as pd
import pytest

from mlcore.runtime.exceptions import InputError
from mlcore.runtime.reader import read_table
from mlcore.runtime.readers import csv, excel, size_limits
from mlcore.runtime.readers.size_limits import MAX_BYTES, MAX_COLUMNS, MAX_ROWS
from tests.helpers.files import (
    build_gzip_bytes,
    build_upload,
    build_workbook_bytes,
    build_zip_bytes,
    read_content,
)

SOURCE_BUILDERS = {
    "csv": lambda frame: build_upload(frame.to_csv(index=False)),
    "gzip": lambda frame: build_upload(build_gzip_bytes(frame.to_csv(index=False))),
    "workbook": lambda frame: build_upload(
        build_workbook_bytes(One=[list(frame), *frame.to_numpy().tolist()])
    ),
    "parquet": lambda frame: build_upload(frame.to_parquet()),
    "frame": lambda frame: frame,
}


def build_constant_frame(row_count, column_count):
    return pd.DataFrame(
        1, index=range(row_count), columns=[f"c{index}" for index in range(column_count)]
    )


def test_limits_match_documentation():
    assert (MAX_BYTES, MAX_ROWS, MAX_COLUMNS) == (2**30, 5_000_000, 2_000)


@pytest.mark.parametrize("file_format", SOURCE_BUILDERS)
@pytest.mark.parametrize(("shape", "message"), [((21, 5), "20 rows"), ((20, 6), "5 columns")])
def test_table_at_limit_is_read_and_above_limit_is_rejected(
    monkeypatch, file_format, shape, message
):
    monkeypatch.setattr(size_limits, "MAX_ROWS", 20)
    monkeypatch.setattr(size_limits, "MAX_COLUMNS", 5)
    assert read_table(SOURCE_BUILDERS[file_format](build_constant_frame(20, 5))).frame.shape == (
        20,
        5,
    )
    with pytest.raises(InputError, match=f"more than {message}"):
        read_table(SOURCE_BUILDERS[file_format](build_constant_frame(*shape)))


@pytest.mark.parametrize("shape", [(2000, 2), (2, 50)])
def test_oversized_csv_is_rejected_before_parsing(monkeypatch, shape):
    monkeypatch.setattr(size_limits, "MAX_ROWS", 1000)
    monkeypatch.setattr(size_limits, "MAX_COLUMNS", 5)
    monkeypatch.delattr(csv, "_split_cells")
    with pytest.raises(InputError, match="which is the limit"):
        read_table(SOURCE_BUILDERS["csv"](build_constant_frame(*shape)))


def test_quoted_line_breaks_do_not_count_as_rows(monkeypatch):
    monkeypatch.setattr(size_limits, "MAX_ROWS", 300)
    assert len(read_content("a,b\n" + '1,"x\ny\nz"\n' * 300).frame) == 300


@pytest.mark.parametrize(
    "encode", [str.encode, build_gzip_bytes, lambda text: build_zip_bytes({"a.csv": text})]
)
def test_oversized_file_is_rejected_without_loading(monkeypatch, tmp_path, encode):
    monkeypatch.setattr(size_limits, "MAX_BYTES", 4_000_000)
    (tmp_path / "big").write_bytes(encode("1,2\n" * 2_000_000))
    tracemalloc.start()
    try:
        with pytest.raises(InputError, match="GB uncompressed"):
            read_table(tmp_path / "big")
        assert tracemalloc.get_traced_memory()[1] < 1_000_000
    finally:
        tracemalloc.stop()


def test_parquet_above_uncompressed_limit_is_rejected(monkeypatch):
    monkeypatch.setattr(size_limits, "MAX_BYTES", 100_000)
    with pytest.raises(InputError, match="GB uncompressed"):
        read_content(pd.DataFrame({"a": ["x" * 1000] * 1000}).to_parquet())


def test_sheet_with_distant_cell_is_rejected(monkeypatch):
    monkeypatch.setattr(excel, "MAX_SHEET_CELLS", 1000)
    with pytest.raises(InputError, match="Clear the cells far from the table"):
        read_content(build_workbook_bytes(One=[["a"], [1], *[[]] * 100, [None] * 30 + ["x"]]))
