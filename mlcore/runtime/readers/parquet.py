"""Read the cells of a Parquet file."""

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet

from ..exceptions import InputError
from .grid import Grid
from .size_limits import validate_byte_count, validate_shape

_BATCH_ROWS = 16_384
_MAX_MEMORY_EXPANSION = 2  # The decoded columns may take this multiple of the byte limit.


def read_parquet_grid(content: bytes) -> Grid:
    try:
        parquet_file = pyarrow.parquet.ParquetFile(pa.BufferReader(content))
        metadata = parquet_file.metadata
        validate_shape(metadata.num_rows, metadata.num_columns)
        row_groups = map(metadata.row_group, range(metadata.num_row_groups))
        validate_byte_count(sum(row_group.total_byte_size for row_group in row_groups))
        # With dictionary encoding, the metadata understates the size. Measure the text columns
        # first, and check the total after each batch.
        validate_byte_count(_count_text_bytes(content, parquet_file.schema_arrow))
        batches = []
        byte_count = 0
        for batch in parquet_file.iter_batches(batch_size=_BATCH_ROWS):
            byte_count += batch.nbytes
            validate_byte_count(byte_count // _MAX_MEMORY_EXPANSION)
            batches.append(batch)
        table = pa.Table.from_batches(batches, parquet_file.schema_arrow)
        # By default, integers with nulls become floats, in which long identifiers collide.
        nullable_types = {
            column.type: pd.UInt64Dtype() if column.type == pa.uint64() else pd.Int64Dtype()
            for column in table.columns
            if pa.types.is_integer(column.type) and column.null_count
        }
        frame = table.to_pandas(types_mapper=nullable_types.get)
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"The Parquet file cannot be read ({error}). Export it again.") from None
    return Grid.from_frame(frame.reset_index() if any(frame.index.names) else frame, "parquet")


def _count_text_bytes(content: bytes, schema: pa.Schema) -> int:
    """Return the decoded size of the text columns, without expanding their dictionaries."""
    text_columns = [
        field.name for field in schema if field.type in (pa.string(), pa.large_string())
    ]
    parquet_file = pyarrow.parquet.ParquetFile(
        pa.BufferReader(content), read_dictionary=text_columns
    )
    return sum(
        pc.sum(pc.binary_length(column.dictionary).take(column.indices)).as_py() or 0
        for batch in parquet_file.iter_batches(columns=text_columns)
        for column in batch.columns
        if pa.types.is_dictionary(column.type)
    )
