"""The hyperparameter search space of each model, and sampling from it."""

import math
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any, get_args

import numpy as np
from sklearn.model_selection import ParameterGrid

from mlcore.models.builder import ModelBuilder
from mlcore.models.registry import MODELS, get_model_spec
from mlcore.models.specs import ParameterSpec
from mlcore.plan import Encoder, Imputer, Plan, Scaler, get_base_model_name
from mlcore.run import Candidate, PreprocessingConfig
from mlcore.runtime.exceptions import InputError, build_unknown_name_error
from mlcore.runtime.formatting import quote_value
from mlcore.runtime.messages import OptionName

PREPROCESSING_PARAMETERS = {
    "imputer": ParameterSpec("Imputer", None, choices=get_args(Imputer)),
    "scaler": ParameterSpec("Scaler", None, choices=get_args(Scaler)),
    "encoder": ParameterSpec("Encoder", None, choices=get_args(Encoder)),
}
GRID_POINTS = 3
SINGLE_RANGE_GRID_POINTS = 5
MAX_GRID_SIZE = 2_000
MIN_LOG_SCALE_RATIO = 6
DRAWS_PER_SAMPLE = 5  # Oversampling, because duplicate draws are discarded.


@dataclass(frozen=True)
class NumericRange:
    low: float
    high: float
    is_integer_valued: bool

    @property
    def is_log_scale(self) -> bool:
        return self.low > 0 and self.high / self.low >= MIN_LOG_SCALE_RATIO

    def interpolate_value(self, fraction: float) -> float:
        value = self.low + fraction * (self.high - self.low)
        value = self.low * (self.high / self.low) ** fraction if self.is_log_scale else value
        return self.round_value(value)

    def round_value(self, value: float) -> float:
        return (
            round(value)
            if self.is_integer_valued
            else min(max(float(f"{value:.3g}"), self.low), self.high)
        )


SearchSpace = Mapping[str, NumericRange | tuple[Any, ...]]


def resolve_range_strings(
    builder: ModelBuilder, name: str, has_missing_values: bool
) -> dict[str, str]:
    """Return the search ranges of the model `name`, as strings.

    A parameter that the plan fixes is not searched, unless `plan.ranges` also has it.
    """
    plan = builder.plan
    model = get_model_spec(name)
    column_types = {feature.column_type for feature in builder.features}
    is_scaled = model.default_preprocessing.scaler != "none"
    ranges = dict.fromkeys(PREPROCESSING_PARAMETERS, "")
    if has_missing_values:
        ranges["imputer"] = "none|median" if model.supports_missing_values else "median|mean"
    if is_scaled and column_types != {"categorical"}:
        ranges["scaler"] = "standard|robust"
    if "categorical" in column_types:
        ranges["encoder"] = "onehot|target" if is_scaled else "mixed|ordinal"
    shares_preprocessing = plan.can_blend(name)

    def get_range(key: str, default: str) -> str:
        return plan.ranges.get(
            f"{name}.{key}", plan.ranges.get(f"{get_base_model_name(name)}.{key}", default)
        )

    ranges = {
        step: get_range(
            step, plan.ranges.get(step, "" if shares_preprocessing or getattr(plan, step) else text)
        )
        for step, text in ranges.items()
    }
    fixed_parameters = plan.get_model_parameters(name)
    for key, parameter in model.get_parameter_specs(builder.task.family).items():
        ranges[key] = get_range(
            key, "" if key in fixed_parameters else parameter.default_search_range or ""
        )
    return ranges


def validate_range_names(plan: Plan, family: str) -> None:
    valid_names = [
        *PREPROCESSING_PARAMETERS,
        *(
            f"{name}.{key}"
            for name in [*MODELS, *plan.models, *plan.blend]
            for key in PREPROCESSING_PARAMETERS | get_model_spec(name).get_parameter_specs(family)
        ),
    ]
    for name in plan.ranges:
        if name not in valid_names:
            raise build_unknown_name_error("search parameter named", name, valid_names)


def build_search_space(builder: ModelBuilder, name: str, has_missing_values: bool) -> SearchSpace:
    parameters = PREPROCESSING_PARAMETERS | get_model_spec(name).get_parameter_specs(
        builder.task.family
    )
    ranges = resolve_range_strings(builder, name, has_missing_values)
    return {
        key: _parse_range(key, text, parameters[key])
        for key, text in ranges.items()
        if text.strip()
    }


def _parse_range(key: str, text: str, parameter: ParameterSpec) -> NumericRange | tuple[Any, ...]:
    if ".." not in text or parameter.choices:
        return tuple(
            dict.fromkeys(parameter.validate_value(key, item.strip()) for item in text.split("|"))
        )
    low, high = (parameter.validate_value(key, bound.strip()) for bound in text.split("..", 1))
    if low is None or high is None or low > high:
        raise InputError(
            f"The range of {key} must be LOW..HIGH with LOW <= HIGH, not {quote_value(text)}."
        )
    return NumericRange(low, high, parameter.is_integer_valued)


def override_parameters(base_candidate: Candidate, overrides: Mapping[str, Any]) -> Candidate:
    steps = {key: value for key, value in overrides.items() if key in PREPROCESSING_PARAMETERS}
    parameters = {
        key: value for key, value in overrides.items() if key not in PREPROCESSING_PARAMETERS
    }
    return Candidate(
        base_candidate.model,
        PreprocessingConfig(**asdict(base_candidate.preprocessing) | steps),
        {**base_candidate.parameters, **parameters},
    )


def build_parameter_grid(search_space: SearchSpace) -> list[dict[str, Any]]:
    numeric_range_count = sum(
        isinstance(distribution, NumericRange) for distribution in search_space.values()
    )
    fractions = np.linspace(
        0, 1, SINGLE_RANGE_GRID_POINTS if numeric_range_count == 1 else GRID_POINTS
    )
    axes = {
        key: list(dict.fromkeys(map(distribution.interpolate_value, fractions.tolist())))
        if isinstance(distribution, NumericRange)
        else distribution
        for key, distribution in search_space.items()
    }
    if (grid_size := math.prod(map(len, axes.values()))) > MAX_GRID_SIZE:
        raise InputError(
            t"The grid has {grid_size:,} points, over the limit of {MAX_GRID_SIZE:,}. Narrow "
            t"{OptionName('ranges')}, or set {OptionName('search')} to random."
        )
    return list(ParameterGrid(axes))


def sample_parameters(
    search_space: SearchSpace, sample_count: int, seed: int
) -> list[dict[str, Any]]:
    """Return up to `sample_count` distinct random parameter sets from `search_space`."""
    rng = np.random.default_rng(seed)
    unique_samples = {}
    for _ in range(DRAWS_PER_SAMPLE * sample_count):
        parameters = {
            key: distribution.interpolate_value(rng.random())
            if isinstance(distribution, NumericRange)
            else distribution[rng.integers(len(distribution))]
            for key, distribution in search_space.items()
        }
        unique_samples[tuple(parameters.values())] = parameters
    return list(unique_samples.values())[:sample_count]
