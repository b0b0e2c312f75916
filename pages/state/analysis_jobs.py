"""A run and the background jobs that analyze it.

The analyses are imported on use, so that the first page renders without scikit-learn.
"""

import functools
from collections.abc import Callable, Hashable
from threading import RLock
from typing import Any

from mlcore.cache import get_cache, run_analysis, with_card_metadata
from mlcore.parallel.job_queue import Job, JobQuota, JobState, serialize_object
from mlcore.run import Run
from pages.server.worker_pool import submit_analysis_job

# A new worker takes longer than this to start, so a nearly finished analysis may complete.
CANCEL_GRACE_SECONDS = 1.5

type Analysis = Callable[..., Any]


class AnalysisJobs:
    """The analysis jobs of `run`. Each job reuses the cached results of earlier jobs.

    `build_card` builds the model card, and may also save it.
    """

    def __init__(
        self, run: Run, build_card: Callable[[Run], str], job_quota: JobQuota, lock: RLock
    ) -> None:
        self.run = run
        self._build_card = build_card
        self._job_quota = job_quota
        self._lock = lock
        self._jobs: dict[tuple[Analysis, Hashable], Job] = {}
        self._serialized_run: bytes | None = None

    @property
    def jobs(self) -> list[Job]:
        with self._lock:
            return list(self._jobs.values())

    def update_card_metadata(self, **card_metadata: Any) -> None:
        with self._lock:
            self.run = with_card_metadata(self.run, **card_metadata)
            self._serialized_run = None

    def find_job(self, analysis: Analysis, key: Hashable = None) -> Job | None:
        return self._jobs.get((analysis, key))

    def submit(self, analysis: Analysis, key: Hashable = None, /, **arguments: Any) -> Job:
        """Return the job of `analysis(run, **arguments)`, and submit it if there is none.

        `key` identifies `arguments`, which need not be hashable.
        """
        with self._lock:
            if job := self.find_job(analysis, key):
                return job
            if self._serialized_run is None:
                self._serialized_run = serialize_object(self.run)
            job_function = functools.partial(run_analysis, functools.partial(analysis, **arguments))
            job = submit_analysis_job(job_function, self._serialized_run, self._job_quota)
            self._jobs[analysis, key] = job
            return job

    def submit_default_analyses(self) -> None:
        """Submit the analyses that the pages need, in page order."""
        from mlcore.analysis.inspection.partial_dependence import interactions
        from mlcore.reporting.executive_summary import list_key_drivers
        from mlcore.reporting.precomputation import precompute_default_views

        if self.run.pipeline is not None:
            self.submit_importance()
            self.submit(list_key_drivers)
            self.submit_explanations()
            self.submit(precompute_default_views)
            self.submit_model_files()
            if len(self.run.features) > 1:
                self.submit(interactions)
        if self.run.task.is_supervised:
            self.submit_learning_curve()  # Last: it is the slowest, and its tab is not the default.

    def submit_importance(self) -> Job:
        from mlcore.analysis.inspection.permutation_importance import related_importance

        # related_importance also computes and caches the per-column importance.
        return self.submit(related_importance)

    def submit_explanations(self) -> Job:
        """Submit the model card's analyses, which include every slow analysis on the pages."""
        return self.submit(self._build_card)

    def submit_model_files(self) -> Job:
        from mlcore.bundle.writer import build_model_files

        refit = self.run.plan.refit
        return self.submit(build_model_files, refit, refit=refit)

    def submit_learning_curve(self) -> Job:
        from mlcore.analysis.learning_curve import learning_curve

        return self.submit(learning_curve)

    def collect_results(self) -> None:
        """Copy the results of finished jobs into the run's cache, so that no page recomputes them."""
        with self._lock:
            for job in self.jobs:
                if job.state == JobState.DONE:
                    result, cache_entries = job.result
                    get_cache(self.run).update(cache_entries)
                    job.result = (result, {})  # Each job returns copies of all earlier entries.
            if all(job.finished_event.is_set() for job in self.jobs):
                self._serialized_run = None

    def remove_job(self, job: Job) -> None:
        with self._lock:
            self._jobs = {key: other for key, other in self._jobs.items() if other is not job}

    def cancel_unfinished(self) -> None:
        """Cancel and remove unfinished jobs. A page that needs one submits it again."""
        with self._lock:
            self._serialized_run = None
            # Cancel in reverse order, so that no queued job starts when an earlier one ends.
            for job in reversed(self.jobs):
                if job.state != JobState.DONE:
                    self.remove_job(job)
                    job.cancel(CANCEL_GRACE_SECONDS)
