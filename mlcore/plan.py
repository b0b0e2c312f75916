"""The training options, serializable as JSON. The pages, the CLI and the Python API build a `Plan`."""

import json
import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from mlcore.data.derived_columns import DerivedColumn
from mlcore.option_specs import (
    CLASSIFICATION_TASKS,
    SUPERVISED_TASKS,
    SUPERVISION,
    Section,
    Stage,
    build_option_specs,
    define_option,
)
from mlcore.runtime.conditions import Condition, Predicate
from mlcore.runtime.exceptions import InputError
from mlcore.runtime.formatting import format_names, quote_path
from mlcore.runtime.messages import OptionName
from mlcore.runtime.options import Name, Names, ReadOptions, as_list
from mlcore.runtime.value_parsing import format_cell

Imputer = Literal["mean", "median", "most_frequent", "constant", "neighbours", "none"]
CategoryImputer = Literal["missing", "most_frequent"]
Scaler = Literal["standard", "minmax", "robust", "none"]
Encoder = Literal["onehot", "ordinal", "target", "mixed"]
ParameterValue = bool | int | float | str | None


def get_base_model_name(model: str) -> str:
    """Return the base name of `model`: `tree:small` and `tree:large` are variants of `tree`."""
    return model.partition(":")[0]


def _parse_model_parameters(raw_value: Any) -> Any:
    """Parse `MODEL.PARAMETER=VALUE` strings. A nested mapping is returned unchanged."""
    if isinstance(raw_value, Mapping):
        return raw_value
    parameters: dict[str, dict[str, str]] = {}
    for item in as_list(raw_value):
        name, _, value = str(item).partition("=")
        model, _, parameter = name.strip().partition(".")
        if not (parameter and value):
            raise ValueError("Write each as MODEL.PARAMETER=VALUE")
        parameters.setdefault(model, {})[parameter] = value.strip()
    return parameters


def _parse_pairs(raw_value: Any) -> Any:
    """Parse `NAME=VALUE` strings. A mapping is returned unchanged."""
    if isinstance(raw_value, Mapping):
        return raw_value
    pairs = (str(item).partition("=") for item in as_list(raw_value))
    return {name.strip(): value.strip() for name, _, value in pairs}


def _normalize_range(raw_value: Any) -> Any:
    """Return a search range as a string: `a|b|c` for a list, or `low..high` for an interval."""
    return raw_value if isinstance(raw_value, str) else "|".join(map(str, as_list(raw_value)))


def _parse_category_orders(raw_value: Any) -> Any:
    orders = _parse_pairs(raw_value).items()
    return {
        name: levels.split("|") if isinstance(levels, str) else levels for name, levels in orders
    }


class Plan(ReadOptions):
    """All training options, with their defaults. Each field is also a flag of `mlcore train`."""

    target: Name | None = define_option(
        None,
        "Column to predict",
        "Column to predict; absent for clustering.",
        Stage.PREPARE,
        Section.TARGET,
        reset_by=(SUPERVISION,),
    )
    task: Literal["binary", "multiclass", "regression", "ranking", "clustering"] | None = (
        define_option(
            None,
            "Kind of answer",
            "The kind of question; guessed from the target.",
            Stage.PREPARE,
            Section.TARGET,
            reset_by=("target", "yes_if"),
        )
    )
    positive: Annotated[str, BeforeValidator(format_cell)] | None = define_option(
        None,
        "Class of interest",
        "The class of interest; by default the 'yes', or else the rarer class.",
        Stage.PREPARE,
        Section.TARGET,
        tasks=("binary", "ranking"),
        reset_by=("task",),
    )
    yes_if: Predicate | None = define_option(
        None,
        "Yes/no target",
        "Make the target yes or no, by a cut-off ('<=5') or values ('=a|b').",
        Stage.PREPARE,
        Section.TRANSFORMATIONS,
        tasks=SUPERVISED_TASKS,
        reset_by=("target",),
    )
    where: Annotated[tuple[Condition, ...], BeforeValidator(as_list)] = define_option(
        (),
        "Row filter",
        "Use only the rows that meet this, such as 'age>=18' or 'city=Bursa|Van'.",
        Stage.PREPARE,
        Section.TRANSFORMATIONS,
    )
    derive: Annotated[tuple[DerivedColumn, ...], BeforeValidator(as_list)] = define_option(
        (),
        "Derived columns",
        "Add a column: ratio:A,B, difference:A,B, product:A,B, log:A or days:A,B.",
        Stage.PREPARE,
        Section.TRANSFORMATIONS,
    )

    features: Names = define_option(
        (),
        "Only these columns",
        "Use only these columns, whatever the checks say.",
        Stage.PREPARE,
        None,
    )
    drop: Names = define_option(
        (), "Ignored columns", "Leave these columns out.", Stage.PREPARE, Section.COLUMNS
    )
    keep: Names = define_option(
        (),
        "Columns used anyway",
        "Use these columns although they would be left out.",
        Stage.PREPARE,
        Section.COLUMNS,
        reset_by=("target",),
    )
    sensitive: Names = define_option(
        (),
        "Check fairness by",
        "Columns to audit by, withheld from the model.",
        Stage.PREPARE,
        Section.TARGET,
    )
    reweight: Name | None = define_option(
        None,
        "Groups to reweight",
        "Fit as if this column's groups were alike in outcome.",
        Stage.PREPARE,
        Section.VALIDATION,
    )
    weight: Name | None = define_option(
        None,
        "Row weights",
        "Column of row weights, for fits and scores.",
        Stage.PREPARE,
        Section.VALIDATION,
    )
    repeats: Literal["drop", "group", "keep"] | None = define_option(
        None,
        "Copied rows",
        "Copied rows: drop the copies, group them on one side, or keep as is.",
        Stage.PREPARE,
        Section.VALIDATION,
        choice_labels={
            "drop": "Count once",
            "group": "Keep on one side",
            "keep": "Treat as separate",
        },
    )

    holdout: float = define_option(
        0.25,
        "Share held out",
        "Share of rows held out.",
        Stage.PREPARE,
        Section.VALIDATION,
        ge=0,
        le=0.9,
        is_portable=True,
    )
    folds: int = define_option(
        5,
        "Folds",
        "Cross-validation folds.",
        Stage.PREPARE,
        Section.VALIDATION,
        ge=2,
        le=20,
        is_portable=True,
    )
    thin_folds: bool | None = define_option(
        None,
        "Fewer folds on a long table",
        "On a long table, score three folds only. The automatic model does.",
        Stage.PREPARE,
        Section.VALIDATION,
    )
    seed: int = define_option(
        0,
        "Seed",
        "Seed of everything random.",
        Stage.PREPARE,
        Section.VALIDATION,
        ge=0,
        lt=2**32,
        is_portable=True,
    )
    split_column: Name | None = define_option(
        None,
        "Given split (train or test)",
        "Column that says train or test.",
        Stage.PREPARE,
        Section.VALIDATION,
    )
    group: Name | None = define_option(
        None,
        "Keep together rows that share",
        "Keep rows that share this column together.",
        Stage.PREPARE,
        Section.VALIDATION,
        reset_by=("time",),
    )
    time: Name | None = define_option(
        None,
        "Train on the past, by",
        "Order rows by this column; train on the past.",
        Stage.PREPARE,
        Section.VALIDATION,
        reset_by=("group",),
    )

    effort: Literal["quick", "thorough"] = define_option(
        "quick",
        "Effort",
        "How much the automatic model tries.",
        Stage.FIT,
        Section.MODELS,
        reset_by=("models",),
    )
    models: Names = define_option(
        (),
        "Models to compare",
        "Models to compare, in place of the automatic model.",
        Stage.PREPARE,
        Section.MODELS,
        reset_by=(SUPERVISION,),
        is_portable=True,
    )
    blend: Annotated[dict[str, Annotated[float, Field(gt=0)]], BeforeValidator(_parse_pairs)] = (
        define_option(
            {},
            "Blend",
            "A model's weight in a blend of your own, such as linear=0.3.",
            Stage.PREPARE,
            Section.MODELS,
            reset_by=(SUPERVISION,),
        )
    )
    parameters: Annotated[
        dict[str, dict[str, ParameterValue]], BeforeValidator(_parse_model_parameters)
    ] = define_option(
        {},
        "Parameters",
        "A model's setting, such as tree.max_depth=3.",
        Stage.FIT,
        Section.MODELS,
        reset_by=("task", "blend"),
    )
    metric: str | None = define_option(
        None,
        "Compare models by",
        "The score by which models are compared.",
        Stage.PREPARE,
        Section.VALIDATION,
        reset_by=("task",),
    )
    imputer: Imputer | None = define_option(
        None,
        "Fill gaps in numbers with",
        "How gaps in numbers are filled.",
        Stage.FIT,
        Section.PREPROCESSING,
        reset_by=("blend",),
        is_portable=True,
    )
    fill_value: float = define_option(
        0, "The constant", "The value of the constant imputer.", Stage.FIT, Section.PREPROCESSING
    )
    category_imputer: CategoryImputer = define_option(
        "missing",
        "Fill gaps in categories with",
        "Gaps in categories: a category of their own, or the commonest.",
        Stage.FIT,
        Section.PREPROCESSING,
    )
    indicators: bool = define_option(
        False,
        "Tell the model which numbers were missing",
        "Tell the model which numbers were missing.",
        Stage.FIT,
        Section.PREPROCESSING,
        reset_by=("blend",),
        is_portable=True,
    )
    scaler: Scaler | None = define_option(
        None,
        "Scaler",
        "How numbers are scaled.",
        Stage.FIT,
        Section.PREPROCESSING,
        reset_by=("blend",),
        is_portable=True,
    )
    encoder: Encoder | None = define_option(
        None,
        "Encoder",
        "How categories become numbers.",
        Stage.FIT,
        Section.PREPROCESSING,
        reset_by=(SUPERVISION, "blend"),
        is_portable=True,
    )
    order: Annotated[dict[Name, Names], BeforeValidator(_parse_category_orders)] = define_option(
        {},
        "Order of categories",
        "Encode a column in this order, such as size=S|M|L.",
        Stage.PREPARE,
        Section.PREPROCESSING,
    )
    search: Literal["none", "grid", "random", "halving", "optuna"] = define_option(
        "none",
        "Search for better settings",
        "How to search for better settings.",
        Stage.FIT,
        Section.SEARCH,
        tasks=SUPERVISED_TASKS,
        reset_by=(SUPERVISION,),
        choice_labels={
            "none": "None",
            "random": "Random",
            "grid": "Grid",
            "halving": "Successive halving",
            "optuna": "Optuna, with pruning",
        },
    )
    trials: int | None = define_option(
        None,
        "Trials per model",
        "Settings to try for each model.",
        Stage.FIT,
        Section.SEARCH,
        ge=1,
        le=2_000,
    )
    ranges: Annotated[
        dict[str, Annotated[str, BeforeValidator(_normalize_range)]], BeforeValidator(_parse_pairs)
    ] = define_option(
        {},
        "Ranges",
        "What to search, such as tree.max_depth=2..8 or scaler=standard|robust.",
        Stage.FIT,
        Section.SEARCH,
        reset_by=("task",),
    )
    stop_early: bool = define_option(
        False,
        "Stop early",
        "Stop early in the folds although max_iter is set for the last fit.",
        Stage.FIT,
        None,
        reset_by=("blend",),
    )
    nested: bool = define_option(
        False,
        "Test the choice by nested cross-validation",
        "Repeat the choice within each fold, to test it.",
        Stage.PREPARE,
        Section.SEARCH,
        tasks=SUPERVISED_TASKS,
        reset_by=(SUPERVISION,),
    )
    time_limit: float | None = define_option(
        None,
        "Time limit in seconds",
        "Seconds for the whole training.",
        Stage.FIT,
        Section.SEARCH,
        gt=0,
    )
    most_rows: int | None = define_option(
        None,
        "Most rows",
        "Train on a sample of this many rows.",
        Stage.PREPARE,
        Section.VALIDATION,
        ge=20,
    )
    calibrate: Literal["auto", "none", "sigmoid", "isotonic", "temperature"] = define_option(
        "auto",
        "Correct the probabilities",
        "How probabilities are corrected; auto does so where it helps.",
        Stage.FIT,
        Section.VALIDATION,
        tasks=CLASSIFICATION_TASKS,
        reset_by=("task",),
        choice_labels={"auto": "Where it helps", "none": "Never"},
    )

    threshold: float | None = define_option(
        None,
        "Threshold",
        "Flag a row from this probability upward.",
        Stage.DECIDE,
        Section.THRESHOLD,
        ge=0,
        le=1,
        tasks=("binary",),
        reset_by=("task",),
    )
    decide_by: Literal["share", "f1", "precision", "recall", "profit"] | None = define_option(
        None,
        "Choose the threshold by",
        "The rule that chooses the threshold, where none is given.",
        Stage.DECIDE,
        Section.THRESHOLD,
        tasks=("binary",),
        reset_by=("task",),
    )
    required: float = define_option(
        0.8,
        "Required precision or recall",
        "The precision or recall to reach.",
        Stage.DECIDE,
        Section.THRESHOLD,
        gt=0,
        le=1,
        tasks=("binary",),
        reset_by=("task",),
    )
    worth: Annotated[
        dict[Literal["tp", "fp", "fn", "tn"], float], BeforeValidator(_parse_pairs)
    ] = define_option(
        {},
        "What each outcome is worth",
        "What an outcome is worth: tp=90, fp=-10, fn=0 or tn=0.",
        Stage.DECIDE,
        Section.THRESHOLD,
        tasks=("binary",),
        reset_by=("task",),
    )
    top_k: int | None = define_option(
        None,
        "We can act on",
        "Ranking: how many rows can be acted on.",
        Stage.DECIDE,
        Section.TARGET,
        ge=1,
        tasks=("ranking",),
        reset_by=("task",),
    )
    population: int | None = define_option(
        None,
        "Out of",
        "Ranking: out of how many; by default, the held-out rows.",
        Stage.DECIDE,
        Section.TARGET,
        ge=1,
        tasks=("ranking",),
        reset_by=("task",),
    )
    action_cost: float = define_option(
        0,
        "Each action costs",
        "Ranking: what acting on one row costs.",
        Stage.DECIDE,
        Section.THRESHOLD,
        ge=0,
        tasks=("ranking",),
        reset_by=("task",),
    )
    hit_worth: float = define_option(
        0,
        "A success gains",
        "Ranking: what is gained where acting on a row of the class works.",
        Stage.DECIDE,
        Section.THRESHOLD,
        ge=0,
        tasks=("ranking",),
        reset_by=("task",),
    )
    success_rate: float = define_option(
        1,
        "Success rate, in %",
        "Ranking: the share of such rows on which the action works.",
        Stage.DECIDE,
        Section.THRESHOLD,
        gt=0,
        le=1,
        tasks=("ranking",),
        reset_by=("task",),
    )
    heuristic: Name | None = define_option(
        None,
        "Today, people sort by",
        "Ranking: the column that people sort by today, highest first.",
        Stage.PREPARE,
        Section.TARGET,
        tasks=("ranking",),
        reset_by=("task",),
    )
    heuristic_ascending: bool = define_option(
        False,
        "Lowest first",
        "They sort it lowest first.",
        Stage.PREPARE,
        Section.TARGET,
        tasks=("ranking",),
        reset_by=("task",),
    )
    clusters: int | None = define_option(
        None,
        "Number of groups",
        "Number of groups; chosen from the data when absent.",
        Stage.PREPARE,
        Section.TARGET,
        ge=2,
        le=100,
        tasks=("clustering",),
        reset_by=("task",),
    )

    favourable: Annotated[str, BeforeValidator(format_cell)] | None = define_option(
        None,
        "Which outcome is favourable?",
        "The predicted class that a person would want, for the four-fifths ratio.",
        Stage.EXPORT,
        Section.FAIRNESS,
        tasks=CLASSIFICATION_TASKS,
        reset_by=("task",),
    )
    name: str | None = define_option(
        None, "Name", "The model's name, for its card.", Stage.EXPORT, Section.DOWNLOAD
    )
    owner: str | None = define_option(
        None, "Owner", "Who answers for the model, for its card.", Stage.EXPORT, Section.DOWNLOAD
    )
    purpose: str | None = define_option(
        None, "Purpose", "What the model is for, for its card.", Stage.EXPORT, Section.DOWNLOAD
    )
    excluded_uses: str | None = define_option(
        None,
        "Excluded uses",
        "What it must not be used for, for its card.",
        Stage.EXPORT,
        Section.DOWNLOAD,
    )
    refit: bool = define_option(
        False,
        "Refit",
        "Export a refit on all rows, the held-out ones too.",
        Stage.EXPORT,
        Section.DOWNLOAD,
        tasks=SUPERVISED_TASKS,
        reset_by=(SUPERVISION,),
    )

    @model_validator(mode="after")
    def _validate_consistency(self) -> Self:
        if conflicting_columns := sorted(set(self.drop) & {*self.keep, *self.features}):
            raise InputError(
                f"{format_names(conflicting_columns)} cannot be both used and dropped."
            )
        if self.group and self.time:
            raise InputError(
                t"{OptionName('group')} and {OptionName('time')} cannot both be set. Remove one."
            )
        if self.decide_by == "profit" and not any(self.worth.values()):
            raise InputError(t"A threshold by profit requires payoffs. Set {OptionName('worth')}.")
        if (self.action_cost or self.success_rate < 1) and not self.hit_worth:
            raise InputError(
                t"{OptionName('action_cost')} and {OptionName('success_rate')} require "
                t"{OptionName('hit_worth')}. Set it, or remove them."
            )
        if len(self.blend) == 1:
            raise InputError(
                t"{OptionName('blend')} requires at least two models. For one, set {OptionName('models')}."
            )
        return self

    @property
    def is_automatic(self) -> bool:
        """Return whether mlcore selects the models of a supervised task."""
        is_supervised = self.target is not None and self.task != "clustering"
        return is_supervised and not (self.models or self.blend)

    def get_card_metadata(self) -> dict[str, Any]:
        """Return the model card's metadata, which affects no score."""
        return self.model_dump(include=set(list_options(Stage.EXPORT)))

    def is_equivalent_to(self, other: Plan, ignoring: Iterable[str]) -> bool:
        excluded_fields = set(ignoring)
        return self.model_dump(exclude=excluded_fields) == other.model_dump(exclude=excluded_fields)

    def can_blend(self, model: str) -> bool:
        """Return whether `model` may join an ensemble, whose members share one preprocessor."""
        return self.is_automatic or model in self.blend

    def get_model_parameters(self, model: str) -> dict[str, Any]:
        """Return the parameters of `model`. `boosting:deep` inherits and overrides `boosting`'s."""
        return self.parameters.get(get_base_model_name(model), {}) | self.parameters.get(model, {})

    def get_column_roles(self) -> dict[str, str]:
        """Return the role of each column that has one other than model input."""
        roles = {
            self.split_column: "the given split",
            self.weight: "the row weight",
            self.group: "the group",
            self.target: "the target",
        }
        return {name: role for name, role in roles.items() if name is not None}

    @classmethod
    def from_file(cls, path: str | os.PathLike[str]) -> Self:
        try:
            options = json.loads(Path(path).read_bytes())
        except (OSError, ValueError) as error:
            raise InputError(f"Cannot read the plan {quote_path(path)}: {error}.") from None
        if not isinstance(options, dict):
            raise InputError("A plan is a JSON object of options, like a bundle's plan.json.")
        return cls.from_dict(options)


OPTION_SPECS = build_option_specs(Plan.model_fields)


def list_options(*stages: Stage) -> list[str]:
    return [name for name, spec in OPTION_SPECS.items() if spec.stage in stages]
