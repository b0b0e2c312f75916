"""Readers that extract untyped cells from CSV, Excel and Parquet files."""
