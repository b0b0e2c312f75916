"""Check the package and its models outside this checkout."""

import ast
import json
import re
import subprocess
import sys
import tomllib
from importlib.metadata import packages_distributions

import pytest

import mlcore
from tests.helpers.scripts import patch_verification_process
from tests.pages.tables import build_members_table, to_csv_bytes
from tests.processes import BLOCK_IMPORTS_SCRIPT, ROOT

PYPROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())
PREDICT_SCRIPT = """
import json, sys, joblib, pandas
rows = pandas.read_csv("rows.csv")
print(json.dumps([joblib.load(path).predict(rows).tolist() for path in sys.argv[1:]]))
"""


def iter_imported_packages(path):
    for node in ast.walk(ast.parse(path.read_bytes())):
        if isinstance(node, ast.Import):
            yield from (alias.name.partition(".")[0] for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and not node.level:
            yield node.module.partition(".")[0]


def test_every_imported_library_is_declared():
    sources = [ROOT / "app.py", *ROOT.glob("pages/**/*.py"), *ROOT.glob("mlcore/**/*.py")]
    modules = {name for path in sources for name in iter_imported_packages(path)}
    modules -= {*sys.stdlib_module_names, "mlcore", "pages", "runtime"}
    providers = packages_distributions()
    required = {providers[name][0].lower().replace("_", "-") for name in modules}
    requirements = (
        PYPROJECT["project"]["dependencies"] + PYPROJECT["project"]["optional-dependencies"]["dask"]
    )
    declared = {re.match(r"[\w-]+", requirement)[0] for requirement in requirements}
    assert required - declared == set()


def test_wheel_includes_app_and_config():
    included = PYPROJECT["tool"]["hatch"]["build"]["targets"]["wheel"]["force-include"]
    for name in ("app.py", "pages", ".streamlit/config.toml"):
        assert (ROOT / name).exists()
        assert included[name] == f"mlcore/_app/{name}"


def test_models_predict_without_mlcore_or_pyarrow(tmp_path):
    rows = build_members_table(40, seed=1)
    rows.loc[:3, ["city", "joined"]] = None
    (tmp_path / "rows.csv").write_bytes(to_csv_bytes(rows))
    model_paths = []
    expected_predictions = []
    for target, model in [("left", "linear"), ("visits", "boosting")]:
        run = mlcore.train(
            build_members_table(), target, models=model, derive="ratio:fee,age", folds=2
        )
        with patch_verification_process():
            model_paths.append(mlcore.export(run, tmp_path / model) / "model.joblib")
        expected_predictions.append(pytest.approx(run.predict(rows)["prediction"].tolist()))
    stdout = subprocess.check_output(
        [sys.executable, "-c", BLOCK_IMPORTS_SCRIPT + PREDICT_SCRIPT, *model_paths], cwd=tmp_path
    )
    assert json.loads(stdout) == expected_predictions
