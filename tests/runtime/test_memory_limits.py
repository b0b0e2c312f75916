"""Tests of the real size limits, in a process with too little memory to load the rejected file."""

import functools
import gzip
import io
import subprocess
import sys
import zipfile

import numpy as np
import pandas as pd
import pytest

from tests.helpers.files import build_workbook_bytes
from tests.processes import ROOT

# Reads each file in its own forked process, so that the libraries are imported once.
MEMORY_LIMITED_SCRIPT = """
import os, resource, sys, psutil
from mlcore import InputError, read_table
for path in sys.argv[2:]:
    if os.fork():
        os.wait()
        continue
    sys.stdout = open(path + ".log", "w", buffering=1)
    read_table(sys.argv[1])  # Starts the libraries' threads before the limit is set.
    max_bytes = psutil.Process().memory_info().data + 300 * 1024**2
    resource.setrlimit(resource.RLIMIT_DATA, (max_bytes, max_bytes))
    try:
        read_table(path)
    except InputError as error:
        print(error)
    os._exit(0)
"""
ONE_MEGABYTE_CSV = b"1,2\n" * 2**18


def write_sparse_file(path):
    with path.open("wb") as file:
        file.truncate(2 * 1024**3)


@functools.cache
def build_large_zip():
    """Return a zip whose only member, of over 1 GB, is named like a workbook's."""
    buffer = io.BytesIO()
    with (
        zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
        archive.open("xl/workbook.xml", "w") as member,
    ):
        for _ in range(1_030):
            member.write(ONE_MEGABYTE_CSV)
    return buffer.getvalue()


def write_large_csv_zip(path):
    # A name of the same length keeps the archive's offsets valid.
    path.write_bytes(build_large_zip().replace(b"xl/workbook.xml", b"large_table.csv"))


def write_repeated_text_parquet(path):
    values = pd.Categorical.from_codes(np.zeros(2_000_000, "int8"), ["x" * 1_000])
    pd.DataFrame({"a": values}).to_parquet(path, store_schema=False)


FILE_WRITERS = {
    "2 GB": write_sparse_file,
    "gzip of 2 GB": lambda path: path.write_bytes(gzip.compress(ONE_MEGABYTE_CSV) * 2_048),
    "zip of 1 GB": write_large_csv_zip,
    "workbook of 1 GB": lambda path: path.write_bytes(build_large_zip()),
    "Parquet of 2 GB": write_repeated_text_parquet,
    "long text": lambda path: path.write_bytes(b"a,b\n" + ONE_MEGABYTE_CSV * 20),
    "long gzip": lambda path: path.write_bytes(gzip.compress(ONE_MEGABYTE_CSV) * 20),
    "long Parquet": lambda path: pd.DataFrame({"a": np.zeros(5_000_001, bool)}).to_parquet(path),
    "wide text": lambda path: path.write_bytes((b"1," * 5_000 + b"1\n") * 2_000),
    "wide workbook": lambda path: path.write_bytes(
        build_workbook_bytes(One=[list(range(2_001))] * 3)
    ),
}


@pytest.fixture(scope="module")
def output_by_file(tmp_path_factory):
    directory = tmp_path_factory.mktemp("oversized")
    (directory / "small.csv").write_text("a,b\n1,2\n3,4\n")
    for name, write_file in FILE_WRITERS.items():
        write_file(directory / name)
    paths = [directory / name for name in ("small.csv", *FILE_WRITERS)]
    subprocess.run([sys.executable, "-c", MEMORY_LIMITED_SCRIPT, *paths], cwd=ROOT, check=True)
    return {name: (directory / f"{name}.log").read_text() for name in FILE_WRITERS}


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces RLIMIT_DATA")
@pytest.mark.parametrize("name", FILE_WRITERS)
def test_oversized_file_is_rejected_within_300_mb(name, output_by_file):
    assert "which is the limit" in output_by_file[name]
