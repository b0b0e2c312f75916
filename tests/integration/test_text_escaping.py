"""Check that special characters are escaped in command output and in every exported file."""

import contextlib
import csv
import io

import numpy as np
import pandas as pd
import pytest

from mlcore.storage.run_store import RunStore
from tests.helpers.commands import run_command
from tests.helpers.files import read_first_sheet
from tests.helpers.scripts import run_script

SPECIAL_STRINGS = [
    "=1+1",
    "+cmd",
    "-minus",
    "@SUM(A1)",
    "</script><b>",
    "**bold** [a](b)",
    'it\'s "so"',
    "two\nlines",
    "[red]x[/red]\x1b[2J",
]
TARGET = "=left"
FILE_NAME = "=a [red]'b' <i>.csv"


@pytest.fixture(scope="module")
def table():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({name: rng.choice(SPECIAL_STRINGS, 300) for name in SPECIAL_STRINGS})
    table["-amount"] = -rng.integers(1, 90, 300)
    positive_mask = table["-amount"] + rng.normal(0, 25, 300) > -45
    return table.assign(**{TARGET: np.where(positive_mask, "=yes", "@no")})


@pytest.fixture(scope="module")
def table_path(table, tmp_path_factory):
    path = tmp_path_factory.mktemp("text") / FILE_NAME
    table.to_csv(path, index=False)
    return path


@pytest.fixture(scope="module")
def terminal_output(table_path):
    """Run `train` and `runs`, and return their standard output and error."""
    flags = ["--target", TARGET, "--sensitive", SPECIAL_STRINGS[-1], "--owner", "</script><b>"]
    flags += ["--learned", "--models", "linear", "--out", table_path.with_name("bundle")]
    output = io.StringIO()
    with contextlib.redirect_stdout(output), contextlib.redirect_stderr(output):
        run_command("train", table_path, *flags)
        store = RunStore()
        run_id = store.list_runs()[0].id
        store.update(run_id, name=SPECIAL_STRINGS[-1], notes=" ".join(SPECIAL_STRINGS))
        run_command("runs")
    return output.getvalue()


@pytest.fixture(scope="module")
def bundle(table_path, terminal_output):
    return table_path.with_name("bundle")


def test_terminal_output_has_no_control_codes_and_keeps_markup_literal(terminal_output):
    assert "\x1b" not in terminal_output
    for text in ("[red]x[/red]", "**bold** [a](b)", "[red]'b'"):
        assert text in terminal_output


@pytest.mark.parametrize("name", ["model_card.html", "model_summary.html"])
def test_html_card_escapes_user_text(bundle, name):
    card = (bundle / name).read_text(encoding="utf-8")
    assert "</script><b>" not in card and "<i>.csv" not in card
    assert "&lt;/script&gt;&lt;b&gt;" in card


@pytest.mark.parametrize("interface", ["command", "script"])
def test_csv_escapes_formulas_and_keeps_negative_numbers(
    bundle, table, table_path, interface, tmp_path
):
    output_path = tmp_path / "out.csv"
    if interface == "command":
        run_command("predict", bundle, table_path, "--out", output_path)
    else:
        run_script(bundle / "predict.py", table_path, "--out", output_path)
    with output_path.open(encoding="utf-8", newline="") as file:
        names, *rows = csv.reader(file)
    amount_index = names.index("'-amount")
    assert [int(row.pop(amount_index)) for row in rows] == table["-amount"].tolist()
    assert not [cell for row in [names, *rows] for cell in row if cell.startswith(tuple("=+-@"))]
    assert [row[0].removeprefix("'") for row in rows] == table[SPECIAL_STRINGS[0]].tolist()


def test_workbook_preserves_text(bundle, table, table_path, tmp_path):
    output_path = tmp_path / "out.xlsx"
    run_command("predict", bundle, table_path, "--out", output_path)
    sheet = read_first_sheet(output_path.read_bytes())
    assert sheet[list(table)].to_numpy().tolist() == table.to_numpy().tolist()
    assert set(sheet["prediction"]) == {"=yes", "@no"}


def test_training_script_treats_names_as_literals(bundle, table_path, tmp_path):
    def predict_with_model(model_path):
        output_path = tmp_path / f"{model_path.stem}.csv"
        run_script(bundle / "predict.py", table_path, "--model", model_path, "--out", output_path)
        return pd.read_csv(output_path)

    rebuilt_path = tmp_path / "rebuilt.joblib"
    run_script(bundle / "train.py", table_path, "--out", rebuilt_path)
    pd.testing.assert_frame_equal(
        predict_with_model(rebuilt_path), predict_with_model(bundle / "model.joblib")
    )
