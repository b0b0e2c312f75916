"""Check the state after a crash or a disk error."""

import contextlib
import errno
import os
import shutil
import signal
import subprocess
import sys

import psutil
import pytest

import mlcore
from mlcore.storage.run_store import RunStore
from tests.pages.tables import build_members_table
from tests.processes import MLCORE_COMMAND, ROOT, is_process_alive, wait_until

WORKER_IMPORT_SECONDS = 3  # A worker that has used more CPU time is fitting.
KILL_DURING_SAVE_SCRIPT = """
import os, signal, joblib
from mlcore.storage.run_store import RunStore
store = RunStore()
run = store.open(store.list_runs()[0].id)
joblib.dump = lambda *_, **__: os.kill(os.getpid(), signal.SIGKILL)
store.add(run)
"""


@pytest.fixture(scope="module")
def run():
    return mlcore.train(build_members_table(), "left", models="linear")


def test_kill_during_save_leaves_no_partial_run(run):
    store = RunStore()
    metadata = store.add(run)
    process = subprocess.run([sys.executable, "-c", KILL_DURING_SAVE_SCRIPT], cwd=ROOT, check=False)
    assert process.returncode == -signal.SIGKILL
    assert store.list_runs() == [metadata]
    assert store.open(metadata.id).scores == run.scores
    assert store.add(run).number == 2


@pytest.mark.parametrize("error_number", [errno.ENOSPC, errno.EROFS])
def test_failed_save_returns_run_and_error(run, error_number, monkeypatch):
    def raise_os_error(*arguments, **options):
        raise OSError(error_number, os.strerror(error_number))

    store = RunStore()
    metadata = store.add(run)
    monkeypatch.setattr("joblib.dump", raise_os_error)
    returned_run, error = store.train_and_save(lambda: run)
    assert returned_run is run
    assert os.strerror(error_number) in str(error)
    assert [directory.name for directory in store.root.iterdir()] == [metadata.id]


def test_read_only_store_preserves_bundle_and_saved_runs(run, tmp_path):
    store = RunStore()
    metadata = store.add(run)
    build_members_table().to_csv(table_path := tmp_path / "table.csv", index=False)
    unprivileged_prefix = ["setpriv", "--bounding-set=-dac_override"] if os.geteuid() == 0 else []
    command_line = f"train {table_path} --target left --models linear --out {tmp_path}/bundle"
    store.root.chmod(0o500)
    try:
        completed = subprocess.run(
            [*unprivileged_prefix, *MLCORE_COMMAND, *command_line.split()],
            capture_output=True,
            text=True,
            check=False,
        )
    finally:
        store.root.chmod(0o700)
    assert os.strerror(errno.EACCES) in completed.stderr
    assert "Traceback" not in completed.stderr
    assert (tmp_path / "bundle" / "model.joblib").is_file()
    assert store.list_runs() == [metadata]


def test_stale_staging_directory_is_removed_on_next_save(run):
    store = RunStore()
    metadata = store.add(run)
    stale, recent = (store.root / f".{metadata.id}.{suffix}" for suffix in ("0ld", "new"))
    for directory in (stale, recent):
        shutil.copytree(store.root / metadata.id, directory)
    for directory in (stale, store.root / metadata.id):
        os.utime(directory, (0, 0))
    store.add(run)
    assert not stale.exists()
    assert recent.exists()
    assert len(store.list_runs()) == 2


def is_importing(process):
    return any("sklearn" in memory_map.path for memory_map in process.memory_maps())


def is_fitting(process):
    return any(sum(child.cpu_times()[:2]) > WORKER_IMPORT_SECONDS for child in process.children())


def is_exporting(process):
    return RunStore().list_runs() and any("-c" in child.cmdline() for child in process.children())


def interrupt_process(process):
    """Send SIGINT to the process group of `process`, and return its standard error."""
    descendants = process.children(recursive=True)
    os.killpg(process.pid, signal.SIGINT)  # Ctrl-C signals the whole process group.
    stderr = process.communicate(timeout=60)[1]
    wait_until(lambda: not any(map(is_process_alive, descendants)), 10)
    return stderr


@contextlib.contextmanager
def start_command(command_line):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    process = psutil.Popen(
        [*MLCORE_COMMAND, *command_line.split()], start_new_session=True, **pipes
    )
    try:
        yield process
    finally:
        if process.poll() is None:
            process.kill()


@pytest.mark.parametrize(
    ("has_reached_stage", "row_count", "options", "saved_run_count"),
    [
        (is_importing, 500, "", 0),
        (is_fitting, 60_000, "--search random --trials 2000", 0),
        (is_exporting, 500, "--models linear", 1),
    ],
)
@pytest.mark.usefixtures("all_cpus")
def test_sigint_leaves_no_process_bundle_or_traceback(
    has_reached_stage, row_count, options, saved_run_count, tmp_path
):
    mlcore.sample("bank_churn", row_count).to_csv(table_path := tmp_path / "table.csv", index=False)
    command_line = f"train {table_path} --target churn {options} --out {tmp_path}/bundle"
    with start_command(command_line) as process:
        wait_until(lambda: has_reached_stage(process))
        assert "Traceback" not in interrupt_process(process)
    assert process.returncode == 130
    assert list(tmp_path.iterdir()) == [table_path]
    assert len(RunStore().list_runs()) == saved_run_count
