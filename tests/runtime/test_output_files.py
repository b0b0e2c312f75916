"""`mlcore predict` and predict.py write the input columns as they were read."""

import codecs
import re
import stat
import sys
from decimal import Decimal
from importlib.metadata import packages_distributions

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet
import pytest

import mlcore
from tests.helpers.commands import run_command
from tests.helpers.files import build_workbook_bytes, read_first_sheet
from tests.helpers.scripts import patch_verification_process, run_script
from tests.processes import ROOT
from tests.test_packaging import iter_imported_packages

LONG_IDS = [1234567890123456789, 1234567890123456701, None]


@pytest.fixture(scope="module")
def bundle(tmp_path_factory):
    directory = tmp_path_factory.mktemp("bundle")
    area = np.arange(90) % 30 + 0.5
    frame = pd.DataFrame({"area": area, "city": ["Şişli", "Van", "Muş"] * 30})
    frame["price"] = area + np.random.default_rng(0).normal(0, 5, 90)
    frame.to_csv(directory / "train.csv", index=False, sep=";", decimal=",", encoding="cp1254")
    run = mlcore.train(
        directory / "train.csv", "price", models="linear", encoding="cp1254", gaps="-999"
    )
    with patch_verification_process():
        return mlcore.export(run, directory / "bundle")


@pytest.fixture(params=["command", "script"])
def predict(request, bundle):
    def write_predictions(input_path, output_name, status=0):
        output_path = input_path.with_name(output_name)
        if request.param == "command":
            run_command("predict", bundle, input_path, "--out", output_path, status=status)
        else:
            run_script(bundle / "predict.py", input_path, "--out", output_path, status=status)
        return output_path

    return write_predictions


def read_csv_text(path):
    return pd.read_csv(path, dtype=str, keep_default_na=False)


def test_workbook_cells_keep_their_values(predict, tmp_path):
    rows = [["id", "version", "area", "city"], [1001, "1.10", 7.5, "Van"], [1002, "2", 8, "Muş"]]
    (tmp_path / "new.xlsx").write_bytes(build_workbook_bytes(Sheet=rows))
    text = read_csv_text(predict(tmp_path / "new.xlsx", "out.csv"))
    assert text.iloc[:, :3].to_numpy().tolist() == [["1001", "1.10", "7.5"], ["1002", "2", "8"]]
    sheet = read_first_sheet(predict(tmp_path / "new.xlsx", "out.xlsx").read_bytes())
    assert sheet.iloc[:, :4].to_numpy().tolist() == rows[1:]


def test_long_identifiers_stay_distinct(predict, tmp_path):
    decimals = pa.array([value and Decimal(value) for value in LONG_IDS], pa.decimal128(38))
    table = pa.table({"id": LONG_IDS, "key": decimals, "area": [1, 2, 3], "city": ["Van"] * 3})
    pyarrow.parquet.write_table(table, tmp_path / "new.parquet")
    expected = [str(value or "") for value in LONG_IDS]
    text = read_csv_text(predict(tmp_path / "new.parquet", "out.csv"))
    sheet = read_first_sheet(predict(tmp_path / "new.parquet", "out.xlsx").read_bytes())
    assert (
        list(text["id"]) == list(text["key"]) == list(sheet["id"]) == list(sheet["key"]) == expected
    )


def test_csv_text_becomes_an_excel_number_only_without_loss(predict, tmp_path):
    lines = ["version,id,count,area,city", f"1.10,{LONG_IDS[0]},3,7.5,Van", "1.1,1,-4.25,-999,Van"]
    (tmp_path / "new.csv").write_text("\n".join(lines))
    sheet = read_first_sheet(predict(tmp_path / "new.csv", "out.xlsx").read_bytes())
    assert sheet.iloc[:, :4].to_numpy().tolist() == [
        ["1.10", str(LONG_IDS[0]), 3, 7.5],
        ["1.1", "1", -4.25, "-999"],
    ]


@pytest.mark.parametrize(("city", "has_bom"), [("Şişli", True), ("Van", False)])
def test_non_ascii_csv_has_a_byte_order_mark(predict, tmp_path, city, has_bom):
    (tmp_path / "new.csv").write_text(f"area,city\n7.5,{city}\n", encoding="utf-8")
    content = predict(tmp_path / "new.csv", "out.csv").read_bytes()
    assert content.startswith(codecs.BOM_UTF8) == has_bom
    assert city in content.decode("utf-8-sig")


def test_file_without_data_rows_is_input_error(bundle, tmp_path):
    (tmp_path / "new.csv").write_text("area;city\n")
    arguments = (tmp_path / "new.csv", "--out", tmp_path / "out.csv")
    message = run_script(bundle / "predict.py", *arguments, status=2)
    assert message.startswith("Error: The table has no rows")


def test_script_accepts_flag_named_in_its_error(bundle, tmp_path):
    (tmp_path / "new.csv").write_text("area\tcity\n1.234\tVan\n")
    arguments = (tmp_path / "new.csv", "--out", tmp_path / "out.xlsx")
    assert "--decimal" in run_script(bundle / "predict.py", *arguments, status=2)
    run_script(bundle / "predict.py", *arguments, "--decimal", ",")
    assert read_first_sheet((tmp_path / "out.xlsx").read_bytes())["area"][0] == 1234


def test_existing_output_keeps_mode_and_symlink(predict, tmp_path):
    (tmp_path / "new.csv").write_text("area,city\n7.5,Van\n")
    (tmp_path / "private.csv").touch(0o600)
    (tmp_path / "out.csv").symlink_to("private.csv")
    assert predict(tmp_path / "new.csv", "out.csv").is_symlink()
    assert stat.S_IMODE((tmp_path / "private.csv").stat().st_mode) == 0o600
    assert "prediction" in (tmp_path / "private.csv").read_text()


def test_bundle_copies_runtime_package_and_pins_its_imports(bundle):
    sources = sorted((ROOT / "mlcore" / "runtime").rglob("*.py"))
    copies = sorted((bundle / "runtime").rglob("*.py"))
    assert [path.read_bytes() for path in copies] == [path.read_bytes() for path in sources]
    modules = {name for path in copies for name in iter_imported_packages(path)}
    modules -= sys.stdlib_module_names
    providers = packages_distributions()
    distributions = {providers[name][0].lower().replace("_", "-") for name in modules}
    requirements = (bundle / "requirements.txt").read_text()
    assert distributions <= set(re.findall(r"^(.+)==", requirements, re.M))


def test_bytes_timedelta_and_float32_values_are_preserved(predict, tmp_path):
    table = pd.DataFrame(
        {
            "key": [b"\xff\x01"],
            "duration": pd.to_timedelta(["30:00:00"]),
            "ratio": np.float32([1.1]),
            "area": 7.5,
            "city": "Van",
        }
    )
    table.to_parquet(tmp_path / "new.parquet")
    text = read_csv_text(predict(tmp_path / "new.parquet", "out.csv"))
    sheet = read_first_sheet(predict(tmp_path / "new.parquet", "out.xlsx").read_bytes())
    assert text.iloc[0, :3].tolist() == ["ff01", "30:00:00", "1.1"]
    assert sheet.iloc[0, :3].tolist() == ["ff01", "30:00:00", 1.1]
