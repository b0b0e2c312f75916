"""The ask-and-tell loop, which fits the trials of every search strategy within the time budget."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from mlcore.data.dataset import Dataset
from mlcore.model_selection.cross_validation import (
    CrossValidator,
    CVResult,
    FoldResult,
    summarize_folds,
)
from mlcore.model_selection.progress import Progress, ProgressCallback
from mlcore.model_selection.search_strategies import SearchStrategy, TrialBatch
from mlcore.model_selection.time_budget import TimeBudget
from mlcore.model_selection.time_estimates import estimate_refit_seconds
from mlcore.model_selection.trial_store import TrialStore
from mlcore.models.builder import ModelBuilder
from mlcore.run import Fold, TrialResult, TrialStatus

TIME_LIMIT_REASON = "The time limit was reached."
SLOW_REFIT_REASON = "It led, but there was no time left to fit it on all the rows."


@dataclass(frozen=True)
class SearchResult:
    ranking: list[CVResult]  # Each model's best result, and the blend. The selected one is first.
    trials: list[TrialResult]  # Every trial, in order of submission.
    refit_seconds: float  # Estimated, for the selected result.


class SearchLoop:
    def __init__(
        self,
        builder: ModelBuilder,
        dataset: Dataset,
        folds: Sequence[Fold],
        time_budget: TimeBudget,
        on_progress: ProgressCallback,
        planned_fit_count: int,
    ) -> None:
        self.model_builder = builder
        self.time_budget = time_budget
        self.on_progress = on_progress
        self.planned_fit_count = max(planned_fit_count, 1)
        self.validator = CrossValidator(builder, dataset, folds, self.compute_deadline)
        self.trial_store = TrialStore(builder, self.validator.out_of_fold_dataset)
        self._started_fit_count = 0
        self._fold_results: dict[int, list[FoldResult | str]] = {}  # Of the unfinished trials.

    def run(self, strategy: SearchStrategy) -> None:
        for batch in strategy.ask():
            indices = batch.trial_indices
            if self.time_budget.is_limited and not self._started_fit_count:
                # The first trial runs in this process, with no deadline, so that one finishes.
                self._fit_batch(
                    strategy, replace(batch, trial_indices=indices[:1]), in_process=True
                )
                indices = indices[1:]
            self._fit_batch(strategy, replace(batch, trial_indices=indices))

    def _fit_batch(
        self, strategy: SearchStrategy, batch: TrialBatch, in_process: bool = False
    ) -> None:
        if not batch.trial_indices:
            return
        trial_store = self.trial_store
        validator = self.validator.with_train_fraction(batch.train_fraction)
        fold_count = len(validator.folds)
        fold_indices = range(fold_count) if batch.fold_index is None else [batch.fold_index]
        if fold_indices[0] == 0:
            self._fold_results.clear()
        fit_requests = [
            (trial_store.trials[index].candidate, fold_index)
            for index in batch.trial_indices
            for fold_index in fold_indices
        ]
        results = validator.iter_fold_results(fit_requests, in_process)
        for position, index in enumerate(batch.trial_indices):
            fold_results = self._fold_results.setdefault(index, [])
            for _ in fold_indices:
                self._report_fit_started(index)
                if (result := next(results, None)) is None:
                    for stopped_index in batch.trial_indices[position:]:
                        trial_store.stop_trial(stopped_index, TIME_LIMIT_REASON)
                    return
                fold_results.append(result)
            cv_result = summarize_folds(
                self.model_builder,
                trial_store.trials[index],
                fold_results,
                validator.dataset,
                validator.folds[: len(fold_results)],
            )
            if len(fold_results) == fold_count or cv_result.trial.status == TrialStatus.FAILED:
                del self._fold_results[index]
                if batch.train_fraction == 1:
                    trial_store.record_result(index, cv_result)
            strategy.tell(index, cv_result)
        next(results, None)  # An executor cancels its workers unless its results are exhausted.

    def _report_fit_started(self, index: int) -> None:
        trial = replace(self.trial_store.trials[index], status=TrialStatus.RUNNING)
        self.trial_store.record_result(index, CVResult(trial))
        fit_fraction = min(self._started_fit_count / self.planned_fit_count, 1)
        self._started_fit_count += 1
        self.on_progress(
            Progress(
                max(fit_fraction, self.time_budget.elapsed_fraction),
                f"Cross-validating: {trial.label}",
                tuple(cv_result.trial for cv_result in self.trial_store.rank_results()),
                self.model_builder.metric,
            )
        )

    def compute_deadline(self) -> float:
        """Return the time at which cross-validation must end, to leave time for the refit."""
        if not self.time_budget.is_limited or not self.trial_store.trials:
            return self.time_budget.end_time
        best_result = self.trial_store.rank_results()[0]
        refit_seconds = estimate_refit_seconds(self.validator, best_result, after_timeout=True)
        return self.time_budget.end_time - refit_seconds

    def _estimate_refit_seconds(self, cv_result: CVResult) -> float:
        return estimate_refit_seconds(self.validator, cv_result)

    def can_refit(self, cv_result: CVResult) -> bool:
        if not self.time_budget.is_limited:
            return True
        return self.time_budget.has_refit_time(self._estimate_refit_seconds(cv_result))

    def build_result(self) -> SearchResult:
        """Return the ranking, starting with the best model whose refit fits the time budget."""
        ranking = self.trial_store.rank_results()
        if finished := [cv_result for cv_result in ranking if cv_result.out_of_fold is not None]:
            fastest_result = min(finished, key=self._estimate_refit_seconds)
            selected_result = next(filter(self.can_refit, finished), fastest_result)
            index = ranking.index(selected_result)
            slow_results = [
                CVResult(replace(cv_result.trial, reason=SLOW_REFIT_REASON), cv_result.out_of_fold)
                for cv_result in ranking[:index]
            ]
            ranking = [selected_result, *slow_results, *ranking[index + 1 :]]
        return SearchResult(
            ranking, self.trial_store.trials, self._estimate_refit_seconds(ranking[0])
        )
