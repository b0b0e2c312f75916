"""Time a function, a command or a fresh process."""

import contextlib
import json
import os
import subprocess
import time

import psutil

from tests.processes import MLCORE_COMMAND, ROOT

MEMORY_POLL_SECONDS = 0.02


def time_call(function, *arguments, **options):
    """Return the seconds that the call takes, and its result."""
    start_time = time.perf_counter()
    result = function(*arguments, **options)
    return time.perf_counter() - start_time, result


def measure_command(*arguments, home_directory):
    """Run mlcore, and return its seconds and the peak total RSS of it and its workers, in GB."""
    command = [*MLCORE_COMMAND, *map(str, arguments)]
    environment = os.environ | {"MLCORE_HOME": str(home_directory)}
    peak_bytes = 0
    start_time = time.perf_counter()
    process = psutil.Popen(
        command, env=environment, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    )
    while process.poll() is None:
        with contextlib.suppress(psutil.Error):
            processes = [process, *process.children(recursive=True)]
            peak_bytes = max(peak_bytes, sum(member.memory_info().rss for member in processes))
        time.sleep(MEMORY_POLL_SECONDS)
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, command)
    return time.perf_counter() - start_time, peak_bytes / 1e9


def run_module(python, module_name, *arguments):
    """Run a module in a fresh `python` process, and return the JSON objects that it prints."""
    command = [python, "-m", module_name, *map(str, arguments)]
    output = subprocess.check_output(command, cwd=ROOT)
    return [json.loads(line) for line in output.splitlines() if line.startswith(b"{")]
