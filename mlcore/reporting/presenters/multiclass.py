"""The presenter of multiclass classification."""

from collections.abc import Iterator
from typing import Any

from mlcore.analysis.performance import compute_per_class_metrics
from mlcore.reporting.benefit_summary import MODEL_BAR_LABEL, BenefitSummary
from mlcore.reporting.presenters.classification import ClassificationPresenter
from mlcore.reporting.presenters.supervised import format_per_hundred
from mlcore.runtime.formatting import format_percent, quote_value
from mlcore.tasks.classification import Multiclass
from mlcore.training.evaluation import has_signal

_MIN_RECALL_RATIO = 0.7  # The lowest class recall divided by the highest.
_MIN_ROWS_FOR_RECALL_WARNING = 10


class MulticlassPresenter(ClassificationPresenter[Multiclass]):
    def summarize_benefit(self) -> BenefitSummary:
        score = self.run.scores["accuracy"]
        return BenefitSummary(
            headline_text=(
                f"It gets about {format_per_hundred(score.model)} of 100 rows right; "
                f"{score.baseline_name} gets {format_per_hundred(score.baseline)}."
            ),
            uncertainty_text=self.describe_uncertainty("accuracy", format_per_hundred),
            axis_label="Right, of 100 rows",
            bars={
                MODEL_BAR_LABEL: 100 * (score.model or 0),
                "Always the commonest": 100 * (score.baseline or 0),
            },
        )

    def iter_error_warnings(self) -> Iterator[str]:
        yield from super().iter_error_warnings()
        if not has_signal(self.run):
            return
        class_metrics = compute_per_class_metrics(self.run)
        recalls = class_metrics.loc[class_metrics["rows"] >= _MIN_ROWS_FOR_RECALL_WARNING, "recall"]
        if len(recalls) and recalls.min() < _MIN_RECALL_RATIO * recalls.max():
            yield (
                f"It recognises only {format_percent(recalls.min())} of the rows that are "
                f"{quote_value(recalls.idxmin())}."
            )

    def describe_flagging_rule(self, label: Any = None) -> str:
        class_name = self.task.class_names[self.task.get_label_code(label)]
        return f"A row is flagged when it is predicted to be {quote_value(class_name)}."
