"""A session's loaded table, and the last source that failed to load."""

from dataclasses import dataclass, field, replace
from threading import RLock
from typing import Any, NamedTuple

import pandas as pd

from mlcore.data.profiling import build_column_profile
from mlcore.runtime.exceptions import InputError
from mlcore.runtime.options import ReadOptions
from mlcore.runtime.reader import load_table
from mlcore.runtime.readers.sources import Upload
from mlcore.runtime.table import Table
from pages.server.quotas import Quota

# Each is also the name of the read option that lists the columns to read as that type.
COLUMN_TYPES = ("numeric", "categorical", "date")


@dataclass(frozen=True, eq=False)
class TableSource:
    name: str
    data: Upload | pd.DataFrame | Table
    read_options: dict[str, Any] = field(default_factory=dict)
    sample_name: str | None = None

    def with_options(self, **options: Any) -> TableSource:
        return replace(self, read_options=self.read_options | options)

    def with_column_format(self, option: str, column: str, value: str) -> TableSource:
        """Return a copy in which the per-column read option `option` is `value` for `column`."""
        return self.with_options(**{option: self.read_options.get(option, {}) | {column: value}})

    def with_column_type(self, column: str, column_type: str) -> TableSource:
        columns_by_type = {
            option: [name for name in self.read_options.get(option, ()) if name != column]
            for option in COLUMN_TYPES
        }
        columns_by_type[column_type].append(column)
        return self.with_options(**columns_by_type)


@dataclass(frozen=True, eq=False)
class LoadedTable:
    source: TableSource
    table: Table
    profile: pd.DataFrame

    def is_compatible_with(self, other: LoadedTable) -> bool:
        """Return whether `other` comes from the same data, or has the same column names."""
        has_same_columns = set(self.table.feature_types) == set(other.table.feature_types)
        return has_same_columns or self.source.data is other.source.data


class LoadFailure(NamedTuple):
    source: TableSource
    error: InputError


class DatasetState:
    def __init__(self, quota: Quota, lock: RLock) -> None:
        self._quota = quota
        self._lock = lock
        self.loaded: LoadedTable | None = None
        self.failure: LoadFailure | None = None

    def get_loaded(self) -> LoadedTable:
        assert self.loaded is not None
        return self.loaded

    def is_loaded(self, source: TableSource) -> bool:
        """Return whether the data of `source` is loaded, with any read options."""
        return self.loaded is not None and self.loaded.source.data is source.data

    def read_source(self, source: TableSource) -> LoadedTable:
        """Read and profile `source`. This is slow, so it changes nothing and takes no lock."""
        with self._quota.limit_read_size():
            table = load_table(source.data, ReadOptions.from_dict(source.read_options))
        self._quota.validate_table_size(table.frame)
        table = replace(table, name=source.name)
        return LoadedTable(source, table, build_column_profile(table))

    def try_read_source(self, source: TableSource) -> LoadedTable | None:
        """Return `read_source(source)`, or record its error in `failure` and return None."""
        try:
            return self.read_source(source)
        except InputError as error:
            with self._lock:
                # The traceback references the rejected table.
                self.failure = LoadFailure(source, error.with_traceback(None))
            return None

    def try_reload(self, source: TableSource) -> bool:
        """Load `source`, the loaded data with other read options. Return whether that succeeded."""
        loaded = self.try_read_source(source)
        with self._lock:
            if loaded is None or not self.is_loaded(source):  # Another tab may have replaced it.
                return False
            self.set_loaded(loaded)
        return True

    def set_loaded(self, loaded: LoadedTable) -> None:
        with self._lock:
            self.loaded = loaded
            self.failure = None

    def clear_failure(self) -> None:
        with self._lock:
            self.failure = None
