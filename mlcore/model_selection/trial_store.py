"""Store the trials of a model selection, and rank them."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple

from mlcore.data.dataset import Dataset
from mlcore.model_selection.cross_validation import CVResult
from mlcore.models.builder import ModelBuilder
from mlcore.run import PreprocessingConfig, TrialResult, TrialStatus

STATUS_ORDER = tuple(TrialStatus)

type SortKey = tuple[float, ...]


class _RankedResult(NamedTuple):
    sort_key: SortKey
    cv_result: CVResult


def _sort_results(ranked_results: Iterable[_RankedResult]) -> list[CVResult]:
    return [
        cv_result for _, cv_result in sorted(ranked_results, key=lambda result: result.sort_key)
    ]


class TrialStore:
    """Every trial. Out-of-fold outputs are kept only for each model's best trials."""

    def __init__(self, builder: ModelBuilder, out_of_fold_dataset: Dataset) -> None:
        self.model_builder = builder
        self.out_of_fold_dataset = out_of_fold_dataset
        self.trials: list[TrialResult] = []
        self._best_by_label: dict[str, _RankedResult] = {}
        self._best_by_config: dict[PreprocessingConfig, dict[str, _RankedResult]] = {}
        self._blend: _RankedResult | None = None

    def add_trials(self, trials: Sequence[TrialResult]) -> list[int]:
        """Append `trials`, and return the indices of those that are waiting."""
        waiting_indices = []
        for index, trial in enumerate(trials, start=len(self.trials)):
            self.trials.append(trial)
            if trial.label not in self._best_by_label:
                self.record_result(index, CVResult(trial))
            if trial.status == TrialStatus.WAITING:
                waiting_indices.append(index)
        return waiting_indices

    def compute_sort_key(self, cv_result: CVResult) -> SortKey:
        """Return the sort key of `cv_result`. Lower is better.

        The task's fallback metric, which is always defined, breaks ties and ranks NaN scores.
        """
        task = self.model_builder.task
        trial = cv_result.trial
        if cv_result.out_of_fold is None:
            return (STATUS_ORDER.index(trial.status),)
        score = -task.metrics[self.model_builder.metric].sign * trial.mean
        loss = task.compute_score(
            task.fallback_metric, self.out_of_fold_dataset, cv_result.out_of_fold
        )
        return 0, math.inf if math.isnan(score) else score, loss

    def record_result(self, index: int, cv_result: CVResult) -> None:
        trial = self.trials[index] = cv_result.trial
        result = _RankedResult(self.compute_sort_key(cv_result), cv_result)
        best_with_config = self._best_by_config.setdefault(trial.candidate.preprocessing, {})
        for best_by_label in (self._best_by_label, best_with_config):
            best = best_by_label.get(trial.label)
            if (
                best is None
                or best.cv_result.out_of_fold is None
                or result.sort_key < best.sort_key
            ):
                best_by_label[trial.label] = result

    def stop_trial(self, index: int, reason: str, partial_trial: TrialResult | None = None) -> None:
        """Mark a trial as stopped. `partial_trial` holds the scores that it had reached."""
        trial = partial_trial or self.trials[index]
        self.record_result(
            index, CVResult(replace(trial, status=TrialStatus.STOPPED, reason=reason))
        )

    def set_blend(self, blend: CVResult | None, ranks_first: bool = False) -> None:
        """Replace the blend. Unless it `ranks_first`, it is ranked by its score."""
        if blend is None:
            self._blend = None
        else:
            sort_key = (-math.inf,) if ranks_first else self.compute_sort_key(blend)
            self._blend = _RankedResult(sort_key, blend)

    def list_finished_results(self, config: PreprocessingConfig) -> list[CVResult]:
        """Return each model's best finished result for `config`, in insertion order."""
        results = self._best_by_config.get(config, {}).values()
        return [cv_result for _, cv_result in results if cv_result.out_of_fold is not None]

    def rank_single_results(self) -> list[CVResult]:
        """Return each model's best result, best first, without the blend."""
        return _sort_results(self._best_by_label.values())

    def rank_results(self) -> list[CVResult]:
        return _sort_results([*self._best_by_label.values(), *filter(None, [self._blend])])
