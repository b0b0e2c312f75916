"""Errors in the user's input."""

import contextlib
import difflib
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from string.templatelib import Template
from typing import Any

from .formatting import format_names, join_items, quote_value, remove_control_characters
from .messages import Message, OptionName, format_for_terminal

INPUT_ERROR_STATUS = 2
MAX_LISTED_NAMES = 12


class InputError(ValueError):
    """The data or an option is invalid. The message states the cause and the fix."""

    def __init__(self, message: str | Template) -> None:
        super().__init__(Message(message))


class Undecided(InputError):
    """The file's format is ambiguous, so the user must set `option` to one of `choices`."""

    def __init__(
        self, question: str, option: str, choices: Mapping[str, str], column: str | None = None
    ) -> None:
        self.question = question
        self.option = option
        self.choices = choices
        self.column = column
        alternatives = join_items(
            (f"'{value}' ({description})" for value, description in choices.items()),
            conjunction="or",
        )
        super().__init__(t"{question} Set {OptionName(option)} to {alternatives}.")

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.question, self.option, self.choices, self.column)


class MissingColumnsError(InputError):
    """New rows lack columns that the model needs."""

    def __init__(self, columns: Sequence[str]) -> None:
        self.columns = columns
        noun, pronoun = ("column", "it") if len(columns) == 1 else ("columns", "them")
        super().__init__(
            f"The model needs the {noun} {format_names(columns, MAX_LISTED_NAMES)}, which the new rows "
            f"lack. Add, fill or rename {pronoun}."
        )

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.columns,)


def build_unknown_name_error(
    description: str, name: object, valid_names: Iterable[object]
) -> InputError:
    """Return an error for the unknown `name` that suggests the closest of `valid_names`."""
    names_by_key = {str(valid_name).casefold(): valid_name for valid_name in valid_names}
    close_matches = difflib.get_close_matches(str(name).casefold(), names_by_key, n=1)
    hint = (
        f"Did you mean {quote_value(names_by_key[close_matches[0]])}?"
        if close_matches
        else f"Choose from {format_names(names_by_key.values(), MAX_LISTED_NAMES, conjunction='or')}."
    )
    return InputError(f"There is no {description} {quote_value(name)}. {hint}")


@contextlib.contextmanager
def exit_on_input_error() -> Iterator[None]:
    try:
        yield
    except InputError as error:
        print(f"Error: {remove_control_characters(format_for_terminal(error))}", file=sys.stderr)
        sys.exit(INPUT_ERROR_STATUS)
