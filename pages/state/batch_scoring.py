"""A session's file of new rows, which outlives a run, and its scores under the active run."""

from enum import Enum, auto
from threading import RLock
from typing import TYPE_CHECKING, Any

from mlcore.run import Run
from mlcore.runtime.exceptions import InputError
from pages.server.quotas import Quota
from pages.state.active_run import ActiveRun
from pages.state.dataset import TableSource

if TYPE_CHECKING:
    from pages.state.scored_file import ScoredFile


class CampaignPopulation(Enum):
    """The rows that a ranking's expected hits and profit refer to."""

    LIKE_TABLE = auto()  # Future rows, distributed like the training table.
    SCORED_FILE = auto()


class BatchScoring:
    def __init__(self, quota: Quota, lock: RLock) -> None:
        self._quota = quota
        self._lock = lock
        self._scored_file: ScoredFile | None = None  # Possibly scored by an earlier run.
        self.source: TableSource | None = None
        self.population: CampaignPopulation | None = None

    @property
    def is_campaign_file(self) -> bool:
        return self.population is CampaignPopulation.SCORED_FILE

    def select_source(self, source: TableSource) -> None:
        with self._lock:
            self.source = source
            self.population = CampaignPopulation.SCORED_FILE

    def select_population(self, population: CampaignPopulation | None) -> None:
        with self._lock:
            self.population = population

    def handle_run_change(self, previous: ActiveRun, current: ActiveRun) -> None:
        """Keep the file for a run on the same table, and drop it for any other."""
        with self._lock:
            if previous.run.prepared_data.table.name != current.run.prepared_data.table.name:
                self.source = None
                self.population = None
            elif self.source is previous.origin.source:
                self.source = current.origin.source
            if self.source is None or current.run.task.name != "ranking":
                self._scored_file = None  # Only a ranking's file holds a budget to carry over.

    def find_scored_file(self, run: Run, source: TableSource) -> ScoredFile | None:
        scored_file = self._scored_file
        if scored_file and scored_file.source is source and scored_file.batch.run is run:
            return scored_file
        return None

    def score_source(self, run: Run, source: TableSource) -> ScoredFile:
        """Score `source` with `run`, and carry over the budget from an earlier run."""
        from pages.state.scored_file import ScoredFile

        previous = self._scored_file
        if previous and previous.source is not source:
            previous = None
        try:
            scored_file = ScoredFile.from_source(run, source, self._quota, previous)
        except InputError:
            self._store_scored_file(None)
            raise
        self._store_scored_file(scored_file)
        return scored_file

    def _store_scored_file(self, scored_file: ScoredFile | None) -> None:
        with self._lock:
            self._scored_file = scored_file

    def update_budget(self, **changes: Any) -> None:
        """Change fields of the scored file's `Budget`."""
        with self._lock:
            if self._scored_file and self._scored_file.budget:
                self._scored_file = self._scored_file.with_budget(**changes)
