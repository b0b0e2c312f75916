"""Map each browser's credentials to its workspace."""

import hashlib
import shutil
import tempfile
import threading
import weakref
from collections import OrderedDict
from pathlib import Path

import streamlit as st

from mlcore.storage.run_store import RunStore, get_home_directory
from pages.server.quotas import Quota
from pages.server.session_cookies import OWNER_IDENTITY, Credentials
from pages.state.active_run import ActiveRun
from pages.state.analysis_jobs import AnalysisJobs
from pages.state.plan_editor import PlanEditor
from pages.state.workspace import SessionType, Workspace

MAX_CACHED_WORKSPACES = 16  # Workspaces kept in memory without an open tab.
DIRECTORY_NAME_LENGTH = 32


class WorkspaceRegistry:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._live_workspaces: weakref.WeakValueDictionary[Path, Workspace] = (
            weakref.WeakValueDictionary()
        )
        self._recent_workspaces: OrderedDict[Path, Workspace] = OrderedDict()

    def get_or_create_workspace(self, credentials: Credentials) -> Workspace:
        if credentials.is_owner:
            return self._get_or_register(Workspace(identity=OWNER_IDENTITY))
        if session_key := credentials.session_key:
            # Hashed, so that a directory listing does not reveal the session keys.
            key_digest = hashlib.sha256(session_key.encode()).hexdigest()
            directory = get_home_directory() / "visitors" / key_digest[:DIRECTORY_NAME_LENGTH]
            return self._get_or_register(
                _create_limited_workspace(directory, SessionType.BROWSER, session_key)
            )
        directory = Path(tempfile.mkdtemp(prefix="mlcore-"))
        workspace = _create_limited_workspace(directory, SessionType.TAB)
        # A job references its history, so the directory is removed only after the last save.
        weakref.finalize(workspace.history, shutil.rmtree, directory, ignore_errors=True)
        return workspace

    def _get_or_register(self, new_workspace: Workspace) -> Workspace:
        root = new_workspace.history.root
        with self._lock:
            workspace = self._live_workspaces.setdefault(root, new_workspace)
            self._recent_workspaces[root] = workspace
            self._recent_workspaces.move_to_end(root)
            self._evict_idle_workspaces(workspace)
            return workspace

    def _evict_idle_workspaces(self, current_workspace: Workspace) -> None:
        """Evict the least recently used workspaces, those without a table first."""
        excess_count = max(0, len(self._recent_workspaces) - MAX_CACHED_WORKSPACES)
        idle_workspaces = sorted(
            (
                workspace
                for workspace in self._recent_workspaces.values()
                if not workspace.is_training
            ),
            key=lambda workspace: workspace is current_workspace or workspace.table is not None,
        )
        for workspace in idle_workspaces[:excess_count]:
            del self._recent_workspaces[workspace.history.root]


def _create_limited_workspace(
    directory: Path, session_type: SessionType, identity: str = ""
) -> Workspace:
    quota = Quota.from_environment()
    return Workspace(RunStore(directory, quota.disk_mb), quota, session_type, identity)


_workspace_registry = WorkspaceRegistry()


def get_workspace() -> Workspace:
    if "workspace" not in st.session_state:
        credentials = Credentials.from_request(st.context.cookies, st.context.headers)
        st.session_state["has_expired_token"] = credentials.has_expired_token
        st.session_state["workspace"] = _workspace_registry.get_or_create_workspace(credentials)
    return st.session_state["workspace"]


def get_plan_editor() -> PlanEditor:
    return get_workspace().plan_editor


def get_active_run() -> ActiveRun:
    return get_workspace().get_active_run()


def get_analyses() -> AnalysisJobs:
    return get_active_run().analyses


def has_expired_token() -> bool:
    """Return whether this tab belongs to the owner of a server that has since restarted."""
    return st.session_state.get("has_expired_token", False)
