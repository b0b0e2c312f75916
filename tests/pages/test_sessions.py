import gc
import gzip
import math
import tracemalloc
import weakref

import pytest

import mlcore
from mlcore.runtime.readers.sources import Upload
from pages.server.session_cookies import SESSION_COOKIE, Credentials, get_owner_cookie_name
from pages.state.dataset import TableSource
from pages.state.session import MAX_CACHED_WORKSPACES, WorkspaceRegistry
from tests.pages.app_session import AppSession
from tests.pages.tables import build_members_table, to_csv_bytes
from tests.processes import wait_until


def build_credentials(session_index):
    return Credentials.from_request({SESSION_COOKIE: f"{session_index:064x}"}, {})


def test_workspace_is_per_session_and_directory_name_hides_cookie():
    registry = WorkspaceRegistry()
    first = registry.get_or_create_workspace(build_credentials(1))
    second = registry.get_or_create_workspace(build_credentials(2))
    assert registry.get_or_create_workspace(build_credentials(1)) is first
    assert first.history.root != second.history.root
    assert first.history.root.name not in build_credentials(1).session_key


def test_no_cookie_grants_ownership_without_token(monkeypatch):
    monkeypatch.setenv("MLCORE_TOKEN", "")
    assert not Credentials.from_request({get_owner_cookie_name({}): ""}, {}).is_owner


def test_workspace_cache_is_bounded_and_evicts_empty_first():
    registry = WorkspaceRegistry()
    active_workspace = registry.get_or_create_workspace(build_credentials(0))
    registry.get_or_create_workspace(build_credentials(1)).try_load_sample("wine", None)
    references = [
        weakref.ref(registry.get_or_create_workspace(build_credentials(session_index)))
        for session_index in range(2, 50)
    ]
    gc.collect()
    assert sum(reference() is not None for reference in references) == MAX_CACHED_WORKSPACES - 1
    assert registry.get_or_create_workspace(build_credentials(1)).table is not None
    assert registry.get_or_create_workspace(build_credentials(0)) is active_workspace


def test_cookieless_workspace_removes_its_directory():
    workspace = WorkspaceRegistry().get_or_create_workspace(Credentials())
    directory = workspace.history.root
    assert (workspace.session_type, directory.is_dir()) == ("tab", True)
    del workspace
    gc.collect()
    assert not directory.exists()


def create_session_with_quota(monkeypatch, **limits):
    for name, value in limits.items():
        monkeypatch.setenv(f"MLCORE_VISITOR_{name}", str(value))
    return AppSession(WorkspaceRegistry().get_or_create_workspace(build_credentials(1)))


@pytest.mark.parametrize(
    "serialize", [to_csv_bytes, lambda table: gzip.compress(to_csv_bytes(table))]
)
def test_table_over_memory_quota_is_rejected_and_previous_kept(monkeypatch, serialize):
    session = create_session_with_quota(monkeypatch, TABLE_MB=1).upload(build_members_table())
    [error] = session.upload(serialize(build_members_table(40_000)), "long.csv").errors
    assert "quota of 1 MB per session" in error
    assert len(session.workspace.table.frame) == 240


def test_compressed_file_over_memory_quota_is_never_loaded(monkeypatch):
    workspace = create_session_with_quota(monkeypatch, TABLE_MB=1).workspace
    compressed = gzip.compress(b"1,2\n" * 5_000_000)
    tracemalloc.start()
    try:
        assert not workspace.try_load_source(TableSource("long.gz", Upload("long.gz", compressed)))
        assert tracemalloc.get_traced_memory()[1] < 1_000_000
    finally:
        tracemalloc.stop()
    assert "quota of 1 MB per session" in str(workspace.dataset.failure.error)
    assert (
        len(mlcore.read_table(Upload("long.csv", to_csv_bytes(build_members_table(40_000)))).frame)
        == 40_000
    )


def test_run_over_disk_quota_is_returned_and_nothing_deleted(monkeypatch):
    session = create_session_with_quota(monkeypatch, DISK_MB=0.3).upload_with_target(
        build_members_table(), "left"
    )
    session.configure(models=["linear"])
    saved = session.train("Data").workspace.active_run.metadata
    session.upload_with_target(build_members_table(20_000), "left").train("Data")
    assert "quota of 0.3 MB for saved runs. Delete" in session.open("Performance").text
    assert len(session.workspace.run.prepared_data.table.frame) == 20_000
    assert [directory.name for directory in session.workspace.history.root.iterdir()] == [saved.id]


def test_owner_has_no_quota(monkeypatch):
    monkeypatch.setenv("MLCORE_TOKEN", "secret")
    workspace = WorkspaceRegistry().get_or_create_workspace(
        Credentials.from_request({get_owner_cookie_name({}): "secret"}, {})
    )
    assert (
        workspace.quota.table_mb
        == workspace.quota.minutes
        == workspace.history.max_size_mb
        == math.inf
    )


def test_saved_run_over_lowered_quota_is_rejected_and_table_kept(monkeypatch):
    session = create_session_with_quota(monkeypatch, TABLE_MB=0.1).upload(build_members_table())
    session.workspace.history.add(mlcore.train(build_members_table(5_000), "left", models="linear"))
    assert "quota of 0.1 MB per session" in session.open("Runs").press("Open").errors[0]
    assert (len(session.workspace.table.frame), session.workspace.run) == (240, None)


def test_cookieless_workspace_closed_during_training_removes_its_directory():
    workspace = WorkspaceRegistry().get_or_create_workspace(Credentials())
    workspace.try_load_sample("wine", None)
    workspace.plan_editor.set_option("models", ["linear"])
    workspace.train()
    job = workspace.training.job
    directory = workspace.history.root
    del workspace
    gc.collect()
    assert job.finished_event.wait(90) and job.state == "done"
    wait_until(lambda: not directory.exists(), 5)
