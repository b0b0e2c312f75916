"""Cross-validate each model on the same folds, varying one preprocessing step at a time."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import pandas as pd

from mlcore.analysis.preconditions import validate_supervised
from mlcore.model_selection.candidates import build_initial_trials, build_trial
from mlcore.model_selection.cross_validation import CrossValidator
from mlcore.model_selection.search import has_numeric_missing_values
from mlcore.model_selection.search_spaces import override_parameters
from mlcore.models.builder import ModelBuilder
from mlcore.plan import get_base_model_name
from mlcore.run import PreprocessingConfig, Run, TrialResult, TrialStatus

MAX_COMPARISON_ROWS = 4_000
COMPARED_OPTIONS_BY_STEP = {
    "scaler": ("none", "standard", "minmax", "robust"),
    "imputer": ("mean", "median", "most_frequent", "constant"),
    "encoder": ("onehot", "ordinal", "target"),
}


def list_default_comparison_models(run: Run) -> list[str]:
    """Return the run's models and `knn`, which is the most sensitive to preprocessing."""
    names = [trial.candidate.model for trial in run.leaderboard if not trial.candidate.members]
    base_names = (
        get_base_model_name(name) if get_base_model_name(name) in names else name for name in names
    )
    return list(dict.fromkeys([*base_names, "knn"]))


def _iter_ablation_trials(
    run: Run, builder: ModelBuilder
) -> Iterator[tuple[str, str, TrialResult]]:
    """Yield each step and option with a trial for each model, tuned as in `run` if it was tried."""
    train_set = run.prepared_data.train_set
    column_types = {feature.column_type for feature in builder.features}
    is_step_needed = {
        "scaler": column_types != {"categorical"},
        "imputer": has_numeric_missing_values(builder, train_set),
        "encoder": "categorical" in column_types,
    }
    tuned_candidates = {trial.candidate.model: trial.candidate for trial in run.leaderboard}
    candidates = [
        tuned_candidates.get(trial.candidate.model, trial.candidate)
        for trial in build_initial_trials(builder.plan, run.task, train_set)
    ]
    for step, options in COMPARED_OPTIONS_BY_STEP.items():
        for option in options:
            # Target encoding would leak the targets of later rows into earlier ones.
            if not is_step_needed[step] or (option == "target" and builder.plan.time):
                continue
            for candidate in candidates:
                variant = override_parameters(candidate, {step: option})
                yield step, option, build_trial(variant, train_set)


def _get_trial_key(trial: TrialResult) -> tuple[str, PreprocessingConfig]:
    return trial.label, trial.candidate.preprocessing


def compare_preprocessing(run: Run, models: Sequence[str] = ()) -> pd.DataFrame:
    """Cross-validate each option of each preprocessing step.

    Steps that the table does not need are omitted. Long tables are subsampled to
    `MAX_COMPARISON_ROWS` rows.

    Parameters
    ----------
    run : Run
        The trained run. It must have a target.
    models : sequence of str, optional
        The models to compare. By default, the run's models and `knn`.

    Returns
    -------
    pandas.DataFrame
        One row per `step`, `option` and `model`, with the `mean` and `spread` of its fold scores.
    """
    validate_supervised(
        run, "Preprocessing ablation", "distances under different scalers are not comparable"
    )
    prepared_data = run.prepared_data
    train_set = prepared_data.train_set
    # The resolved plan describes only the best model, so start from the requested plan.
    plan = prepared_data.plan.with_options(
        models=models or list_default_comparison_models(run), blend=None
    )
    builder = replace(ModelBuilder.from_run(run), plan=plan)
    ablation_trials = list(_iter_ablation_trials(run, builder))
    unique_trials = {
        _get_trial_key(trial): trial
        for _, _, trial in ablation_trials
        if trial.status == TrialStatus.WAITING
    }
    validator = CrossValidator(builder, train_set, prepared_data.split.folds)
    validator = validator.with_train_fraction(min(1.0, MAX_COMPARISON_ROWS / len(train_set)))
    completed_trials = {
        _get_trial_key(result.trial): result.trial
        for result in validator.cross_validate_trials(list(unique_trials.values()))
        if result.trial.status == TrialStatus.DONE
    }
    records = [
        (step, option, completed.label, completed.mean, completed.std)
        for step, option, trial in ablation_trials
        if (completed := completed_trials.get(_get_trial_key(trial)))
    ]
    return pd.DataFrame(records, columns=["step", "option", "model", "mean", "spread"])
