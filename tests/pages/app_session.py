"""Drive the pages through AppTest, and read their output."""

import contextlib
import html
import json
import re
import time
from pathlib import Path
from unittest import mock

import pandas as pd
import streamlit as st
from streamlit.components.v2.component_manager import BidiComponentManager
from streamlit.runtime.pages_manager import PagesManager
from streamlit.testing.v1 import AppTest

from mlcore.runtime.readers.sources import Upload
from pages.server.worker_pool import get_worker, submit_analysis_job
from pages.state import analysis_jobs
from pages.state.analysis_jobs import AnalysisJobs
from pages.state.dataset import TableSource
from pages.state.workspace import Workspace
from tests.pages.tables import to_csv_bytes

APP_PATH = Path(__file__).parents[2] / "app.py"
APP_TIMEOUT_SECONDS = 90
TEXT_ELEMENT_TYPES = ("title", "markdown", "caption", "error", "warning", "info")
WIDGET_TYPES = (
    "selectbox",
    "multiselect",
    "number_input",
    "date_input",
    "text_area",
    "text_input",
    "toggle",
    "button_group",
    "select_slider",
    "slider",
    "radio",
)


def unescape_markdown(markdown):
    return re.sub(r"\\(.)", r"\1", markdown).replace("\u2060", "")


def parse_html_table(table_html):
    names, *rows = (
        [html.unescape(cell) for cell in re.findall("<t[hd]>(.*?)</t[hd]>", row)]
        for row in re.findall("<tr>(.*?)</tr>", table_html)
    )
    return pd.DataFrame(rows, columns=names)


def render_open_expander(*label, expander=st.expander, **arguments):
    return expander(*label, **arguments | {"expanded": True})


@contextlib.contextmanager
def block_worker(directory):
    """Keep the main worker busy. A file releases it, since cancelling would restart its process."""
    release_path = directory / "release"

    def wait_for_release():
        while not release_path.exists():
            time.sleep(0.02)

    job = get_worker().submit(wait_for_release)
    try:
        yield
    finally:
        release_path.touch()
        assert job.finished_event.wait(APP_TIMEOUT_SECONDS)


def submit_analysis_and_wait(*arguments):
    job = submit_analysis_job(*arguments)
    assert job.finished_event.wait(APP_TIMEOUT_SECONDS)
    return job


class AppSession:
    """An AppTest session on `workspace`. AppTest has no cookies, so it defaults to the owner's.

    Every expander is open unless `opens_expanders` is False. Unless `precomputes` is True, a new
    run submits no analyses in the background, and a page waits for those that it requests.
    """

    def __init__(self, workspace=None, *, precomputes=False, opens_expanders=True):
        self.precomputes = precomputes
        self.opens_expanders = opens_expanders
        self.app = AppTest.from_file(APP_PATH, default_timeout=APP_TIMEOUT_SECONDS)
        self.app.session_state["workspace"] = workspace or Workspace()
        self._open_tabs = {}
        self.run()

    def _iter_patches(self):
        # By default, AppTest would run the files in pages/ without app.py, unlike the server.
        yield mock.patch.object(PagesManager, "is_pages_directory_enabled", False)
        # Each AppTest would scan all installed packages for components, and the app uses none.
        yield mock.patch.object(
            BidiComponentManager, "discover_and_register_components", lambda *_, **__: None
        )
        if self.opens_expanders:
            yield mock.patch.object(st, "expander", render_open_expander)
        if not self.precomputes:
            yield mock.patch.object(AnalysisJobs, "submit_default_analyses", lambda _: None)
            yield mock.patch.object(analysis_jobs, "submit_analysis_job", submit_analysis_and_wait)

    def run(self, widget_states=None):
        for key, title in self._open_tabs.items():  # AppTest does not send the state of tabs.
            self.app.session_state[key] = title
        with contextlib.ExitStack() as stack:
            for patch in self._iter_patches():
                stack.enter_context(patch)
            if widget_states:
                self.app._run(widget_states)
            else:
                self.app.run()
        assert not self.app.exception
        return self

    @property
    def workspace(self):
        return self.app.session_state["workspace"]

    @property
    def settings(self):
        return self.workspace.plan_editor.settings

    @property
    def plan(self):
        return self.workspace.plan_editor.build_plan()

    @property
    def prepared_data(self):
        return self.workspace.plan_editor.get_prepared_data()

    @property
    def features(self):
        return [feature.name for feature in self.prepared_data.features]

    @property
    def errors(self):
        """The error messages, without the high-severity findings that also use `st.error`."""
        return [
            unescape_markdown(alert.value)
            for alert in self.app.error
            if alert.icon == ":material/error:"
        ]

    @property
    def text(self):
        return "\n".join(
            unescape_markdown(element.value)
            for element_type in TEXT_ELEMENT_TYPES
            for element in self.app.get(element_type)
        )

    def find_table(self, column):
        """Return the first table on the page that contains `column`."""
        frames = [element.value for element in self.app.dataframe]
        frames += [parse_html_table(element.proto.body) for element in self.app.main.get("html")]
        return next(frame for frame in frames if column in frame)

    def open(self, title, tab=None):
        """Open the page `title`, on its default tab or else on `tab`."""
        self._open_tabs = {f"{title.lower()}_tab": tab} if tab else {}
        self.app.switch_page(f"pages/{title.lower()}.py")
        return self.run()

    def upload(self, content, name="members.csv"):
        content = content if isinstance(content, bytes) else to_csv_bytes(content)
        self.open("Data").app.file_uploader(key="upload").set_value((name, content, "text/csv"))
        return self.run()

    def upload_with_target(self, table, target):
        return self.upload(table).open("Question").set("target", target)

    def configure(self, **options):
        """Set `options` without their widgets, and without invalidating other settings."""
        self.workspace.plan_editor.replace_settings(self.settings | options)
        return self

    def load(self, frame, name="members.csv", **options):
        """Load `frame` as an uploaded file, with `options` as settings. No page is rendered."""
        assert self.workspace.try_load_source(TableSource(name, Upload(name, to_csv_bytes(frame))))
        return self.configure(**options)

    def select_new_rows(self, name, data):
        self.workspace.batch_scoring.select_source(TableSource(name, data))
        return self

    def get_widget(self, key):
        [widget] = [
            element
            for element_type in WIDGET_TYPES
            for element in self.app.get(element_type)
            if element.key == key
        ]
        return widget

    def set(self, key, value):
        self.get_widget(key).set_value(value)
        return self.run()

    def press(self, name):
        [button] = [
            element
            for element in self.app.button
            if name in (element.key, unescape_markdown(element.label))
        ]
        button.click()
        return self.run()

    def download(self, file_name):
        assert not self.press(f"download_{file_name}").errors
        return self.workspace.active_run.find_download(file_name).content

    def select_run(self, run_id):
        [selector] = [element for element in self.app.selectbox if element.label == "Run"]
        selector.set_value(run_id)
        return self.run()

    def set_column_role(self, column, role):
        """Set the role of `column` by sending the browser's widget state, as AppTest cannot edit tables."""
        [editor] = [element for element in self.app.dataframe if "Use as" in element.value]
        edits = {"edited_rows": {list(editor.value["Column"]).index(column): {"Use as": role}}}
        widget_states = self.app._tree.get_widget_states()
        value = json.dumps(edits | {"added_rows": [], "deleted_rows": []})
        widget_states.widgets.add(id=editor.proto.id, string_value=value)
        return self.run(widget_states)

    def wait_for_jobs(self):
        """Wait for the training if there is one, and otherwise for the analyses. Then rerun."""
        workspace = self.workspace
        if workspace.training:
            assert workspace.training.job.finished_event.wait(APP_TIMEOUT_SECONDS)
        elif workspace.active_run:
            for job in workspace.active_run.analyses.jobs:
                assert job.finished_event.wait(APP_TIMEOUT_SECONDS)
        return self.run()

    def train(self, page=None):
        """Click Train and wait. Then open `page`, or else follow the app to the Summary page."""
        self.open("Train").press("train")
        if page is None:
            return self.wait_for_jobs()
        assert self.workspace.training.job.finished_event.wait(APP_TIMEOUT_SECONDS)
        return self.open(page)
