"""The run that the result pages show, and all state that depends on it."""

import functools
from collections.abc import Callable, Iterable
from threading import RLock
from typing import TYPE_CHECKING, Any, NamedTuple

from mlcore.parallel.job_queue import JobQuota
from mlcore.run import Run
from mlcore.runtime.exceptions import InputError
from mlcore.storage.run_store import RunMetadata, RunStore
from pages.server.downloads import Download
from pages.state.analysis_jobs import AnalysisJobs
from pages.state.dataset import LoadedTable

if TYPE_CHECKING:
    from mlcore.reporting.model_card.summary_sections import MitigationAttempt


class MitigationBaseline(NamedTuple):
    """The run that a mitigation was applied to, and the column and label that it targeted."""

    run: Run
    mitigation_title: str
    column: str
    label: Any
    run_id: str = ""  # Empty if the run is not in the history.


class ActiveRun:
    """A run, with its analyses and downloads. Replacing this object invalidates them all.

    `origin` is the table that it was trained on. `save_result` is its metadata in `history`, or
    the error that prevented saving it.
    """

    def __init__(
        self,
        run: Run,
        save_result: RunMetadata | InputError,
        origin: LoadedTable,
        history: RunStore,
        job_quota: JobQuota,
        lock: RLock,
        mitigation_baseline: MitigationBaseline | None = None,
    ) -> None:
        from mlcore.reporting.model_card.rendering import build_card_markdown

        self.origin = origin
        self.mitigation_baseline = mitigation_baseline
        # None also while the run is deleted from the history.
        self.metadata = save_result if isinstance(save_result, RunMetadata) else None
        self.save_error = save_result if isinstance(save_result, InputError) else None
        self._run_id = self.metadata.id if self.metadata else None
        self._lock = lock
        self._downloads: dict[str, Download] = {}
        self._mitigation_attempts: dict[tuple[str, str, Any], MitigationAttempt] = {}
        build_card: Callable[[Run], str] = build_card_markdown
        if self._run_id:
            build_card = functools.partial(history.save_card, self._run_id)
        self.analyses = AnalysisJobs(run, build_card, job_quota, lock)

    @property
    def run(self) -> Run:
        return self.analyses.run

    @property
    def mitigation_attempts(self) -> tuple[MitigationAttempt, ...]:
        with self._lock:
            return tuple(self._mitigation_attempts.values())

    def add_mitigation_attempts(self, attempts: Iterable[MitigationAttempt]) -> None:
        """Record `attempts` for the model card. Each replaces any earlier one for its disparity."""
        with self._lock:
            for attempt in attempts:
                self._mitigation_attempts[attempt.column, attempt.measure, attempt.label] = attempt

    def update_metadata(self, run_id: str, metadata: RunMetadata | None) -> None:
        """Store `metadata` if `run_id` is this run's id. None means that it has been deleted."""
        with self._lock:
            if run_id == self._run_id:
                self.metadata = metadata

    def format_revision_notes(self, change_description: str) -> str:
        """Return the notes of a run that derives from this one."""
        return f"{self.metadata.name} with {change_description}" if self.metadata else ""

    def find_download(self, file_name: str) -> Download | None:
        return self._downloads.get(file_name)

    def register_download(self, identity: str, file_name: str, content: bytes) -> Download:
        """Serve `content` to `identity`, in place of any earlier file called `file_name`."""
        with self._lock:
            download = self.find_download(file_name)
            if download is None or download.content != content:
                download = self._downloads[file_name] = Download(identity, file_name, content)
            return download
