"""The server's workers. Analyses never queue behind training, so pages stay responsive."""

import threading
import weakref
from collections.abc import Callable
from typing import Any

from mlcore.parallel.job_queue import Job, JobQuota, Worker

_workers: dict[str, Worker] = {}
_training_jobs: weakref.WeakSet[Job] = weakref.WeakSet()
_lock = threading.RLock()


def get_worker(name: str = "main") -> Worker:
    with _lock:
        if name not in _workers:
            _workers[name] = Worker()
        return _workers[name]


def submit_training_job(job_function: Callable[[], Any], job_quota: JobQuota) -> Job:
    with _lock:
        job = get_worker().submit(job_function, quota=job_quota)
        _training_jobs.add(job)
        return job


def submit_analysis_job(
    job_function: Callable[..., Any], serialized_run: bytes, job_quota: JobQuota
) -> Job:
    """Submit an analysis to the main worker, or to the spare one while training is unfinished.

    The spare worker starts on first use, so a single user rarely incurs its cost.
    """
    with _lock:
        is_training = any(not job.finished_event.is_set() for job in _training_jobs)
        return get_worker("spare" if is_training else "main").submit(
            job_function, serialized_run, job_quota
        )


def close_workers() -> None:
    with _lock:
        while _workers:
            _workers.popitem()[1].close()
