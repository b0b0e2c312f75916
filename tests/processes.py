"""Start and monitor subprocesses."""

import contextlib
import sys
import time
from pathlib import Path

import psutil

ROOT = Path(__file__).parents[1]
_POLL_SECONDS = 0.02
_LAUNCH_SCRIPT = (
    f"import sys; sys.path.insert(0, {str(ROOT)!r}); from mlcore.cli import main; main()"
)
MLCORE_COMMAND = (sys.executable, "-c", _LAUNCH_SCRIPT)
# A script prefix that blocks mlcore and pyarrow, as on a machine with only a bundle's requirements.
BLOCK_IMPORTS_SCRIPT = """
import sys
class ImportBlocker:
    def find_spec(name, path, target=None):
        if name in ("mlcore", "pyarrow"):
            raise ModuleNotFoundError(name, name=name)
sys.meta_path.insert(0, ImportBlocker)
"""


def wait_until(condition, timeout=60):
    """Poll `condition` and return its first true result. Fail after `timeout` seconds."""
    deadline = time.monotonic() + timeout
    while not (result := condition()):
        assert time.monotonic() < deadline, f"{condition} was still false after {timeout} seconds"
        time.sleep(_POLL_SECONDS)
    return result


def is_process_alive(process):
    with contextlib.suppress(psutil.NoSuchProcess):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False
