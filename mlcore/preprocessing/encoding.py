"""Encode categorical features, pooling their rare categories."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from sklearn import preprocessing
from sklearn.model_selection import KFold

from mlcore.data.privacy import MAX_FEW_CATEGORIES, MIN_GROUP_ROWS
from mlcore.data.profiling import MISSING_LABEL, OTHER_LABEL
from mlcore.plan import Plan
from mlcore.preprocessing.steps import PipelineSteps, build_function_step
from mlcore.run import Feature, PreprocessingConfig
from mlcore.runtime.conditions import match_value
from mlcore.runtime.exceptions import InputError
from mlcore.runtime.formatting import format_names, quote_value
from mlcore.runtime.messages import OptionName
from mlcore.runtime.value_parsing import TEXT_MISSING_MARKERS, format_cell
from mlcore.tasks.base import Task

MAX_ONE_HOT_CATEGORIES = 99  # Rarer ones are encoded as all zeros.
POOLED_BRANCH = "pooled"  # The branch of the columns whose categories are all too rare to name.
TARGET_ENCODER_FOLDS = 5


def select_categorical_branch(
    feature: Feature, counts: pd.Series, config: PreprocessingConfig, plan: Plan
) -> str:
    """Return the encoder's name. `counts` are the row counts of the named categories."""
    if feature.name in plan.order:
        return "ordered"
    category_count = counts.index.notna().sum()
    if not category_count:
        return POOLED_BRANCH
    encoder = config.encoder
    if encoder == "mixed":
        encoder = "onehot" if category_count <= MAX_FEW_CATEGORIES else "target"
    # Target encoding would leak the targets of later rows into earlier ones.
    return "ordinal" if encoder == "target" and plan.time else encoder


def _has_leading_zeros(values: pd.Series) -> bool:
    """Return whether any of `values`, such as 007, would change category if parsed as a number."""
    return bool(values.drop_duplicates().astype("str").str.fullmatch(r"0\d+").any())


def build_text_steps(
    features: Sequence[Feature],
    category_counts: Mapping[str, pd.Series],
    inputs: pd.DataFrame,
    normalize_text: bool,
) -> PipelineSteps:
    """Return steps that map each category to one string, whatever its input dtype or spelling."""
    columns = [feature.column for feature in features if feature.column]
    numeric_dtypes = {column.name: "float64" for column in columns if column.value_type == "number"}
    spellings = {
        column.name: named_spellings
        for column in columns
        if (named_spellings := column.select_spellings(category_counts[column.name].index))
    }
    boolean_spellings = {"1": "True", "1.0": "True", "true": "True", "TRUE": "True"}
    boolean_spellings |= {"0": "False", "0.0": "False", "false": "False", "FALSE": "False"}
    spellings |= {
        column.name: boolean_spellings for column in columns if column.value_type == "boolean"
    }
    missing_markers = sorted({marker for column in columns for marker in column.missing_markers})
    # Zero-padded codes are not cast to str, so that `str.strip` raises on numeric input.
    text_dtypes = {
        feature.name: "str"
        for feature in features
        if not (normalize_text and _has_leading_zeros(inputs[feature.name]))
    }
    frame_class = pd.DataFrame
    steps = [
        *(
            [("numbers", build_function_step(frame_class.astype, dtype=numeric_dtypes))]
            if numeric_dtypes
            else []
        ),
        (
            "text",
            build_function_step(
                frame_class.astype,
                dtype="str" if len(text_dtypes) == len(features) else text_dtypes,
            ),
        ),
    ]
    if not normalize_text:
        return [*steps, ("objects", build_function_step(np.asarray, dtype="object"))]
    return [
        *steps,
        # The category dtype strips each distinct value only once.
        ("distinct", build_function_step(frame_class.astype, dtype="category")),
        ("strip", build_function_step(frame_class.map, func=str.strip, na_action="ignore")),
        ("objects", build_function_step(frame_class.astype, dtype="object")),
        (
            "gaps",
            build_function_step(
                frame_class.replace,
                to_replace=[*TEXT_MISSING_MARKERS, *missing_markers],
                value=np.nan,
            ),
        ),
        *(
            [("spellings", build_function_step(frame_class.replace, to_replace=spellings))]
            if spellings
            else []
        ),
    ]


def uses_mode_imputer(branch: str, plan: Plan) -> bool:
    # The mode of a pooled column is a rare category, which the imputer would store.
    return plan.category_imputer == "most_frequent" and branch != POOLED_BRANCH


def build_encoder(
    branch: str,
    features: Sequence[Feature],
    category_counts: Mapping[str, pd.Series],
    plan: Plan,
    task: Task,
    inputs: pd.DataFrame,
) -> Any:
    """Return an encoder that treats every pooled category as an unknown one."""
    categories: str | list[list[str]]
    if branch == "ordered":
        categories = [
            _resolve_category_order(feature, plan, inputs[feature.name]) for feature in features
        ]
    else:
        counts = [
            _limit_categories(category_counts[feature.name], branch, len(inputs))
            for feature in features
        ]
        categories = "auto"
        if any(column_counts.sum() < len(inputs) for column_counts in counts):
            has_missing_category = not uses_mode_imputer(branch, plan)
            categories = [
                _format_categories(feature, column_counts.index, has_missing_category)
                for feature, column_counts in zip(features, counts, strict=True)
            ]
    if branch in ("onehot", POOLED_BRANCH):
        return preprocessing.OneHotEncoder(
            categories=categories, handle_unknown="ignore", sparse_output=False
        )
    if branch == "target":
        folds = KFold(min(TARGET_ENCODER_FOLDS, len(inputs)), shuffle=True, random_state=plan.seed)
        return preprocessing.TargetEncoder(categories, target_type=task.target_type, cv=folds)
    return preprocessing.OrdinalEncoder(
        categories=categories, handle_unknown="use_encoded_value", unknown_value=-1
    )


def _limit_categories(counts: pd.Series, branch: str, row_count: int) -> pd.Series:
    # The encoder must not store the mean target of a small group, whatever its category.
    if branch == "target":
        return counts[counts >= MIN_GROUP_ROWS]
    if branch not in ("onehot", POOLED_BRANCH):
        return counts
    counts = counts.head(MAX_ONE_HOT_CATEGORIES)
    # If only a few rows were all zeros, they would determine every unknown category's prediction.
    is_pool_small = 0 < row_count - counts.sum() < MIN_GROUP_ROWS
    return counts.iloc[1:] if is_pool_small else counts


def _format_categories(feature: Feature, values: pd.Index, has_missing_category: bool) -> list[str]:
    """Return `values` as the encoder receives them from `build_text_steps` and the imputer."""
    is_numeric = feature.column is not None and feature.column.value_type == "number"
    names = set(values.dropna().astype("float64" if is_numeric else object).astype("str"))
    if values.hasnans and has_missing_category:
        names.add(MISSING_LABEL)
    return sorted(names) or [OTHER_LABEL]  # An encoder needs at least one category.


def _resolve_category_order(feature: Feature, plan: Plan, values: pd.Series) -> list[str]:
    """Return the categories in `plan.order`, formatted as `build_text_steps` formats `values`."""
    observed_values = values.dropna().unique().tolist()
    categories = []
    for category in plan.order[feature.name]:
        try:
            categories.append(match_value(category, observed_values, "category"))
        except InputError:
            categories.append(category)  # It may occur in other rows.
    if unlisted_values := [
        format_cell(value) for value in observed_values if value not in categories
    ]:
        raise InputError(
            t"{OptionName('order')} for {quote_value(feature.name)} lacks {format_names(unlisted_values)}. "
            t"List every category."
        )
    if feature.column and feature.column.value_type == "number":
        categories = (
            pd.to_numeric(pd.Series(categories), errors="coerce").dropna().astype(float).tolist()
        )
    return list(dict.fromkeys(map(str, categories)))


def validate_category_orders(features: Sequence[Feature], plan: Plan, inputs: pd.DataFrame) -> None:
    for feature in features:
        if feature.name in plan.order:
            if feature.column_type != "categorical":
                raise InputError(
                    t"{OptionName('order')} names {quote_value(feature.name)}, which is not categorical."
                )
            _resolve_category_order(feature, plan, inputs[feature.name])
