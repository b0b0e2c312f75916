"""The metadata of an option, from which flags, widgets, validation and invalidation derive."""

import typing
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from enum import StrEnum, auto
from typing import Any

from pydantic import Field
from pydantic.fields import FieldInfo

SUPERVISED_TASKS = ("binary", "multiclass", "regression", "ranking")
CLASSIFICATION_TASKS = ("binary", "multiclass", "ranking")
# In `reset_by`, a change from a supervised task to clustering, or back.
SUPERVISION = "supervision"


class Stage(StrEnum):
    """The first step that an option affects. A change to the option leaves earlier steps valid."""

    READ = auto()
    PREPARE = auto()  # The task, the rows, the split and the features.
    FIT = auto()
    DECIDE = auto()  # The threshold or top-k budget, which `revise` changes without a fit.
    EXPORT = auto()  # The model card and the bundle. No score changes.


class Section(StrEnum):
    """The form of the dashboard that holds an option's widget."""

    READ = auto()
    TARGET = auto()
    TRANSFORMATIONS = auto()
    COLUMNS = auto()
    MODELS = auto()
    PREPROCESSING = auto()
    SEARCH = auto()
    VALIDATION = auto()
    THRESHOLD = auto()
    FAIRNESS = auto()
    DOWNLOAD = auto()


@dataclass(frozen=True)
class OptionSpec:
    """An option's metadata. The defaults are those of a field of `ReadOptions`."""

    name: str
    field_info: FieldInfo
    stage: Stage = Stage.READ
    section: Section | None = Section.READ  # None if the option has no widget.
    tasks: tuple[str, ...] = ()  # The tasks that accept the option. Empty means all.
    reset_by: tuple[str, ...] = ()  # The options whose change makes this one's value stale.
    is_portable: bool = False  # Whether the dashboard keeps the value for another table.
    choice_labels: Mapping[str, str] = field(default_factory=dict)

    @property
    def label(self) -> str:
        return self.field_info.title or self.name.replace("_", " ").capitalize()

    @property
    def default(self) -> Any:
        return self.field_info.default

    @property
    def choices(self) -> list[str]:
        """The values of a `Literal` option. Empty for any other type."""
        return [] if self.is_collection else list(_iter_literals(self.field_info.annotation))

    @property
    def is_collection(self) -> bool:
        return isinstance(self.field_info.default, tuple | dict)

    @property
    def is_boolean(self) -> bool:
        return self.field_info.annotation in (bool, bool | None)

    @property
    def number_type(self) -> type | None:
        """`int` or `float` for a numeric option, and None for any other."""
        annotation = self.field_info.annotation
        return next((type_ for type_ in (int, float) if annotation in (type_, type_ | None)), None)

    def get_bounds(self, resolution: float) -> tuple[float | None, float | None]:
        """Return the inclusive minimum and maximum. An exclusive bound moves in by `resolution`."""
        bounds = {
            name: getattr(constraint, name)
            for constraint in self.field_info.metadata
            for name in ("ge", "gt", "le", "lt")
            if hasattr(constraint, name)
        }
        return (
            bounds["gt"] + resolution if "gt" in bounds else bounds.get("ge"),
            bounds["lt"] - resolution if "lt" in bounds else bounds.get("le"),
        )

    def supports_task(self, task_name: str) -> bool:
        return not self.tasks or task_name in self.tasks


def _iter_literals(annotation: Any) -> Iterator[str]:
    for argument in typing.get_args(annotation):
        yield from [argument] if isinstance(argument, str) else _iter_literals(argument)


def define_option(
    default: Any,
    label: str,
    description: str,
    stage: Stage,
    section: Section | None,
    *,
    tasks: tuple[str, ...] = (),
    reset_by: tuple[str, ...] = (),
    is_portable: bool = False,
    choice_labels: Mapping[str, str] | None = None,
    **bounds: Any,
) -> Any:
    """Return a field of `Plan`. `bounds` are pydantic's `gt`, `ge`, `lt` and `le`.

    `label` names the widget and `description` is the flag's help. See `OptionSpec` for the rest.
    """
    metadata: dict[str, Any] = {
        "stage": stage,
        "section": section,
        "tasks": tasks,
        "reset_by": reset_by,
        "is_portable": is_portable,
        "choice_labels": choice_labels or {},
    }
    return Field(
        default, title=label, description=description, json_schema_extra=metadata, **bounds
    )


def build_option_specs(fields: Mapping[str, FieldInfo]) -> dict[str, OptionSpec]:
    return {
        name: OptionSpec(name, info, **typing.cast(dict[str, Any], info.json_schema_extra or {}))
        for name, info in fields.items()
    }
