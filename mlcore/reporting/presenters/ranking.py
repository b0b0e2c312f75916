"""The presenter of ranking."""

from dataclasses import asdict
from typing import Any

import pandas as pd

from mlcore.analysis.decision_curves import compute_cumulative_gains
from mlcore.reporting.benefit_summary import MODEL_BAR_LABEL, RANDOM_BAR_LABEL, BenefitSummary
from mlcore.reporting.card_blocks import Blocks
from mlcore.reporting.plots.decisions import plot_cumulative_gains
from mlcore.reporting.presenters.classification import ClassificationPresenter
from mlcore.reporting.text.decisions import (
    add_population_qualifier,
    describe_budget_hits,
    describe_campaign_assumptions,
    describe_campaign_profit,
    describe_ranking_scope,
    describe_reference_population,
)
from mlcore.runtime.formatting import format_number, format_percent, quote_value
from mlcore.tasks.ranking import Ranking


class RankingPresenter(ClassificationPresenter[Ranking]):
    def _describe_profit(self) -> str:
        if not self.task.economics.hit_worth:
            return ""
        score = self.run.scores["hits_at_k"]
        hits = score.model or 0
        hit_bounds = [bound for bound in (score.low, score.high) if bound is not None]
        profit_text = describe_campaign_profit(
            self.task, hits, score.baseline or 0, score.heuristic, hit_bounds
        )
        assumptions_text = describe_campaign_assumptions(self.task, hits)
        return f"{add_population_qualifier(profit_text)} {assumptions_text}"

    def summarize_benefit(self) -> BenefitSummary:
        task = self.task
        score = self.run.scores["hits_at_k"]
        positive_name = quote_value(task.positive_name)
        baselines_text = f"picking at random finds {score.baseline:,.0f}"
        if score.heuristic is not None:
            heuristic_name = quote_value(task.heuristic)
            baselines_text += f", and sorting by {heuristic_name} finds {score.heuristic:,.0f}"
        interval_text = self.describe_uncertainty("hits_at_k", "{:,.0f}".format)
        population_text = describe_reference_population(task, score.baseline or 0)
        hits_by_label = {
            MODEL_BAR_LABEL: score.model,
            "Sorted as today": score.heuristic,
            RANDOM_BAR_LABEL: score.baseline,
        }
        return BenefitSummary(
            headline_text=(
                f"Of the first {task.top_k:,} on its list of {task.population:,}, about "
                f"{score.model:,.0f} really are {positive_name}; {baselines_text}."
            ),
            uncertainty_text=f"{interval_text} {population_text} Another list may differ.",
            axis_label=f"Really {positive_name}, of the first {task.top_k:,}",
            bars={label: hits for label, hits in hits_by_label.items() if hits is not None},
            profit_text=self._describe_profit(),
        )

    def iter_metric_blocks(self) -> Blocks:
        gain_curves = compute_cumulative_gains(self.task, *self.run.scored_results)
        yield describe_budget_hits(self.task, gain_curves)
        yield describe_ranking_scope(self.task)
        yield plot_cumulative_gains(self.task, gain_curves)

    def build_report_fields(self) -> dict[str, Any]:
        fields = super().build_report_fields()
        economics = self.task.economics
        if economics.hit_worth:
            hits = asdict(self.run.scores["hits_at_k"])
            profit = {
                key: economics.compute_profit(self.task.top_k, hits[key])
                for key in ("model", "low", "high", "baseline", "heuristic")
                if hits[key] is not None
            }
            fields["campaign"] = asdict(economics) | {"profit": profit}
        return fields

    def format_row_prediction(self, prediction: pd.Series) -> tuple[str, str]:
        probability_text = format_percent(prediction["score"])
        return probability_text, f"The {self.task.describe_outcome(None)} is {probability_text}."

    def describe_flagging_rule(self, label: Any = None) -> str:
        class_name = self.task.class_names[self.task.get_label_code(label)]
        return (
            f"A row is flagged when it is among the {format_percent(self.task.top_k_fraction)} "
            f"likeliest to be {quote_value(class_name)}."
        )

    def describe_operating_point(self) -> str:
        text = f"a budget of {self.task.top_k:,}"
        economics = self.task.economics
        if not economics.hit_worth:
            return text
        return (
            f"{text} (cost {format_number(economics.action_cost)}, gain "
            f"{format_number(economics.hit_worth)}, {format_percent(economics.success_rate)} "
            "success)"
        )
