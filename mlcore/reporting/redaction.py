"""Results that may be exported: none describes a group of under `MIN_GROUP_ROWS` rows."""

from dataclasses import replace
from typing import Any

import pandas as pd

from mlcore.analysis.descriptive_statistics import count_class_rows, count_scored_rows_by_label
from mlcore.analysis.fairness.disparities import group_gaps
from mlcore.analysis.fairness.group_metrics import fairness
from mlcore.analysis.performance import compute_confusion_matrix
from mlcore.analysis.run_findings import collect_all_findings
from mlcore.checks.data_quality import MIN_RECOMMENDED_CLASS_ROWS
from mlcore.data.privacy import MIN_GROUP_ROWS
from mlcore.data.profiling import OTHER_LABEL
from mlcore.findings import Finding, FindingCode
from mlcore.run import Run
from mlcore.runtime.formatting import format_count
from mlcore.tasks.classification import Classification


def list_public_labels(run: Run) -> list[Any]:
    """Return the audited labels that have at least `MIN_GROUP_ROWS` scored rows.

    A single audited label is always returned.
    """
    labels = run.task.audited_labels
    if len(labels) == 1:
        return labels
    row_counts = count_scored_rows_by_label(run)
    return [label for label in labels if row_counts[label] >= MIN_GROUP_ROWS]


def list_rare_classes(run: Run) -> list[str]:
    """Return the classes whose names are suppressed. A binary target has none."""
    public_labels = list_public_labels(run)
    return [label for label in run.task.audited_labels if label not in public_labels]


def build_public_confusion_matrix(run: Run) -> pd.DataFrame:
    """Return the confusion matrix, with the rare classes merged into `OTHER_LABEL`."""
    replacements = dict.fromkeys(list_rare_classes(run), OTHER_LABEL)
    counts = compute_confusion_matrix(run).rename(index=replacements, columns=replacements)
    merged_rows = counts.groupby(level=0, sort=False).sum()
    return merged_rows.T.groupby(level=0, sort=False).sum().T


def select_public_groups(
    run: Run, column: str, label: Any = None, second_column: str | None = None
) -> pd.DataFrame:
    table = fairness(run, column, label, second_column)
    return table[table["n"] >= MIN_GROUP_ROWS]


def select_public_disparities(run: Run, column: str, label: Any = None) -> pd.DataFrame:
    disparities = group_gaps(run, column, label)
    public_groups = select_public_groups(run, column, label).index
    return disparities[disparities[["group", "against"]].isin(list(public_groups)).all(axis=1)]


def list_public_findings(run: Run) -> list[Finding]:
    return [
        _redact_rare_classes(run, finding) if finding.code == FindingCode.RARE_CLASS else finding
        for finding in collect_all_findings(run)
    ]


def _redact_rare_classes(run: Run, finding: Finding) -> Finding:
    """Return `finding` without class names if a class has under `MIN_GROUP_ROWS` training rows.

    In the app, the finding names each rare class, so that the analyst can filter it.
    """
    assert isinstance(run.task, Classification)
    row_counts = count_class_rows(run.task, run.prepared_data.train_set)
    if row_counts.min() >= MIN_GROUP_ROWS:
        return finding
    rare_count = int((row_counts < MIN_RECOMMENDED_CLASS_ROWS).sum())
    message = (
        f"{format_count(rare_count, 'class has', 'classes have')} under "
        f"{MIN_RECOMMENDED_CLASS_ROWS} training rows, too few to learn or judge."
    )
    return replace(finding, message=message, evidence={})
