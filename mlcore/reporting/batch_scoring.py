"""The notes, the expected benefit and the download of a scored batch."""

import functools
from dataclasses import replace

import numpy as np
import pandas as pd

from mlcore.analysis.batch_scoring import Budget, ScoredBatch
from mlcore.reporting.benefit_summary import MODEL_BAR_LABEL, RANDOM_BAR_LABEL, BenefitSummary
from mlcore.reporting.text.decisions import (
    describe_best_budget,
    describe_campaign_assumptions,
    describe_campaign_profit,
)
from mlcore.reporting.text.predictions import list_drifted_columns
from mlcore.runtime.formatting import format_count, format_names, format_percent, quote_value
from mlcore.runtime.writers import OutputFormat
from mlcore.tasks.ranking import CampaignEconomics, Ranking

UNSEEN_SCORE = "score_unseen"
UNSEEN_RANK = "rank_unseen"
_MIN_CAUTION_RATE_FOR_WARNING = 0.05


class Batch(ScoredBatch):
    """A `ScoredBatch` with the text and tables that the pages show for it."""

    def list_notes(self, budget: Budget | None) -> list[str]:
        notes = list(self.select_eligible_rows(budget).notes)
        if self.uses_unseen_scores:
            note = (
                "'score' and 'rank' are the model's own. The list and its budget go by "
                f"'{UNSEEN_SCORE}', which for a training row comes from a fit without that row."
            )
            if missing_count := self.count_missing_unseen_scores():
                rows_text = format_count(missing_count, "row")
                note += f" No such fit exists for {rows_text}, where it is 'score'."
            notes.append(note)
        return notes

    @functools.cached_property
    def warning_messages(self) -> tuple[str, ...]:
        """Warnings of drift or input cautions that make this batch's estimates less reliable."""
        messages = []
        if columns := list_drifted_columns(self.drift_table):
            messages.append(
                f"The list differs in {format_names(columns)} from the rows that it learned from, "
                "so its figures are less sure."
            )
        if (caution_rate := self.caution_rate) >= _MIN_CAUTION_RATE_FOR_WARNING:
            messages.append(
                f"{format_percent(caution_rate)} of the list has unfamiliar gaps or values."
            )
        return tuple(messages)

    def summarize_expected_benefit(
        self, budget: Budget, file_name: str, economics: CampaignEconomics | None = None
    ) -> BenefitSummary:
        """Return the expected hits and profit of acting on this batch within `budget`."""
        task = self.run.task
        assert isinstance(task, Ranking)
        top_k = budget.row_count
        task = replace(task, top_k=top_k, economics=economics or task.economics)
        gains = self.compute_expected_gains(budget)
        hits, random_hits = gains.loc[top_k]
        profit_texts = []
        if task.economics.hit_worth:
            profit_texts = [
                describe_campaign_profit(task, hits, random_hits, None),
                describe_campaign_assumptions(task, hits),
                describe_best_budget(task, gains),
            ]
        positive_name = quote_value(task.positive_name)
        rows_text = f"{self.count_eligible_rows(budget):,} rows of {quote_value(file_name)}"
        if budget.exclude_positive:
            rows_text += f" that are not {positive_name} yet"
        lift_score = self.run.scores["lift_at_k"]
        return BenefitSummary(
            headline_text=(
                f"Of the first {top_k:,} among the {rows_text}, about {hits:,.0f} should turn out "
                f"{positive_name} for {quote_value(task.target)}; picking at random finds "
                f"{random_hits:,.0f}."
            ),
            uncertainty_text=(
                "That is the model's own estimate, not a tested figure: it assumes that these rows "
                f"will fare as rows like them did. On {lift_score.rows:,} test rows, its order "
                f"found {lift_score.model or 0:.1f} times as many as picking at random."
            ),
            axis_label=f"Expected {positive_name}, of the first {top_k:,}",
            bars={MODEL_BAR_LABEL: hits, RANDOM_BAR_LABEL: random_hits},
            profit_text=" ".join(profit_texts),
        )

    def build_download(
        self, file_format: OutputFormat, reasons: list[str] | None, budget: Budget | None
    ) -> tuple[pd.DataFrame, list[str]]:
        """Return the table to download, and the column order of its preview.

        `reasons` has one string for each index from `select_output_indices`.
        """
        scored = self.select_eligible_rows(budget)
        if scored.cautions:
            scored = scored.with_cautions()
        indices = self.select_output_indices(budget)
        predictions = scored.predictions.loc[indices]
        if budget:
            output_ranks = np.arange(1, len(indices) + 1)
            if self.uses_unseen_scores:
                predictions[UNSEEN_SCORE] = self.ranking_scores[indices]
                predictions[UNSEEN_RANK] = output_ranks
            predictions["within_budget"] = output_ranks <= budget.row_count
        if reasons:
            predictions["reasons"] = reasons
        table = replace(scored, predictions=predictions).build_output(file_format)
        # Next to `UNSEEN_SCORE`, the sort key, `score` and `rank` would look incorrectly sorted.
        trailing_columns = ["score", "rank"] if self.uses_unseen_scores else []
        leading_columns = list(predictions.columns.drop(trailing_columns))
        input_columns = list(table.columns[: -predictions.shape[1]])
        return table, [*leading_columns, *input_columns, *trailing_columns]
