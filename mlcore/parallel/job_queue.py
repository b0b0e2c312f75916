"""Run long jobs in a warm worker process, so that pages stay responsive and Cancel is immediate."""

import contextlib
import functools
import logging
import math
import os
import pickle
import threading
import time
from collections import deque
from collections.abc import Callable
from concurrent.futures import BrokenExecutor
from dataclasses import dataclass, field
from enum import StrEnum, auto
from pathlib import Path
from typing import Any, NamedTuple

from joblib.externals import loky
from joblib.externals.loky.backend.reduction import dumps

from mlcore.parallel._compat import disable_memory_leak_restart, suppress_shutdown_key_error
from mlcore.parallel.executor import start_worker_pool
from mlcore.parallel.process_lifetime import exit_with_parent
from mlcore.runtime.exceptions import InputError
from mlcore.runtime.messages import Message

POLL_SECONDS = 0.02
RESTART_DELAY_SECONDS = 10 * POLL_SECONDS
WORKER_DIED_MESSAGE = (
    "The worker process exited unexpectedly, most likely for lack of memory. "
    "Use fewer rows or columns."
)
JOB_TIMEOUT_MESSAGE = (
    "The job exceeded its timeout of {minutes:g} minutes, which applies while other sessions wait. "
    "Set a time limit, or use fewer rows or trials."
)


class JobState(StrEnum):
    WAITING = auto()
    RUNNING = auto()
    DONE = auto()
    FAILED = auto()
    CANCELLED = auto()


class JobQuota(NamedTuple):
    """A job's owner, and its timeout, which applies while another owner's job is queued."""

    owner: object = None
    timeout_minutes: float = math.inf


UNLIMITED_JOB_QUOTA = JobQuota()


@dataclass(eq=False)
class Job:
    """A submitted function. `progress` is the last value that it passed to `report_progress`."""

    worker: Worker = field(repr=False)
    call: Callable[[], Any] | None = field(repr=False)
    quota: JobQuota = UNLIMITED_JOB_QUOTA
    state: JobState = JobState.WAITING
    progress: Any = None
    result: Any = field(default=None, repr=False)
    error: str = ""
    finished_event: threading.Event = field(default_factory=threading.Event, repr=False)
    cancel_deadline: float = math.inf  # A value of time.monotonic().

    def finish(self, state: JobState, result: Any = None, error: str = "") -> None:
        self.call = None
        self.result = result
        self.error = error
        self.state = state
        self.quota = UNLIMITED_JOB_QUOTA
        self.finished_event.set()

    def cancel(self, grace_seconds: float = 0) -> None:
        self.worker.cancel(self, grace_seconds)


class Worker:
    """One process that runs jobs in FIFO order. Killing it mid-job affects no other `Worker`."""

    def __init__(self) -> None:
        # loky cleans up after a killed worker, and would warn about it each time.
        filters = [os.environ.get("PYTHONWARNINGS"), "ignore:resource_tracker:UserWarning"]
        os.environ["PYTHONWARNINGS"] = ",".join(filter(None, filters))
        suppress_shutdown_key_error()
        self._queue: deque[Job] = deque()
        self._condition = threading.Condition()
        self._running_job: Job | None = None
        self._is_closed = False
        self._thread = threading.Thread(target=self._serve, name="mlcore-jobs", daemon=True)
        self._thread.start()

    def submit(
        self,
        function: Callable[..., Any],
        serialized_argument: bytes | None = None,
        quota: JobQuota = UNLIMITED_JOB_QUOTA,
    ) -> Job:
        """Queue `function`, and return its job.

        `serialized_argument` is its argument, from `serialize_object`. Consecutive jobs with the
        same bytes receive the same object, including whatever earlier jobs cached on it.
        """
        # Pickled eagerly, as the caller may mutate what `function` refers to while it is queued.
        job = Job(
            self,
            functools.partial(_call_serialized, serialize_object(function), serialized_argument),
            quota,
        )
        with self._condition:
            self._queue.append(job)
            self._condition.notify()
        return job

    def cancel(self, job: Job, grace_seconds: float = 0) -> None:
        """Cancel `job`. If running, it gets `grace_seconds`, as a kill loses the warm process."""
        with self._condition:
            job.cancel_deadline = min(job.cancel_deadline, time.monotonic() + grace_seconds)
            if job in self._queue:
                self._queue.remove(job)
                job.finish(JobState.CANCELLED)

    def count_jobs_ahead(self, job: Job) -> int:
        """Return the number of jobs that must end before `job` starts, or 0 if all share its owner."""
        with self._condition:
            if job not in self._queue:
                return 0
            earlier_jobs = [self._running_job, *list(self._queue)[: self._queue.index(job)]]
        unfinished_jobs = [
            other_job
            for other_job in earlier_jobs
            if other_job and not other_job.finished_event.is_set()
        ]
        has_other_owner = any(
            other_job.quota.owner is not job.quota.owner for other_job in unfinished_jobs
        )
        return len(unfinished_jobs) if has_other_owner else 0

    def close(self) -> None:
        with self._condition:
            self._is_closed = True
            self._condition.notify()
        self._thread.join()
        while self._queue:
            self._queue.popleft().finish(JobState.CANCELLED)

    def _serve(self) -> None:
        """Keep a process warm, and replace it whenever it is killed or dies."""
        while not self._is_closed:
            context = loky.backend.get_context("loky")
            # Unlike a queue, a pipe delivers every progress message before the job's result.
            receiver, sender = context.Pipe(duplex=False)
            executor = loky.ProcessPoolExecutor(
                1, context=context, initializer=_initialize_worker, initargs=(sender,)
            )
            try:
                executor.submit(start_worker_pool)
                while (job := self._wait_for_next_job()) and self._run_job(job, executor, receiver):
                    pass
            finally:
                executor.shutdown(kill_workers=True)

    def _wait_for_next_job(self) -> Job | None:
        with self._condition:
            self._running_job = None
            self._condition.wait_for(lambda: self._queue or self._is_closed)
            self._running_job = None if self._is_closed else self._queue.popleft()
            return self._running_job

    def _is_blocking_other_owners(self, job: Job) -> bool:
        with self._condition:
            return any(other_job.quota.owner is not job.quota.owner for other_job in self._queue)

    def _run_job(self, job: Job, executor: Any, receiver: Any) -> bool:
        """Run `job` until it ends, and return whether the process can be reused."""
        try:
            future = executor.submit(job.call)
        except BrokenExecutor:  # The process died while idle, so the job is requeued.
            with self._condition:
                self._queue.appendleft(job)
            time.sleep(RESTART_DELAY_SECONDS)
            return False
        job.state = JobState.RUNNING
        deadline = time.monotonic() + 60 * job.quota.timeout_minutes
        while not future.done() or receiver.poll():
            if time.monotonic() >= job.cancel_deadline or self._is_closed:
                job.finish(JobState.CANCELLED)
                return False
            is_overdue = time.monotonic() >= deadline and not future.done()
            if is_overdue and self._is_blocking_other_owners(job):
                job.finish(
                    JobState.FAILED,
                    error=JOB_TIMEOUT_MESSAGE.format(minutes=job.quota.timeout_minutes),
                )
                return False
            if receiver.poll(POLL_SECONDS):
                job.progress = receiver.recv()
        error = future.exception()
        if error is None:
            job.finish(JobState.DONE, future.result())
        elif isinstance(error, BrokenExecutor | MemoryError):
            job.finish(JobState.FAILED, error=WORKER_DIED_MESSAGE)
            return False
        elif isinstance(error, InputError):
            job.finish(JobState.FAILED, error=Message(error))
        else:
            logging.getLogger(__name__).error("A job failed", exc_info=error)
            job.finish(JobState.FAILED, error=f"Internal error in mlcore: {error!r}")
        return True


_progress_sender: Any = None


def report_progress(progress: Any) -> None:
    """Send `progress` to the current `Job`. Call it from inside the worker process."""
    _progress_sender.send(progress)


def _initialize_worker(sender: Any) -> None:
    global _progress_sender
    _progress_sender = sender
    exit_with_parent()
    disable_memory_leak_restart()
    with contextlib.suppress(OSError):  # Linux's OOM killer then picks this over the server.
        Path("/proc/self/oom_score_adj").write_text("1000")


def serialize_object(value: Any) -> bytes:
    return bytes(dumps(value))


def _call_serialized(serialized_function: bytes, serialized_argument: bytes | None) -> Any:
    arguments = _deserialize_arguments(serialized_argument)
    return pickle.loads(serialized_function)(*arguments)


@functools.lru_cache(maxsize=1)
def _deserialize_arguments(serialized_argument: bytes | None) -> tuple[Any, ...]:
    return () if serialized_argument is None else (pickle.loads(serialized_argument),)
