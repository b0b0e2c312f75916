import json
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path
from types import SimpleNamespace

import pandas as pd
import pytest

import mlcore
from mlcore.cli import main
from mlcore.runtime.cli import BUNDLE_FILES
from mlcore.storage.run_store import RunStore
from tests.helpers.files import read_first_sheet
from tests.helpers.scripts import patch_verification_process
from tests.pages.tables import build_members_table, to_csv_bytes
from tests.processes import MLCORE_COMMAND

TRAIN_COMMAND = "train members.csv --target left --models linear"


@pytest.fixture(scope="module")
def run():
    return mlcore.train(build_members_table(), "left", models="linear")


@pytest.fixture(scope="module")
def template_directory(run, tmp_path_factory):
    directory = tmp_path_factory.mktemp("prepared")
    (directory / "members.csv").write_bytes(to_csv_bytes(build_members_table()))
    (directory / "empty.csv").touch()
    (directory / "dates.csv").write_text("when,y\n01/02/2020,a\n03/04/2020,b\n")
    with patch_verification_process():
        mlcore.export(run, directory / "model")
    archive_bytes = mlcore.export(run, directory / "model.zip").read_bytes()
    (directory / "damaged.zip").write_bytes(archive_bytes.replace(b"PK\x01\x02", b"????"))
    return directory


@pytest.fixture
def run_cli(template_directory, tmp_path, monkeypatch, capsys):
    """Return a function that runs a command line in a directory with a table and its bundle."""
    monkeypatch.chdir(shutil.copytree(template_directory, tmp_path, dirs_exist_ok=True))

    def invoke(command_line, status=0):
        monkeypatch.setattr(sys, "argv", ["mlcore", *command_line.split()])
        with patch_verification_process(), pytest.raises(SystemExit) as exit_info:
            main()
        out, err = capsys.readouterr()
        assert exit_info.value.code == status, err
        return SimpleNamespace(out=out, err=err)

    return invoke


def read_json(path):
    return json.loads(Path(path).read_bytes())


def snapshot_files():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


@pytest.mark.parametrize("bundle", ["new/directory", "new.zip"])
def test_train_and_predict_match_python_api(run_cli, run, bundle):
    output = run_cli(f"{TRAIN_COMMAND} --out {bundle}")
    assert f"On 60 held-out rows it scores {run.score.model:.3f} for ROC AUC" in output.out
    assert "[high] 'refund' alone gives the target away" in output.out
    assert "Cross-validating" in output.err and "Cross-validating" not in output.out
    run_cli(f"predict {bundle} members.csv --out scored.csv")
    expected = build_members_table().join(run.predict(build_members_table()))
    pd.testing.assert_frame_equal(pd.read_csv("scored.csv"), expected, check_dtype=False)


def test_flags_are_stored_in_plan(run_cli):
    run_cli(
        f"{TRAIN_COMMAND} --drop age --drop city --where visits>=2 --derive log:fee --threshold 0.3 "
        "--parameters linear.C=0.5 --indicators --out new"
    )
    plan = read_json("new/plan.json")
    assert plan["features"] == ["visits", "fee", "gender", "joined", "log(fee)"]
    assert (plan["threshold"], plan["indicators"]) == (0.3, True)
    assert plan["parameters"]["linear"]["C"] == 0.5
    output = run_cli("predict new members.csv --out scored.csv")
    assert "learned only from rows that meet 'visits ≥ 2'" in output.err
    scored = pd.read_csv("scored.csv")
    assert (scored["prediction"] == "yes").equals(scored["probability_yes"] >= 0.3)


def test_plan_reproduces_run_and_flags_override_it(run_cli):
    run_cli("train members.csv --plan model/plan.json --out again")
    assert read_json("again/report.json")["scores"] == read_json("model/report.json")["scores"]
    run_cli("train members.csv --plan model/plan.json --holdout 0.5 --out again")
    assert read_json("again/report.json")["rows"]["test"] == 120


def test_predict_accepts_different_csv_dialect(run_cli, run):
    rows = build_members_table(30, seed=5).drop(columns="left").assign(member="=1+1")
    rows.loc[0, "city"] = "Kars"
    rows.iloc[:, ::-1].to_csv("new.csv", sep=";", decimal=",", index=False, encoding="utf-16")
    output = run_cli("predict model new.csv --out scored.csv")
    assert "In 1 row, 'city' holds a category that training did not see (the first is" in output.err
    scored = pd.read_csv("scored.csv")
    assert scored["probability_yes"].tolist() == pytest.approx(run.predict(rows)["probability_yes"])
    assert set(scored["member"]) == {"'=1+1"}


def test_inspect_reports_inferred_schema(run_cli):
    lines = [line.split() for line in run_cli("inspect members.csv").out.splitlines()]
    assert lines[0] == ["members.csv:", "240", "rows,", "9", "columns"]
    assert ["visits", "numeric", "0%", "20", "0", "to", "19"] in lines
    description = json.loads(run_cli("inspect dates.csv --date-order month --json").out)
    date_column = description["columns"][0]
    assert description["rows"] == 2
    assert (date_column["used_as"], date_column["date_order"]) == ("date", "month")


def test_inspect_json_uses_stored_keys(run_cli):
    Path("spaced.csv").write_text('a, b\n1, "x, y"\n2, "z"\n')
    assert json.loads(run_cli("inspect spaced.csv --json").out)["form"]["spaced"] is True


def test_inspect_escapes_markup_and_control_codes(run_cli):
    Path("markup.csv").write_text("[red]a[/red],b\n1,\x1b[2Jx\n" + "2,y\n" * 500)
    output = run_cli("inspect markup.csv").out
    assert "[red]a[/red]" in output and "\x1b" not in output


@pytest.mark.parametrize(
    ("command_line", "expected_message"),
    [
        ("inspect absent.csv", "Cannot open 'absent.csv'"),
        ("inspect empty.csv", "The file is empty"),
        ("inspect dates.csv", "Set --date-order to 'day'"),
        ("train members.csv --task binary --out new", "requires a target column. Set --target"),
        ("train members.csv --target lefd --out new", "Did you mean 'left'?"),
        ("train members.csv --plan members.csv --out new", "Cannot read the plan"),
        (f"{TRAIN_COMMAND} --where left=yes --out new", "has only the value 'yes'"),
        (f"{TRAIN_COMMAND} --folds many --out new", "--folds cannot be 'many'"),
        (f"{TRAIN_COMMAND} --models forest --out new", "Did you mean 'random_forest'?"),
        (f"{TRAIN_COMMAND} --out .", "left as it is"),
        (f"{TRAIN_COMMAND} --out members.csv", "left as it is"),
        (f"{TRAIN_COMMAND} --out damaged.zip", "left as it is"),
        (f"{TRAIN_COMMAND} --out members.csv/new", "Cannot write"),
        pytest.param(f"{TRAIN_COMMAND} --out {'x' * 300}", "Cannot write", id="long name"),
        ("predict absent members.csv --out new.csv", "is not a bundle"),
        ("predict damaged.zip members.csv --out new.csv", "is not a bundle"),
        ("predict model dates.csv --out new.csv", "The model needs the columns 'visits'"),
        ("predict model members.csv --out members.csv", "would overwrite an input"),
        ("predict model members.csv --out model/model.joblib", "would overwrite an input"),
        ("predict model members.csv --out new.parquet", "written as CSV"),
        ("predict model members.csv --out members.csv/new.csv", "Cannot write"),
    ],
)
def test_invalid_input_fails_early_without_side_effects(run_cli, command_line, expected_message):
    before = snapshot_files()
    output = run_cli(command_line, status=2)
    [message] = output.err.splitlines()
    assert message.startswith("Error: ") and expected_message in message
    assert (output.out, snapshot_files()) == ("", before)


@pytest.mark.parametrize(
    ("name", "content", "expected_message"),
    [
        ("model.joblib", "truncated", "cannot be loaded"),
        ("schema.json", '{"format": 1, "columns": []}', "cannot be loaded"),
        ("schema.json", '{"format": 99}', "newer mlcore"),
    ],
)
def test_unloadable_bundle_reports_cause(run_cli, name, content, expected_message):
    Path("model", name).write_text(content)
    assert expected_message in run_cli("predict model members.csv --out new.csv", status=2).err


def test_overwriting_bundle_preserves_user_files(run_cli):
    Path("model/notes.txt").write_text("mine")
    run_cli(f"{TRAIN_COMMAND} --seed 3 --out model")
    assert read_json("model/plan.json")["seed"] == 3
    assert {path.name for path in Path("model").iterdir()} == {
        *BUNDLE_FILES,
        "runtime",
        "notes.txt",
    }

    run_cli(f"{TRAIN_COMMAND} --seed 3 --out model.zip")
    with zipfile.ZipFile("model.zip", "a") as archive:
        assert json.loads(archive.read("plan.json"))["seed"] == 3
        archive.writestr("notes.txt", "mine")
    assert "left as it is" in run_cli(f"{TRAIN_COMMAND} --out model.zip", status=2).err


def test_subprocess_exits_with_status_2_without_traceback():
    command_line = [*MLCORE_COMMAND, "inspect", "absent.csv"]
    completed = subprocess.run(
        command_line, cwd=Path(__file__).parents[2], capture_output=True, text=True
    )
    assert completed.returncode == 2
    assert completed.stderr.startswith("Error: Cannot open 'absent.csv'")
    assert completed.stderr.count("\n") == 1


def test_train_prints_audits_and_lists_run(run_cli):
    assert "0 runs" in run_cli("runs").out
    output = run_cli(
        f"{TRAIN_COMMAND} --owner Me --learned --prove --compare-preprocessing --out new"
    ).out
    assert "Nothing that was learned has moved" in output
    assert "Held-out rows learned from" in output and "Nearest neighbours" in output
    assert "**Owner:** Me" in Path("new/model_card.md").read_text(encoding="utf-8")
    listing = run_cli("runs").out
    assert "Run 1" in listing and "members.csv" in listing


def test_against_flag_compares_card_with_saved_run(run_cli):
    output = run_cli(f"{TRAIN_COMMAND} --against Run --out new", status=2)
    assert "the run history is empty" in output.err
    run_cli(f"{TRAIN_COMMAND} --out first")
    output = run_cli(f"{TRAIN_COMMAND} --against Run1 --out new", status=2)
    assert "Did you mean 'Run 1'?" in output.err
    run_cli(f"{TRAIN_COMMAND} --drop visits --against {RunStore().list_runs()[0].id} --out new")
    card = Path("new/model_card.md").read_text(encoding="utf-8")
    assert "| Columns that only this one uses | visits | none |" in card


def test_cautions_flag_marks_out_of_range_rows(run_cli):
    build_members_table().head(2).assign(visits=[3, 10_000]).to_csv("new.csv", index=False)
    assert "far outside" in run_cli("predict model new.csv --cautions --out scored.csv").err
    assert list(pd.read_csv("scored.csv")["caution"].fillna("")) == ["", "out of range"]


def test_predict_writes_xlsx(run_cli, run):
    run_cli("predict model members.csv --out scored.xlsx")
    written = read_first_sheet(Path("scored.xlsx").read_bytes())
    assert list(written["prediction"]) == list(run.predict("members.csv")["prediction"])


def test_sklearn_version_mismatch_reports_both_workarounds(run_cli, monkeypatch):
    monkeypatch.setattr("sklearn.base.__version__", "9.9")
    output = run_cli("predict model members.csv --out new.csv", status=2).err
    assert "this environment has 9.9" in output and "predict.py" in output and "plan.json" in output
