"""Summarize the partial dependence of a feature as a direction or as extreme values."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from mlcore.analysis.inspection.partial_dependence import dependence
from mlcore.run import Run

_EXTREME_TOLERANCE = 0.1  # A fraction of the range of the categories' mean predictions.
_MIN_MONOTONICITY = 0.6  # The net change of a curve divided by its total variation.


@dataclass(frozen=True, eq=False)
class FeatureEffect:
    """The partial dependence of the output for `label` on `column`, at the public grid values."""

    column: str
    column_type: str
    label: Any
    curve: pd.Series

    @property
    def range(self) -> float:
        return float(np.ptp(self.curve.to_numpy())) if len(self.curve) else 0

    @property
    def net_change(self) -> float:
        return float(np.diff(self.curve.to_numpy()).sum())

    @property
    def is_monotonic(self) -> bool:
        total_variation = np.abs(np.diff(self.curve.to_numpy())).sum()
        return abs(self.net_change) >= _MIN_MONOTONICITY * total_variation


def find_largest_effect(run: Run, column: str, labels: Sequence[Any]) -> FeatureEffect:
    """Return the effect of `column` for the one of `labels` whose curve has the largest range."""
    effects = []
    for label in labels:
        result = dependence(run, column, label=label)
        curve = result.reportable_average
        public_curve = curve[curve.index.isin(result.public_values)]
        effects.append(FeatureEffect(column, result.column_type, label, public_curve))
    return max(effects, key=lambda effect: effect.range)


def find_confirmed_extremes(run: Run, effect: FeatureEffect) -> dict[str, Any]:
    """Return the "highest" and "lowest" categories of `effect`, if the scored rows confirm them.

    Partial dependence varies one column alone, which can create rows that never occur.
    """
    dataset, output = run.scored_results
    curve = effect.curve
    explained_output = run.task.select_explained_output(output, effect.label)
    predictions = pd.Series(explained_output, dataset.inputs.index)
    observed_means = predictions.groupby(dataset.inputs[effect.column]).mean()
    observed_means = observed_means.reindex(curve.index).dropna()
    tolerance = _EXTREME_TOLERANCE * (observed_means.max() - observed_means.min())
    extremes = {}
    if observed_means.get(curve.idxmax(), np.nan) >= observed_means.max() - tolerance:
        extremes["highest"] = curve.idxmax()
    if observed_means.get(curve.idxmin(), np.nan) <= observed_means.min() + tolerance:
        extremes["lowest"] = curve.idxmin()
    return extremes
