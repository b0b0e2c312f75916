"""The presenter of regression."""

import functools
from collections.abc import Iterator
from typing import Any

import pandas as pd

from mlcore.analysis.decision_curves import compute_interval_coverage
from mlcore.analysis.descriptive_statistics import (
    compute_max_error,
    compute_median_relative_error,
    compute_target_quantiles,
)
from mlcore.data.dataset import Dataset
from mlcore.data.privacy import MIN_GROUP_ROWS
from mlcore.reporting.benefit_summary import MODEL_BAR_LABEL, BenefitSummary
from mlcore.reporting.card_blocks import Blocks
from mlcore.reporting.presenters.supervised import SupervisedPresenter, format_per_hundred
from mlcore.reporting.text.decisions import describe_interval_coverage
from mlcore.runtime.formatting import format_number, format_percent, quote_value
from mlcore.tasks.regression import Regression

_OUTLIER_ERROR_FACTOR = 10  # A multiple of the mean absolute error.
_TAIL_FRACTION = 0.05  # Of the rows, on each side of the reported target range.

_format_error = functools.partial(format_number, digits=3)


class RegressionPresenter(SupervisedPresenter[Regression]):
    pipeline_tag = "tabular-regression"

    def _iter_uncertainty_sentences(self) -> Iterator[str]:
        yield self.describe_uncertainty("mae", _format_error)
        relative_error = compute_median_relative_error(*self.run.scored_results)
        if relative_error is not None:
            error_text = format_percent(relative_error)
            yield f"Half of its predictions were within {error_text} of the true value."
        if self.run.has_holdout:
            coverage = compute_interval_coverage(self.run).iloc[0]
            yield (
                f"Each prediction comes with a range, usually {_format_error(coverage['usual'])} "
                f"wide, which held the true value {format_per_hundred(coverage['covered'])} times "
                "in 100."
            )

    def summarize_benefit(self) -> BenefitSummary:
        score = self.run.scores["mae"]
        return BenefitSummary(
            headline_text=(
                f"Its predictions are off by {_format_error(score.model)} on average; always "
                f"giving the middle value is off by {_format_error(score.baseline)}."
            ),
            uncertainty_text=" ".join(self._iter_uncertainty_sentences()),
            axis_label="Off by, on average (less is better)",
            bars={
                MODEL_BAR_LABEL: score.model or 0,
                "Always the middle value": score.baseline or 0,
            },
        )

    def iter_error_warnings(self) -> Iterator[str]:
        yield from super().iter_error_warnings()
        mae = self.run.scores["mae"].model
        # Report only a bound, because the maximum error would disclose a single row.
        if mae and compute_max_error(*self.run.scored_results) > _OUTLIER_ERROR_FACTOR * mae:
            yield f"Its worst miss was over {_OUTLIER_ERROR_FACTOR} times its average one."

    def iter_metric_blocks(self) -> Blocks:
        yield describe_interval_coverage(self.run)

    def describe_target_distribution(self, dataset: Dataset) -> dict[str, str]:
        low, median, high = map(format_number, compute_target_quantiles(dataset, _TAIL_FRACTION))
        if _TAIL_FRACTION * len(dataset) < MIN_GROUP_ROWS:
            return {"Target": f"median {median}"}
        return {"Target": f"median {median}; nine in ten from {low} to {high}"}

    def build_report_fields(self) -> dict[str, Any]:
        fields = super().build_report_fields()
        if self.run.has_holdout:
            fields["intervals"] = compute_interval_coverage(self.run).iloc[0].to_dict()
        return fields

    def format_row_prediction(self, prediction: pd.Series) -> tuple[str, str]:
        y_pred, low, high = map(format_number, prediction[["prediction", "low", "high"]])
        return y_pred, f"90% interval: {low} to {high}."

    def describe_coefficient_units(self) -> str:
        note = super().describe_coefficient_units()
        return f"{note} The figures are in the units of {quote_value(self.run.plan.target)}."
