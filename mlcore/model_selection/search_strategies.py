"""Strategies that choose which trials to fit next. `SearchLoop` asks them, and tells the results."""

import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from mlcore.model_selection.cross_validation import CVResult
from mlcore.model_selection.trial_store import SortKey, TrialStore
from mlcore.run import Fold, TrialResult, TrialStatus

HALVING_FACTOR = 3  # One trial in this many advances to the next halving round.
MIN_HALVING_ROWS = 60
MAX_HALVINGS = 2


@dataclass(frozen=True)
class TrialBatch:
    """Trials whose fits may run in parallel."""

    trial_indices: Sequence[int]
    fold_index: int | None = None  # None means every fold. Single folds come in ascending order.
    train_fraction: float = 1.0  # Of each fold's training rows.


class SearchStrategy:
    """The base strategy, which cross-validates each of `trials` in full, as grid search does."""

    def __init__(self, trial_store: TrialStore, trials: Sequence[TrialResult]) -> None:
        self.trial_store = trial_store
        self.trials = trials

    def ask(self) -> Iterator[TrialBatch]:
        """Yield batches. The results of each are told before the next is requested."""
        yield TrialBatch(self.trial_store.add_trials(self.trials))

    def tell(self, trial_index: int, cv_result: CVResult) -> None:
        """Receive the result of a trial on the folds so far, unless the time limit stopped it."""


class HalvingRound(NamedTuple):
    train_fraction: float
    trial_count: int


def plan_halving_rounds(trial_count: int, folds: Sequence[Fold]) -> list[HalvingRound]:
    """Return the rounds of successive halving. The last uses all training rows."""
    min_row_count = min(len(train_indices) for train_indices, _ in folds)
    max_reduction = max(min(min_row_count / MIN_HALVING_ROWS, trial_count), 1)
    halving_count = min(int(math.log(max_reduction, HALVING_FACTOR)), MAX_HALVINGS)
    return [
        HalvingRound(
            HALVING_FACTOR ** (index - halving_count),
            math.ceil(trial_count / HALVING_FACTOR**index),
        )
        for index in range(halving_count + 1)
    ]


class HalvingStrategy(SearchStrategy):
    """Successive halving. With `completes_first_trial`, that trial skips the subsampled rounds."""

    def __init__(
        self,
        trial_store: TrialStore,
        trials: Sequence[TrialResult],
        rounds: Sequence[HalvingRound],
        completes_first_trial: bool,
    ) -> None:
        super().__init__(trial_store, trials)
        self.rounds = rounds
        self.completes_first_trial = completes_first_trial
        self._round_results: dict[int, tuple[SortKey, TrialResult]] = {}

    def ask(self) -> Iterator[TrialBatch]:
        indices = self.trial_store.add_trials(self.trials)
        if self.completes_first_trial:
            yield TrialBatch(indices[:1])
            indices = indices[1:]
        for current_round, next_round in itertools.pairwise(self.rounds):
            self._round_results.clear()
            yield TrialBatch(indices, train_fraction=current_round.train_fraction)
            indices = sorted(self._round_results, key=lambda index: self._round_results[index][0])
            for index in indices[next_round.trial_count :]:
                self._drop_trial(index, current_round.train_fraction)
            indices = indices[: next_round.trial_count]
        yield TrialBatch(indices)

    def tell(self, trial_index: int, cv_result: CVResult) -> None:
        sort_key = self.trial_store.compute_sort_key(cv_result)
        self._round_results[trial_index] = (sort_key, cv_result.trial)

    def _drop_trial(self, index: int, train_fraction: float) -> None:
        _, trial = self._round_results[index]
        if trial.status == TrialStatus.FAILED:
            self.trial_store.record_result(index, CVResult(trial))
        else:
            reason = f"Dropped after a round on {train_fraction:.0%} of the rows."
            self.trial_store.stop_trial(index, reason, trial)
