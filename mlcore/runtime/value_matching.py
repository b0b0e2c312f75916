"""Match the values of new rows to training values that are spelled differently."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace

import pandas as pd

from .type_inference.columns import TypedColumn
from .value_parsing import INVISIBLE_CHARACTERS

TRUE_WORDS = ("true", "yes", "evet", "doğru", "ja", "wahr", "oui", "vrai", "sí", "verdadero", "sim")
FALSE_WORDS = (
    "false",
    "no",
    "hayır",
    "hayir",
    "yanlış",
    "yanliş",
    "nein",
    "falsch",
    "non",
    "faux",
    "falso",
    "não",
)
BOOLEAN_WORDS = dict.fromkeys(TRUE_WORDS, True) | dict.fromkeys(FALSE_WORDS, False)
BOOLEAN_CODES = dict.fromkeys(("1", "y", "t"), True) | dict.fromkeys(("0", "n", "f"), False)
BOOLEAN_SPELLINGS = BOOLEAN_WORDS | BOOLEAN_CODES
INTEGER = re.compile(r"0*(\d+)(?:[.,]0{1,2})?")


def match_training_values(typed_column: TypedColumn) -> TypedColumn:
    """Return `typed_column` with other spellings of booleans, codes and categories resolved."""
    column = typed_column.column
    if column.value_type == "text" and column.categories:
        return replace(
            typed_column, values=_match_categories(typed_column.values, column.categories)
        )
    if (column.value_type == "boolean" or column.is_binary) and len(typed_column.invalid_values):
        spellings = {text: _parse_boolean(text) for text in typed_column.invalid_values.unique()}
        parsed = typed_column.invalid_values.map(spellings).dropna()
        values = typed_column.values.fillna(parsed.astype(typed_column.values.dtype))
        return replace(
            typed_column,
            values=values,
            invalid_values=typed_column.invalid_values.drop(parsed.index),
        )
    return typed_column


def _compute_match_key(text: str) -> str:
    """Return `text` without invisible characters, and an integer without its padding zeros."""
    visible = re.sub(INVISIBLE_CHARACTERS, "", text).strip()
    integer = INTEGER.fullmatch(visible)
    return integer[1] if integer else visible


def _parse_boolean(text: str) -> bool | None:
    return BOOLEAN_SPELLINGS.get(_compute_match_key(text).lower())


def _is_boolean(categories: Sequence[str]) -> bool:
    """Return whether `categories` are true and false, unlike F beside M, or NO beside SE."""
    word_values = {BOOLEAN_WORDS.get(category.lower()) for category in categories}
    values = set(map(_parse_boolean, categories))
    return word_values >= {True, False} or None not in word_values or values == {True, False}


def _match_categories(values: pd.Series, categories: Sequence[str]) -> pd.Series:
    unknown_values = values[~values.isin(categories)].dropna()
    if unknown_values.empty:
        return values
    categories_by_key = _index_unambiguous(categories, _compute_match_key)
    categories_by_boolean = (
        _index_unambiguous(categories, _parse_boolean) if _is_boolean(categories) else {}
    )
    categories_by_boolean.pop(None, None)
    matches = {
        text: categories_by_key.get(_compute_match_key(text))
        or categories_by_boolean.get(_parse_boolean(text))
        for text in unknown_values.unique()
    }
    matched_values = unknown_values.map(matches).dropna()
    return values.mask(values.index.isin(matched_values.index), matched_values)


def _index_unambiguous[Key](
    categories: Sequence[str], compute_key: Callable[[str], Key]
) -> dict[Key, str]:
    """Map each key that exactly one of `categories` has to that category."""
    keys = [compute_key(category) for category in categories]
    counts = Counter(keys)
    return {key: name for key, name in zip(keys, categories, strict=True) if counts[key] == 1}
