"""Non-technical descriptions of the most important features and the direction of their effect."""

from mlcore.analysis.inspection.feature_effects import (
    FeatureEffect,
    find_confirmed_extremes,
    find_largest_effect,
)
from mlcore.analysis.inspection.permutation_importance import importance
from mlcore.analysis.inspection.top_features import (
    find_dominant_related_group,
    select_significant_importances,
)
from mlcore.data.profiling import format_value_label, format_value_labels
from mlcore.reporting.redaction import list_public_labels
from mlcore.run import Run
from mlcore.runtime.formatting import (
    format_amount,
    format_count,
    format_names,
    join_items,
    quote_value,
)

_MIN_RELATIVE_IMPORTANCE = 0.08  # A fraction of the largest mean importance.
_MAX_DRIVERS = 4
_MAX_LISTED_COLUMNS = 4


def _describe_categorical_effect(run: Run, effect: FeatureEffect, subject: str) -> str:
    name = quote_value(effect.column)
    extreme_texts = [
        f"{extreme} for {quote_value(format_value_label(category))}"
        for extreme, category in find_confirmed_extremes(run, effect).items()
    ]
    if not extreme_texts:
        return f"{name} matters, together with other columns."
    return f"{name}: {subject} is {join_items(extreme_texts)}."


def _describe_ordered_effect(run: Run, effect: FeatureEffect, subject: str) -> str:
    name = quote_value(effect.column)
    curve = effect.curve
    if not effect.is_monotonic:
        argmax_text, argmin_text = format_value_labels(curve.idxmax(), curve.idxmin())
        return f"{name}: {subject} is highest near {argmax_text} and lowest near {argmin_text}."
    comparative = "later" if effect.column_type == "date" else "higher"
    direction = "higher" if effect.net_change > 0 else "lower"
    first_text, last_text = format_value_labels(curve.index[0], curve.index[-1])
    change = abs(effect.net_change)
    change_text = (
        format_count(100 * change, "point") if run.task.outcome_is_rate else format_amount(change)
    )
    return (
        f"The {comparative} {name} is, the {direction} {subject} (about {change_text} {direction} "
        f"at {last_text} than at {first_text})."
    )


def _describe_effect(run: Run, column: str) -> str:
    labels = list_public_labels(run)
    if not labels:
        return f"{quote_value(column)} matters."
    effect = find_largest_effect(run, column, labels)
    if not effect.range:
        return f"{quote_value(column)} matters, though not in one direction."
    subject = (
        "the prediction" if effect.label is None else f"the chance of {quote_value(effect.label)}"
    )
    if effect.column_type == "categorical":
        return _describe_categorical_effect(run, effect, subject)
    return _describe_ordered_effect(run, effect, subject)


def describe_feature_drivers(run: Run) -> list[str]:
    """Describe the effect on the target of each of the most important features."""
    importances = importance(run)
    min_importance = _MIN_RELATIVE_IMPORTANCE * importances["mean"].max()
    significant = select_significant_importances(importances[importances["mean"] > min_importance])
    lines = [_describe_effect(run, column) for column in significant["column"][:_MAX_DRIVERS]]
    if (related_group := find_dominant_related_group(run, importances)) is not None:
        related_names = format_names(related_group["columns"], _MAX_LISTED_COLUMNS)
        lines.insert(0, f"Above all {related_names}, which say much the same.")
    return lines[:_MAX_DRIVERS] or ["No single column stands out."]
