"""Generate the Python code that constructs an unfitted estimator. User text becomes literals."""

import inspect
import itertools
import math
import operator
import textwrap
from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

MAX_CODE_WIDTH = 96
INDENT_MARGIN = 12  # Reserved for the indentation and the keyword that precede an expression.
ITEMS_PER_LINE = 4
MAX_PACKED_ITEM_LENGTH = 40  # If any item is longer, each item gets its own line.
FUNCTION_NAMESPACES = {"pd": pd, "np": np, "pd.DataFrame": pd.DataFrame, "str": str}
# A constructor's first argument is written without its keyword if it has one of these names.
POSITIONAL_PARAMETERS = frozenset(
    {"steps", "transformers", "transformer_list", "func", "estimator", "estimators"}
)


class CodeGenerator:
    """Formats values as Python expressions, and records the imports and arrays that they need."""

    def __init__(self) -> None:
        self.imports: dict[str, set[str]] = {}  # The imported names, by module.
        self.uses_operator = False
        self.arrays: dict[str, np.ndarray] = {}  # Too long to inline, so the script loads them.

    def register_import(self, module: str, name: str) -> None:
        self.imports.setdefault(module, set()).add(name)

    def register_class(self, cls: type) -> None:
        public_module = cls.__module__.partition("._")[0]
        self.register_import(public_module, cls.__name__)

    def format_expression(self, value: Any) -> str:
        match value:
            case np.ndarray():
                name = f"fold_rows_{len(self.arrays)}"
                self.arrays[name] = value
                return f"arrays[{name!r}]"
            case dict():
                pairs = (": ".join(map(self.format_expression, pair)) for pair in value.items())
                return _format_sequence("{", pairs, "}")
            case list():
                return _format_sequence("[", map(self.format_expression, value), "]")
            case tuple([element]):
                return f"({self.format_expression(element)},)"
            case tuple():
                return _format_sequence("(", map(self.format_expression, value), ")")
            case float() if math.isnan(value):
                return "np.nan"
            case float() if math.isinf(value):
                return "-np.inf" if value < 0 else "np.inf"
            case operator.attrgetter() | operator.methodcaller():
                self.uses_operator = True
                return repr(value)
        if type(value).__module__.startswith("sklearn"):
            return self._format_constructor(value)
        return _format_function(value) if callable(value) else repr(value)

    def _format_constructor(self, instance: Any) -> str:
        """Return a call of the class of `instance`, with its non-default parameters."""
        cls = type(instance)
        self.register_class(cls)
        arguments = []
        for index, (name, parameter) in enumerate(inspect.signature(cls).parameters.items()):
            value = getattr(instance, name)
            # The type is compared first, as the repr of a nested estimator is slow.
            if type(value) is not type(parameter.default) or repr(value) != repr(parameter.default):
                keyword = "" if index == 0 and name in POSITIONAL_PARAMETERS else f"{name}="
                arguments.append(keyword + self.format_expression(value))
        return _format_sequence(f"{cls.__name__}(", arguments, ")")


def _format_function(function: Any) -> str:
    if isinstance(owner := getattr(function, "__self__", None), np.ufunc):
        return f"np.{owner.__name__}.{function.__name__}"
    name = function.__name__
    return next(
        f"{prefix}.{name}"
        for prefix, namespace in FUNCTION_NAMESPACES.items()
        if getattr(namespace, name, None) is function
    )


def _format_sequence(opening: str, elements: Iterable[str], closing: str) -> str:
    expressions = list(elements)
    line = f"{opening}{', '.join(expressions)}{closing}"
    fits_on_line = "\n" not in line and len(line) <= MAX_CODE_WIDTH - INDENT_MARGIN
    is_single_collection = len(expressions) == 1 and expressions[0][0] in "[{"
    if fits_on_line or is_single_collection:
        return line
    has_long_expression = any(
        "\n" in expression or len(expression) > MAX_PACKED_ITEM_LENGTH for expression in expressions
    )
    batches = itertools.batched(
        expressions, 1 if has_long_expression else ITEMS_PER_LINE, strict=False
    )
    body = "".join(f"{', '.join(batch)},\n" for batch in batches)
    return f"{opening}\n{textwrap.indent(body, '    ')}{closing}"
