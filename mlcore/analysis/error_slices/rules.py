"""The conditions on one column from which slices are formed."""

import operator
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from mlcore.data.profiling import compute_bin_edges, format_value_label
from mlcore.runtime.formatting import quote_value

SLICE_BIN_COUNT = 10
MAX_RULE_CATEGORIES = 20


@dataclass(frozen=True)
class SliceRule:
    column: str
    text: str
    predicate: Callable[[pd.Series], Any]

    def compute_mask(self, frame: pd.DataFrame) -> np.ndarray:
        return np.asarray(self.predicate(frame[self.column]), dtype=bool)


def generate_rules(values: pd.Series, column_type: str) -> Iterator[SliceRule]:
    name = str(values.name)
    counts = values.value_counts()
    if values.hasnans:
        yield SliceRule(name, f"{quote_value(name)} is missing", pd.isna)
    if column_type == "categorical":
        for value in counts.index[:MAX_RULE_CATEGORIES]:
            text = f"{quote_value(name)} is {quote_value(format_value_label(value))}"
            yield SliceRule(name, text, operator.methodcaller("isin", [value]))
    elif len(counts) > 1:
        thresholds = (
            counts.index.sort_values()[:-1]
            if len(counts) <= SLICE_BIN_COUNT
            else compute_bin_edges(values, SLICE_BIN_COUNT)
        )
        for threshold in thresholds:
            is_minimum = threshold == counts.index.min()
            lower_comparison = ("eq", "is") if is_minimum else ("le", "is at most")
            for method, phrase in (lower_comparison, ("gt", "is over")):
                yield SliceRule(
                    name,
                    f"{quote_value(name)} {phrase} {format_value_label(threshold)}",
                    operator.methodcaller(method, threshold),
                )


def describe_rules(rules: list[SliceRule]) -> str:
    """Join `rules` as text. Two on one column form a range: `'age' is over 30 and at most 40`."""
    if len(rules) == 1 or rules[0].column != rules[1].column:
        return " and ".join(rule.text for rule in rules)
    upper, lower = sorted(rule.text for rule in rules)
    return f"{lower} and {upper.removeprefix(f'{quote_value(rules[0].column)} is ')}"
