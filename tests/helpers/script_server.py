"""A process that imports a bundle's requirements once, and forks to run each requested script.

It reads a JSON request from each line of standard input, and prints the script's exit status.
mlcore cannot be imported, as on a machine that has only the bundle's requirements.
"""

import gc
import importlib
import json
import os
import runpy
import sys
from pathlib import Path

import pydantic

PRELOADED_MODULES = (
    "babel.dates",
    "chardet",
    "clevercsv",
    "narwhals.stable.v2",
    "pandas",
    "pandas.io.parquet",
    "pyarrow.csv",
    "pyarrow.pandas_compat",
    "pyarrow.parquet",
    "python_calamine",
    "sklearn.calibration",
    "sklearn.cluster",
    "sklearn.compose",
    "sklearn.ensemble",
    "sklearn.impute",
)


def serve_requests():
    """Return a request in each forked child. The server itself exits when its input ends."""
    for line in sys.stdin:
        if (child_id := os.fork()) == 0:
            return json.loads(line)
        print(os.waitstatus_to_exitcode(os.waitpid(child_id, 0)[1]), flush=True)
    sys.exit()


def execute_script(argv, environment, error_path):
    null_descriptor = os.open(os.devnull, os.O_RDWR)
    os.dup2(null_descriptor, sys.stdin.fileno())
    os.dup2(null_descriptor, sys.stdout.fileno())
    os.dup2(os.open(error_path, os.O_WRONLY), sys.stderr.fileno())
    os.environ.clear()
    os.environ.update(environment)
    sys.argv = argv
    sys.path.insert(0, str(Path(argv[0]).parent))
    runpy.run_path(argv[0], run_name="__main__")


if __name__ == "__main__":
    sys.modules["mlcore"] = None
    gc.disable()
    for name in PRELOADED_MODULES:
        importlib.import_module(name)
    pydantic.create_model("Model", field=(int, ...))  # The first model searches for plugins.
    gc.freeze()  # Otherwise each child's shutdown traverses every imported object.
    execute_script(**serve_requests())
