"""The progress that training reports to its caller."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from mlcore.run import TrialResult


@dataclass(frozen=True)
class Progress:
    completed_fraction: float
    status_message: str
    leaderboard: tuple[TrialResult, ...]
    metric: str


type ProgressCallback = Callable[[Progress], None]


def scale_progress(
    on_progress: ProgressCallback, start: float, end: float, status_message: str | None = None
) -> ProgressCallback:
    """Return the callback of a step that covers the fractions from `start` to `end` of the work."""

    def forward_progress(progress: Progress) -> None:
        fraction = start + (end - start) * progress.completed_fraction
        message = status_message or progress.status_message
        on_progress(replace(progress, completed_fraction=fraction, status_message=message))

    return forward_progress
