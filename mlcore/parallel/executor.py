"""Choose where independent fits run: in this process, in local workers, or on a Dask cluster."""

import math
import os
import time
from collections.abc import Callable, Iterator, Sequence

import joblib

from mlcore.parallel.base import CallArguments, DeadlineGetter, Executor
from mlcore.parallel.dask_executor import active_cluster
from mlcore.parallel.local_executor import LocalExecutor
from mlcore.parallel.thread_limits import call_single_threaded

# Workers take seconds to start. They start for a table of MIN_POOL_START_CELLS cells, or after
# POOL_START_AFTER_SECONDS of in-process fits. Fits wait for them only from LARGE_TABLE_CELLS.
MIN_POOL_START_CELLS = 250_000
POOL_START_AFTER_SECONDS = 3.0
LARGE_TABLE_CELLS = 2_000_000

_local_executor = LocalExecutor()
_in_process_seconds = 0.0


def start_worker_pool() -> None:
    """Start the worker processes in advance, so that small tables also use them."""
    # Even one CPU needs workers for a time limit, so only an explicit cap prevents the start.
    if os.environ.get("LOKY_MAX_CPU_COUNT") != "1":
        _local_executor.start().join()


def estimate_makespan(fit_seconds: Sequence[float]) -> float:
    """Return Graham's upper bound on the makespan of `fit_seconds`, given the ready workers."""
    max_seconds = max(fit_seconds, default=0)
    worker_count = joblib.cpu_count() if _local_executor.is_ready else 1
    return max_seconds + (sum(fit_seconds) - max_seconds) / worker_count


def run_parallel[Result](
    function: Callable[..., Result],
    calls: CallArguments,
    cell_count: int,
    get_deadline: DeadlineGetter = lambda: math.inf,
) -> Iterator[Result]:
    """Yield the result of `function` for each argument tuple in `calls`, in order.

    At the deadline, running fits are terminated and iteration stops. `cell_count` is the workload
    size in table cells. If it is 0, the calls run in this process.
    """
    global _in_process_seconds
    if get_deadline() <= time.perf_counter():
        return
    has_deadline = math.isfinite(get_deadline())
    calls = iter(calls)
    while (executor := _select_executor(cell_count, has_deadline)) is None:
        if (arguments := next(calls, None)) is None:
            return
        is_slow = (
            cell_count >= MIN_POOL_START_CELLS or _in_process_seconds > POOL_START_AFTER_SECONDS
        )
        if is_slow and _can_use_workers(cell_count):
            _local_executor.start()
        start_time = time.perf_counter()
        result = call_single_threaded(function, *arguments)
        _in_process_seconds += time.perf_counter() - start_time
        yield result
    yield from executor.map(function, calls, get_deadline)


def _can_use_workers(cell_count: int) -> bool:
    return cell_count > 0 and joblib.cpu_count() > 1


def _select_executor(cell_count: int, has_deadline: bool) -> Executor | None:
    """Return the executor for the remaining calls, or None to run the next in this process."""
    if cell_count and (cluster := active_cluster.get()):
        return cluster
    if has_deadline:  # Only a fit in another process can be terminated.
        return _local_executor
    is_faster = _local_executor.is_ready or cell_count >= LARGE_TABLE_CELLS
    return _local_executor if is_faster and _can_use_workers(cell_count) else None
