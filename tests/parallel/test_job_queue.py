import contextlib
import math
import os
import subprocess
import sys
import threading
import time
from functools import partial
from pathlib import Path

import psutil
import pytest

from mlcore.parallel.job_queue import (
    POLL_SECONDS,
    WORKER_DIED_MESSAGE,
    Worker,
    report_progress,
    serialize_object,
)
from mlcore.parallel.local_executor import LocalExecutor
from mlcore.runtime.exceptions import InputError
from tests.processes import is_process_alive, wait_until

TIMEOUT_SECONDS = 60


@pytest.fixture(scope="module")
def job_worker():
    with contextlib.closing(Worker()) as job_worker:
        yield job_worker


def wait_for_job(job):
    assert job.finished_event.wait(TIMEOUT_SECONDS)
    return job


def start_blocking_job(job_worker):
    """Return a job that blocks, and the processes of its worker and of the worker's pool."""

    def run_job():
        pool_pids = list(LocalExecutor().map(os.getpid, [()] * 4, lambda: math.inf))
        report_progress([os.getpid(), *set(pool_pids)])
        time.sleep(3600)

    job = job_worker.submit(run_job)
    return job, [psutil.Process(pid) for pid in wait_until(lambda: job.progress)]


def test_jobs_run_in_order_in_one_subprocess(job_worker):
    first = job_worker.submit(os.getpid)
    second = job_worker.submit(os.getpid)
    assert wait_for_job(second).state == first.state == "done"
    assert first.result == second.result != os.getpid()


def test_progress_is_complete_and_isolated_per_job(job_worker):
    def report_steps():
        for step in range(200):
            report_progress(step)

    pairs = [(job_worker.submit(report_steps), job_worker.submit(os.getpid)) for _ in range(20)]
    final_progress = {
        (wait_for_job(reporting_job).progress, wait_for_job(silent_job).progress)
        for reporting_job, silent_job in pairs
    }
    assert final_progress == {(199, None)}


@pytest.mark.parametrize(
    ("error", "message"),
    [
        (InputError("Choose another target."), "Choose another target."),
        (KeyError("age"), "Internal error in mlcore: KeyError('age')"),
    ],
)
def test_exception_fails_job_and_keeps_worker(job_worker, error, message):
    def run_job():
        raise error

    before, job, after = map(job_worker.submit, (os.getpid, run_job, os.getpid))
    assert (wait_for_job(job).state, job.error) == ("failed", message)
    assert wait_for_job(after).result == before.result


def test_cancel_kills_processes_and_keeps_other_jobs(job_worker):
    job, processes = start_blocking_job(job_worker)
    cancelled_job = job_worker.submit(os.getpid)
    retained_job = job_worker.submit(partial(pow, 2, 10))
    job_worker.cancel(cancelled_job)
    assert (cancelled_job.state, job.state) == ("cancelled", "running")
    job_worker.cancel(job)
    assert wait_for_job(job).state == "cancelled"
    wait_until(lambda: not any(map(is_process_alive, processes)))
    assert (wait_for_job(retained_job).result, cancelled_job.result) == (1024, None)


def test_killed_worker_fails_job_and_leaves_no_process(job_worker):
    job, processes = start_blocking_job(job_worker)
    processes[0].kill()
    assert (wait_for_job(job).state, job.error) == ("failed", WORKER_DIED_MESSAGE)
    wait_until(lambda: not any(map(is_process_alive, processes)))


def test_dead_idle_worker_is_replaced(job_worker):
    worker_process = psutil.Process(wait_for_job(job_worker.submit(os.getpid)).result)
    managers = [
        thread for thread in threading.enumerate() if thread.name == "ExecutorManagerThread"
    ]
    worker_process.kill()
    wait_until(
        lambda: not all(thread.is_alive() for thread in managers)
    )  # loky has detected the exit.
    assert wait_for_job(job_worker.submit(partial(pow, 3, 2))).result == 9


def test_close_cancels_running_and_queued_jobs():
    with contextlib.closing(Worker()) as job_worker:
        job, processes = start_blocking_job(job_worker)
        queued_job = job_worker.submit(os.getpid)
    assert (job.state, queued_job.state) == ("cancelled", "cancelled")
    wait_until(lambda: not any(map(is_process_alive, processes)))


def test_worker_exits_when_server_is_killed(all_cpus):
    script = (
        "from mlcore.parallel.job_queue import Worker; job = Worker().submit(int); job.finished_event.wait();"
        "print(job.state, flush=True); input()"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    root = Path(__file__).parents[2]
    with subprocess.Popen([sys.executable, "-c", script], cwd=root, **pipes) as server:
        assert server.stdout.readline() == "done\n"
        descendants = psutil.Process(server.pid).children(recursive=True)
        server.kill()
    assert descendants
    wait_until(lambda: not any(map(is_process_alive, descendants)))


def test_identical_payload_is_cached_until_replaced(job_worker):
    def append_item(items):
        items.append(0)
        return len(items)

    empty = serialize_object([])
    other = serialize_object([1, 1, 1, 1])
    submitted_jobs = [
        job_worker.submit(append_item, payload) for payload in (empty, empty, other, empty)
    ]
    assert [wait_for_job(job).result for job in submitted_jobs] == [1, 2, 5, 1]


def test_job_finishing_within_grace_period_keeps_worker(job_worker, tmp_path):
    def run_job():
        report_progress(os.getpid())
        wait_until((tmp_path / "go").exists)

    job = job_worker.submit(run_job)
    worker_pid = wait_until(lambda: job.progress)
    job_worker.cancel(job, grace_seconds=TIMEOUT_SECONDS)
    time.sleep(5 * POLL_SECONDS)
    (tmp_path / "go").touch()
    assert wait_for_job(job_worker.submit(os.getpid)).result == worker_pid


def test_job_exceeding_grace_period_is_killed(job_worker):
    job, processes = start_blocking_job(job_worker)
    job_worker.cancel(job, grace_seconds=0.1)
    assert wait_for_job(job).state == "cancelled"
    wait_until(lambda: not any(map(is_process_alive, processes)))
