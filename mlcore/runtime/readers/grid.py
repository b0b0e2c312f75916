"""The cells and column names of a file, before type inference."""

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import pandas as pd

from ..exceptions import InputError
from ..formatting import format_count
from ..schema import FileFormat
from .column_names import deduplicate_names
from .footer_detection import count_used_columns
from .header_detection import Layout
from .size_limits import validate_shape


@dataclass(frozen=True)
class Grid:
    parsed_frame: pd.DataFrame
    file_format: FileFormat
    notes: tuple[str, ...] = ()
    sheet_names: tuple[str, ...] = ()
    # Set if the parser converted columns of `parsed_frame` to floats. Returns them as text.
    read_text_cells: Callable[[], pd.DataFrame] | None = field(default=None, repr=False)
    # Returns the indices of a workbook's percent-formatted columns. It parses the file again.
    find_percent_indices: Callable[[], set[int]] = field(default=set, repr=False)

    @functools.cached_property
    def percent_columns(self) -> set[str]:
        indices = self.find_percent_indices()
        return {name for index, name in enumerate(self.parsed_frame.columns) if index in indices}

    @functools.cached_property
    def cells(self) -> pd.DataFrame:
        """Every cell, verbatim."""
        if self.read_text_cells is None:
            return self.parsed_frame
        text_frame = self.read_text_cells().iloc[:, : self.parsed_frame.shape[1]]
        return text_frame.set_axis(self.parsed_frame.columns, axis=1).reset_index(drop=True)

    @classmethod
    def from_frame(cls, frame: pd.DataFrame, container: str = "frame") -> Grid:
        raw_names = [
            " ".join(map(str, name)).strip() if isinstance(name, tuple) else str(name)
            for name in frame.columns
        ]
        return cls._from_raw_names(frame, raw_names, FileFormat(container=container), [])

    @classmethod
    def from_rows(
        cls,
        frame: pd.DataFrame,
        layout: Layout,
        file_format: FileFormat,
        notes: Sequence[str],
        sheet_names: Sequence[str] = (),
    ) -> Grid:
        header_cells = layout.last_header_row or layout.names
        width = count_used_columns(frame, header_cells[: frame.shape[1]])
        notes = list(notes)
        if empty_column_count := frame.shape[1] - width:
            notes.append(f"Skipped {format_count(empty_column_count, 'empty column')} at the end.")
        header = 0 if layout.header_index is None else layout.header_index + 1
        file_format = file_format.model_copy(update={"header": header})
        return cls._from_raw_names(
            frame.iloc[:, :width], layout.names[:width], file_format, notes, sheet_names
        )

    @classmethod
    def _from_raw_names(
        cls,
        frame: pd.DataFrame,
        raw_names: Sequence[str],
        file_format: FileFormat,
        notes: list[str],
        sheet_names: Sequence[str] = (),
    ) -> Grid:
        validate_shape(*frame.shape)
        if frame.empty:
            raise InputError(
                "The table has no rows of data. Add at least one row below the header."
            )
        names, rename_notes = deduplicate_names(raw_names)
        frame = frame.set_axis(names, axis=1).reset_index(drop=True)
        file_format = file_format.model_copy(update={"width": len(names)})
        return cls(frame, file_format, (*notes, *rename_notes), tuple(sheet_names))
