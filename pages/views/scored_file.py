"""Get the session's scored file, and render the status of the jobs that scoring needs."""

from dataclasses import replace

import streamlit as st

from mlcore.analysis.training_overlap import compute_out_of_fold_scores
from mlcore.reporting.benefit_summary import BenefitSummary
from mlcore.reporting.executive_summary import summarize_benefit
from mlcore.run import Run
from mlcore.runtime.exceptions import InputError
from mlcore.runtime.formatting import quote_value
from mlcore.tasks.ranking import Ranking
from pages.components.elements import render_error, render_info
from pages.components.job_progress import wait_for_deployed_run, wait_for_job
from pages.state.batch_scoring import CampaignPopulation
from pages.state.dataset import TableSource
from pages.state.scored_file import ScoredFile
from pages.state.session import get_analyses, get_workspace


def get_scored_file(run: Run, source: TableSource) -> ScoredFile:
    """Return `source` as scored by `run`. Score it unless that is cached."""
    batch_scoring = get_workspace().batch_scoring
    scored_file = batch_scoring.find_scored_file(run, source)
    if scored_file is None:
        wait_for_deployed_run(run)
        scored_file = batch_scoring.score_source(run, source)
    prepared_data = run.prepared_data
    has_unscored_rows = len(prepared_data.split.out_of_fold_indices) < len(prepared_data.train_set)
    if scored_file.batch.uses_unseen_scores and has_unscored_rows:
        job = get_analyses().submit(compute_out_of_fold_scores)
        wait_for_job(job, "Scoring the training rows out of fold")
    return scored_file


def get_campaign_file(run: Run) -> ScoredFile | None:
    """Return the scored file that a ranking's results refer to, or None if none is selected."""
    batch_scoring = get_workspace().batch_scoring
    source = batch_scoring.source
    if not (batch_scoring.is_campaign_file and source and isinstance(run.task, Ranking)):
        return None
    try:
        with st.spinner("Scoring your list"):
            return get_scored_file(run, source)
    except InputError as error:
        render_error(t"This run cannot score {source.name}, so it is left out here. {error}")
        return None


def resolve_benefit(run: Run, scored_file: ScoredFile | None) -> BenefitSummary:
    """Return the run's benefit. A ranking's profit is omitted until a population is selected."""
    benefit = (scored_file and scored_file.summarize_benefit()) or summarize_benefit(run)
    is_like_table = get_workspace().batch_scoring.population is CampaignPopulation.LIKE_TABLE
    if scored_file or is_like_table or not isinstance(run.task, Ranking):
        return benefit
    render_info(
        f"These figures count rows that are {quote_value(run.task.positive_name)} already. For "
        "those of your own list, and its profit, say on Decide whom you will act on."
    )
    return replace(benefit, profit_text="")
