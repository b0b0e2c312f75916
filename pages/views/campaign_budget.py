"""Estimate a ranking budget's profit, on the user's scored file or a population like the table."""

from dataclasses import asdict, replace
from enum import StrEnum, auto
from typing import Any

import pandas as pd
import streamlit as st

from mlcore.analysis.decision_curves import DECISION_CURVE_POINTS, compute_cumulative_gains
from mlcore.reporting.plots.decisions import plot_campaign_profit, plot_cumulative_gains
from mlcore.reporting.text.decisions import (
    add_population_qualifier,
    describe_best_budget,
    describe_budget_hits,
    describe_campaign_profit,
)
from mlcore.run import Run
from mlcore.runtime.formatting import quote_value
from mlcore.tasks.ranking import CampaignEconomics, Ranking
from mlcore.utils.escaping import escape_markdown
from pages.components.bound_widgets import build_run_widget_arguments, render_bound_widget
from pages.components.elements import render_chart, render_info, render_lead, render_note
from pages.components.option_labels import get_widget_label
from pages.components.option_widgets import build_number_arguments
from pages.state.batch_scoring import CampaignPopulation
from pages.state.scored_file import ScoredFile
from pages.state.session import get_active_run, get_workspace
from pages.views.scored_file import get_campaign_file, get_scored_file
from pages.views.threshold_controls import render_apply_button, render_out_of_fold_note

MIN_SUCCESS_PERCENT = 0.1
SUCCESS_RATE_DECIMALS = 9  # Rounds off the floating-point error of converting from a percentage.


class PopulationChoice(StrEnum):
    LIKE_TABLE = auto()
    NEGATIVE_ROWS = auto()  # The training table, without the rows that are positive already.
    SCORED_FILE = auto()


def _render_number_input(option: str, key: str = "", /, **arguments: Any) -> Any:
    """Render an input for `option` whose value is previewed, and stored only when applied."""
    arguments = (
        build_number_arguments(option) | build_run_widget_arguments(key or option) | arguments
    )
    return st.number_input(get_widget_label(option), **arguments)


def _render_economics_inputs(task: Ranking) -> CampaignEconomics:
    positive_label = escape_markdown(quote_value(task.positive_name, 20))

    def render_currency_input(option: str, help_text: str) -> float:
        initial_value = float(getattr(task.economics, option)) or None
        arguments = {"step": 10.0, "placeholder": "Not stated", "help": help_text}
        return _render_number_input(option, value=initial_value, **arguments) or 0

    cost = render_currency_input("action_cost", "Such as a call, and the offer that comes with it.")
    success_value = render_currency_input(
        "hit_worth", f"When acting on a row that is {positive_label} works, as in a customer kept."
    )
    initial_percent = 100.0 * task.economics.success_rate
    success_percent = _render_number_input(
        "success_rate",
        min_value=min(MIN_SUCCESS_PERCENT, initial_percent),
        max_value=100.0,
        value=initial_percent,
        step=5.0,
        help=f"Of the rows that are {positive_label} and are acted on. The table cannot tell you this.",
    )
    success_rate = round(success_percent / 100, SUCCESS_RATE_DECIMALS)
    return CampaignEconomics(cost, success_value, success_rate)


def _render_population_selector(run: Run, task: Ranking, scored_file: ScoredFile | None) -> None:
    """Render the population selector.

    The profit depends on whether the campaign targets the table's own rows, which cannot be
    inferred from the table.
    """
    batch_scoring = get_workspace().batch_scoring
    training_source = get_active_run().origin.source
    positive_label = quote_value(task.positive_name, 20)
    labels = {
        PopulationChoice.LIKE_TABLE: "New rows like the table's",
        PopulationChoice.NEGATIVE_ROWS: f"The table's rows that are not {positive_label} yet",
    }
    if (source := batch_scoring.source) and source is not training_source:
        labels[PopulationChoice.SCORED_FILE] = f"The rows of {quote_value(source.name)}"
    elif scored_file and scored_file.budget and not scored_file.budget.exclude_positive:
        labels[PopulationChoice.SCORED_FILE] = "All the table's rows"

    if batch_scoring.population is None:
        current_choice = None
    elif batch_scoring.population is CampaignPopulation.LIKE_TABLE:
        current_choice = PopulationChoice.LIKE_TABLE
    elif PopulationChoice.SCORED_FILE in labels:
        current_choice = PopulationChoice.SCORED_FILE
    else:
        current_choice = PopulationChoice.NEGATIVE_ROWS

    def store_choice(choice: PopulationChoice) -> None:
        match choice:
            case PopulationChoice.LIKE_TABLE:
                batch_scoring.select_population(CampaignPopulation.LIKE_TABLE)
            case PopulationChoice.SCORED_FILE:
                batch_scoring.select_population(CampaignPopulation.SCORED_FILE)
            case PopulationChoice.NEGATIVE_ROWS:
                batch_scoring.select_source(training_source)
                get_scored_file(run, training_source)
                batch_scoring.update_budget(exclude_positive=True, within_budget_only=True)

    render_bound_widget(
        st.radio,
        "Whom will you act on?",
        "campaign_population",
        current_choice,
        store_choice,
        options=list(labels),
        index=None,
        format_func=lambda choice: escape_markdown(labels[choice]),
        horizontal=True,
        help="For a list in a file of its own, score that on Predict.",
    )


def _render_campaign_charts(task: Ranking, curves: pd.DataFrame, show_profit: bool) -> None:
    containers = st.columns(2 if show_profit else 1, gap="large")
    with containers[0]:
        render_chart(plot_cumulative_gains(task, curves), "Gains curve")
    if show_profit:
        with containers[1]:
            render_chart(plot_campaign_profit(task, curves), "Profit by budget")


def _render_apply_button(
    task: Ranking, revised_task: Ranking, scored_file: ScoredFile | None = None
) -> None:
    is_budget_applied = (
        not (scored_file and scored_file.budget)
        or scored_file.budget.row_count == revised_task.top_k
    )
    if render_apply_button("Use these figures", revised_task == task and is_budget_applied):
        if scored_file:
            get_workspace().batch_scoring.update_budget(row_count=revised_task.top_k)
        if revised_task != task:
            size_options = {"top_k": revised_task.top_k, "population": revised_task.population}
            get_workspace().revise(**size_options, **asdict(revised_task.economics))
        st.rerun()


def _render_validation_estimate(
    run: Run, task: Ranking, revised_task: Ranking, lead_container: Any
) -> None:
    curves = compute_cumulative_gains(revised_task, *run.out_of_fold_results)
    hits = curves.loc[revised_task.top_k]
    show_profit = bool(revised_task.economics.hit_worth)
    with lead_container:
        render_lead(describe_budget_hits(revised_task, curves))
    if (
        show_profit
        and get_workspace().batch_scoring.population is not CampaignPopulation.LIKE_TABLE
    ):
        render_info("To see the profit, also say whom you will act on.")
        show_profit = False
    else:
        with st.container(horizontal=True, vertical_alignment="center"):
            _render_apply_button(task, revised_task)
            if show_profit:
                profit_summary = describe_campaign_profit(
                    revised_task, hits["model"], hits["random"], hits.get("heuristic")
                )
                render_lead(
                    f"{add_population_qualifier(profit_summary)} "
                    f"{describe_best_budget(revised_task, curves)}"
                )
    _render_campaign_charts(revised_task, curves, show_profit)
    render_out_of_fold_note(run)


def _render_scored_file_estimate(
    scored_file: ScoredFile, task: Ranking, revised_task: Ranking, lead_container: Any
) -> None:
    assert scored_file.budget is not None
    batch = scored_file.batch
    budget = replace(scored_file.budget, row_count=revised_task.top_k)
    benefit = batch.summarize_expected_benefit(
        budget, scored_file.source.name, revised_task.economics
    )
    curves = batch.compute_expected_gains(budget)
    with lead_container:
        render_lead(benefit.headline_text)
    population = max(task.population, revised_task.top_k)
    _render_apply_button(task, replace(revised_task, population=population), scored_file)
    if benefit.profit_text:
        render_lead(benefit.profit_text)
    plot_stride = 1 + len(curves) // DECISION_CURVE_POINTS
    _render_campaign_charts(revised_task, curves.iloc[::plot_stride], bool(benefit.profit_text))
    render_note(f"{benefit.uncertainty_text} The list to act on is on Predict.")


def render_campaign_budget(run: Run) -> None:
    task = run.task
    assert isinstance(task, Ranking)
    lead_container = st.container()
    scored_file = get_campaign_file(run)
    _render_population_selector(run, task, scored_file)
    budget = scored_file.budget if scored_file else None
    initial_top_k = budget.row_count if budget else task.top_k
    with st.grid(5, min_column_width=160):
        top_k = _render_number_input(
            "top_k", f"top_k_from_{initial_top_k}", value=initial_top_k, step=10
        )
        if scored_file and budget:
            population = scored_file.batch.count_eligible_rows(budget)
        else:
            population = _render_number_input("population", value=task.population, step=100)
        campaign_economics = _render_economics_inputs(task)
    if top_k > population:
        render_info(f"The budget is larger than the list of {population:,}.")
        return
    if campaign_economics != CampaignEconomics() and not campaign_economics.hit_worth:
        render_info("To see the profit, also say what a success gains.")
        campaign_economics = CampaignEconomics()
    revised_task = replace(task, top_k=top_k, population=population, economics=campaign_economics)
    if scored_file:
        _render_scored_file_estimate(scored_file, task, revised_task, lead_container)
    else:
        _render_validation_estimate(run, task, revised_task, lead_container)
