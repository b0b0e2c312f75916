"""Run fits on a Dask cluster, through the public interface of its `Client`."""

import asyncio
import collections
import contextlib
import contextvars
import time
import weakref
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError, ThreadPoolExecutor
from importlib.metadata import version
from typing import Any

from mlcore.parallel.base import BroadcastArgument, CallArguments, DeadlineGetter
from mlcore.parallel.thread_limits import call_single_threaded
from mlcore.runtime.exceptions import InputError
from mlcore.runtime.formatting import quote_value
from mlcore.runtime.messages import OptionName

CONNECT_TIMEOUT_SECONDS = 3
WORKER_POLL_SECONDS = 1
MAX_DISPATCH_ATTEMPTS = 4  # Bounds the retries of a fit that crashes every worker.
MAX_ADDRESS_LENGTH = 300
VERSION_MATCHED_PACKAGES = ("mlcore", "scikit-learn", "pandas", "numpy")


class DaskExecutor:
    def __init__(self, client: Any) -> None:
        self.client = client
        self._scattered_futures: weakref.WeakKeyDictionary[BroadcastArgument, Any] = (
            weakref.WeakKeyDictionary()
        )

    def scatter_argument(self, argument: Any) -> Any:
        """Return a future for a `BroadcastArgument`, and any other `argument` unchanged.

        The argument is broadcast to every worker once. Dask drops replicas that it considers
        redundant, so a lost worker can take the only one with it.
        """
        if not isinstance(argument, BroadcastArgument):
            return argument
        future = self._scattered_futures.get(argument)
        if future is None or future.status != "finished":
            future = self.client.scatter(argument, broadcast=True, hash=False)
            self._scattered_futures[argument] = future
        return future

    def map[Result](
        self, function: Callable[..., Result], calls: CallArguments, get_deadline: DeadlineGetter
    ) -> Iterator[Result]:
        """Yield the results of `calls`. If scattered data is lost, resubmit the pending calls."""
        from distributed import KilledWorker

        pending_calls = collections.deque(calls)
        for _ in range(MAX_DISPATCH_ATTEMPTS):
            try:
                for result in self._iter_results(function, list(pending_calls), get_deadline):
                    pending_calls.popleft()
                    yield result
                return
            except Exception as error:
                # Without a scheduler, the client raises arbitrary exception types.
                if self.client.status != "running" or isinstance(error, KilledWorker):
                    break
                if not isinstance(error, CancelledError | OSError):
                    raise
        raise InputError(
            t"The Dask cluster was lost: its scheduler or all its workers stopped, as when a fit "
            t"exceeds their memory. Restart it, or remove {OptionName('scheduler')}."
        )

    def _iter_results[Result](
        self, function: Callable[..., Result], calls: CallArguments, get_deadline: DeadlineGetter
    ) -> Iterator[Result]:
        self._require_workers()
        futures = collections.deque(
            self.client.submit(
                call_single_threaded, function, *map(self.scatter_argument, arguments), pure=False
            )
            for arguments in calls
        )
        try:
            while futures and (remaining_seconds := get_deadline() - time.perf_counter()) > 0:
                try:
                    result = futures[0].result(min(remaining_seconds, WORKER_POLL_SECONDS))
                except TimeoutError:
                    self._require_workers()  # Dask would wait for a new worker indefinitely.
                else:
                    futures.popleft()
                    yield result
        finally:
            for future in futures:
                future.release()

    def _require_workers(self) -> None:
        if not self.client.nthreads():
            raise ConnectionError("The Dask scheduler has no workers.")


active_cluster: contextvars.ContextVar[DaskExecutor | None] = contextvars.ContextVar(
    "cluster", default=None
)


@contextlib.contextmanager
def use_cluster(address: str | None) -> Iterator[None]:
    """Make `run_parallel` use the cluster at `address` in this context, unless it is None."""
    if address is None:
        yield
        return
    with _connect_client(address) as client:
        _validate_workers(client, address)
        token = active_cluster.set(DaskExecutor(client))
        try:
            yield
        finally:
            active_cluster.reset(token)


def _connect_client(address: str) -> Any:
    try:
        from distributed import Client, rpc
    except ImportError:
        raise InputError(
            t"{OptionName('scheduler')} requires Dask. Install mlcore with its 'dask' extra."
        ) from None

    async def ping_scheduler() -> None:
        async with rpc(address) as scheduler:
            await asyncio.wait_for(scheduler.identity(), CONNECT_TIMEOUT_SECONDS)

    try:
        # Client blocks indefinitely on an open port that never responds, so probe it first. The
        # probe needs its own thread, because a notebook already runs an event loop.
        with ThreadPoolExecutor(1) as executor:
            executor.submit(asyncio.run, ping_scheduler()).result()
        return Client(address, timeout=CONNECT_TIMEOUT_SECONDS, set_as_default=False)
    except OSError, ValueError, TypeError:
        raise InputError(
            t"No Dask scheduler responds at {quote_value(address, MAX_ADDRESS_LENGTH)}. Start one, check the "
            t"address, or remove {OptionName('scheduler')} to train on this machine."
        ) from None


def _validate_workers(client: Any, address: str) -> None:
    if not client.nthreads():
        raise InputError(
            f"The Dask scheduler at {quote_value(address, MAX_ADDRESS_LENGTH)} has no workers. Start one."
        )
    for package in VERSION_MATCHED_PACKAGES:
        worker_versions = client.run(version, package, on_error="return")
        local_version = version(package)
        if mismatched_workers := [
            worker
            for worker, worker_version in worker_versions.items()
            if worker_version != local_version
        ]:
            raise InputError(
                f"The worker at {mismatched_workers[0]} lacks {package} {local_version}, "
                "so its results would differ. Install the same package versions on every worker."
            )
