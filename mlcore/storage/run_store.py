"""The directory of runs that the app and the command have saved."""

import contextlib
import datetime as dt
import functools
import json
import math
import os
import shutil
import time
import uuid
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import platformdirs
from pydantic import BaseModel, ConfigDict, Field

from mlcore.cache import with_card_metadata
from mlcore.run import Run
from mlcore.runtime.atomic_write import report_write_errors, write_file_atomically
from mlcore.runtime.exceptions import InputError, build_unknown_name_error
from mlcore.runtime.formatting import quote_value
from mlcore.utils.directory_write import PRIVATE_DIRECTORY_MODE, write_directory

METADATA_FILE = "about.json"
CARD_FILE = "model_card.md"
ABANDONED_SECONDS = 3_600
METADATA_FORMAT = 2  # In format 1, `score` is from before calibration.
DELETED_SUFFIX = ".deleted"
UNDO_SECONDS = 3_600


class RunMetadata(BaseModel):
    """The schema of about.json: what the run list shows, and what can be edited after training."""

    model_config = ConfigDict(extra="forbid", validate_by_name=True, serialize_by_alias=True)

    format: int = 1
    id: str = ""
    number: int
    name: str
    notes: str = ""
    card_metadata: dict[str, Any] = Field(
        {}, validation_alias="wording", serialization_alias="wording"
    )
    saved_at: dt.datetime
    table: str
    objective: str = Field(validation_alias="question", serialization_alias="question")
    model: str
    score: str  # Out of fold, so that comparing runs selects no model on the test set.

    def to_display_row(self) -> dict[str, str]:
        saved_time = f"{self.saved_at.astimezone():%Y-%m-%d %H:%M}" if self.number else ""
        return {
            "Run": self.name,
            "Saved": saved_time,
            "Table": self.table,
            "Question": self.objective,
            "Model": self.model,
            "Cross-validation": self.score,
            "Notes": self.notes,
        }


def build_run_labels(runs: list[RunMetadata]) -> dict[str, str]:
    """Return a unique label for each run id: its name, with the id if the name is shared."""
    name_counts = Counter(metadata.name for metadata in runs)
    return {
        run.id: run.name if name_counts[run.name] == 1 else f"{run.name} ({run.id})" for run in runs
    }


def _format_score(run: Run) -> str:
    metric = run.task.metrics[run.prepared_data.selection_metric]
    return f"{metric.label} {metric.format_score(run.cross_validation_score)}"


@functools.lru_cache(maxsize=1_024)
def _recompute_calibrated_score(directory: Path) -> str | None:
    """Return the score of the run saved in `directory`, or None if it is not calibrated."""
    from mlcore.storage.serialization import RECORD_FILE, load_results

    with contextlib.suppress(OSError, ValueError, LookupError):
        if json.loads((directory / RECORD_FILE).read_bytes())["calibration"]["method"] != "none":
            return _format_score(load_results(directory))
    return None


def get_home_directory() -> Path:
    return Path(os.environ.get("MLCORE_HOME") or platformdirs.user_data_dir("mlcore")).expanduser()


@dataclass(frozen=True)
class RunStore:
    root: Path = field(default_factory=lambda: get_home_directory() / "runs")
    max_size_mb: float = math.inf

    def compute_size_mb(self) -> float:
        size = 0
        for file in self.root.glob("*/*"):
            with contextlib.suppress(OSError):  # Another session may be deleting it.
                size += file.stat().st_size
        return size / 1024**2

    def _remove_abandoned_directories(self) -> None:
        """Remove the staging directories that killed saves left, which hold the user's rows."""
        for directory in self.root.glob(".[0-9]*-*-*"):
            with contextlib.suppress(OSError):
                if time.time() - directory.stat().st_mtime > ABANDONED_SECONDS:
                    shutil.rmtree(directory)

    def list_runs(self) -> list[RunMetadata]:
        """Return the runs, the newest first. An unreadable one is listed so that it can be deleted."""
        self.purge_deleted_runs(UNDO_SECONDS)
        runs = [
            self.read_metadata(directory.name)
            for directory in self.root.glob("[!.]*")
            if directory.is_dir()
        ]
        return sorted(runs, key=lambda metadata: (metadata.saved_at, metadata.number), reverse=True)

    def read_metadata(self, run_id: str) -> RunMetadata:
        try:
            metadata = RunMetadata.model_validate_json(
                (self.root / run_id / METADATA_FILE).read_bytes()
            )
        except OSError, ValueError:
            empty_fields = dict.fromkeys(("table", "objective", "model", "score"), "")
            epoch = dt.datetime.fromtimestamp(0, dt.UTC)
            return RunMetadata(
                id=run_id, number=0, name=f"Unreadable ({run_id})", saved_at=epoch, **empty_fields
            )
        changes: dict[str, Any] = {"id": run_id}
        if metadata.format < METADATA_FORMAT:
            score = _recompute_calibrated_score(self.root / run_id)
            changes |= {"format": METADATA_FORMAT, "score": score or metadata.score}
        return metadata.model_copy(update=changes)

    def find_run(self, name: str) -> RunMetadata:
        """Return the newest run whose name or id is `name`."""
        runs_by_name = {
            key: metadata
            for metadata in reversed(self.list_runs())
            for key in (metadata.id, metadata.name)
        }
        if not runs_by_name:
            raise InputError(
                f"There is no saved run {quote_value(name)}: the run history is empty."
            )
        if name not in runs_by_name:
            raise build_unknown_name_error("saved run", name, runs_by_name)
        return runs_by_name[name]

    def add(self, run: Run, notes: str = "") -> RunMetadata:
        from mlcore.storage.serialization import write_run_files

        now = dt.datetime.now(dt.UTC)
        earlier_runs = [*self.list_runs(), *self.list_deleted_runs()]
        number = max((metadata.number for metadata in earlier_runs), default=0) + 1
        metadata = RunMetadata(
            format=METADATA_FORMAT,
            id=f"{now:%Y%m%d-%H%M%S}-{uuid.uuid4().hex[:8]}",
            number=number,
            name=f"Run {number}",
            notes=notes,
            card_metadata=run.plan.get_card_metadata(),
            saved_at=now,
            table=run.prepared_data.table.name,
            objective=run.task.describe_objective(),
            model=run.best_trial.label,
            score=_format_score(run),
        )

        def populate(directory: Path) -> None:
            write_run_files(run, directory)
            (directory / METADATA_FILE).write_text(
                metadata.model_dump_json(indent=1), encoding="utf-8"
            )
            if self.compute_size_mb() > self.max_size_mb:
                self.purge_deleted_runs(min_age_seconds=0)
            if self.compute_size_mb() > self.max_size_mb:
                raise InputError(
                    f"Saving this run would exceed the quota of {self.max_size_mb:,g} MB for saved "
                    "runs. Delete some runs."
                )

        with report_write_errors(self.root):
            # Runs contain the user's rows.
            self.root.mkdir(PRIVATE_DIRECTORY_MODE, parents=True, exist_ok=True)
            self._remove_abandoned_directories()
            write_directory(self.root / metadata.id, populate, METADATA_FILE)
        return metadata

    def open(self, run_id: str) -> Run:
        from mlcore.storage.serialization import load

        run = load(self.root / run_id)
        card_metadata = self.read_metadata(run_id).card_metadata
        # Release 0.2.0 let `refit` carry over to a clustering run.
        if not run.task.is_supervised:
            card_metadata["refit"] = False
        return with_card_metadata(run, **card_metadata)

    def _validate_run_id(self, run_id: str) -> None:
        if not (self.root / run_id).is_dir():
            raise InputError(f"Run {quote_value(run_id)} has been deleted.")

    def _replace_file(self, run_id: str, name: str, content: bytes) -> None:
        self._validate_run_id(run_id)
        with report_write_errors(self.root / run_id):
            write_file_atomically(self.root / run_id / name, content)

    def update(self, run_id: str, **changes: Any) -> RunMetadata:
        metadata = self.read_metadata(run_id).model_copy(update=changes)
        self._replace_file(run_id, METADATA_FILE, metadata.model_dump_json(indent=1).encode())
        return metadata

    def save_card(self, run_id: str, run: Run) -> str:
        """Save and return the card, which preserves the explanations if the model stops loading."""
        from mlcore.reporting.model_card.rendering import build_card_markdown

        card = build_card_markdown(run)
        with contextlib.suppress(InputError):  # The run is complete without its card.
            self._replace_file(run_id, CARD_FILE, card.encode())
        return card

    def read_card(self, run_id: str) -> str | None:
        path = self.root / run_id / CARD_FILE
        return path.read_text(encoding="utf-8") if path.is_file() else None

    def _get_deleted_path(self, run_id: str) -> Path:
        return self.root / f".{run_id}{DELETED_SUFFIX}"

    def delete(self, run_id: str) -> None:
        """Remove a run from the list. `restore` undoes that for `UNDO_SECONDS`."""
        self._validate_run_id(run_id)
        with report_write_errors(self.root / run_id):
            os.utime(self.root / run_id)  # The modification time records the time of deletion.
            (self.root / run_id).rename(self._get_deleted_path(run_id))

    def restore(self, run_id: str) -> None:
        if not self._get_deleted_path(run_id).is_dir():
            raise InputError(
                f"Run {quote_value(run_id)} was purged, so its deletion can no longer be undone."
            )
        with report_write_errors(self.root / run_id):
            self._get_deleted_path(run_id).rename(self.root / run_id)

    def list_deleted_runs(self) -> list[RunMetadata]:
        """Return the runs that can be restored, the newest first."""
        return [
            self.read_metadata(path.name).model_copy(update={"id": path.stem.removeprefix(".")})
            for path in sorted(self.root.glob(f".*{DELETED_SUFFIX}"), reverse=True)
        ]

    def purge_deleted_runs(self, min_age_seconds: float) -> None:
        """Remove from disk the runs that were deleted at least `min_age_seconds` ago."""
        for path in self.root.glob(f".*{DELETED_SUFFIX}"):
            with contextlib.suppress(OSError):  # Another process may be purging it.
                if time.time() - path.stat().st_mtime >= min_age_seconds:
                    # Renamed first, so that half of a run is never offered for restoring.
                    shutil.rmtree(path.rename(path.with_suffix(".purged")))

    def train_and_save(
        self, train: Callable[[], Run], notes: str = ""
    ) -> tuple[Run, RunMetadata | InputError]:
        """Return the run that `train` gives, with its metadata or the error that prevented saving."""
        run = train()
        try:
            return run, self.add(run, notes)
        except InputError as error:
            return run, error
