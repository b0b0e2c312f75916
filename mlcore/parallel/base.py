"""The interface that the local worker pool and a Dask cluster both implement."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any, Protocol

type CallArguments = Iterable[tuple[Any, ...]]
type DeadlineGetter = Callable[[], float]  # Returns a value of time.perf_counter(), or infinity.


class BroadcastArgument:
    """A marker base class for a large argument that many calls share."""


class Executor(Protocol):
    def map[Result](
        self, function: Callable[..., Result], calls: CallArguments, get_deadline: DeadlineGetter
    ) -> Iterator[Result]:
        """Yield `function(*arguments)` for each of `calls`, in order, each computed on one thread.

        At the deadline, iteration stops and the remaining calls are cancelled. `get_deadline` is
        called again after each result.
        """
