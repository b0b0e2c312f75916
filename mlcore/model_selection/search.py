"""Model selection and hyperparameter search. This module receives only training rows."""

import itertools
import math
from collections import Counter
from collections.abc import Iterator, Sequence

from mlcore.data.dataset import Dataset
from mlcore.model_selection.candidates import (
    build_initial_trials,
    build_trial,
    build_variant_trials,
)
from mlcore.model_selection.ensemble_selection import build_blend_result, should_prefer_blend
from mlcore.model_selection.progress import ProgressCallback
from mlcore.model_selection.search_loop import SearchLoop, SearchResult
from mlcore.model_selection.search_spaces import (
    PREPROCESSING_PARAMETERS,
    SearchSpace,
    build_parameter_grid,
    build_search_space,
    override_parameters,
    sample_parameters,
    validate_range_names,
)
from mlcore.model_selection.search_strategies import (
    HalvingRound,
    HalvingStrategy,
    SearchStrategy,
    plan_halving_rounds,
)
from mlcore.model_selection.time_budget import TimeBudget
from mlcore.model_selection.trial_store import TrialStore
from mlcore.models.builder import ModelBuilder
from mlcore.models.portfolio import (
    TREE_ADVANTAGE_LOSS_RATIO,
    build_second_round,
    iter_thorough_rounds,
)
from mlcore.run import Fold, PreprocessingConfig, TrialResult, TrialStatus

DEFAULT_TRIAL_COUNT = 20
TIME_LIMITED_TRIAL_COUNT = 300


class ModelSearch:
    """The candidates that a plan specifies, enumerated before any of them is fitted."""

    def __init__(self, builder: ModelBuilder, dataset: Dataset, folds: Sequence[Fold]) -> None:
        self.model_builder = builder
        self.dataset = dataset
        self.folds = folds
        self.search_strategy = builder.plan.search
        plan = builder.plan
        self.base_trials = build_initial_trials(plan, builder.task, dataset)
        validate_range_names(plan, builder.task.family)
        runs_until_time_limit = plan.time_limit is not None and self.search_strategy != "halving"
        self.trials_per_model = plan.trials or (
            TIME_LIMITED_TRIAL_COUNT if runs_until_time_limit else DEFAULT_TRIAL_COUNT
        )
        self.spaces: dict[str, SearchSpace] = {}
        self.candidates = self.base_trials
        self.later_rounds = self._build_later_rounds() if plan.is_automatic else []
        if self.search_strategy != "none":
            has_missing_values = has_numeric_missing_values(builder, dataset)
            runnable_candidates = [
                base_trial.candidate
                for base_trial in self.base_trials
                if base_trial.status == TrialStatus.WAITING
            ]
            self.spaces = {
                candidate.model: build_search_space(builder, candidate.model, has_missing_values)
                for candidate in runnable_candidates
            }
            # Interleave the models, so that a time limit truncates their trials equally.
            interleaved_trials = itertools.zip_longest(
                *map(self._build_search_trials, self.base_trials)
            )
            self.candidates = [trial for batch in interleaved_trials for trial in batch if trial]

    def _build_later_rounds(self) -> list[list[TrialResult]]:
        """Return the automatic model's optional rounds. Hyperparameter search does not apply to them."""
        plan = self.model_builder.plan
        task = self.model_builder.task
        dataset = self.dataset
        first_round_models = {base_trial.candidate.model for base_trial in self.base_trials}
        rounds = [build_second_round(task, dataset)]
        if plan.effort == "thorough":
            rounds += iter_thorough_rounds(task, dataset)
        return [
            [
                trial
                for trial in build_variant_trials(variants, plan, task, dataset)
                if trial.candidate.model not in first_round_models
            ]
            for variants in rounds
        ]

    def _build_search_trials(self, base_trial: TrialResult) -> list[TrialResult]:
        space = self.spaces.get(base_trial.candidate.model)
        if not space:
            return [base_trial]
        parameter_sets = (
            build_parameter_grid(space)
            if self.search_strategy == "grid"
            else sample_parameters(space, self.trials_per_model, self.model_builder.plan.seed)
        )
        candidates = [
            override_parameters(base_trial.candidate, parameters) for parameters in parameter_sets
        ]
        # Without `plan.ranges`, the defaults run first, so a search never scores below them.
        # A blend needs one trial of each model with its base preprocessing.
        plan = self.model_builder.plan
        searched_steps = set(space) & set(PREPROCESSING_PARAMETERS)
        if not plan.ranges or (plan.can_blend(base_trial.candidate.model) and searched_steps):
            candidates = [
                base_trial.candidate,
                *(candidate for candidate in candidates if candidate != base_trial.candidate),
            ]
        if self.search_strategy != "grid":
            candidates = candidates[: self.trials_per_model]
        return [build_trial(candidate, self.dataset) for candidate in candidates]

    def _plan_rounds(self) -> list[HalvingRound]:
        """Return the rounds in which `candidates` are fitted. Only halving has several."""
        trial_count = _count_waiting_trials(self.candidates)
        if self.search_strategy == "halving":
            return plan_halving_rounds(trial_count, self.folds)
        return [HalvingRound(1, trial_count)]

    @property
    def max_fit_count(self) -> int:
        """The maximum number of fits. Pruning and a time limit can only lower it."""
        trial_count = sum(trial_count for _, trial_count in self._plan_rounds())
        later_trial_count = sum(map(_count_waiting_trials, self.later_rounds))
        return (trial_count + later_trial_count) * len(self.folds)

    def run(self, time_budget: TimeBudget, on_progress: ProgressCallback) -> SearchResult:
        builder = self.model_builder
        loop = SearchLoop(
            builder, self.dataset, self.folds, time_budget, on_progress, self.max_fit_count
        )
        config = self.base_trials[0].candidate.preprocessing
        for strategy in self._iter_first_round_strategies(loop):
            loop.run(strategy)
        if builder.plan.effort == "thorough" or _has_tree_advantage(loop.trial_store, config):
            for trials in self.later_rounds:
                if time_budget.is_limited:
                    _update_blend(loop, config)  # Reserves time for the blend's refit.
                loop.run(SearchStrategy(loop.trial_store, trials))
        if builder.plan.is_automatic or builder.plan.blend:
            _update_blend(loop, config)
        return loop.build_result()

    def _iter_first_round_strategies(self, loop: SearchLoop) -> Iterator[SearchStrategy]:
        trial_store = loop.trial_store
        if self.search_strategy == "optuna":
            from mlcore.model_selection.optuna_search import OptunaStrategy  # Slow to import.

            model_count = len(self.base_trials)
            trial_counts = Counter(trial.candidate.model for trial in self.candidates[model_count:])
            yield SearchStrategy(trial_store, self.candidates[:model_count])
            yield OptunaStrategy(
                trial_store, self.base_trials, self.spaces, trial_counts, loop.validator
            )
        elif len(rounds := self._plan_rounds()) > 1:
            yield HalvingStrategy(trial_store, self.candidates, rounds, loop.time_budget.is_limited)
        else:
            yield SearchStrategy(trial_store, self.candidates)


def _count_waiting_trials(trials: Sequence[TrialResult]) -> int:
    return sum(trial.status == TrialStatus.WAITING for trial in trials)


def _update_blend(loop: SearchLoop, config: PreprocessingConfig) -> None:
    """Blend the finished results for `config`, replacing any earlier blend.

    The blend ranks first if it beats selecting a single model, or if the plan requires it. Refit
    time was reserved only for the earlier blend, so the latest members are dropped until the refit
    fits the time budget.
    """
    builder = loop.model_builder
    trial_store = loop.trial_store
    fixed_weights = builder.plan.blend
    members = [
        cv_result
        for cv_result in trial_store.list_finished_results(config)
        if not fixed_weights or cv_result.trial.candidate.model in fixed_weights
    ]
    blend = None
    if len(members) >= max(len(fixed_weights), 2):
        blend = build_blend_result(loop.validator, members, fixed_weights)
    while blend and not fixed_weights and not loop.can_refit(blend):
        members = members[:-1]
        blend = build_blend_result(loop.validator, members, fixed_weights)
    if blend is None:
        trial_store.set_blend(None)
        return
    single_trials = [
        cv_result.trial
        for cv_result in trial_store.rank_single_results()
        if cv_result.out_of_fold is not None
    ]
    is_required = bool(fixed_weights) and set(builder.plan.models) <= set(fixed_weights)
    sign = builder.task.metrics[builder.metric].sign
    trial_store.set_blend(
        blend, is_required or should_prefer_blend(blend.trial, single_trials, sign)
    )


def _has_tree_advantage(trial_store: TrialStore, config: PreprocessingConfig) -> bool:
    task = trial_store.model_builder.task
    losses = {
        cv_result.trial.candidate.model: task.compute_score(
            task.fallback_metric, trial_store.out_of_fold_dataset, output
        )
        for cv_result in trial_store.list_finished_results(config)
        if (output := cv_result.out_of_fold) is not None
    }
    best_linear_loss = min(losses.get("linear", math.inf), losses.get("splines", math.inf))
    return losses.get("boosting", math.inf) < TREE_ADVANTAGE_LOSS_RATIO * best_linear_loss


def has_numeric_missing_values(builder: ModelBuilder, dataset: Dataset) -> bool:
    names = [
        name
        for feature in builder.features
        if feature.column_type != "categorical"
        for name in feature.sources
    ]
    return any(dataset.inputs[name].hasnans for name in names)
