"""The definition of a metric."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from mlcore.runtime.formatting import format_number

type MetricFunction = Callable[[Any, np.ndarray, np.ndarray, np.ndarray], np.ndarray]


@dataclass(frozen=True)
class Metric:
    """A metric whose `compute(task, y_true, output, weights)` returns a value per row of `weights`.

    A bootstrap resample is a row of `weights`, so one call scores hundreds of resamples.
    """

    label: str
    description: str
    compute: MetricFunction
    # proportion: from 0 to an upper bound; loss, root_loss: a positive mean, or its square root;
    # below_one: at most 1, like R².
    scale: Literal["proportion", "loss", "root_loss", "below_one", "unbounded"]
    undefined_reason: str = "There are too few rows."
    decimals: int | None = 3  # None for a value in the target's units.

    @property
    def inline_label(self) -> str:
        """Return `label`, cased for use inside a sentence."""
        keeps_case = not self.label[1].islower() or "Brier" in self.label
        return self.label if keeps_case else self.label.lower()

    @property
    def sign(self) -> int:
        return -1 if self.scale.endswith("loss") else 1

    @property
    def direction(self) -> str:
        return "lower is better" if self.sign < 0 else "higher is better"

    def format_score(self, value: float | None) -> str:
        if self.decimals is None or value is None or not np.isfinite(value):
            return format_number(value)
        return f"{value:z,.{self.decimals}f}"


def compute_weighted_mean(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    return weights @ values / weights.sum(axis=1)
