"""Divide a time limit between the steps of training. `time_estimates` says what each step takes."""

import math
import time
from dataclasses import dataclass, field

# Fractions of the remaining time.
MAX_POSTPROCESSING_FRACTION = 0.4
PROBE_FRACTION = 0.08
FIRST_TRIAL_FRACTION = 0.6

# A refit may start if it overruns the budget by at most this fraction of the budget.
REFIT_TOLERANCE_FRACTION = 0.05
# Optional work is skipped once the overrun exceeds this fraction of the refit, plus these seconds.
OVERRUN_REFIT_FRACTION = 0.5
OVERRUN_SECONDS = 0.1


@dataclass(frozen=True)
class TimeBudget:
    """A time span, in values of `time.perf_counter()`. By default it is unlimited."""

    end_time: float = math.inf
    start_time: float = field(default_factory=time.perf_counter)

    @classmethod
    def from_seconds(cls, seconds: float | None) -> TimeBudget:
        return cls() if seconds is None else cls(time.perf_counter() + seconds)

    @property
    def is_limited(self) -> bool:
        return math.isfinite(self.end_time)

    @property
    def total_seconds(self) -> float:
        return self.end_time - self.start_time

    @property
    def remaining_seconds(self) -> float:
        return self.end_time - time.perf_counter()

    @property
    def elapsed_fraction(self) -> float:
        if not self.has_seconds(0):
            return 1
        return (time.perf_counter() - self.start_time) / self.total_seconds

    @property
    def first_trial_seconds(self) -> float:
        """The time for cross-validating and refitting the first candidate, which must finish."""
        return FIRST_TRIAL_FRACTION * max(self.remaining_seconds, 0)

    def has_seconds(self, seconds: float) -> bool:
        return self.remaining_seconds > seconds

    def has_refit_time(self, refit_seconds: float) -> bool:
        return self.has_seconds(refit_seconds - REFIT_TOLERANCE_FRACTION * self.total_seconds)

    def is_overrun(self, refit_seconds: float) -> bool:
        """Return whether to skip optional work after a refit that was estimated at `refit_seconds`."""
        return not self.has_seconds(-OVERRUN_REFIT_FRACTION * refit_seconds - OVERRUN_SECONDS)

    def allocate_fraction(self, fraction: float) -> TimeBudget:
        return TimeBudget.from_seconds(fraction * self.remaining_seconds)

    def allocate_probe(self) -> TimeBudget:
        """Return the budget for the timed fits that decide on subsampling."""
        return self.allocate_fraction(PROBE_FRACTION)

    def reserve_seconds(self, seconds: float) -> TimeBudget:
        return TimeBudget(self.end_time - seconds)

    def reserve_postprocessing(self, seconds: float) -> TimeBudget:
        max_seconds = MAX_POSTPROCESSING_FRACTION * max(self.remaining_seconds, 0)
        return self.reserve_seconds(min(seconds, max_seconds))
