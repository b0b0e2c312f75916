import pytest

from pages.server.worker_pool import close_workers
from tests.pages.app_session import AppSession
from tests.pages.tables import build_members_table


@pytest.fixture(scope="session", autouse=True)
def _close_workers():
    yield
    close_workers()


@pytest.fixture
def stub_model_files(monkeypatch):
    """Skip building and verifying the model's files, for a test that downloads only the card."""
    monkeypatch.setattr("mlcore.bundle.writer.build_model_files", lambda run, refit: {})


@pytest.fixture
def session():
    return AppSession()


@pytest.fixture
def members_session(session):
    """Return a session on the Question page, with the members table and the target `left`."""
    return session.load(build_members_table(), target="left").open("Question")
