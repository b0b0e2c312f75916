"""Build the candidates that a plan specifies."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from mlcore.data.dataset import Dataset
from mlcore.data.privacy import MIN_GROUP_ROWS
from mlcore.models.portfolio import (
    PORTFOLIO_PREPROCESSING,
    ModelVariants,
    add_bagging,
    build_first_round,
    build_second_round,
)
from mlcore.models.registry import get_model_spec, list_model_names
from mlcore.models.specs import ModelSpec
from mlcore.plan import Plan
from mlcore.run import Candidate, PreprocessingConfig, TrialResult, TrialStatus
from mlcore.runtime.exceptions import InputError, build_unknown_name_error
from mlcore.runtime.formatting import format_names
from mlcore.runtime.messages import OptionName
from mlcore.tasks.base import Task

MAX_AUTO_CLUSTERS = 8
MIN_ROWS_PER_AUTO_CLUSTER = 10
DISTINCT_COUNT_SAMPLE_ROWS = 10_000


def build_initial_trials(plan: Plan, task: Task, dataset: Dataset) -> list[TrialResult]:
    """Return a waiting or skipped trial for each model that is tried unconditionally."""
    for name in [*plan.models, *plan.blend, *plan.parameters]:
        if task.family not in get_model_spec(name).estimator_factories:
            raise InputError(
                f"The model '{name}' does not support {task.name} tasks. Choose from "
                f"{format_names(list_model_names(task.family), max_items=12, conjunction='or')}."
            )
        _resolve_parameters(name, {}, plan, task)  # Validates the parameters of unused models too.
    if not task.is_supervised:
        if plan.encoder in ("target", "mixed"):
            raise InputError(
                t"Target encoding requires a target. Set {OptionName('encoder')} to onehot or ordinal."
            )
        variants: ModelVariants = {
            name: {} for name in plan.models or list_model_names(task.family)
        }
        return [
            trial
            for base_trial in build_variant_trials(variants, plan, task, dataset)
            for trial in _expand_cluster_counts(base_trial, plan, dataset)
        ]
    if not plan.is_automatic:
        return build_variant_trials(
            {name: {} for name in [*plan.blend, *plan.models]}, plan, task, dataset
        )
    # A later-round model that the plan configures runs regardless of the first round.
    configured_names = {*plan.parameters, *(name.partition(".")[0] for name in plan.ranges)}
    later_variants: ModelVariants = {
        "extra_trees": {"min_samples_leaf": MIN_GROUP_ROWS},
        **build_second_round(task, dataset),
    }
    configured_variants = {
        name: variant for name, variant in later_variants.items() if name in configured_names
    }
    return build_variant_trials(
        build_first_round(task, dataset) | configured_variants, plan, task, dataset
    )


def build_variant_trials(
    variants: ModelVariants, plan: Plan, task: Task, dataset: Dataset
) -> list[TrialResult]:
    """Return a trial for each of `variants`. Parameters in `plan` override the variant's."""
    if plan.is_automatic and plan.effort == "thorough":
        variants = add_bagging(variants, dataset)
    return [
        build_trial(
            Candidate(
                name,
                _resolve_preprocessing_config(name, plan),
                _resolve_parameters(name, variant, plan, task),
            ),
            dataset,
        )
        for name, variant in variants.items()
    ]


def get_candidate_label(candidate: Candidate) -> str:
    return "Blend" if candidate.members else get_model_spec(candidate.model).label


def build_trial(candidate: Candidate, dataset: Dataset) -> TrialResult:
    skip_reasons = (
        _get_skip_reason(get_model_spec(component.model), component, dataset)
        for component in candidate.parts
    )
    reason = next(filter(None, skip_reasons), "")
    return TrialResult(
        get_candidate_label(candidate),
        candidate,
        TrialStatus.SKIPPED if reason else TrialStatus.WAITING,
        reason,
    )


def _expand_cluster_counts(
    trial: TrialResult, plan: Plan, dataset: Dataset
) -> Iterator[TrialResult]:
    """Yield a copy of `trial` for each `n_clusters` that `dataset` has enough rows for."""
    distinct_row_count = len(dataset.inputs.head(DISTINCT_COUNT_SAMPLE_ROWS).drop_duplicates())
    min_cluster_count = plan.clusters or 2
    if distinct_row_count < min_cluster_count:
        raise InputError(
            t"The number of clusters ({min_cluster_count}) exceeds the number of distinct training "
            t"rows ({distinct_row_count}). Lower {OptionName('clusters')}, or use more rows."
        )
    max_cluster_count = plan.clusters or min(
        MAX_AUTO_CLUSTERS, distinct_row_count, max(2, len(dataset) // MIN_ROWS_PER_AUTO_CLUSTER)
    )
    for cluster_count in range(min_cluster_count, max_cluster_count + 1):
        parameters = {**trial.candidate.parameters, "n_clusters": cluster_count}
        candidate = replace(trial.candidate, parameters=parameters)
        yield replace(trial, label=f"{trial.label}, {cluster_count} groups", candidate=candidate)


def _resolve_parameters(
    name: str, variant: dict[str, Any], plan: Plan, task: Task
) -> dict[str, Any]:
    specifications = get_model_spec(name).get_parameter_specs(task.family)
    parameters = {key: parameter.default for key, parameter in specifications.items()} | variant
    for key, value in plan.get_model_parameters(name).items():
        if key not in specifications:
            raise build_unknown_name_error(
                f"{task.family} parameter of {name} named", key, specifications
            )
        parameters[key] = specifications[key].validate_value(f"{name}.{key}", value)
    return parameters


def _resolve_preprocessing_config(name: str, plan: Plan) -> PreprocessingConfig:
    default_config = (
        PORTFOLIO_PREPROCESSING
        if plan.can_blend(name)
        else get_model_spec(name).default_preprocessing
    )
    return PreprocessingConfig(
        plan.imputer or default_config.imputer,
        plan.scaler or default_config.scaler,
        plan.encoder or default_config.encoder,
        plan.indicators or (default_config.indicators and not plan.imputer),
    )


def _get_skip_reason(model: ModelSpec, candidate: Candidate, dataset: Dataset) -> str:
    is_weighted = dataset.weights is not None or dataset.reweighting_groups is not None
    if is_weighted and not model.supports_sample_weight:
        return "It cannot take row weights."
    if model.max_train_rows and len(dataset) > model.max_train_rows:
        return f"It is too slow past {model.max_train_rows:,} training rows."
    if candidate.preprocessing.imputer == "none" and not model.supports_missing_values:
        return "It cannot take gaps, so it needs an imputer."
    return ""
