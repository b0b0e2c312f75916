"""Render the progress of a background job, and rerun the page when it ends."""

import functools
from collections.abc import Callable
from typing import Any

import streamlit as st

from mlcore.parallel.job_queue import Job, JobState
from mlcore.run import Run
from mlcore.runtime.exceptions import InputError
from mlcore.runtime.formatting import format_count
from pages.components.elements import render_error
from pages.state.session import get_analyses

RUNNING_POLL_SECONDS = 0.25
QUEUED_POLL_SECONDS = 1.5


def describe_queue_position(job: Job) -> str:
    """Describe the queue position of `job`, or return "" if no other session's job precedes it."""
    preceding_job_count = job.worker.count_jobs_ahead(job)
    if not preceding_job_count:
        return ""
    return f"Waiting: {format_count(preceding_job_count, 'job is', 'jobs are')} ahead of yours"


def render_until_job_ends(job: Job, render: Callable[[Job], object]) -> None:
    """Call `render(job)` periodically until `job` ends, then rerun the page.

    A queued job is polled less often, to limit the load from many waiting sessions.
    """
    is_queued = job.worker.count_jobs_ahead(job) > 0

    @st.fragment(run_every=QUEUED_POLL_SECONDS if is_queued else RUNNING_POLL_SECONDS)
    def poll_status() -> None:
        if job.finished_event.is_set() or (job.worker.count_jobs_ahead(job) > 0) != is_queued:
            st.rerun()
        render(job)

    poll_status()


def render_training_progress(job: Job) -> None:
    st.progress(
        job.progress.completed_fraction if job.progress else 0.0,
        describe_queue_position(job) or "Training",
    )


def _render_analysis_progress(job: Job, description: str) -> None:
    if job.progress is None:
        st.info(describe_queue_position(job) or description, icon="spinner")
    else:
        st.progress(job.progress, description)


def poll_job_result(job: Job, description: str) -> Any:
    """Return the result of `job` if it is done. Otherwise render its status and return None."""
    if job.state == JobState.DONE:
        get_analyses().collect_results()  # The job may have ended during this script run.
        return job.result[0]
    if job.state == JobState.FAILED:
        render_error(job.error)
        st.button(
            "Try again",
            key=f"retry_{description}",
            on_click=get_analyses().remove_job,
            args=(job,),
        )
    else:
        render_until_job_ends(
            job, functools.partial(_render_analysis_progress, description=description)
        )
    return None


def poll_job_done(job: Job, description: str) -> bool:
    """Return whether `job` has added its analyses to the run. If not, render its status."""
    return poll_job_result(job, description) is not None


def wait_for_job(job: Job, description: str) -> None:
    """Block until `job` has added its analyses to the run. Raise an `InputError` if it fails."""
    analyses = get_analyses()
    if not job.finished_event.is_set():
        with st.spinner(description):
            job.finished_event.wait()
    if job.state == JobState.CANCELLED:
        st.rerun()
    if job.state == JobState.FAILED:
        analyses.remove_job(job)
        raise InputError(job.error)
    analyses.collect_results()


def wait_for_deployed_run(run: Run) -> Run:
    """Return the run with the model that the Download page offers, which a worker refits."""
    if run.exports_refit:
        wait_for_job(get_analyses().submit_model_files(), "Refitting on all rows")
    return run.deployed
