"""A read-only view of a fitted pipeline, so that its readers need no step names or indices."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.compose import ColumnTransformer
from sklearn.impute import KNNImputer
from sklearn.pipeline import Pipeline

from mlcore.preprocessing.date_features import DATE_PARTS
from mlcore.run import Feature, Run


@dataclass(frozen=True, eq=False)
class Branch:
    """A fitted branch of the preprocessor. Its imputer, scaler and encoder may each be None."""

    steps: Pipeline
    column_selector: str | list[str]  # A date branch selects one column, as a Series.
    feature_names: list[str]  # Its input columns, a date's components, or a derived feature.
    output_slice: slice  # Its columns in the preprocessed matrix.
    is_derived: bool

    @property
    def columns(self) -> list[str]:
        selector = self.column_selector
        return [selector] if isinstance(selector, str) else list(selector)

    @property
    def imputer(self) -> Any:
        return self.steps.named_steps.get("impute")

    @property
    def scaler(self) -> Any:
        return self.steps.named_steps.get("scale")

    @property
    def encoder(self) -> Any:
        return self.steps.named_steps.get("encode")

    @property
    def output_count(self) -> int:
        return self.output_slice.stop - self.output_slice.start

    @property
    def indicator_indices(self) -> Sequence[int]:
        """The indices in `feature_names` of the features that have a missing value indicator."""
        has_indicators = self.imputer is not None and self.imputer.add_indicator
        return self.imputer.indicator_.features_ if has_indicators else ()

    @property
    def is_scaled_before_imputation(self) -> bool:
        return self.scaler is not None and any(step is self.scaler for step in self._upstream_steps)

    @property
    def is_coupled(self) -> bool:
        """Whether an output depends on more than one input column."""
        return len(self.columns) > 1 and (self.is_derived or isinstance(self.imputer, KNNImputer))

    @property
    def _upstream_steps(self) -> list[Any]:
        """The steps that precede the imputer."""
        steps = [step for _, step in self.steps.steps]
        return [] if self.imputer is None else steps[: steps.index(self.imputer)]

    def transform(self, inputs: pd.DataFrame) -> np.ndarray:
        return self.steps.transform(inputs[self.column_selector])

    def compute_imputer_inputs(self, inputs: pd.DataFrame) -> Any:
        """Return `inputs` as the imputer receives them."""
        values = inputs[self.column_selector]
        for step in self._upstream_steps:
            values = step.transform(values)
        return values

    def list_output_sources(self) -> list[list[str]]:
        """Return, for each output, the input columns that it is attributed to."""
        columns = self.columns
        if self.is_derived or len(columns) == 1:
            return [columns] * self.output_count
        if self.encoder is None:
            indices = [*range(len(columns)), *self.indicator_indices]
        else:
            # An encoder prefixes each output's name with the name of its input.
            output_names = self.encoder.get_feature_names_out(list(map(str, range(len(columns)))))
            indices = [int(name.partition("_")[0]) for name in output_names]
        return [[columns[index]] for index in indices]


@dataclass(frozen=True, eq=False)
class PipelineView:
    """The components of a fitted pipeline. `estimator` is None for a preprocessor fitted alone."""

    preprocessor: ColumnTransformer
    features: Sequence[Feature]
    estimator: Any = None

    @classmethod
    def from_run(cls, run: Run) -> Self:
        return cls(run.model[0], run.prepared_data.features, run.model[-1])

    @functools.cached_property
    def branches(self) -> tuple[Branch, ...]:
        """The preprocessor's branches, in the order of their outputs."""
        return tuple(
            self._build_branch(name, steps, column_selector)
            for name, steps, column_selector in self.preprocessor.transformers_
            if name != "remainder"
        )

    def _build_branch(self, name: str, steps: Pipeline, column_selector: Any) -> Branch:
        # `build_column_transformer` names a single feature's branch "date_3" or "derived_3".
        branch_type, _, feature_index = name.partition("_")
        if branch_type == "date":
            feature_names = [
                f"{column_selector}: {DATE_PARTS[component]}"
                for component, _ in steps["parts"].transformer_list
            ]
        elif branch_type == "derived":
            feature_names = [self.features[int(feature_index)].name]
        else:
            feature_names = list(column_selector)
        output_slice = self.preprocessor.output_indices_[name]
        return Branch(steps, column_selector, feature_names, output_slice, branch_type == "derived")
