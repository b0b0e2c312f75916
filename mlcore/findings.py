"""Findings: warnings about the data or the model that do not stop training."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from enum import StrEnum, auto
from typing import Any, Literal, NamedTuple

from mlcore.runtime.messages import Message

Severity = Literal["high", "medium", "low"]
SEVERITIES: tuple[Severity, ...] = ("high", "medium", "low")


class FindingCode(StrEnum):
    """The codes that docs/checks.md lists. Saved runs and report.json store the values."""

    __repr__ = str.__repr__  # Users see a code as a plain string.

    BLEND_UNFINISHED = auto()
    CONSTANT = auto()
    DERIVED = auto()
    DUPLICATES = auto()
    EFFORT_UNUSED = auto()
    EMPTY = auto()
    FEW_ROWS = auto()
    FEWER_FOLDS = auto()
    FREE_TEXT = auto()
    HEURISTIC_AS_GOOD = auto()
    IDENTIFIER = auto()
    IDENTIFIER_TARGET = auto()
    IMBALANCE = auto()
    ISOLATED_ROWS = auto()
    LEAK = auto()
    MANY_GAPS = auto()
    METRIC_UNDEFINED = auto()
    NEAR_COPIES = auto()
    NEAR_IDENTICAL = auto()
    NESTED_UNFINISHED = auto()
    NO_SIGNAL = auto()
    OPTIMISTIC = auto()
    OUTLIERS = auto()
    POSSIBLE_LEAK = auto()
    PRECISION_UNREACHABLE = auto()
    PROXY = auto()
    RARE_CATEGORIES = auto()
    RARE_CLASS = auto()
    ROWS_LEFT_OUT = auto()
    SAMPLED = auto()
    SPLIT_OVERLAP = auto()
    SPLIT_SHIFT = auto()
    STAND_IN = auto()
    SUGGEST_GROUP = auto()
    SUGGEST_TIME = auto()
    THIN_FOLDS = auto()
    TIME_LIMIT = auto()
    UNREADABLE = auto()
    WEAK_SLICE = auto()


class Suggestion(NamedTuple):
    """A fix for a finding: set `option` to `value`, or add `value` if the option is a list."""

    option: str
    value: Any


def build_suggestions(option: str, values: Iterable[Any]) -> tuple[Suggestion, ...]:
    return tuple(Suggestion(option, value) for value in values)


@dataclass(frozen=True)
class Finding:
    """A warning about the data or the model. It appears in the model card, so holds only aggregates.

    `remedy` is a `Message` if it names an option, and quotes nothing but option names, so that a
    saved run can restore them. `suggestions` apply before training, and are not saved.
    """

    code: str  # A `FindingCode`. A saved run may hold a code of an earlier release.
    severity: Severity
    message: str
    remedy: str = ""
    columns: tuple[str, ...] = ()
    evidence: Mapping[str, float] = field(default_factory=dict)
    left_out: bool = False
    suggestions: tuple[Suggestion, ...] = field(default=(), compare=False)

    @property
    def full_message(self) -> Message:
        return Message(t"{self.message} {self.remedy}" if self.remedy else self.message)


def sort_by_severity(findings: Iterable[Finding]) -> tuple[Finding, ...]:
    return tuple(sorted(findings, key=lambda finding: SEVERITIES.index(finding.severity)))
