"""Cache the analyses of each run, for as long as the run exists."""

import functools
import inspect
import weakref
from collections.abc import Callable
from dataclasses import replace
from typing import Any, Concatenate, NamedTuple

import pandas as pd

from mlcore.run import Run


class CacheKey(NamedTuple):
    module: str
    qualified_name: str
    arguments: tuple[Any, ...]


type AnalysisCache = dict[CacheKey, Any]

_caches: weakref.WeakKeyDictionary[Run, AnalysisCache] = weakref.WeakKeyDictionary()


def get_cache(run: Run) -> AnalysisCache:
    return _caches.setdefault(run, {})


def with_card_metadata(run: Run, **card_metadata: Any) -> Run:
    """Return a copy of `run` with other `card_metadata`. The two share one cache."""
    copy = replace(run, plan=run.plan.with_options(**card_metadata))
    _caches[copy] = get_cache(run)
    return copy


def run_analysis[Result](
    analysis: Callable[[Run], Result], run: Run
) -> tuple[Result, AnalysisCache]:
    """Run `analysis` in a worker, and return its result with the cache entries to send back.

    The entries of private functions are large intermediate results, and stay in the worker.
    """
    result = analysis(run)
    entries = get_cache(run).items()
    return result, {key: value for key, value in entries if not key.qualified_name.startswith("_")}


def _build_key(function: Callable[..., Any], *arguments: Any, **keywords: Any) -> CacheKey:
    bound = inspect.signature(function).bind(None, *arguments, **keywords)
    bound.apply_defaults()
    return CacheKey(function.__module__, function.__qualname__, tuple(bound.arguments.values())[1:])


def cached[**Arguments, Result](
    function: Callable[Concatenate[Run, Arguments], Result],
) -> Callable[Concatenate[Run, Arguments], Result]:
    """Decorate an analysis so that it is computed once for each run and arguments."""

    @functools.wraps(function)
    def wrapper(run: Run, /, *arguments: Arguments.args, **keywords: Arguments.kwargs) -> Result:
        cache = get_cache(run)
        key = _build_key(function, *arguments, **keywords)
        if key not in cache:
            cache[key] = function(run, *arguments, **keywords)
        result = cache[key]
        # A caller that edits a table must not change the model card.
        return result.copy() if isinstance(result, pd.DataFrame) else result

    return wrapper
