"""Format the value of a plan option for display."""

from collections.abc import Callable, Mapping
from typing import Any

from mlcore.data.derived_columns import DerivedColumn
from mlcore.models.registry import get_model_spec
from mlcore.option_specs import Section
from mlcore.plan import OPTION_SPECS
from mlcore.reporting.text.score_tables import get_preprocessing_label
from mlcore.runtime.conditions import Condition, Predicate
from mlcore.runtime.formatting import format_number, join_items
from mlcore.tasks.registry import METRICS, TASKS
from mlcore.tasks.threshold_selection import CONFUSION_LABELS, THRESHOLD_RULE_LABELS

_MAX_LISTED_ITEMS = 12
_SIGNIFICANT_DIGITS = 6
# The options whose values are the keys of a registry, with the look-up of a key's label.
_LABEL_GETTERS: dict[str, Callable[[str], str]] = {
    "task": lambda name: TASKS[name].label,
    "models": lambda name: get_model_spec(name).label,
    "metric": lambda name: METRICS[name].label,
    "decide_by": lambda name: THRESHOLD_RULE_LABELS[name],
}


def format_option_value(option: str, value: Any) -> str:
    """Format `value` by its type. `option` is "" for a value that is not an option's."""
    if value is None or value in ((), [], {}):
        return "not set"
    if isinstance(value, Mapping):
        key_labels = CONFUSION_LABELS if option == "worth" else {}
        return "; ".join(
            f"{key_labels.get(name, name)}: {format_option_value('', nested_value)}"
            for name, nested_value in value.items()
        )
    if isinstance(value, list | tuple):
        return join_items(
            (format_option_value(option, element) for element in value), _MAX_LISTED_ITEMS
        )
    if isinstance(value, Predicate):
        return value.describe(value.column if isinstance(value, Condition) else "The target")
    if isinstance(value, DerivedColumn):
        return value.name
    if isinstance(value, bool):
        return "yes" if value else "no"
    if option == "success_rate":
        return format_number(100 * value, _SIGNIFICANT_DIGITS)
    if isinstance(value, float):
        return format_number(value, _SIGNIFICANT_DIGITS)
    return _get_choice_label(option, str(value))


def _get_choice_label(option: str, value: str) -> str:
    if option in _LABEL_GETTERS:
        return _LABEL_GETTERS[option](value)
    if option and OPTION_SPECS[option].section == Section.PREPROCESSING:
        return get_preprocessing_label(value)
    return value
