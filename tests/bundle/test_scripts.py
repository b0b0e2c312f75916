"""Tests that all prediction paths return the same predictions."""

import joblib
import numpy as np
import pandas as pd
import pytest
import yaml

import mlcore
from mlcore.plan import Plan
from mlcore.reporting.batch_scoring import Batch
from mlcore.reporting.model_card.rendering import build_card_markdown
from mlcore.runtime.options import ReadOptions
from mlcore.runtime.readers.sources import Upload
from mlcore.runtime.writers import serialize_excel
from tests.helpers.bundles import predict_with_bundle
from tests.helpers.files import read_first_sheet
from tests.helpers.scripts import run_script

TASK_OPTIONS = {
    "binary": {
        "target": "fiyat",
        "yes_if": ">250000",
        "models": "linear",
        "parameters": "linear.class_weight=balanced",
        "calibrate": "sigmoid",
        "group": "kat",
        "derive": ["ratio:alan,yaş", "log:alan"],
        "worth": {"tp": 5, "fp": -1},
    },
    "multiclass": {
        "target": "ilçe",
        "models": "tree",
        "order": "durum=poor|fair|good",
        "where": "kat>0",
    },
    "regression": {"target": "fiyat", "models": "boosting", "weight": "kat", "encoder": "target"},
    "ranking": {
        "target": "durum",
        "yes_if": "=good",
        "top_k": 9,
        "models": "linear",
        "time": "tarih",
    },
    "clustering": {"clusters": 3, "categorical": "kat"},
}


@pytest.fixture(scope="module")
def house_table():
    names = ["alan", "ilçe", "yaş", "durum", "kat", "tarih", "fiyat"]
    table = mlcore.sample("house_prices", 500).set_axis(names, axis=1)
    return table.assign(alan=table["alan"] + 0.25, ilçe=table["ilçe"].replace("Centre", "Çarşı"))


@pytest.fixture(scope="module")
def european_csv(house_table, tmp_path_factory):
    path = tmp_path_factory.mktemp("files") / "homes.csv"
    text = house_table.to_csv(index=False, sep=";", decimal=",", date_format="%d.%m.%Y")
    path.write_bytes(f"Satış raporu\n\n{text}".replace("Çarşı", "ÇARŞI", 3).encode("cp1254"))
    return path


def assert_predictions_equal(predictions, expected):
    pd.testing.assert_frame_equal(
        predictions[list(expected)], expected, check_dtype=False, rtol=1e-9
    )


@pytest.mark.parametrize("task_name", TASK_OPTIONS)
def test_all_prediction_paths_agree(task_name, european_csv, house_table, tmp_path):
    run = mlcore.train(european_csv, folds=2, **TASK_OPTIONS[task_name])
    assert run.task.name == task_name
    expected = run.predict(european_csv)
    bundle_directory = mlcore.export(run, tmp_path / "bundle")
    assert_predictions_equal(run.predict(house_table), expected)
    assert_predictions_equal(
        Batch.from_data(run, european_csv, ReadOptions()).scored.predictions, expected
    )
    assert_predictions_equal(predict_with_bundle(bundle_directory, european_csv), expected)
    assert_predictions_equal(
        mlcore.train(european_csv, plan=Plan.from_file(bundle_directory / "plan.json")).predict(
            european_csv
        ),
        expected,
    )
    assert_predictions_equal(
        mlcore.load(mlcore.save(run, tmp_path / "run")).predict(european_csv), expected
    )

    run_script(bundle_directory / "train.py", european_csv, "--out", tmp_path / "rebuilt.joblib")
    for model_arguments in ([], ["--model", tmp_path / "rebuilt.joblib"]):
        run_script(
            bundle_directory / "predict.py",
            european_csv,
            "--out",
            tmp_path / "out.csv",
            *model_arguments,
        )
        assert_predictions_equal(pd.read_csv(tmp_path / "out.csv"), expected)
    assert not any(
        str(european_csv.parent).encode() in file.read_bytes()
        for file in bundle_directory.glob("*.*")
    )


def test_all_prediction_paths_report_input_warnings(house_table, tmp_path):
    run = mlcore.train(house_table.dropna(), "fiyat", models="linear", folds=2)
    bundle_directory = mlcore.export(run, tmp_path / "bundle")
    new_rows_path = tmp_path / "new.csv"
    rows = run.prepared_data.train_set.inputs.head(4).reset_index(drop=True)
    assert run.cautions(rows) == []
    rows.loc[:1, "durum"] = None
    rows.loc[1:, "alan"] = [10_000, -10_000, house_table.dropna()["alan"].max() + 1]
    rows.loc[2, "ilçe"] = "Çar şı"
    rows.to_csv(new_rows_path, index=False)
    missing_warning, range_warning, category_warning = input_warnings = run.cautions(new_rows_path)
    assert missing_warning.startswith("In 2 rows, 'durum' is left empty")
    assert range_warning.startswith("In 2 rows, 'alan' is far outside")
    assert category_warning.endswith("(the first is 'Çar şı'). Did you mean 'Çarşı'?")
    output_path = tmp_path / "out.csv"
    assert (
        run_script(
            bundle_directory / "predict.py", new_rows_path, "--out", output_path, "--cautions"
        ).splitlines()[-3:]
        == input_warnings
    )
    expected = run.predict(new_rows_path, cautions=True)
    expected_cautions = ["empty", "empty, out of range", "out of range, new category", ""]
    assert list(expected["caution"]) == expected_cautions
    assert_predictions_equal(pd.read_csv(output_path, keep_default_na=False), expected)
    assert_predictions_equal(
        predict_with_bundle(bundle_directory, new_rows_path, cautions=True), expected
    )

    rows.to_excel(excel_path := tmp_path / "new.xlsx", engine="xlsxwriter")
    run_script(bundle_directory / "predict.py", excel_path, "--out", output_path, "--cautions")
    assert_predictions_equal(pd.read_csv(output_path, keep_default_na=False), expected)


def test_refit_uses_all_rows_and_card_names_scored_fit(house_table, tmp_path):
    house_table.to_excel(tmp_path / "homes.xlsx", index=False, engine="xlsxwriter")
    run = mlcore.train(tmp_path / "homes.xlsx", "fiyat", models="linear", imputer="mean")
    assert run.pipeline.interval_["spread"] is not None
    bundle_directory = mlcore.export(run, tmp_path / "bundle", refit=True, owner="Pricing")
    full_run = mlcore.train(house_table, "fiyat", models="linear", imputer="mean", holdout=0)
    bundle_predictions = predict_with_bundle(bundle_directory, house_table)
    np.testing.assert_allclose(
        bundle_predictions["prediction"], full_run.predict(house_table)["prediction"]
    )
    card = (bundle_directory / "model_card.md").read_text()
    assert "a refit on all 500 rows" in card and "earlier fit on 375 rows" in card
    assert "**Owner:** Pricing" in card and "**Purpose:** not provided" in card
    assert "python-calamine==" in (bundle_directory / "requirements.txt").read_text()
    run_script(
        bundle_directory / "train.py", tmp_path / "homes.xlsx", "--out", tmp_path / "rebuilt.joblib"
    )
    run_script(
        bundle_directory / "predict.py",
        tmp_path / "homes.xlsx",
        "--out",
        tmp_path / "out.csv",
        "--model",
        tmp_path / "rebuilt.joblib",
    )
    assert_predictions_equal(
        pd.read_csv(tmp_path / "out.csv"), bundle_predictions[["prediction", "low", "high"]]
    )


def test_scripts_escape_special_names_and_report_errors(house_table, tmp_path):
    special_name = 'a\'); print("x") #\n'
    table = house_table.rename(columns={"alan": special_name + "b", "fiyat": '"""'})
    table.to_csv(tmp_path / "odd.csv", index=False)
    run = mlcore.train(tmp_path / "odd.csv", '"""', models="tree", folds=2)
    bundle_directory = mlcore.export(run, tmp_path / "bundle")
    run_script(
        bundle_directory / "train.py", tmp_path / "odd.csv", "--out", tmp_path / "rebuilt.joblib"
    )
    table.head(50).drop(columns="kat").to_csv(tmp_path / "short.csv", index=False)
    assert "column 'kat', which the new rows lack" in run_script(
        bundle_directory / "predict.py",
        tmp_path / "short.csv",
        "--out",
        tmp_path / "o.csv",
        status=2,
    )
    table.head(50).to_csv(tmp_path / "short.csv", index=False)
    assert "had 500 rows" in run_script(
        bundle_directory / "train.py", tmp_path / "short.csv", "--out", tmp_path / "m", status=2
    )


def test_markdown_card_has_front_matter_and_all_findings(house_table):
    run = mlcore.train(
        house_table.assign(no=range(500)), "fiyat", models="linear", name='A: "b"\n---\nc', folds=2
    )
    _, front_matter, body = build_card_markdown(run).split("---\n", 2)
    [index] = yaml.safe_load(front_matter)["model-index"]
    assert index["name"] == run.plan.name
    assert index["results"][0]["metrics"][0] == {"type": "rmse", "value": run.score.model}
    findings = mlcore.report(run)["findings"]
    assert len(findings) > 1
    assert all(finding["message"] in body.replace("\\", "") for finding in findings)


def test_excel_output_preserves_text_and_number_types():
    table = pd.DataFrame(
        {"=name": ["=1+1", "{=2}", "http://a.invalid", "007"], "amount": [-1.5, 2, np.nan, 4]}
    )
    written = read_first_sheet(serialize_excel(table))
    assert written.to_dict("list") == {"=name": list(table["=name"]), "amount": [-1.5, 2, "", 4]}


def test_single_row_prediction_matches_batch(tmp_path):
    table = mlcore.sample("house_prices", 300)
    table["listed_on"] += pd.to_timedelta(np.arange(300) % 24, unit="h")
    table.loc[0, "district"] = None
    run = mlcore.train(table, "price", models="linear", folds=2)
    table.head(1).to_csv(tmp_path / "one.csv", index=False)  # Midnight is written as a date.
    pd.testing.assert_frame_equal(run.predict(tmp_path / "one.csv"), run.predict(table).head(1))


def test_excel_output_converts_only_unambiguous_numbers():
    run = mlcore.train(
        pd.DataFrame({"x": np.arange(60) / 7, "y": np.arange(60) % 9 + 0.5}),
        "y",
        models="linear",
        folds=2,
    )
    upload = Upload("new.csv", b"x;count;code;price\n1.234,5;-3;007;1.234\n-0,5;;12;2\n")
    table = run.predictor.score(upload, ReadOptions()).build_output("xlsx")
    assert table.iloc[0, :4].tolist() == [1234.5, -3, "007", "1.234"]


def test_train_script_rebuilds_lbfgs_network_for_fractional_classes(tmp_path):
    table = mlcore.sample("phone_plans", 200)
    table["plan"] = pd.factorize(table["plan"])[0] / 2
    table.to_csv(tmp_path / "table.csv", index=False)
    run = mlcore.train(
        tmp_path / "table.csv",
        "plan",
        task="multiclass",
        models="network",
        folds=2,
        calibrate="none",
    )
    script_path = mlcore.export(run, tmp_path / "bundle") / "train.py"
    assert run_script(script_path, tmp_path / "table.csv", "--out", tmp_path / "model.joblib") == ""
    rebuilt_model = joblib.load(tmp_path / "model.joblib")
    assert list(rebuilt_model.classes_) == list(run.pipeline.classes_)
    np.testing.assert_allclose(
        rebuilt_model.predict_proba(table), run.pipeline.predict_proba(table)
    )
