"""Per-session resource quotas. The owner has none."""

import math
import os
from contextlib import AbstractContextManager
from typing import Self

import pandas as pd
from pydantic import BaseModel, PositiveFloat

from mlcore.runtime.exceptions import InputError
from mlcore.runtime.readers.size_limits import limit_bytes

BYTES_PER_MB = 1024**2
QUOTA_VARIABLE_PREFIX = "MLCORE_VISITOR_"


class Quota(BaseModel, frozen=True):
    table_mb: PositiveFloat = 500
    disk_mb: PositiveFloat = 2_000
    minutes: PositiveFloat = 15  # The time limit of one job while another is queued.

    @classmethod
    def from_environment(cls) -> Self:
        environment_values = {
            name: os.environ.get(QUOTA_VARIABLE_PREFIX + name.upper()) for name in cls.model_fields
        }
        return cls.model_validate(
            {name: value for name, value in environment_values.items() if value}
        )

    @property
    def _size_error_message(self) -> str:
        return (
            f"The decompressed and parsed table exceeds the quota of {self.table_mb:,g} MB per "
            f"session ({QUOTA_VARIABLE_PREFIX}TABLE_MB). Use fewer rows or columns."
        )

    def limit_read_size(self) -> AbstractContextManager[None]:
        """Return a context in which an oversized file is rejected before it is decompressed."""
        return limit_bytes(self.table_mb * BYTES_PER_MB, self._size_error_message)

    def validate_table_size(self, table: pd.DataFrame) -> None:
        if table.memory_usage(deep=True).sum() > self.table_mb * BYTES_PER_MB:
            raise InputError(self._size_error_message)


UNLIMITED_QUOTA = Quota(table_mb=math.inf, disk_mb=math.inf, minutes=math.inf)
