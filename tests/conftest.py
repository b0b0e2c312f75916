from pathlib import Path

import pytest

SHARED_DATA_DIRECTORY = Path(__file__).parents[2] / "shared" / "data"


@pytest.fixture(scope="session")
def shared():
    """Return the directory of third-party datasets, which are not part of the repository."""
    if not SHARED_DATA_DIRECTORY.is_dir():
        pytest.skip("the reference tables are not beside this checkout")
    return SHARED_DATA_DIRECTORY


@pytest.fixture(scope="session", autouse=True)
def _configure_environment(tmp_path_factory):
    """Hide the real saved runs, and fit on one CPU, as pytest-xdist already occupies the others."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("MLCORE_HOME", str(tmp_path_factory.mktemp("home")))
        patch.setenv("LOKY_MAX_CPU_COUNT", "1")
        yield


@pytest.fixture
def all_cpus(monkeypatch):
    """Let fits run in the worker pool, in this process and in those that it starts."""
    monkeypatch.delenv("LOKY_MAX_CPU_COUNT")


@pytest.fixture(autouse=True)
def home(tmp_path_factory, monkeypatch):
    """Set MLCORE_HOME to an empty directory, so that each test starts with no saved runs."""
    directory = tmp_path_factory.mktemp("home")
    monkeypatch.setenv("MLCORE_HOME", str(directory))
    return directory
