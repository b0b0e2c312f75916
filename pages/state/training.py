"""A submitted training job, and what is needed to activate its run."""

from dataclasses import dataclass

from mlcore.parallel.job_queue import Job, JobState
from pages.state.active_run import MitigationBaseline
from pages.state.dataset import LoadedTable


@dataclass(frozen=True)
class Training:
    job: Job
    origin: LoadedTable
    mitigation_baseline: MitigationBaseline | None = None
    return_page_name: str | None = None  # The page to open when the job is done.

    @property
    def is_pending(self) -> bool:
        """Whether the job is queued, is running, or has a run that has not been collected."""
        return self.job.state not in (JobState.FAILED, JobState.CANCELLED)
