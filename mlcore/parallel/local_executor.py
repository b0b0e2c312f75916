"""Run fits in this machine's worker processes, through joblib's loky backend."""

import contextlib
import importlib
import math
import multiprocessing
import threading
import time
import warnings
from collections.abc import Callable, Iterator

import joblib

from mlcore.parallel._compat import suppress_shutdown_key_error
from mlcore.parallel.base import CallArguments, DeadlineGetter
from mlcore.parallel.process_lifetime import exit_with_parent
from mlcore.parallel.thread_limits import call_single_threaded

IDLE_WORKER_TIMEOUT_SECONDS = 3600
MEMMAP_THRESHOLD = "20M"  # Larger arrays are passed to the workers as memory-mapped files.
# Workers import it ahead of their first fit, and scikit-learn with it.
PRELOADED_MODULE = "mlcore.model_selection.cross_validation"


class LocalExecutor:
    """loky's worker processes. `is_ready` means that they run, and have imported scikit-learn."""

    def __init__(self) -> None:
        self.is_ready = False
        self._startup_thread: threading.Thread | None = None

    def start(self) -> threading.Thread:
        """Start the workers in the background, and return the thread that waits for them."""
        if self._startup_thread is None or not self._startup_thread.is_alive():
            self._startup_thread = threading.Thread(
                target=self._start_workers, name="mlcore-workers"
            )
            self._startup_thread.start()
        return self._startup_thread

    def _start_workers(self) -> None:
        calls = [joblib.delayed(_preload_modules)() for _ in range(_get_worker_count())]
        with contextlib.suppress(RuntimeError):  # The interpreter may exit during startup.
            list(_build_parallel()(calls))
            self.is_ready = True

    def map[Result](
        self, function: Callable[..., Result], calls: CallArguments, get_deadline: DeadlineGetter
    ) -> Iterator[Result]:
        # loky kills its workers if the calls are cancelled, so they are ready only after the last.
        self.is_ready = False
        parallel = _build_parallel()
        results = parallel(
            joblib.delayed(call_single_threaded)(function, *arguments) for arguments in calls
        )
        try:
            while (remaining_seconds := get_deadline() - time.perf_counter()) > 0:
                parallel.timeout = remaining_seconds if math.isfinite(remaining_seconds) else None
                yield next(results)
        except StopIteration:
            self.is_ready = True
        except TimeoutError, multiprocessing.TimeoutError:
            pass
        finally:
            with warnings.catch_warnings(action="ignore"):  # joblib warns about cancelled calls.
                results.close()


def _preload_modules() -> None:
    importlib.import_module(PRELOADED_MODULE)


def _get_worker_count() -> int:
    # With n_jobs=1, joblib runs in this process, where a fit cannot be terminated.
    return max(joblib.cpu_count(), 2)


def _build_parallel() -> joblib.Parallel:
    suppress_shutdown_key_error()
    return joblib.Parallel(
        _get_worker_count(),
        backend="loky",
        return_as="generator",
        batch_size=1,
        max_nbytes=MEMMAP_THRESHOLD,
        idle_worker_timeout=IDLE_WORKER_TIMEOUT_SECONDS,
        initializer=exit_with_parent,
    )
