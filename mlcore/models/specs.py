"""The types that describe a model and its hyperparameters. `registry` holds their instances."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from pydantic import TypeAdapter, ValidationError

from mlcore.run import PreprocessingConfig
from mlcore.runtime.exceptions import InputError, build_unknown_name_error
from mlcore.runtime.formatting import quote_value


@dataclass(frozen=True)
class ParameterSpec:
    """A number from `low` to `high`, or one of `choices`. `none_label` describes the value None."""

    label: str
    default: Any
    low: float = 0
    high: float = 0
    choices: tuple[Any, ...] = ()
    none_label: str | None = None
    family: str | None = None
    help: str = ""
    default_search_range: str | None = None  # In the syntax of the `ranges` option.

    @property
    def is_integer_valued(self) -> bool:
        return isinstance(self.low, int)

    def validate_value(self, name: str, value: Any) -> Any:
        if (self.none_label or None in self.choices) and str(value).lower() == "none":
            return None
        if self.choices:
            if value not in self.choices:
                raise build_unknown_name_error(f"choice for {name} named", value, self.choices)
            return value
        try:
            number: float = TypeAdapter(int if self.is_integer_valued else float).validate_python(
                value
            )
        except ValidationError:
            number = float("nan")
        if not self.low <= number <= self.high:
            expected_type = "an integer" if self.is_integer_valued else "a number"
            raise InputError(
                f"{name} must be {expected_type} from {self.low:g} to {self.high:g}, "
                f"not {quote_value(value)}."
            )
        return number


@dataclass(frozen=True)
class ModelSpec:
    """A model type. Each family's factory builds an unfitted estimator from a seed and parameters."""

    label: str
    description: str
    estimator_factories: Mapping[str, Callable[..., Any]]
    default_preprocessing: PreprocessingConfig
    parameters: Mapping[str, ParameterSpec] = field(default_factory=dict)
    max_train_rows: int | None = None
    supports_sample_weight: bool = True
    supports_missing_values: bool = False
    is_interpretable: bool = False  # Whether the fitted model is interpretable.
    # Approximate relative cost of a prediction. Costlier models explain fewer rows.
    prediction_cost: int = 1

    def get_parameter_specs(self, family: str) -> dict[str, ParameterSpec]:
        return {
            name: parameter
            for name, parameter in self.parameters.items()
            if parameter.family in (None, family)
        }
