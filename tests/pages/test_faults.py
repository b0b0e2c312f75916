"""Check that each fault gives a clear message, and leaves the app and the saved runs intact."""

import json
import os
import resource
import shutil
import time
from functools import partial
from unittest import mock

import psutil
import pytest

from mlcore.parallel.executor import start_worker_pool
from mlcore.parallel.job_queue import WORKER_DIED_MESSAGE, report_progress
from pages.server.quotas import Quota
from pages.server.worker_pool import get_worker
from pages.state import analysis_jobs
from pages.state.workspace import Workspace
from tests.pages.app_session import APP_TIMEOUT_SECONDS, AppSession, block_worker
from tests.pages.tables import build_markup_table, build_members_table
from tests.processes import is_process_alive, wait_until

LONG_SEARCH_SETTINGS = {"models": ["boosting"], "search": "random", "trials": 2_000}
FAST_SETTINGS = {"target": "left", "models": ["linear"]}


@pytest.fixture
def trained_session(members_session):
    members_session.workspace.plan_editor.replace_settings(FAST_SETTINGS)
    return members_session.train("Data")


def get_worker_process():
    job = get_worker().submit(os.getpid)
    assert job.finished_event.wait(APP_TIMEOUT_SECONDS)
    return psutil.Process(job.result)


def get_worker_process_with_pool():
    """Start the worker's process pool, which tests otherwise disable. The caller must kill it."""

    def start_pool():
        os.environ["LOKY_MAX_CPU_COUNT"] = "2"
        start_worker_pool()

    get_worker().submit(start_pool)
    process = get_worker_process()
    assert len(process.children()) >= 2
    return process


def start_long_search(session):
    session.configure(**LONG_SEARCH_SETTINGS)
    session.open("Train").press("train")
    wait_until(lambda: session.workspace.training.job.progress)


def assert_app_recovered(session):
    """Assert that the first run loads unchanged, and that another can be trained."""
    history = session.workspace.history
    expected_scores = history.open(history.find_run("Run 1").id).scores
    session.workspace.plan_editor.replace_settings(FAST_SETTINGS)
    run_count = session.workspace.run_counter
    assert session.train("Performance").workspace.run_counter == run_count + 1
    assert session.errors == []
    assert session.workspace.active_run.save_error is None
    assert session.workspace.run.scores == expected_scores


def test_recovers_from_killed_worker(trained_session):
    process = get_worker_process_with_pool()
    start_long_search(trained_session)
    processes = process.children(recursive=True)
    process.kill()
    assert trained_session.wait_for_jobs().errors == [WORKER_DIED_MESSAGE]
    status_link = trained_session.open("Data").app.main.get("page_link")[0]
    assert "Training failed" in status_link.proto.label
    wait_until(lambda: not any(map(is_process_alive, processes)))
    assert_app_recovered(trained_session)


def test_recovers_from_killed_pool_process(trained_session):
    process = get_worker_process_with_pool()
    start_long_search(trained_session)
    max(process.children(), key=lambda child: child.memory_info().rss).kill()
    assert trained_session.wait_for_jobs().errors == [WORKER_DIED_MESSAGE]
    assert_app_recovered(trained_session)


def test_recovers_from_worker_out_of_memory(trained_session):
    process = get_worker_process()
    long_table = build_members_table(200_000).drop(columns="member")
    trained_session.load(long_table, target="left")
    memory_limit = process.memory_info().vms + 2 * 1024**2
    process.rlimit(resource.RLIMIT_AS, (memory_limit, memory_limit))
    assert trained_session.train().errors == [WORKER_DIED_MESSAGE]
    assert_app_recovered(trained_session.upload_with_target(build_members_table(), "left"))


def test_crashed_analysis_can_be_retried(trained_session):
    with mock.patch.object(analysis_jobs, "run_analysis", lambda *_: os._exit(1)):
        trained_session.workspace.active_run.analyses.submit_importance()
    assert trained_session.wait_for_jobs().open("Explain").errors == [WORKER_DIED_MESSAGE]
    assert "relies most on 'visits'" in trained_session.press("Try again").wait_for_jobs().text


def test_recovers_from_full_disk_during_save(trained_session):
    process = get_worker_process()
    process.rlimit(resource.RLIMIT_FSIZE, (1_000, resource.RLIM_INFINITY))
    trained_session.workspace.train()
    assert trained_session.workspace.training.job.finished_event.wait(APP_TIMEOUT_SECONDS)
    process.rlimit(resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)
    assert "could not be saved, so download it" in trained_session.run().open("Performance").text
    assert len(list(trained_session.workspace.history.root.iterdir())) == 1
    assert not trained_session.wait_for_jobs().open("Download").errors
    assert trained_session.download("bundle.zip").startswith(b"PK")
    assert_app_recovered(trained_session)


def test_unwritable_history_is_reported(home):
    (home / "runs").write_text("not a directory")
    session = AppSession().upload_with_target(build_members_table(), "left")
    session.workspace.plan_editor.replace_settings(FAST_SETTINGS)
    assert "could not be saved" in session.train("Performance").text
    assert "There is none yet" in session.open("Runs").text


def write_newer_format(directory):
    record = json.loads((directory / "run.json").read_text())
    (directory / "run.json").write_text(json.dumps(record | {"format": 99}))


@pytest.mark.parametrize(
    ("corrupt", "message"),
    [
        (write_newer_format, "saved by a newer mlcore"),
        (lambda directory: (directory / "table.parquet").write_bytes(b"PAR1"), "is damaged"),
        (lambda directory: [file.write_bytes(b"") for file in directory.iterdir()], "is damaged"),
    ],
    ids=["newer", "one file truncated", "all files empty"],
)
def test_unreadable_run_is_reported_and_can_be_deleted(trained_session, corrupt, message):
    history = trained_session.workspace.history
    valid_metadata = trained_session.workspace.active_run.metadata
    corrupt(shutil.copytree(history.root / valid_metadata.id, history.root / "copy"))
    trained_session.open("Runs").select_run("copy")
    for button in ("Open", "Reuse its settings"):
        [error] = trained_session.press(button).errors
        assert message in error
    assert trained_session.workspace.active_run.metadata == valid_metadata
    assert not trained_session.run().press("Delete").press("Yes, delete it").errors
    assert history.list_runs() == [valid_metadata]


@pytest.mark.parametrize("stage", ["Cross-validating", "Fitting the winner", "saving"])
def test_cancel_at_each_stage_leaves_no_process(trained_session, stage):
    def train_until_stage(prepared_data):
        from mlcore.storage import serialization
        from mlcore.training.trainer import train_prepared_data

        def block_at_stage(current_stage):
            if current_stage.startswith(stage):
                report_progress(stage)
                time.sleep(3_600)

        def write_and_block(*arguments, write=serialization.write_run_files):
            write(*arguments)
            block_at_stage("saving")

        serialization.write_run_files = write_and_block
        return train_prepared_data(
            prepared_data, lambda progress: block_at_stage(progress.status_message)
        )

    process = get_worker_process_with_pool()
    workspace = trained_session.workspace
    workspace.submit_training(partial(train_until_stage, trained_session.prepared_data))
    wait_until(lambda: workspace.training.job.progress)
    processes = [process, *process.children(recursive=True)]
    workspace.training.job.cancel()
    assert "Training was cancelled" in trained_session.wait_for_jobs().open("Train").text
    wait_until(lambda: not any(map(is_process_alive, processes)))
    assert len(workspace.history.list_runs()) == 1
    assert_app_recovered(trained_session)


def open_second_tab(session):
    return AppSession(session.workspace)


def test_stale_tab_edit_is_ignored(members_session):
    other_tab = open_second_tab(members_session).upload_with_target(
        build_markup_table(), "**left** $a$"
    )
    settings = dict(other_tab.settings)
    members_session.set_column_role("city", "sensitive")
    assert "Another tab" in members_session.app.toast[0].value
    assert members_session.settings == settings
    assert members_session.get_widget("target").value == "**left** $a$"


def test_stale_tab_button_is_ignored(members_session):
    dataset = members_session.workspace.dataset
    dataset.try_reload(dataset.loaded.source.with_options(gaps=["7"]))
    members_session.open("Data")
    open_second_tab(members_session).upload(build_members_table(100))
    dataset.try_reload(dataset.loaded.source.with_options(gaps=["8"]))
    members_session.press("reset_read_options")
    assert dataset.loaded.source.read_options == {"gaps": ["8"]}


def test_two_tabs_share_one_training_job(members_session, tmp_path):
    members_session.workspace.plan_editor.replace_settings(FAST_SETTINGS)
    other_tab = open_second_tab(members_session).open("Train")
    with block_worker(tmp_path):
        members_session.open("Train").press("train")
        job = members_session.workspace.training.job
        other_tab.press("train")
    assert members_session.workspace.training.job is job
    for tab in (members_session, other_tab):
        assert "Run 1 ·" in tab.wait_for_jobs().open("Performance").text
    assert len(members_session.workspace.history.list_runs()) == 1


def test_concurrent_delete_removes_one_run(trained_session):
    other_tab = open_second_tab(trained_session.train("Data")).open("Runs").press("Delete")
    trained_session.open("Runs").press("Delete").press("Yes, delete it")
    other_tab.press("Yes, delete it")
    assert [metadata.name for metadata in trained_session.workspace.history.list_runs()] == [
        "Run 1"
    ]


def test_analyses_complete_while_another_session_trains(trained_session):
    training_session = AppSession().load(build_members_table())
    training_session.workspace.submit_training(partial(time.sleep, 3_600))
    try:
        trained_session.open("Runs").press("Open")
        assert "relies most on 'visits'" in trained_session.open("Explain").text
        assert training_session.workspace.is_training
    finally:
        training_session.workspace.training.job.cancel()


def test_job_over_time_quota_stops_only_when_another_session_waits():
    members_session = AppSession(Workspace(quota=Quota(minutes=0.001)))
    members_session.load(build_members_table(), target="left")
    start_long_search(members_session)
    get_worker().submit(os.getpid, quota=members_session.workspace.job_quota)
    assert not members_session.workspace.training.job.finished_event.wait(0.5)
    get_worker_process()
    assert "timeout of 0.001 minutes" in members_session.wait_for_jobs().errors[0]


def test_runs_with_same_name_open_by_id(trained_session):
    history = trained_session.workspace.history
    valid_metadata = trained_session.workspace.active_run.metadata
    shutil.copytree(history.root / valid_metadata.id, history.root / "copy")
    for run_id in ("copy", valid_metadata.id):
        trained_session.open("Runs").select_run(run_id).press("Open")
        assert trained_session.workspace.active_run.metadata.id == run_id
