"""Identify the significant disparities of a run, and the mitigations that reduce a disparity."""

from collections.abc import Sequence
from typing import NamedTuple

from mlcore.analysis.fairness.disparities import VERDICT_DIFFERS, group_gaps
from mlcore.analysis.fairness.mitigation import Mitigation
from mlcore.run import Run

# A disparity counts as reduced below this fraction of its baseline value.
_REDUCTION_FACTOR = 0.9


class MitigationPartition(NamedTuple):
    """The mitigations that reduce the difference between the highest and the lowest group."""

    effective: list[Mitigation]  # They also improve the ratio between the groups.
    leveling_down: list[Mitigation]  # They only flag fewer rows of every group.


def find_disparate_measures(run: Run, column: str) -> set[str]:
    """Return the measures in which groups of `column` differ significantly, for any label."""
    measures: set[str] = set()
    for label in run.task.audited_labels:
        disparities = group_gaps(run, column, label)
        measures.update(disparities.loc[disparities["verdict"] == VERDICT_DIFFERS, "measure"])
    return measures


def partition_mitigations(mitigations: Sequence[Mitigation]) -> MitigationPartition:
    """Classify `mitigations[1:]` against the baseline `mitigations[0]`."""
    baseline, *candidates = mitigations
    partition = MitigationPartition([], [])
    for mitigation in candidates:
        if not mitigation.gap < _REDUCTION_FACTOR * baseline.gap:
            continue
        if 1 - mitigation.ratio > _REDUCTION_FACTOR * (1 - baseline.ratio):
            partition.leveling_down.append(mitigation)
        else:
            partition.effective.append(mitigation)
    return partition


def find_widened_measures(baseline: Mitigation, mitigation: Mitigation) -> list[str]:
    """Return the other measures whose disparity is larger under `mitigation`."""
    return [
        measure
        for measure, disparity in mitigation.other_gaps.items()
        if _REDUCTION_FACTOR * disparity > baseline.other_gaps[measure]
    ]
