"""Hyperparameter search with Optuna, which prunes an underperforming trial after any fold."""

import itertools
import math
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

import optuna
from optuna.trial import Trial, TrialState

from mlcore.model_selection.candidates import build_trial
from mlcore.model_selection.cross_validation import CrossValidator, CVResult
from mlcore.model_selection.search_spaces import NumericRange, SearchSpace, override_parameters
from mlcore.model_selection.search_strategies import SearchStrategy, TrialBatch
from mlcore.model_selection.trial_store import TrialStore
from mlcore.run import Candidate, TrialResult

TRIAL_BATCH_SIZE = 4  # Constant, so that the result does not depend on the CPU count.
SAMPLER_STARTUP_TRIALS = 6
PRUNER_STARTUP_TRIALS = 3


class OptunaStrategy(SearchStrategy):
    """One study for each model. It runs `trial_counts[model]` trials, a fold at a time."""

    def __init__(
        self,
        trial_store: TrialStore,
        base_trials: Sequence[TrialResult],
        spaces: Mapping[str, SearchSpace],
        trial_counts: Counter[str],
        validator: CrossValidator,
    ) -> None:
        super().__init__(trial_store, base_trials)
        self.spaces = spaces
        self.trial_counts = trial_counts
        self.validator = validator
        self._active_trials: dict[int, Trial] = {}

    def ask(self) -> Iterator[TrialBatch]:
        optuna.logging.set_verbosity(optuna.logging.ERROR)
        seed = self.trial_store.model_builder.plan.seed
        studies = {trial.candidate.model: _create_study(seed) for trial in self.trials}
        for base_trial in itertools.cycle(self.trials):
            if not self.trial_counts.total() or self.validator.is_past_deadline:
                return
            self._add_trials(studies[base_trial.candidate.model], base_trial.candidate)
            for fold_index in range(len(self.validator.folds)):
                trials = self.trial_store.trials
                indices = [index for index in self._active_trials if not trials[index].has_ended]
                yield TrialBatch(indices, fold_index)

    def _add_trials(self, study: optuna.Study, base_candidate: Candidate) -> None:
        model = base_candidate.model
        trial_count = min(TRIAL_BATCH_SIZE, self.trial_counts[model])
        self.trial_counts[model] -= trial_count
        self._active_trials = {}
        for optuna_trial in [study.ask() for _ in range(trial_count)]:
            candidate = _suggest_candidate(optuna_trial, base_candidate, self.spaces[model])
            for index in self.trial_store.add_trials(
                [build_trial(candidate, self.validator.dataset)]
            ):
                self._active_trials[index] = optuna_trial

    def tell(self, trial_index: int, cv_result: CVResult) -> None:
        builder = self.trial_store.model_builder
        optuna_trial = self._active_trials[trial_index]
        fold_count = len(cv_result.trial.scores)
        score = builder.task.metrics[builder.metric].sign * cv_result.trial.mean
        has_ended = self.trial_store.trials[trial_index].has_ended
        if not math.isfinite(score):
            if has_ended:
                optuna_trial.study.tell(optuna_trial, state=TrialState.FAIL)
            return
        optuna_trial.report(score, fold_count)
        if has_ended:
            optuna_trial.study.tell(optuna_trial, score)
        elif optuna_trial.should_prune():
            reason = f"Pruned after fold {fold_count}."
            self.trial_store.stop_trial(trial_index, reason, cv_result.trial)
            optuna_trial.study.tell(optuna_trial, state=TrialState.PRUNED)


def _create_study(seed: int) -> optuna.Study:
    return optuna.create_study(
        direction="maximize",
        sampler=optuna.samplers.TPESampler(seed=seed, n_startup_trials=SAMPLER_STARTUP_TRIALS),
        pruner=optuna.pruners.MedianPruner(n_startup_trials=PRUNER_STARTUP_TRIALS),
    )


def _suggest_candidate(trial: Trial, base_candidate: Candidate, space: SearchSpace) -> Candidate:
    parameters = {
        key: distribution.interpolate_value(trial.suggest_float(key, 0, 1))
        if isinstance(distribution, NumericRange)
        else trial.suggest_categorical(key, distribution)
        for key, distribution in space.items()
    }
    return override_parameters(base_candidate, parameters)
