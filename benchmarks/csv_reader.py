"""Time parsing and type inference against `pandas.read_csv`."""

import gzip
import tempfile
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.timing import time_call
from mlcore.runtime.exceptions import InputError
from mlcore.runtime.reader import read_table
from mlcore.runtime.readers.size_limits import MAX_BYTES, MAX_COLUMNS, MAX_ROWS

EUROPEAN_DIALECT = {"sep": ";", "decimal": ","}
REPEAT_COUNT = 3
SIZE_ESTIMATE_ROWS = 5_000
GZIP_BLOCK_BYTES = 2**24


def add_arguments(parser):
    parser.add_argument("--megabytes", type=float, default=100, help="the size of each large file")


def build_mixed_table(row_count):
    rng = np.random.default_rng(0)
    days = pd.date_range("2015-01-01", periods=3000)
    return pd.DataFrame(
        {
            "id": np.arange(row_count),
            "customer": "C" + pd.Series(rng.integers(0, 10**7, row_count)).astype("str"),
            "joined": days[rng.integers(0, len(days), row_count)],
            "city": rng.choice(["Ankara", "Berlin", "Lisbon", "New York", "Oslo"], row_count),
            "plan": rng.choice(["basic", "plus", "premium"], row_count),
            "age": rng.integers(18, 90, row_count),
            "visits": rng.poisson(4, row_count),
            "balance": rng.normal(2000, 3000, row_count).round(2),
            "score": np.where(rng.random(row_count) < 0.1, np.nan, rng.random(row_count).round(4)),
            "churn": rng.choice(["yes", "no"], row_count),
        }
    )


def build_numeric_table(row_count, column_count=20):
    values = np.random.default_rng(0).normal(0, 100, (row_count, column_count)).round(4)
    return pd.DataFrame(values).add_prefix("x")


def build_timestamp_table(row_count):
    offset_seconds = np.random.default_rng(0).integers(0, 10**8, row_count)
    return build_mixed_table(row_count).assign(
        joined=pd.Timestamp("2020") + pd.to_timedelta(offset_seconds, unit="s")
    )


def build_wide_table(row_count, column_count):
    mixed_table = build_mixed_table(row_count)
    copy_count = column_count // mixed_table.shape[1]
    return pd.concat([mixed_table.add_suffix(f"_{index}") for index in range(copy_count)], axis=1)


def estimate_row_count(megabytes, build_table):
    bytes_per_row = len(build_table(SIZE_ESTIMATE_ROWS).to_csv(index=False)) / SIZE_ESTIMATE_ROWS
    return int(megabytes * 1e6 / bytes_per_row)


def measure_min_seconds(function, *arguments, **options):
    return min(time_call(function, *arguments, **options)[0] for _ in range(REPEAT_COUNT))


def compare_readers(label, path, frame, **dialect):
    date_options = {"date_format": "%d.%m.%Y"} if dialect else {}
    frame.to_csv(path, index=False, **dialect, **date_options)
    mlcore_seconds = measure_min_seconds(read_table, path)
    pandas_seconds = measure_min_seconds(pd.read_csv, path, **dialect)
    size_mb = path.stat().st_size / 1e6
    print(
        f"{label:<26}{size_mb:>7.1f}{mlcore_seconds:>10.2f}{pandas_seconds:>10.2f}"
        f"{mlcore_seconds / pandas_seconds:>8.2f}",
        flush=True,
    )
    return mlcore_seconds


def assert_rejected(path):
    with suppress(InputError):
        read_table(path)
        raise SystemExit(f"{path.name} exceeds a size limit, but was not rejected.")


def time_rejections(directory):
    with (directory / "bytes.csv").open("wb") as file:
        file.truncate(MAX_BYTES + 1)
    block = gzip.compress(b"1,2\n" * (GZIP_BLOCK_BYTES // 4))
    (directory / "bytes.csv.gz").write_bytes(block * (MAX_BYTES // GZIP_BLOCK_BYTES + 1))
    (directory / "rows.csv").write_bytes(b"a,b\n" + b"1,2\n" * (MAX_ROWS + 1000))
    build_numeric_table(200, MAX_COLUMNS + 100).to_csv(directory / "columns.csv", index=False)
    for name in ("bytes.csv", "bytes.csv.gz", "rows.csv", "columns.csv"):
        seconds, _ = time_call(assert_rejected, directory / name)
        print(f"Over a limit, {name}: rejected in {seconds:.2f} s")


def run_benchmark(megabytes):
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory) / "table.csv"
        row_count = estimate_row_count(megabytes, build_mixed_table)
        print(f"{'Table':<26}{'MB':>7}{'mlcore s':>10}{'pandas s':>10}{'ratio':>8}")
        full_seconds = compare_readers("clean mixed", path, build_mixed_table(row_count))
        tenth_seconds = compare_readers(
            "a tenth of its rows", path, build_mixed_table(row_count // 10)
        )
        compare_readers(
            "clean numeric",
            path,
            build_numeric_table(estimate_row_count(megabytes, build_numeric_table)),
        )
        compare_readers(
            "clean with timestamps",
            path,
            build_timestamp_table(estimate_row_count(megabytes, build_timestamp_table)),
        )
        compare_readers("European", path, build_mixed_table(row_count), **EUROPEAN_DIALECT)
        compare_readers("3,000 rows, 80 columns", path, build_wide_table(3000, 80))
        compare_readers("3,000 rows, 1,000 columns", path, build_wide_table(3000, 1000))
        print(f"Ten times the rows took {full_seconds / tenth_seconds:.1f} times as long")
        time_rejections(Path(directory))
