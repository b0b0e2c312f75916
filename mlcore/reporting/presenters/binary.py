"""The presenter of binary classification."""

from collections.abc import Iterator
from dataclasses import asdict
from typing import Any

import pandas as pd

from mlcore.analysis.decision_curves import count_outcomes_at_threshold, threshold_table
from mlcore.analysis.descriptive_statistics import compute_selection_rate
from mlcore.reporting.benefit_summary import MODEL_BAR_LABEL, RANDOM_BAR_LABEL, BenefitSummary
from mlcore.reporting.card_blocks import Blocks
from mlcore.reporting.presenters.classification import ClassificationPresenter
from mlcore.reporting.presenters.supervised import format_per_hundred
from mlcore.reporting.text.decisions import (
    build_policy_outcome_table,
    describe_threshold,
    format_profit_per_thousand,
)
from mlcore.runtime.formatting import format_number, format_percent, quote_value
from mlcore.tasks.classification import Binary
from mlcore.tasks.threshold_selection import CONFUSION_LABELS


class BinaryPresenter(ClassificationPresenter[Binary]):
    def _count_policy_outcomes(self) -> pd.DataFrame:
        threshold = self.task.decision.threshold
        return count_outcomes_at_threshold(self.task, *self.run.scored_results, threshold)

    def _compute_selection_rate(self) -> float:
        _, output = self.run.scored_results
        return compute_selection_rate(self.task, output)

    def _describe_profit(self, policy_counts: pd.DataFrame) -> str:
        if not any(self.task.decision.worth.values()):
            return ""
        model_profit, all_positive_profit, all_negative_profit = format_profit_per_thousand(
            self.task.decision, policy_counts
        )
        return (
            f"For every 1,000 rows, following it is worth about {model_profit}, against "
            f"{all_positive_profit} for acting on all of them and {all_negative_profit} for acting "
            "on none."
        )

    def summarize_benefit(self) -> BenefitSummary:
        policy_counts = self._count_policy_outcomes()
        profit_text = self._describe_profit(policy_counts)
        positive_name = quote_value(self.task.positive_name)
        precision = self.run.scores["precision"].model
        recall = self.run.scores["recall"].model
        if precision is None or recall is None:
            return BenefitSummary(
                headline_text=(
                    "It picks none of the test rows."
                    if precision is None
                    else f"No test row is {positive_name}."
                ),
                uncertainty_text="So there is nothing to count.",
                profit_text=profit_text,
            )
        base_rate = policy_counts.at["everyone", "tp"] / policy_counts.loc["everyone"].sum()
        return BenefitSummary(
            headline_text=(
                f"Of 100 rows that it picks, about {format_per_hundred(precision)} really are "
                f"{positive_name}; picking at random finds {format_per_hundred(base_rate)}. It "
                f"catches {format_percent(recall)} of all the {positive_name} rows."
            ),
            uncertainty_text=self.describe_uncertainty(
                "precision", format_per_hundred, unit=" of 100"
            ),
            axis_label=f"Really {positive_name}, of 100 picked",
            bars={MODEL_BAR_LABEL: 100 * precision, RANDOM_BAR_LABEL: 100 * base_rate},
            profit_text=profit_text,
        )

    def iter_decision_warnings(self) -> Iterator[str]:
        if self._compute_selection_rate() in (0, 1):
            yield "As it is set, it gives every row the same answer. Its threshold needs moving."

    def iter_metric_blocks(self) -> Blocks:
        decision = self.task.decision
        yield describe_threshold(self.task)
        yield build_policy_outcome_table(decision, self._count_policy_outcomes())
        if any(decision.worth.values()):
            yield {
                f"Worth: {CONFUSION_LABELS[outcome].lower()}": format_number(payoff)
                for outcome, payoff in decision.worth.items()
            }
        yield from super().iter_metric_blocks()

    def iter_monitoring_steps(self) -> Iterator[str]:
        rate_text = format_percent(self._compute_selection_rate())
        yield f"Watch the share of rows flagged, which was {rate_text} of the {self.run.scored_on}."

    def build_report_fields(self) -> dict[str, Any]:
        decision = self.task.decision
        counts = self._count_policy_outcomes()
        outcomes = counts.assign(profit=decision.compute_profit(counts)).to_dict("index")
        decision_report = asdict(decision) | {"outcomes": outcomes}
        return super().build_report_fields() | {"decision": decision_report}

    def describe_flagging_rule(self, label: Any = None) -> str:
        positive_name = quote_value(self.task.positive_name)
        threshold_text = format_number(self.task.decision.threshold, 3)
        return f"A row is flagged as {positive_name} from a probability of {threshold_text}."

    def describe_operating_point(self) -> str:
        return f"a threshold of {format_number(self.task.decision.threshold, 3)}"

    def precompute_views(self) -> None:
        super().precompute_views()
        threshold_table(self.run)
