"""The base class of the presenters."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import Any, ClassVar, cast

import pandas as pd
import plotly.graph_objects as go

from mlcore.analysis.inspection.top_features import (
    find_dominant_related_group,
    select_significant_importances,
)
from mlcore.data.dataset import Dataset
from mlcore.reporting.benefit_summary import BenefitSummary
from mlcore.reporting.card_blocks import Blocks
from mlcore.reporting.plots.explanations import plot_permutation_importance
from mlcore.run import Run
from mlcore.runtime.formatting import format_names, quote_value
from mlcore.tasks.base import Task

_MIN_RELATIVE_IMPORTANCE = 0.15  # A fraction of the largest significant importance.
_MAX_TOP_FEATURES = 3


class Presenter[TaskType: Task](ABC):
    """Supplies the task-specific content of the summary, the card, report.json and the pages."""

    drivers_title: ClassVar[str]  # The title of the summary's list of key drivers.
    label_noun: ClassVar[str]  # What the card calls one of `task.audited_labels`.
    rescoring_instruction: ClassVar[str]
    pipeline_tag: ClassVar[str]  # The task's name in Hugging Face's model card metadata.

    def __init__(self, run: Run) -> None:
        self.run = run
        self.task = cast(TaskType, run.task)

    # The executive summary.

    @abstractmethod
    def describe_overall_result(self) -> str: ...

    @abstractmethod
    def summarize_benefit(self) -> BenefitSummary: ...

    @abstractmethod
    def list_key_drivers(self) -> list[str]:
        """Describe what determines the output. The run must have a signal."""

    def iter_decision_warnings(self) -> Iterator[str]:
        """Yield warnings about the decision rule, which precede the findings."""
        yield from ()

    def iter_error_warnings(self) -> Iterator[str]:
        """Yield warnings about the model's errors, which follow the findings."""
        yield from ()

    @abstractmethod
    def list_next_steps(self) -> list[str]: ...

    # The model card.

    @property
    def is_deployable(self) -> bool:
        return True

    @abstractmethod
    def describe_primary_score(self) -> str: ...

    @abstractmethod
    def iter_metric_blocks(self) -> Blocks:
        """Yield the blocks that follow the score table."""

    @abstractmethod
    def describe_target_column(self) -> str: ...

    def describe_target_distribution(self, dataset: Dataset) -> dict[str, str]:
        """Return the entries on the target in the card's description of `dataset`."""
        return {}

    def iter_audit_blocks(self, column: str) -> Blocks:
        """Yield the blocks that follow the group metrics of the sensitive `column`."""
        yield from ()

    def iter_error_slice_blocks(self) -> Blocks:
        yield from ()

    @property
    @abstractmethod
    def score_drop_label(self) -> str:
        """The name of the quantity that permutation importance measures."""

    @abstractmethod
    def describe_score_drop(self, score_drop: float) -> str:
        """Return a clause that states the permutation importance `score_drop`."""

    def describe_importances(self, importances: pd.DataFrame) -> str:
        significant = select_significant_importances(importances)
        related_group = find_dominant_related_group(self.run, importances)
        if related_group is not None and importances["mean"].max() > 0:
            related_names = format_names(related_group["columns"])
            text = (
                f"The model relies most on the related columns {related_names}. When they are "
                f"shuffled together, {self.describe_score_drop(related_group['together'])}."
            )
            if not significant.empty:
                top_name = quote_value(importances["column"].iloc[0])
                text += f" Of single columns, {top_name} matters most."
            return text
        if significant.empty:
            return (
                "No single column clearly stands out. There may be too few rows, or columns that "
                "carry the same information may hide each other."
            )
        top_feature = significant.iloc[0]
        is_listed = significant["mean"] > _MIN_RELATIVE_IMPORTANCE * top_feature["mean"]
        listed_names = format_names(significant.loc[is_listed, "column"].head(_MAX_TOP_FEATURES))
        return (
            f"The model relies most on {listed_names}. When {quote_value(top_feature['column'])} "
            f"is shuffled, {self.describe_score_drop(top_feature['mean'])}."
        )

    def plot_importances(self, importances: pd.DataFrame) -> go.Figure:
        return plot_permutation_importance(importances, self.score_drop_label)

    def iter_explanation_blocks(self) -> Blocks:
        """Yield the blocks that precede the permutation importance figure."""
        yield from ()

    def iter_monitoring_steps(self) -> Iterator[str]:
        yield from ()

    # report.json.

    @abstractmethod
    def build_report_fields(self) -> dict[str, Any]:
        """Return the fields of `formats.report.Report` that only some tasks have."""

    # The pages.

    @abstractmethod
    def format_row_prediction(self, prediction: pd.Series) -> tuple[str, str]:
        """Return one row's prediction as text, and a sentence on its probability or interval."""

    def describe_actual_outcome(self, row_number: int) -> str:
        """Describe the target at the 1-based `row_number`, and whether that is a training row."""
        is_training_row = row_number - 1 in self.run.prepared_data.split.train_indices
        return "The model learned from this row." if is_training_row else ""

    def describe_coefficient_units(self) -> str:
        return "A category is measured against its column's commonest one."

    def describe_flagging_rule(self, label: Any = None) -> str:
        """Describe when a row counts as flagged in the group rates, if the task flags rows."""
        return ""

    def describe_operating_point(self) -> str:
        """Describe the threshold or budget, if any, which distinguishes runs that share a fit."""
        return ""

    def precompute_views(self) -> None:  # noqa: B027 (Optional to override.)
        """Cache the task's analyses that the pages show first and that the card does not need."""
