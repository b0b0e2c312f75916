"""Limit the threads of BLAS, OpenMP and joblib."""

import contextlib
import functools
from collections.abc import Callable, Iterator
from typing import Any

import joblib
from threadpoolctl import ThreadpoolController

MIN_MULTITHREADING_CELLS = 400_000


def limit_to_one_thread(user_api: str | None = None) -> Any:
    """Limit native thread pools to one thread.

    In a small fit, synchronization dominates the run time, especially on a loaded machine.
    """
    return _get_threadpool_controller().limit(limits=1, user_api=user_api)


@functools.cache
def _get_threadpool_controller() -> ThreadpoolController:
    return ThreadpoolController()


def call_single_threaded[Result](function: Callable[..., Result], *arguments: Any) -> Result:
    """Call `function` with one thread, so that the result is the same on every worker."""
    with limit_to_one_thread():
        return function(*arguments)


@contextlib.contextmanager
def configure_threads(cell_count: int) -> Iterator[None]:
    """Allow multithreading for a single fit or prediction, if `cell_count` is large.

    BLAS stays single-threaded, because an MLP's fit depends on the order of summation.
    """
    if cell_count < MIN_MULTITHREADING_CELLS:
        with limit_to_one_thread():
            yield
    else:
        with limit_to_one_thread("blas"), joblib.parallel_config(backend="threading", n_jobs=-1):
            yield
