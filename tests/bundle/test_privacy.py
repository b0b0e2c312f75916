"""No file of a default bundle describes fewer than five rows."""

import pickle
import re

import joblib
import numpy as np
import pandas as pd
import pytest

import mlcore
from tests.helpers.scripts import run_script
from tests.training.tables import get_finding_columns, get_findings_by_code

SECRET = "zq7secret"


def read_bundle_content(bundle):
    """Return the bytes of every file, with the model and the arrays uncompressed."""
    content = b"".join(path.read_bytes() for path in bundle.rglob("*") if path.is_file())
    arrays = dict(np.load(bundle / "rows.npz"))
    return content + pickle.dumps((joblib.load(bundle / "model.joblib"), arrays))


def read_shared_text(bundle):
    names = ("model_card.md", "model_summary.html", "report.json", "schema.json")
    return "".join((bundle / name).read_text("utf-8") for name in names)


def build_staff_table(row_count=600):
    """Return a table with unique strings in columns of few, many and no frequent categories."""
    rng = np.random.default_rng(0)
    table = pd.DataFrame(
        {
            "years": rng.integers(0, 30, row_count),
            "team": rng.choice(["red", "blue", "green"], row_count),
            "office": [f"office {code}" for code in rng.integers(0, 25, row_count)],
            "email": [f"{SECRET}{code}@corp.example" for code in rng.integers(0, 400, row_count)],
            "remark": None,
            "religion": rng.choice(["a", "b"], row_count),
        }
    )
    for name, count in {"team": 4, "office": 90, "remark": 10, "religion": 8}.items():
        indices = rng.choice(row_count, count, replace=False)
        table.loc[indices, name] = [f"{SECRET} {name} {index // 2}" for index in range(count)]
        table.loc[indices[0], name] = table.loc[indices[0], name].upper()
    effect = 900 * table["years"] + 9_000 * (table["team"] == "red")
    return table.assign(salary=(40_000 + effect + rng.normal(0, 4_000, row_count)).round(2))


@pytest.mark.parametrize(
    "options",
    [
        {"target": "salary"},
        {"target": "salary", "yes_if": ">58000"},
        {"target": "salary", "yes_if": ">58000", "top_k": 20, "refit": True},
        {"target": "years", "task": "multiclass", "where": "years<8", "models": "linear"},
        {},
        {
            "target": "salary",
            "models": "tree",
            "encoder": "ordinal",
            "category_imputer": "most_frequent",
        },
    ],
    ids=["regression", "binary", "ranking", "multiclass", "clustering", "other preprocessing"],
)
def test_planted_strings_are_in_no_file_of_the_bundle(options, tmp_path):
    run = mlcore.train(build_staff_table(), sensitive="religion", folds=2, **options)
    assert "team" in run.features
    content = read_bundle_content(mlcore.export(run, tmp_path / "bundle")).lower()
    assert re.findall(SECRET.encode() + rb".{10}", content) == []


def test_target_encoding_stores_no_single_rows_target():
    table = build_staff_table()
    table.loc[0, "office"] = None  # A missing value is a category too.
    run = mlcore.train(
        table, "salary", models="linear", encoder="target", keep="email", holdout=0, folds=2
    )
    encodings = np.concatenate(run.pipeline[0]["target"]["encode"].encodings_)
    assert len(encodings) > 25
    assert not np.isin(encodings.round(2), table["salary"]).any()
    assert "office" in get_finding_columns(run, "rare_categories")


def test_a_pooled_category_is_predicted_like_an_unseen_one():
    table = build_staff_table()
    run = mlcore.train(table, "salary", models="linear", holdout=0, folds=2)
    rows = table[table["office"].str.startswith(SECRET)]
    pd.testing.assert_frame_equal(run.predict(rows), run.predict(rows.assign(office="unseen")))
    assert any("too rarely" in caution for caution in run.cautions(rows))


def test_a_tiny_table_keeps_its_few_categories():
    table = pd.DataFrame(
        {"size": ["S", "M", "L"] * 4, "y": np.tile([1.0, 5.0, 9.0], 4) + np.arange(12) / 10}
    )
    run = mlcore.train(table, "y", models="linear", keep="size", holdout=0, folds=2)
    assert run.predict(table.head(3))["prediction"].diff().min() > 2


def test_the_automatic_forests_have_no_leaf_of_under_five_rows():
    table = build_staff_table()
    run = mlcore.train(table, "salary", parameters="extra_trees.n_estimators=10", folds=2)
    [forest] = [trial for trial in run.leaderboard if trial.candidate.model == "extra_trees"]
    assert forest.candidate.parameters["min_samples_leaf"] >= 5


def test_the_card_says_that_a_chosen_forest_holds_rows(tmp_path):
    run = mlcore.train(
        build_staff_table(),
        "salary",
        models="random_forest",
        parameters="random_forest.n_estimators=10",
        folds=2,
    )
    assert "holds training rows" in read_shared_text(mlcore.export(run, tmp_path / "bundle"))


@pytest.mark.parametrize("options", [{}, {"clusters": 3}, {"holdout": 0}])
def test_an_outlier_gets_no_cluster_and_is_not_quoted(options, tmp_path):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(
        {"income": rng.normal(50_000, 9_000, 400).round(), "age": rng.integers(20, 70, 400)}
    )
    table["side"] = ["train"] * 300 + ["test"] * 100
    table.loc[7, "income"] = 4_812_345
    table.to_csv(tmp_path / "table.csv", index=False)
    options = options if "holdout" in options else options | {"split_column": "side"}
    run = mlcore.train(tmp_path / "table.csv", features=["income", "age"], folds=2, **options)
    bundle = mlcore.export(run, tmp_path / "bundle")
    assert not re.search(r"4,?812,?345", read_shared_text(bundle))
    model = joblib.load(bundle / "model.joblib")
    assert np.bincount(model.predict(table)).min() >= 5
    assert np.abs(model[-1].cluster_centers_).max() < 3
    assert get_findings_by_code(run, "isolated_rows")[0].evidence == {"rows": 1}

    expected = run.predict(table)
    assert mlcore.refit(run).predict(table).equals(expected)
    run_script(bundle / "train.py", tmp_path / "table.csv", "--out", tmp_path / "rebuilt.joblib")
    assert list(joblib.load(tmp_path / "rebuilt.joblib").predict(table)) == list(
        expected["cluster"]
    )


def test_too_many_clusters_for_the_rows_are_rejected():
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(40, 2)), columns=["a", "b"])
    with pytest.raises(mlcore.InputError, match="With 10 clusters"):
        mlcore.train(table, clusters=10)


def test_a_cluster_mean_of_one_value_is_not_published():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"x": np.repeat([0, 9], 100) + rng.normal(size=200), "bonus": np.nan})
    table.loc[[3, *range(100, 140)], "bonus"] = [1_234.0, *rng.normal(1_230, 30, 40)]
    run = mlcore.train(table, clusters=2, holdout=0, folds=2)
    assert "too few rows" in set(mlcore.cluster_profile(run).typical_values.loc["bonus"])


def test_the_card_and_the_report_do_not_describe_a_rare_class(tmp_path):
    table = build_staff_table()[["years", "religion", "salary"]]
    table["grade"] = np.where(table["salary"] > 56_000, "senior", "junior")
    table.loc[:2, "grade"] = "chief executive"
    run = mlcore.train(
        table.drop(columns="salary"), "grade", models="linear", sensitive="religion", folds=2
    )
    bundle = mlcore.export(run, tmp_path / "bundle")
    for name in ("model_card.md", "model_card.html", "model_summary.html", "report.json"):
        assert "chief executive" not in (bundle / name).read_text("utf-8")
    assert "chief executive" in get_findings_by_code(run, "rare_class")[0].message


def test_the_summary_quotes_no_extreme_value(tmp_path):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"children": [*rng.integers(0, 4, 299), 17]})
    table["cost"] = 10 * table["children"] + rng.normal(0, 6, 300)
    run = mlcore.train(table, "cost", models="linear", holdout=0, folds=2)
    text = read_shared_text(mlcore.export(run, tmp_path / "bundle"))
    assert "at 3 than at 0" in text


def test_a_single_pooled_row_does_not_set_the_prediction_of_unseen_categories():
    table = build_staff_table()[["years", "salary"]].assign(team=["a", "b", "c"] * 200)
    table.loc[0, ["team", "salary"]] = ["chief executive", 900_000]
    run = mlcore.train(table, "salary", models="linear", holdout=0, folds=2)
    predictions = run.predict(pd.DataFrame({"years": 10, "team": ["a", "b", "c", "unseen"]}))
    assert np.ptp(predictions["prediction"]) < 10_000


def test_the_schema_has_no_range_for_a_column_of_a_few_values(tmp_path):
    table = build_staff_table()[["years", "salary"]].assign(bonus=np.nan)
    table.loc[:2, "bonus"] = [1_000, 73_219, 90_000]
    run = mlcore.train(table, "salary", models="linear", holdout=0, keep="bonus", folds=2)
    assert "73219" not in (mlcore.export(run, tmp_path) / "schema.json").read_text()
