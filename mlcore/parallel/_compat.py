"""Workarounds that use loky's private attributes. Importing this module changes nothing."""

import functools
import math
from typing import Any

from joblib.externals.loky import process_executor


@functools.cache
def suppress_shutdown_key_error() -> None:
    """Suppress loky's traceback for a call that is queued while its workers are being killed."""
    manager_class = process_executor._ExecutorManagerThread
    enqueue_calls = manager_class.add_call_item_to_queue

    def enqueue_calls_unless_killed(manager: Any) -> None:
        try:
            enqueue_calls(manager)
        except KeyError:
            if not manager.executor_flags.kill_workers:
                raise

    manager_class.add_call_item_to_queue = enqueue_calls_unless_killed


def disable_memory_leak_restart() -> None:
    """Keep loky from restarting this worker process once its memory has grown by 300 MB.

    A worker with child processes would wait for their idle timeout, and so would every later job.
    """
    process_executor._MAX_MEMORY_LEAK_SIZE = math.inf
