import contextlib
import os
import queue
import subprocess
import sys
import threading
import time
from types import SimpleNamespace

import numpy as np
import pytest
from joblib.externals.loky import process_executor

import mlcore
from mlcore.parallel._compat import suppress_shutdown_key_error
from mlcore.parallel.executor import run_parallel, start_worker_pool
from mlcore.parallel.job_queue import Worker


def test_worker_accepts_jobs_after_memory_growth():
    def allocate_memory():
        vars(sys)["ballast"] = b"x" * 400_000_000
        time.sleep(1.1)  # loky checks a worker's memory usage once per second.
        return os.getpid()

    with contextlib.closing(Worker()) as worker:
        allocation_job = worker.submit(allocate_memory)
        next_job = worker.submit(os.getpid)
        assert next_job.finished_event.wait(60)
        assert next_job.result == allocation_job.result


def test_importing_mlcore_patches_no_loky_attribute():
    script = """
import importlib, pkgutil
from joblib.externals.loky import process_executor as module

def get_attributes():
    return module._ExecutorManagerThread.add_call_item_to_queue, module._MAX_MEMORY_LEAK_SIZE

expected = get_attributes()
import mlcore.parallel
for submodule in pkgutil.iter_modules(mlcore.parallel.__path__, "mlcore.parallel."):
    importlib.import_module(submodule.name)
assert get_attributes() == expected
"""
    subprocess.run([sys.executable, "-c", script], check=True)


@pytest.mark.parametrize("kill_workers", [True, False])
def test_loky_key_error_is_suppressed_only_while_workers_are_killed(kill_workers):
    """It fails if loky renames these attributes, or stops raising for a discarded call."""
    suppress_shutdown_key_error()
    manager = SimpleNamespace(
        call_queue=queue.Queue(),
        work_ids_queue=queue.Queue(),
        pending_work_items={},
        executor_flags=process_executor._ExecutorFlags(threading.Lock()),
    )
    manager.executor_flags.flag_as_shutting_down(kill_workers)
    manager.work_ids_queue.put(0)
    with contextlib.nullcontext() if kill_workers else pytest.raises(KeyError):
        process_executor._ExecutorManagerThread.add_call_item_to_queue(manager)
    assert manager.work_ids_queue.empty()


@pytest.mark.skipif(os.process_cpu_count() < 2, reason="the worker pool needs two CPUs")
def test_worker_pool_gives_the_in_process_result(monkeypatch):
    table = mlcore.sample("bank_churn", 500)
    options = {"blend": {"splines": 1, "boosting": 1}, "folds": 2, "calibrate": "none"}
    expected = mlcore.train(table, "churn", **options)
    monkeypatch.delenv("LOKY_MAX_CPU_COUNT")
    start_worker_pool()
    assert os.getpid() not in run_parallel(os.getpid, [()] * 4, cell_count=1)
    run = mlcore.train(table, "churn", **options)
    np.testing.assert_array_equal(run.out_of_fold, expected.out_of_fold)
    np.testing.assert_array_equal(run.test_output, expected.test_output)


def test_deadline_terminates_a_running_call():
    """The deadline moves after the first result, so joblib must reread its `timeout`."""
    deadline = time.perf_counter() + 600
    results = run_parallel(time.sleep, [(0,), (3600,)], 1, lambda: deadline)
    assert next(results) is None
    deadline = time.perf_counter() + 0.2
    assert list(results) == []
