"""Pipeline steps that call a pandas or NumPy function."""

from typing import Any

from sklearn.preprocessing import FunctionTransformer

PipelineSteps = list[tuple[str, Any]]


def build_function_step(function: Any, **arguments: Any) -> FunctionTransformer:
    return FunctionTransformer(function, kw_args=arguments or None)
