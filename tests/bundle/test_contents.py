import json
from html.parser import HTMLParser

import numpy as np
import pandas as pd
import pytest
import sklearn
from markdown_it import MarkdownIt

import mlcore
from tests.helpers.scripts import run_script
from tests.training.tables import SUPERVISED_TASK_NAMES, generate_customer_table, train_small_model

SHAREABLE_FILES = ("model_card.html", "model_card.md", "model_summary.html", "report.json")
STANDALONE_PREDICT_SCRIPT = """
import json, sys
import joblib, pandas
predictions = joblib.load(sys.argv[1]).predict(pandas.read_csv(sys.argv[2]))
with open(sys.argv[3], "w") as file:
    json.dump(predictions.tolist(), file)
"""


@pytest.fixture(scope="module", params=SUPERVISED_TASK_NAMES)
def exported(request, tmp_path_factory):
    frame = generate_customer_table(request.param).assign(
        customer=[f"secret{index}" for index in range(240)], team=["red", "blue", "blue"] * 80
    )
    frame.loc[:1, "team"] = "secret pair"
    frame.loc[:9, "city"] = " VAN"
    options = {"derive": ["ratio:income,age"], "sensitive": ["team"], "where": ["income>30"]}
    run = train_small_model(frame, models=["boosting"], encoder="target", **options)
    return frame, run, mlcore.export(run, tmp_path_factory.mktemp("bundle"))


def test_exported_model_predicts_without_mlcore(exported, tmp_path):
    frame, run, bundle_directory = exported
    frame.to_csv(tmp_path / "rows.csv", index=False)
    (tmp_path / "script.py").write_text(STANDALONE_PREDICT_SCRIPT)
    model_path = bundle_directory / "model.joblib"
    run_script(tmp_path / "script.py", model_path, tmp_path / "rows.csv", tmp_path / "out.json")
    predictions = json.loads((tmp_path / "out.json").read_text())
    assert predictions == pytest.approx(run.predict(frame)["prediction"].tolist())
    assert (
        f"scikit-learn=={sklearn.__version__}"
        in (bundle_directory / "requirements.txt").read_text()
    )


def test_exported_plan_reproduces_model(exported):
    frame, run, bundle_directory = exported
    rerun = mlcore.train(frame, plan=mlcore.Plan.from_file(bundle_directory / "plan.json"))
    assert rerun.predict(frame)["prediction"].equals(run.predict(frame)["prediction"])
    assert rerun.scores == run.scores


def test_report_and_cards_match_run_scores(exported):
    _, run, bundle_directory = exported
    report = json.loads((bundle_directory / "report.json").read_bytes())
    assert report == mlcore.report(run)
    assert (report["format"], report["task"]) == (1, run.task.name)
    assert report["features"] == ["income", "age", "noise", "city", "joined"]
    split = run.prepared_data.split
    assert report["rows"] == {"train": len(split.train_indices), "test": len(split.test_indices)}
    for name, score in run.scores.items():
        for key in ("model", "low", "high", "baseline"):
            assert report["scores"][name][key] == getattr(score, key)
        assert score.low <= score.model <= score.high
    identifier = next(finding for finding in report["findings"] if finding["code"] == "identifier")
    assert (identifier["columns"], identifier["severity"]) == (["customer"], "low")
    formatted_score = run.task.metrics[report["metric"]].format_score(
        run.scores[report["metric"]].model
    )
    assert all(
        formatted_score in (bundle_directory / name).read_text("utf-8")
        for name in SHAREABLE_FILES[:2]
    )


@pytest.mark.parametrize("name", SHAREABLE_FILES)
def test_shareable_files_contain_no_rows_identifiers_or_paths(exported, name):
    frame, _, bundle_directory = exported
    text = (bundle_directory / name).read_text("utf-8")
    assert not any(f"secret{suffix}" in text for suffix in (" pair", *range(10)))
    assert sum(str(value) in text for value in frame["noise"]) < 24  # A few match by coincidence.
    assert str(bundle_directory.parent) not in text


class ParsedPage(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags = set()
        self.text = ""
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags |= {tag, *(value for name, value in attributes if name in ("href", "src"))}

    def handle_data(self, data):
        if self.lasttag != "script":
            self.text += data.replace("\u2060", "")


def test_user_text_is_escaped_in_both_cards(tmp_path):
    markup = "</script><blink>*a*|[b](there) {{7*7}}"
    frame = generate_customer_table().rename(columns={"income": f"{markup}1", "y": f"{markup}2"})
    frame = frame.replace({"Van": f"{markup}3", "yes": f"{markup}4"})
    run = train_small_model(frame, f"{markup}2", sensitive=["city"], purpose=f"# {markup}5")
    bundle_directory = mlcore.export(run, tmp_path / "bundle")
    html, markdown = ((bundle_directory / name).read_text("utf-8") for name in SHAREABLE_FILES[:2])
    for page in (ParsedPage(html), ParsedPage(MarkdownIt().enable("table").render(markdown))):
        assert not page.tags & {"blink", "there", "em"}
        assert all(f"{markup}{index}" in page.text for index in range(1, 6))


def test_export_rejects_directory_with_other_files(exported, tmp_path):
    pd.DataFrame().to_csv(tmp_path / "mine.csv")
    with pytest.raises(mlcore.InputError, match="other than a bundle"):
        mlcore.export(exported[1], tmp_path)
    assert [file.name for file in tmp_path.iterdir()] == ["mine.csv"]


@pytest.mark.parametrize(("column", "missing_marker"), [("age", -999), ("city", "unknown")])
def test_pipeline_handles_custom_missing_markers(column, missing_marker):
    frame = generate_customer_table("regression").fillna({column: missing_marker})
    run = train_small_model(frame, gaps=[missing_marker])
    assert run.pipeline.predict(frame) == pytest.approx(run.predict(frame)["prediction"].to_numpy())


def test_pipeline_rejects_codes_without_leading_zeros():
    frame = generate_customer_table("regression")
    frame["branch"] = np.resize(["007", "012", "340"], len(frame))
    run = train_small_model(frame)
    assert run.pipeline.predict(frame) == pytest.approx(run.predict(frame)["prediction"].to_numpy())
    assert np.isfinite(run.pipeline.predict(frame.assign(branch=np.nan))).all()
    with pytest.raises(TypeError, match="str"):
        run.pipeline.predict(frame.astype({"branch": int}))


def test_pipeline_accepts_booleans_as_integers():
    frame = generate_customer_table("regression").assign(income=lambda table: table["income"] > 50)
    model = train_small_model(frame).pipeline
    assert model.predict(frame.astype({"income": int})) == pytest.approx(model.predict(frame))
