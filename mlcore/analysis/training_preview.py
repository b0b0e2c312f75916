"""What a training would do, computed before it starts: its models, fit count and search ranges."""

from typing import NamedTuple

from mlcore.model_selection.candidates import build_initial_trials
from mlcore.model_selection.search import has_numeric_missing_values
from mlcore.model_selection.search_spaces import PREPROCESSING_PARAMETERS, resolve_range_strings
from mlcore.models.builder import ModelBuilder
from mlcore.models.registry import get_model_spec
from mlcore.run import PreparedData
from mlcore.training.trainer import build_search


class TrainingPreview(NamedTuple):
    models: list[str]
    fit_count: int
    is_upper_bound: bool  # Whether a time limit or pruning may reduce `fit_count`.


class SearchRange(NamedTuple):
    parameter: str
    label: str
    range_text: str


def build_training_preview(prepared_data: PreparedData) -> TrainingPreview:
    plan = prepared_data.plan
    search = build_search(prepared_data)
    search_count = 1 + len(search.folds) if plan.nested else 1
    return TrainingPreview(
        models=[trial.candidate.model for trial in search.base_trials],
        fit_count=search.max_fit_count * search_count,
        is_upper_bound=bool(plan.time_limit) or plan.search == "optuna" or plan.is_automatic,
    )


def list_search_ranges(prepared_data: PreparedData) -> dict[str, list[SearchRange]]:
    """Return the ranges that a hyperparameter search would use, by model."""
    task = prepared_data.task
    model_builder = ModelBuilder.from_prepared_data(prepared_data)
    has_missing_values = has_numeric_missing_values(model_builder, prepared_data.train_set)
    ranges_by_model = {}
    for trial in build_initial_trials(prepared_data.plan, task, prepared_data.train_set):
        model = trial.candidate.model
        specs = PREPROCESSING_PARAMETERS | get_model_spec(model).get_parameter_specs(task.family)
        range_strings = resolve_range_strings(model_builder, model, has_missing_values)
        ranges_by_model[model] = [
            SearchRange(parameter, specs[parameter].label, range_text)
            for parameter, range_text in range_strings.items()
        ]
    return ranges_by_model
