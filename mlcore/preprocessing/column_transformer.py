"""Build the scikit-learn steps that convert a table's columns to a numeric matrix."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from sklearn.compose import ColumnTransformer
from sklearn.pipeline import Pipeline

from mlcore.data.privacy import count_named_categories
from mlcore.plan import Plan
from mlcore.preprocessing.date_features import build_date_steps
from mlcore.preprocessing.encoding import (
    POOLED_BRANCH,
    build_encoder,
    build_text_steps,
    select_categorical_branch,
    uses_mode_imputer,
)
from mlcore.preprocessing.imputation import (
    RARELY_MISSING_BRANCH,
    build_category_imputer,
    build_numeric_steps,
    build_sentinel_steps,
    build_single_column_steps,
    select_numeric_branch,
)
from mlcore.preprocessing.scaling import build_scaler_steps
from mlcore.preprocessing.steps import PipelineSteps, build_function_step
from mlcore.run import Feature, PreprocessingConfig
from mlcore.tasks.base import Task


def build_column_transformer(
    features: Sequence[Feature],
    config: PreprocessingConfig,
    plan: Plan,
    task: Task,
    inputs: pd.DataFrame,
    normalize_text: bool = True,
) -> ColumnTransformer:
    """Return the unfitted preprocessor for the training data `inputs`.

    `normalize_text` may be False if it transforms only rows of the table, which the reader has
    already normalized.
    """
    features_by_branch: dict[str, list[Feature]] = {}
    single_feature_branches: list[tuple[str, PipelineSteps, Any]] = []
    missing_counts = inputs.isna().sum()
    category_counts = {
        feature.name: count_named_categories(inputs[feature.name])
        for feature in features
        if feature.column_type == "categorical"
    }
    for index, feature in enumerate(features):
        if feature.derived:
            steps = build_sentinel_steps(plan) + [
                (f"derive_{step_index}", build_function_step(function, **arguments))
                for step_index, (function, arguments) in enumerate(feature.derived.build_steps())
            ]
            values = feature.derived.compute_values(inputs)
            single_feature_branches.append(
                (
                    f"derived_{index}",
                    steps + build_single_column_steps(values, config, plan),
                    list(feature.sources),
                )
            )
        elif feature.column_type == "date":
            dates = inputs[feature.name]
            steps = build_date_steps(dates) + build_single_column_steps(dates, config, plan)
            single_feature_branches.append((f"date_{index}", steps, feature.name))
        elif feature.column_type == "numeric":
            branch = select_numeric_branch(missing_counts[feature.name], len(inputs), config)
            features_by_branch.setdefault(branch, []).append(feature)
        else:
            branch = select_categorical_branch(feature, category_counts[feature.name], config, plan)
            features_by_branch.setdefault(branch, []).append(feature)

    branches = []
    for branch, members in features_by_branch.items():
        if members[0].column_type == "numeric":
            imputer = "constant" if branch == "empty" else config.imputer
            branch_config = (
                replace(config, indicators=False) if branch == RARELY_MISSING_BRANCH else config
            )
            steps = build_sentinel_steps(plan) + build_numeric_steps(imputer, branch_config, plan)
        else:
            encoder = build_encoder(branch, members, category_counts, plan, task, inputs)
            steps = [
                *build_text_steps(members, category_counts, inputs, normalize_text),
                ("impute", build_category_imputer(uses_mode_imputer(branch, plan))),
                ("encode", encoder),
            ]
            steps += build_scaler_steps(config) if branch not in ("onehot", POOLED_BRANCH) else []
        branches.append((branch, steps, [member.name for member in members]))
    # One-hot columns go last: their count depends on the data, and must not shift other indices.
    sorted_branches = sorted(
        branches + single_feature_branches, key=lambda branch: branch[0] == "onehot"
    )
    return ColumnTransformer(
        [
            (
                name,
                Pipeline(steps or [("floats", build_function_step(np.asarray, dtype="float64"))]),
                columns,
            )
            for name, steps, columns in sorted_branches
        ],
        sparse_threshold=0,
    )
