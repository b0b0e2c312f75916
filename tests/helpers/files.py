"""Helpers that build uploads from text and rows."""

import gzip
import io
import zipfile

import pandas as pd
import xlsxwriter
from python_calamine import CalamineWorkbook

from mlcore.runtime.reader import read_table
from mlcore.runtime.readers.sources import Upload


def build_upload(content, name="table.csv"):
    return Upload(name, content.encode() if isinstance(content, str) else content)


def read_content(content, **options):
    return read_table(build_upload(content), **options)


def to_nullable_list(series):
    return [None if pd.isna(value) else value for value in series]


def get_values_by_column(table):
    return {name: to_nullable_list(series) for name, series in table.frame.items()}


def build_csv_with_ids(raw_values, delimiter=";"):
    """Return CSV text with an `id` column and a column `x` that contains `raw_values`."""
    rows = [f'{row_id}{delimiter}"{value}"\n' for row_id, value in enumerate(raw_values, start=1)]
    return f"id{delimiter}x\n" + "".join(rows)


def parse_column_values(raw_values, delimiter=";", **options):
    return get_values_by_column(read_content(build_csv_with_ids(raw_values, delimiter), **options))[
        "x"
    ]


def build_gzip_bytes(text):
    return gzip.compress(text.encode())


def build_zip_bytes(files):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def build_workbook_bytes(**sheets):
    buffer = io.BytesIO()
    options = {"in_memory": True, "default_date_format": "yyyy-mm-dd"}
    with xlsxwriter.Workbook(buffer, options) as excel_workbook:
        for name, rows in sheets.items():
            sheet = excel_workbook.add_worksheet(name)
            for row_index, row in enumerate(rows):
                sheet.write_row(row_index, 0, row)
    return buffer.getvalue()


def read_first_sheet(content):
    header, *rows = (
        CalamineWorkbook.from_filelike(io.BytesIO(content))
        .get_sheet_by_index(0, load_merged_cells=False)
        .to_python()
    )
    return pd.DataFrame(rows, columns=header)
