"""Run the scripts of a bundle in a process that cannot import mlcore."""

import atexit
import contextlib
import functools
import json
import os
import subprocess
import sys
import tempfile
import threading
from pathlib import Path
from unittest import mock

from mlcore.bundle.verification import INPUT_FILE, OUTPUT_FILE

SERVER_PATH = Path(__file__).with_name("script_server.py")
# These libraries start threads on import, and a process with threads cannot fork safely.
SERVER_ENVIRONMENT = {
    "OPENBLAS_NUM_THREADS": "1",
    "JE_ARROW_MALLOC_CONF": "background_thread:false",
}

_server_lock = threading.Lock()


@functools.cache
def _start_script_server():
    """Start the process from which scripts are forked, which saves each one its imports."""
    server = subprocess.Popen(
        [sys.executable, "-B", "-P", SERVER_PATH],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
        cwd=os.sep,
        env=os.environ | SERVER_ENVIRONMENT,
    )
    atexit.register(server.communicate)  # It closes the server's input, and waits for the exit.
    return server


def run_script(path, *arguments, status=0):
    """Run a bundle's script from another directory, and return its standard error."""
    with _server_lock, tempfile.NamedTemporaryFile("r") as error_file:
        server = _start_script_server()
        request = {
            "argv": [str(argument) for argument in (path, *arguments)],
            "environment": dict(os.environ),
            "error_path": error_file.name,
        }
        print(json.dumps(request), file=server.stdin, flush=True)
        exit_status = int(server.stdout.readline())
        error_output = error_file.read()
    assert exit_status == status, error_output
    return error_output


@contextlib.contextmanager
def _fork_predict_script(directory, model_content):
    yield
    model_path = Path(directory, "model.joblib")
    model_path.write_bytes(model_content)
    arguments = ["--model", model_path, "--out", Path(directory, OUTPUT_FILE)]
    run_script(Path(directory, "predict.py"), Path(directory, INPUT_FILE), *arguments)


def patch_verification_process():
    """Return a patch with which an export verifies its bundle in a fork of the script server."""
    return mock.patch("mlcore.bundle.verification._run_predict_script", _fork_predict_script)
