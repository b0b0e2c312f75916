"""Scan the bytes of a text file once, for the properties that parsing depends on."""

import math
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from .sources import Content

BLOCK_BYTES = 1 << 19  # Small enough to stay in the CPU cache between passes over a block.


@dataclass(frozen=True)
class ByteScan:
    line_end_count: int
    ascii_prefix_length: int
    has_nul: bool
    quote_characters: str  # The quote characters that occur.

    @classmethod
    def from_content(cls, content: Content, line_end: str = "\n") -> ByteScan:
        def scan_blocks(offsets: range) -> list[ByteScan]:
            return [cls._from_block(content, offset, line_end) for offset in offsets]

        offsets = range(0, len(content), BLOCK_BYTES)
        thread_count = pa.cpu_count()
        if len(offsets) < 2 * thread_count:
            block_scans = scan_blocks(offsets)
        else:
            batch_size = math.ceil(len(offsets) / thread_count)
            batches = [
                offsets[index : index + batch_size] for index in range(0, len(offsets), batch_size)
            ]
            with ThreadPoolExecutor(thread_count) as pool:
                block_scans = [
                    scan for batch_scans in pool.map(scan_blocks, batches) for scan in batch_scans
                ]
        return cls(
            sum(scan.line_end_count for scan in block_scans),
            min((scan.ascii_prefix_length for scan in block_scans), default=0),
            any(scan.has_nul for scan in block_scans),
            "".join({quote for scan in block_scans for quote in scan.quote_characters}),
        )

    @classmethod
    def _from_block(cls, content: Content, offset: int, line_end: str) -> ByteScan:
        block = np.frombuffer(content, np.int8)[offset : offset + BLOCK_BYTES]
        min_byte = block.min()  # As int8, non-ASCII bytes are negative.
        return cls(
            int(np.count_nonzero(block == ord(line_end))),
            offset + int((block < 0).argmax()) if min_byte < 0 else len(content),
            bool(min_byte <= 0 and not block.all()),
            "".join(
                quote
                for quote in "\"'"
                if content.find(quote.encode(), offset, offset + BLOCK_BYTES) >= 0
            ),
        )
