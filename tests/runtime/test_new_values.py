"""Tests that new rows are parsed with the training schema."""

import numpy as np
import pandas as pd
import pytest
import xlsxwriter

import mlcore
from tests.helpers.files import to_nullable_list


def train_on_columns(tmp_path, columns, encoding="utf-8", **options):
    """Return a linear model of a target that depends on each of `columns`."""
    frame = pd.DataFrame(columns)
    rng = np.random.default_rng(0)
    frame["area"] = rng.integers(50, 150, len(frame))
    effects = sum(pd.factorize(values, sort=True)[0] for _, values in frame.items())
    frame["y"] = effects + rng.normal(0, 10, len(frame))
    frame.to_csv(tmp_path / "train.csv", index=False, encoding=encoding)
    return mlcore.train(tmp_path / "train.csv", "y", models="linear", folds=2, **options)


def read_values(run, tmp_path, values, encoding="utf-8"):
    pd.DataFrame({"x": values, "area": 100}).to_csv(
        tmp_path / "new.csv", index=False, encoding=encoding
    )
    return to_nullable_list(run.read(tmp_path / "new.csv").frame["x"])


def write_workbook(path, values, number_format):
    with xlsxwriter.Workbook(path) as workbook:
        sheet = workbook.add_worksheet()
        sheet.write_row("C3", ["area", "x"])
        sheet.write_column("C4", [100] * len(values))
        sheet.write_column("D4", values, workbook.add_format({"num_format": number_format}))
    return path


@pytest.mark.parametrize(
    ("training_values", "new_values", "expected"),
    [
        (["1", "0"], ["TRUE", "false", "Y", "No", "1.0"], [1, 0, 1, 0, 1]),
        (["True", "False"], ["1", "0.0", "Y", "no", "EVET"], [True, False, True, False, True]),
        (["Yes", "No", "No service"], ["TRUE", "0", "Y", "n"], ["Yes", "No", "Yes", "No"]),
        (["Y", "N"], ["Yes", "FALSE", "1"], ["Y", "N", "Y"]),
        (["0", "1", "2", "G"], ["T", "N"], ["T", "N"]),
        (["A", "F", "T"], ["Y", "0"], ["Y", "0"]),
        (["NO", "SE"], ["F", "0"], ["F", "0"]),
        (["M", "F"], ["FALSE", "0"], ["FALSE", "0"]),
        (["1", "2", "7"], ["Yes", "2"], [None, 2]),
        (["08", "11", "007"], ["8.0", "8", "11.0", "7", "9"], ["08", "08", "11", "007", "9"]),
        (["08", "008"], ["8"], ["8"]),
        (
            ["Van", "New York"],
            ["Van\u200b", "\ufeffNew\u00a0York", "\u200b"],
            ["Van", "New York", None],
        ),
        (["12.5", "7.25"], ["\u200e12.5", "7.25\u200b"], [12.5, 7.25]),
    ],
)
def test_spelling_variants_map_to_training_values(tmp_path, training_values, new_values, expected):
    run = train_on_columns(tmp_path, {"x": training_values * 40})
    assert read_values(run, tmp_path, new_values) == expected


def test_invisible_characters_are_ignored_with_keep_case(tmp_path):
    run = train_on_columns(tmp_path, {"x": ["a", "A"] * 40}, keep_case="x")
    assert read_values(run, tmp_path, ["a\u200b", "\u2060A"]) == ["a", "A"]


def test_invisible_characters_do_not_split_a_training_category():
    table = mlcore.read_table(pd.DataFrame({"x": ["Van"] * 20 + ["Van\u200b"] * 10}))
    assert set(table.frame["x"]) == {"Van"}


@pytest.mark.parametrize(
    ("encoding", "categories"),
    [
        ("cp1254", ["Bağcılar", "Şişli"]),
        ("cp1252", ["Tromsø", "Málaga"]),
        ("cp1250", ["Łódź", "Plzeň"]),
        ("cp1251", ["Тверь", "Омск"]),
        ("cp932", ["東京", "さいたま"]),
        ("koi8-r", ["Тверь", "Омск"]),
    ],
)
def test_single_row_is_decoded_with_training_encoding(tmp_path, encoding, categories):
    frame = pd.DataFrame({"x": categories * 40, "area": range(80), "y": np.arange(80) % 7 / 3})
    frame.to_csv(tmp_path / "train.csv", index=False, encoding=encoding)
    run = mlcore.train(tmp_path / "train.csv", "y", models="linear", folds=2, encoding=encoding)
    for new_encoding in (encoding, "utf-8", "utf-16"):
        assert read_values(run, tmp_path, categories[:1], new_encoding) == categories[:1]


@pytest.mark.parametrize(("encoding", "category"), [("cp1254", "Bağcılar"), ("cp1250", "Łódź")])
def test_training_categories_narrow_encoding_candidates(tmp_path, encoding, category):
    run = train_on_columns(tmp_path, {"x": [category, "Other"] * 40})
    assert read_values(run, tmp_path, [category], encoding) == [category]


@pytest.mark.parametrize(
    ("encoding", "cities"),
    [
        ("cp1251", ["Москва", "Новосибирск", "Екатеринбург"]),
        ("cp932", ["東京都", "さいたま市", "北海道"]),
        ("gbk", ["北京市", "广东省", "黑龙江省"]),
        ("cp949", ["서울특별시", "부산광역시", "경기도"]),
        ("big5", ["臺北市", "高雄市", "桃園市"]),
    ],
)
def test_cyrillic_and_east_asian_files_are_detected(tmp_path, encoding, cities):
    pd.DataFrame({"city": cities * 5, "count": 1}).to_csv(
        tmp_path / "t.csv", index=False, encoding=encoding
    )
    assert list(mlcore.read_table(tmp_path / "t.csv").frame["city"]) == cities * 5


PERCENTAGES = [f"{value}%" for value in range(51)] * 4


@pytest.mark.parametrize(
    ("training_values", "new_values", "number_format", "expected"),
    [
        (PERCENTAGES, [0.22, 0.07], "0%", [22, 7]),
        (PERCENTAGES, [0.9], "0.0%", [90]),
        (PERCENTAGES, [0.22, 0.07], "General", [22, 7]),
        (PERCENTAGES, [22, 1], "General", [22, 1]),
        (PERCENTAGES, [22], '0"%"', [22]),
        (list(range(51)) * 4, [0.22], "0%", [22]),
        (list(range(51)) * 4, [0.22], "General", [0.22]),
        ([value / 100 for value in range(51)] * 4, [0.22, 0.003], "0%", [0.22, 0.003]),
    ],
)
def test_workbook_percentages_are_rescaled_to_training_scale(
    tmp_path, training_values, new_values, number_format, expected
):
    run = train_on_columns(tmp_path, {"x": training_values})
    path = write_workbook(tmp_path / "new.xlsx", new_values, number_format)
    assert list(run.read(path).frame["x"]) == expected


@pytest.mark.parametrize(("divisor", "expected"), [(100, [0.22, 0.01]), (1, [22, 1])])
def test_percent_text_is_rescaled_to_unitless_training_scale(tmp_path, divisor, expected):
    run = train_on_columns(tmp_path, {"x": [value / divisor for value in range(51)] * 4})
    assert read_values(run, tmp_path, ["22%", "1%"]) == expected
    assert read_values(run, tmp_path, ["1%"]) == expected[1:]


def test_small_values_that_fit_both_scales_raise(tmp_path):
    run = train_on_columns(tmp_path, {"x": [f"{value / 10}%" for value in range(500)]})
    with pytest.raises(mlcore.InputError, match=r"0.45 may mean 0.45% or 45%"):
        read_values(run, tmp_path, [0.15, 0.25, 0.3, 0.4, 0.45])
    assert read_values(run, tmp_path, [0.1]) == [0.1]


@pytest.mark.parametrize(
    ("last_row", "row_count"),
    [("Total,a,95", 7), ("Total,,600", 6), ("Total,a,615", 6), ("Average,a,3", 7), ("Total,,", 6)],
)
def test_last_row_is_scored_unless_incomplete_or_sum(tmp_path, last_row, row_count):
    run = train_on_columns(tmp_path, {"x": ["a", "b"] * 40})
    rows = [f"Firm {index},a,{100 + index}" for index in range(6)]
    (tmp_path / "new.csv").write_text("\n".join(["firm,x,area", *rows, last_row]))
    assert len(run.predict(tmp_path / "new.csv")) == row_count


@pytest.mark.parametrize("name", ["Brébeuf (données)", "Temp °C", "Price £", "Cost (€)", "£££"])
def test_sparse_cp1252_characters_are_not_detected_as_non_latin(tmp_path, name):
    rows = "".join(f"01/01/2012;{index}\n" for index in range(300))
    (tmp_path / "t.csv").write_text(f"Date;{name}\n{rows}", encoding="cp1252")
    assert list(mlcore.read_table(tmp_path / "t.csv").frame) == ["Date", name]


def test_percent_formatted_training_column_determines_scale(tmp_path):
    path = write_workbook(tmp_path / "train.xlsx", np.linspace(0.02, 3, 150), "0%")
    table = mlcore.read_table(path)
    run = mlcore.train(table, features="x", clusters=2)
    new_path = write_workbook(tmp_path / "new.xlsx", [0.02, 0.03], "0%")
    assert list(run.read(new_path).frame["x"]) == [0.02, 0.03]
    assert read_values(run, tmp_path, ["2%"]) == [0.02]


@pytest.mark.parametrize(
    ("training_values", "new_values"),
    [
        (PERCENTAGES, [0.5]),
        (PERCENTAGES, [0.22, 0.3, 0.95]),
        (np.linspace(0.1, 0.9, 200), ["1%"]),
        (np.linspace(0.02, 3, 200), ["2%"]),
    ],
)
def test_few_values_with_ambiguous_scale_raise(tmp_path, training_values, new_values):
    run = train_on_columns(tmp_path, {"x": training_values})
    with pytest.raises(mlcore.InputError, match="Column 'x' was trained on"):
        read_values(run, tmp_path, new_values)


def test_yes_no_target_matches_binary_training_target():
    table = pd.DataFrame({"x": np.arange(200) % 23 / 2, "y": np.arange(200) % 3 // 2})
    run = mlcore.train(table, "y", top_k=5, models="linear", repeats="keep")
    new_rows = table.assign(y=table["y"].map({0: "No", 1: "Yes"}))
    assert len(run.predict(new_rows, exclude_positive=True)) == (table["y"] == 0).sum()
    assert mlcore.new_scores(run, new_rows).unscored_row_count == 0
