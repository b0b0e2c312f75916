"""Messages that refer to options, which each interface names in its own way.

`Message(t"Set {OptionName('holdout')} to 0.")` reads `Set 'holdout' to 0.` in Python and
`Set --holdout to 0.` in a terminal. The dashboard names the option's widget.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from string.templatelib import Interpolation, Template, convert
from typing import Any, Self


@dataclass(frozen=True)
class OptionName:
    """A reference to an option, for use in the template of a `Message`."""

    name: str

    def __str__(self) -> str:
        return f"'{self.name}'"


class Message(str):
    """A string that records which of its substrings are option names.

    `sources` are concatenated. A template's interpolations, and an exception's message, keep
    their option names. An f-string or `+` returns a plain string, which loses them.
    """

    parts: tuple[str | OptionName, ...]

    def __new__(cls, *sources: object) -> Self:
        parts = tuple(part for source in sources for part in _iter_parts(source))
        message = super().__new__(cls, "".join(map(str, parts)))
        message.parts = parts
        return message

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), self.parts

    def format_options(self, format_option: Callable[[str], str]) -> str:
        """Return the text, with `format_option(name)` in place of each option name."""
        return "".join(
            format_option(part.name) if isinstance(part, OptionName) else part
            for part in self.parts
        )


def _iter_parts(source: object) -> Iterator[str | OptionName]:
    match source:
        case OptionName():
            yield source
        case Message():
            yield from source.parts
        case Template():
            for item in source:
                yield from _iter_parts(item)
        case Interpolation(value, _, None, ""):
            yield from _iter_parts(value)
        case Interpolation(value, _, conversion, format_spec):
            yield format(convert(value, conversion), format_spec)
        case Exception(args=[Message() as message]):
            yield from message.parts
        case _:
            yield str(source)


def format_flag(option: str) -> str:
    return "--" + option.replace("_", "-")


def format_for_terminal(source: object) -> str:
    """Return `source` as text, with each option named by its command-line flag."""
    return Message(source).format_options(format_flag)
