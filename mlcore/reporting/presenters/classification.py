"""The base presenter of the binary, multiclass and ranking tasks."""

from dataclasses import asdict
from typing import Any

import pandas as pd

from mlcore.analysis.descriptive_statistics import compute_class_distribution
from mlcore.analysis.fairness.disparities import favourable_ratio
from mlcore.analysis.performance import compute_roc_and_pr_curves
from mlcore.data.dataset import Dataset
from mlcore.data.privacy import MIN_GROUP_ROWS
from mlcore.reporting.card_blocks import Blocks
from mlcore.reporting.plots.decisions import plot_calibration_curve
from mlcore.reporting.plots.performance import plot_confusion_matrix
from mlcore.reporting.presenters.supervised import SupervisedPresenter
from mlcore.reporting.redaction import build_public_confusion_matrix, list_rare_classes
from mlcore.reporting.text.decisions import describe_calibration
from mlcore.reporting.text.fairness import describe_four_fifths_ratio
from mlcore.reporting.text.score_tables import build_class_metrics_table
from mlcore.runtime.formatting import format_count, format_percent, join_items
from mlcore.runtime.value_parsing import format_cell
from mlcore.tasks.classification import Classification

_MAX_LISTED_CLASSES = 12


class ClassificationPresenter[TaskType: Classification](SupervisedPresenter[TaskType]):
    pipeline_tag = "tabular-classification"

    def iter_metric_blocks(self) -> Blocks:
        run = self.run
        rare_classes = list_rare_classes(run)
        class_table = build_class_metrics_table(run)
        yield plot_confusion_matrix(build_public_confusion_matrix(run))
        yield class_table[~class_table["Class"].isin(rare_classes)]
        if rare_classes:
            classes_text = format_count(len(rare_classes), "class", "classes")
            yield f"Not shown: {classes_text} of under {MIN_GROUP_ROWS} {run.scored_on}."
        yield describe_calibration(run)
        yield plot_calibration_curve(run)

    def describe_target_distribution(self, dataset: Dataset) -> dict[str, str]:
        distribution = compute_class_distribution(self.task, dataset)
        # With two classes, suppressing one would hide nothing.
        is_rare = (distribution["row_count"] < MIN_GROUP_ROWS) & (len(self.task.classes) > 2)
        fractions = distribution.loc[~is_rare, "fraction"].sort_values(ascending=False)
        class_texts = [f"{name} {format_percent(fraction)}" for name, fraction in fractions.items()]
        if is_rare.any():
            class_texts.append(format_count(is_rare.sum(), "rare class", "rare classes"))
        return {"Classes": join_items(class_texts, _MAX_LISTED_CLASSES)}

    def iter_audit_blocks(self, column: str) -> Blocks:
        yield describe_four_fifths_ratio(self.run, favourable_ratio(self.run, column))

    def build_report_fields(self) -> dict[str, Any]:
        calibration = asdict(self.run.model_selection.calibration)
        return super().build_report_fields() | {"calibration": calibration}

    def format_row_prediction(self, prediction: pd.Series) -> tuple[str, str]:
        predicted_class = prediction["prediction"]
        labels = self.task.audited_labels
        label = labels[0] if len(labels) == 1 else predicted_class
        probability_text = format_percent(prediction[f"probability_{label}"])
        detail = f"The {self.task.describe_outcome(label)} is {probability_text}."
        return format_cell(predicted_class), detail

    def describe_coefficient_units(self) -> str:
        note = super().describe_coefficient_units()
        if len(self.task.audited_labels) == 1:
            return f"{note} The figures are log odds, before any correction."
        return (
            f"{note} The figures are log odds against the average class, not against all other "
            "classes together, before any correction."
        )

    def precompute_views(self) -> None:
        compute_roc_and_pr_curves(self.run)
