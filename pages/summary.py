"""The Summary page: the run's verdict, benefit, main features and risks."""

import math

import streamlit as st

from mlcore.reporting.executive_summary import describe_overall_result
from mlcore.reporting.model_card.summary_sections import build_summary_points
from mlcore.reporting.plots.summary import plot_benefit_summary
from mlcore.training.evaluation import has_signal
from mlcore.utils.escaping import escape_markdown
from pages.components.elements import (
    render_bullet_list,
    render_chart,
    render_lead,
    render_note,
    render_section_heading,
)
from pages.components.job_progress import poll_job_done
from pages.components.layout import render_run_header
from pages.components.navigation import SUMMARY_PAGE, render_next_page_link
from pages.state.session import get_analyses
from pages.views.scored_file import get_campaign_file, resolve_benefit
from pages.views.task_views import get_task_views

MIN_SECTION_CHARACTERS = 200

run = render_run_header(SUMMARY_PAGE)
scored_file = get_campaign_file(run)
benefit = resolve_benefit(run, scored_file)

verdict = escape_markdown(describe_overall_result(run))
st.header(verdict if has_signal(run) else f":red[{verdict}]", anchor=False)

left, right = st.columns([6, 5], gap="large", vertical_alignment="center")
with left:
    st.subheader(escape_markdown(benefit.headline_text), anchor=False)
    st.markdown(escape_markdown(benefit.uncertainty_text))
    if benefit.profit_text:
        render_lead(benefit.profit_text)
if benefit.bars:
    with right:
        render_chart(plot_benefit_summary(benefit), "The model against guessing")

if poll_job_done(get_analyses().submit_explanations(), "Looking for its drivers and weak spots…"):
    lines_by_title = build_summary_points(
        run, scored_file.batch.warning_messages if scored_file else ()
    )
    drivers, _, next_steps = lines_by_title.values()
    if has_signal(run):
        next_steps[:0] = get_task_views(run).iter_next_steps(run)
    # Longer sections get wider columns, so that all have about the same height.
    widths = [
        math.sqrt(max(sum(map(len, lines)), MIN_SECTION_CHARACTERS))
        for lines in lines_by_title.values()
    ]
    containers = st.columns(widths, border=True)
    for container, (title, lines) in zip(containers, lines_by_title.items(), strict=True):
        with container:
            render_section_heading(title)
            render_bullet_list(lines)
            if lines is drivers and run.task.is_supervised and has_signal(run):
                render_note("Each line changes one column, and leaves the others as they are.")
render_next_page_link(SUMMARY_PAGE)
