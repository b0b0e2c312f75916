"""Select the features of the model, and report the columns that the checks exclude."""

from collections.abc import Iterator, Sequence

import pandas as pd

from mlcore.checks.screening import screen_columns
from mlcore.data.dataset import Dataset
from mlcore.findings import Finding, FindingCode, Suggestion
from mlcore.plan import Plan
from mlcore.run import Feature
from mlcore.runtime.exceptions import InputError
from mlcore.runtime.formatting import format_names
from mlcore.runtime.messages import Message, OptionName
from mlcore.runtime.table import Table
from mlcore.tasks.base import Task

MAX_LISTED_EXCLUSIONS = 3


def select_features(
    table: Table, plan: Plan, task: Task, train_set: Dataset
) -> tuple[tuple[Feature, ...], list[Finding]]:
    forced_columns = {*plan.features, *plan.keep}
    reserved_columns = {*plan.get_column_roles(), *plan.sensitive} - forced_columns
    candidates = _list_candidate_features(table, plan, reserved_columns)
    inputs = train_set.inputs
    values = {
        feature.name: feature.derived.compute_values(inputs)
        if feature.derived
        else inputs[feature.name]
        for feature in candidates
    }
    usable_names, findings = screen_columns(
        pd.DataFrame(values, index=inputs.index, copy=False),
        {feature.name: feature.column_type for feature in candidates},
        task,
        train_set.y_true,
        forced_columns,
        bool(plan.group),
        plan.order,
    )
    leaking_columns = {
        name
        for finding in findings
        if finding.left_out and finding.code == FindingCode.LEAK
        for name in finding.columns
    }
    selected_names = set(usable_names)
    removable_names = selected_names - forced_columns
    derived_findings = list(
        _check_derived_features(
            [feature for feature in candidates if feature.name in removable_names],
            (reserved_columns | leaking_columns) - forced_columns,
        )
    )
    findings += derived_findings
    selected_names -= {name for finding in derived_findings for name in finding.columns}
    if not selected_names:
        exclusions = [finding for finding in findings if finding.left_out][:MAX_LISTED_EXCLUSIONS]
        causes = [t" {finding.full_message}" for finding in exclusions] or [
            t" Add or keep a column."
        ]
        raise InputError(Message("No usable feature column remains.", *causes))
    return tuple(feature for feature in candidates if feature.name in selected_names), findings


def _list_candidate_features(table: Table, plan: Plan, reserved_columns: set[str]) -> list[Feature]:
    names = set(plan.features or table.feature_types) - reserved_columns
    columns = table.schema.columns_by_name
    features = [
        Feature(name, column_type, columns[name])
        for name, column_type in table.feature_types.items()
        if name in names
    ]
    features += [
        Feature(derived.name, "numeric", derived=derived) for derived in dict.fromkeys(plan.derive)
    ]
    return [feature for feature in features if feature.name not in plan.drop]


def _check_derived_features(
    features: Sequence[Feature], excluded_columns: set[str]
) -> Iterator[Finding]:
    """Yield a finding that excludes each of `features` that derives from `excluded_columns`."""
    for feature in features:
        if feature.derived and (sources := sorted(excluded_columns.intersection(feature.sources))):
            yield Finding(
                FindingCode.DERIVED,
                "low",
                f"'{feature.name}' is left out, as {format_names(sources)} is.",
                Message(t"Bring it back with {OptionName('keep')}."),
                (feature.name,),
                left_out=True,
                suggestions=(Suggestion("keep", feature.name),),
            )
