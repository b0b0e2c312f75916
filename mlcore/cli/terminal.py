"""Print results. User text is never interpreted as markup or as control characters."""

import contextlib
import sys
from collections.abc import Callable, Iterator
from typing import Any

import pandas as pd
from rich import box
from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn
from rich.table import Table

from mlcore.runtime.formatting import remove_control_characters

PIPED_WIDTH = 200


def _create_console(stderr: bool = False) -> Console:
    is_piped = not (sys.stderr if stderr else sys.stdout).isatty()
    width = PIPED_WIDTH if is_piped else None
    return Console(stderr=stderr, markup=False, emoji=False, highlight=False, width=width)


def print_lines(*lines: str, stderr: bool = False) -> None:
    for line in lines:
        print(remove_control_characters(line), file=sys.stderr if stderr else sys.stdout)


def print_table(frame: pd.DataFrame) -> None:
    table = Table(
        *map(remove_control_characters, frame.columns), box=box.SIMPLE_HEAD, pad_edge=False
    )
    for row in frame.to_numpy():
        table.add_row(*map(remove_control_characters, row))
    _create_console().print(table)


@contextlib.contextmanager
def open_progress_bar() -> Iterator[Callable[[Any], None]]:
    """Yield a progress callback that draws a bar on a terminal, or else logs a line per stage."""
    console = _create_console(stderr=True)
    columns = (TextColumn("{task.description}"), BarColumn(), TimeElapsedColumn())
    with Progress(
        *columns, console=console, transient=True, disable=not console.is_terminal
    ) as bar:
        task_id = bar.add_task("Reading and checking the table", total=1)

        def update(progress: Any) -> None:
            if not console.is_terminal and progress.status_message != bar.tasks[0].description:
                print_lines(progress.status_message, stderr=True)
            bar.update(
                task_id, completed=progress.completed_fraction, description=progress.status_message
            )

        yield update
