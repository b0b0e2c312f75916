"""Python, the command, predict.py, the page and model.joblib give the same predictions."""

import contextlib
import io
import re
import shutil
import zipfile

import numpy as np
import pandas as pd
import pytest

import mlcore
from mlcore.runtime.formatting import format_number
from mlcore.runtime.readers.sources import Upload
from pages.server.worker_pool import close_workers, get_worker
from tests.helpers.commands import run_command
from tests.helpers.scripts import patch_verification_process, run_script
from tests.pages.app_session import AppSession, unescape_markdown
from tests.processes import ROOT

TASK_OPTIONS = {
    "binary": {"target": "spend", "yes_if": ">105"},
    "multiclass": {"target": "tier"},
    "regression": {"target": "spend"},
    "ranking": {"target": "spend", "yes_if": ">105", "top_k": 10},
    "clustering": {"task": "clustering"},
}
FILE_WRITERS = {
    "new.csv": lambda frame, path: frame.to_csv(path, index=False),
    "european.csv": lambda frame, path: frame.to_csv(
        path, index=False, sep=";", decimal=",", date_format="%d.%m.%Y", encoding="cp1254"
    ),
    "utf16.tsv": lambda frame, path: frame.to_csv(path, index=False, sep="\t", encoding="utf-16"),
    "new.xlsx": lambda frame, path: frame.to_excel(path, index=False, engine="xlsxwriter"),
    "new.parquet": lambda frame, path: frame.to_parquet(path),
}


@pytest.fixture(scope="module", autouse=True)
def _worker():
    """Patch the verification in the pages' worker too. Closing the worker ends the patch."""
    get_worker().submit(lambda: bool(patch_verification_process().start()))
    yield
    close_workers()


def generate_customers(row_count, seed, missing_rate):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "income": rng.normal(50, 10, row_count).round(2),
            "visits": pd.array(rng.integers(0, 20, row_count)),
            "city": rng.choice(["Bağcılar", "Şişli", "None"], row_count),
            "branch": [f"{code:03}" for code in rng.zipf(1.3, row_count) % (40 + seed)],
            "member": pd.array(rng.random(row_count) < 0.4),
            "joined": pd.Timestamp("2021") + pd.to_timedelta(rng.integers(0, 900, row_count), "D"),
        }
    )
    score = (frame["income"] - 50) / 5 + (frame["city"] == "None") + rng.normal(size=row_count)
    frame = frame.mask(rng.random(frame.shape) < missing_rate)
    tiers = np.array(["low", "mid", "top"])[np.digitize(score, [-0.7, 1.2])]
    return frame.assign(spend=(100 + 10 * score).round(2), tier=tiers)


def train_on_page(frame, options):
    session = AppSession().load(frame, features=list(frame.columns[:6]), folds=3, **options)
    return session.train("Download")


def download_bundle(session, directory):
    content = session.open("Download").download("bundle.zip")
    zipfile.ZipFile(io.BytesIO(content)).extractall(directory)
    return directory


def download_predictions(session, path, **widget_values):
    session.select_new_rows(path.name, Upload(path.name, path.read_bytes()))
    session.open("Predict", tab="A file of new rows")
    for key, value in widget_values.items():
        session.set(key, value)
    return session.download("predictions.csv")


def parse_output(content):
    table = pd.read_csv(io.BytesIO(content), keep_default_na=False)
    return table.set_index("row").sort_index().rename_axis(None)


def assert_interfaces_agree(session, bundle, path, exclude_positive=False):
    """Return the predictions for the file at `path`, after comparing all four interfaces."""
    options = {"exclude_positive": True} if exclude_positive else {}
    flags = ["--exclude-positive"] if exclude_positive else []
    expected = session.workspace.run.predict(path, **options)
    run_command("predict", bundle, path, *flags, "--out", path.with_name("command.csv"))
    run_script(bundle / "predict.py", path, *flags, "--out", path.with_name("script.csv"))
    content = path.with_name("command.csv").read_bytes()
    assert path.with_name("script.csv").read_bytes() == content
    command_output = parse_output(content)
    pd.testing.assert_frame_equal(
        command_output[expected.columns], expected, check_dtype=False, check_exact=True
    )
    page_output = parse_output(download_predictions(session, path, **options))
    pd.testing.assert_frame_equal(
        page_output[command_output.columns], command_output, check_exact=True
    )
    return expected


def assert_joblib_model_agrees(bundle, path, expected):
    """Follow the manual's example for model.joblib."""
    example = re.search(r"```python\n(.*?)```", (ROOT / "docs/bundle.md").read_text(), re.S)[1]
    shutil.copy(path, bundle / "new_rows.csv")
    variables = {}
    with contextlib.chdir(bundle):
        exec(example, variables)
    if "score" not in expected:
        assert list(variables["predictions"]) == list(expected.iloc[:, 0])
    probabilities = expected.filter(regex="^probability_|^score$")
    if probabilities.shape[1]:
        actual = variables["model"].predict_proba(variables["frame"])[:, -probabilities.shape[1] :]
        np.testing.assert_array_equal(actual, probabilities)


@pytest.mark.parametrize(("seed", "task"), list(enumerate(TASK_OPTIONS)))
def test_every_interface_gives_the_models_predictions(seed, task, tmp_path):
    session = train_on_page(generate_customers(400, seed, 0.005), TASK_OPTIONS[task])
    assert session.workspace.run.task.name == task
    bundle = download_bundle(session, tmp_path / "bundle")
    new_rows = generate_customers(40, seed + 100, 0.3).assign(row=range(40))
    new_rows.loc[::7, "city"] = "Çeşme"
    predictions = []
    for name, write_file in FILE_WRITERS.items():
        write_file(new_rows, tmp_path / name)
        predictions.append(assert_interfaces_agree(session, bundle, tmp_path / name))
        pd.testing.assert_frame_equal(predictions[-1], predictions[0], check_exact=True)
    assert_joblib_model_agrees(bundle, tmp_path / "new.csv", predictions[0])


@pytest.mark.parametrize("task", ["regression", "ranking"])
def test_every_interface_uses_the_refit(task, tmp_path):
    frame = generate_customers(200, 0, 0.005)
    session = train_on_page(frame, TASK_OPTIONS[task] | {"models": ["linear"]})
    frame.assign(row=range(200)).to_csv(path := tmp_path / "new.csv", index=False)
    first_download = download_predictions(session, path)
    assert "the fit on the 150 training rows" in session.text
    session.open("Download").set("refit", True).wait_for_jobs()
    bundle = download_bundle(session, tmp_path / "bundle")
    expected = assert_interfaces_agree(session, bundle, path)
    assert session.download("predictions.csv") != first_download
    assert "the refit on all 200 rows" in session.text
    assert "The model learned from 200 of these rows" in session.text
    assert_joblib_model_agrees(bundle, path, expected)
    if task == "regression":
        session.open("Predict", tab="What if").set("start_row", 1)
        displayed_value = unescape_markdown(session.app.metric[0].value)
        assert displayed_value == format_number(expected["prediction"][0])


def test_every_interface_excludes_the_same_positive_rows(tmp_path):
    frame = generate_customers(200, 0, 0.005)
    session = train_on_page(frame, TASK_OPTIONS["ranking"] | {"models": ["extra_trees"]})
    bundle = mlcore.export(session.workspace.run, tmp_path / "bundle")
    frame.loc[:9, "spend"] = None
    frame.assign(row=range(200)).to_csv(path := tmp_path / "new.csv", index=False)
    assert len(assert_interfaces_agree(session, bundle, path)) == 200
    remaining = assert_interfaces_agree(session, bundle, path, exclude_positive=True)
    assert list(remaining.index) == list(frame.index[~(frame["spend"] > 105)])
    assert sorted(remaining["rank"]) == list(range(1, len(remaining) + 1))
    with pytest.raises(mlcore.InputError, match="needs the target column 'spend'"):
        session.workspace.run.predict(frame.drop(columns="spend"), exclude_positive=True)


def test_refit_does_not_carry_over_to_clustering():
    session = train_on_page(
        generate_customers(200, 0, 0), {"target": "spend", "models": ["linear"]}
    )
    session.set("refit", True)
    session.open("Question").set("task", "clustering").train("Download")
    assert session.download("bundle.zip").startswith(b"PK")
