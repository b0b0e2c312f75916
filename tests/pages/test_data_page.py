import io

import pandas as pd
import pytest

from mlcore.data.sample_datasets import SAMPLES
from tests.pages.tables import build_markup_table, build_members_table

AMBIGUOUS_CSV = b"when;amount\n01/02/2020;1.100\n03/04/2020;2.250\n05/06/2020;3.125\n"


@pytest.mark.parametrize(
    "title", ["Question", "Train", "Performance", "Explain", "Fairness", "Download"]
)
def test_page_without_table_prompts_for_upload(session, title):
    assert "First upload a file or pick a sample." in session.open(title).text


def test_later_pages_prompt_for_target_then_training(session):
    session.upload(build_members_table())
    assert "First choose the column to predict." in session.open("Train").text
    session.open("Question").set("target", "left")
    assert "First train a model." in session.open("Download").text


def test_upload_shows_column_summary(session):
    session.upload(build_members_table())
    assert "members.csv has 240 rows and 9 columns." in session.text
    columns = session.find_table("kind").set_index("column")
    assert columns.loc["fee", ["kind", "gaps"]].tolist() == ["numeric", "8.3%"]
    assert columns.loc["city", ["kind", "distinct"]].tolist() == ["categorical", 3]
    assert columns.loc["joined", "kind"] == "date"


@pytest.mark.parametrize("name", SAMPLES)
def test_sample_sets_its_target(session, name):
    session.set("sample_rows", 500).press(f"load_{name}")
    sample = SAMPLES[name]
    assert len(session.workspace.table.frame) == 500 or not sample.resizable
    assert sample.description in session.text
    assert session.open("Question").get_widget("target").value == sample.options["target"]
    assert not session.errors


def test_invalid_upload_keeps_table_and_settings(members_session):
    members_session.upload(b"", "empty.csv")
    assert members_session.errors[0].startswith("empty.csv: The file is empty.")
    assert "members.csv has 240 rows" in members_session.text
    assert members_session.settings["target"] == "left"
    members_session.app.file_uploader(key="upload").clear()
    assert not members_session.run().errors


def test_same_file_name_with_new_content_is_reloaded(members_session):
    members_session.upload(build_members_table(100, seed=1))
    assert "members.csv has 100 rows" in members_session.text
    assert members_session.open("Question").get_widget("target").value == "left"
    assert len(members_session.prepared_data.train_set) == 75


def test_new_table_keeps_only_column_independent_settings(members_session):
    members_session.set_column_role("age", "ignored").open("Train").set("folds", 3).set(
        "weight", "fee"
    )
    members_session.upload(build_markup_table())
    assert members_session.plan.to_dict() == {"folds": 3}


def test_ambiguous_formats_prompt_user_and_can_be_reset(session):
    session.upload(AMBIGUOUS_CSV)
    assert "In column 'when', '01/02/2020' has an ambiguous date order" in session.text
    session.press("Day first").press("The comma marks decimals")
    assert session.workspace.table.frame.iloc[0].tolist() == [pd.Timestamp("2020-02-01"), 1100]
    session.press("reset_read_options").press("Month first").press("The point marks decimals")
    assert session.workspace.table.frame.iloc[0].tolist() == [pd.Timestamp("2020-01-02"), 1.1]


def test_column_format_can_be_overridden(session):
    session.upload(AMBIGUOUS_CSV).press("Day first").press("The comma marks decimals")
    session.set("format_column", "when").set("format", "month")
    session.set("format_column", "amount").set("format", ".")
    assert session.workspace.table.frame.iloc[0].tolist() == [pd.Timestamp("2020-01-02"), 1.1]


@pytest.mark.parametrize(
    ("content", "option", "value", "expected"),
    [
        ("a,b\n1,ış\n2,x\n".encode("cp1254"), "encoding", "cp1252", ["ýþ", "x"]),
        (b"a;c,b\nx;p,u\ny;q,v\n", "delimiter", ";", ["p,u", "q,v"]),
        (b'a,b\n1,"x"\n2,"y"\n', "quote", "none", ['"x"', '"y"']),
        (b"a,b\n1,x\n2,y\n", "header", 0, ["b", "x", "y"]),
        (b"a,b\n1,x\n2,y\n3,z\n", "footer", 1, ["x", "y"]),
        (b"a,b\n1,5\n2,-999\n3,7\n", "gaps", ["-999"], [5, 7]),
        (b"a,b\n1,Ab\n2,Ab\n3,AB\n", "keep_case", ["b"], ["Ab", "Ab", "AB"]),
    ],
)
def test_read_option_can_be_overridden_and_reset(session, content, option, value, expected):
    inferred_frame = session.upload(content).workspace.table.frame
    session.set(f"read_{option}", value)
    assert session.workspace.table.frame.iloc[:, -1].dropna().tolist() == expected
    assert session.press("reset_read_options").workspace.table.frame.equals(inferred_frame)


def test_rejected_file_loads_with_read_option(session):
    rows = [f"{number},x,y" for number in range(30)]
    session.upload("\n".join(["a,b,c", *rows[:15], "1,x,y,z,z", *rows[15:]]).encode())
    assert session.workspace.table is None
    assert session.set("rejected_ragged", "skip").workspace.table.frame["a"].tolist() == list(
        range(30)
    )


def test_sheet_can_be_selected(session):
    content = io.BytesIO()
    with pd.ExcelWriter(content, engine="xlsxwriter") as writer:
        build_members_table(20).to_excel(writer, sheet_name="Old", index=False)
        build_members_table(30).to_excel(writer, sheet_name="New", index=False)
    assert "has 20 rows" in session.upload(content.getvalue(), "members.xlsx").text
    assert "has 30 rows" in session.set("read_sheet", "New").text


def test_invalid_read_option_is_rejected_once_without_side_effects(members_session):
    members_session.open("Data").set("read_header", 999)
    assert "Row 999 is not among" in members_session.errors[0]
    assert members_session.get_widget("read_header").value is None
    assert not members_session.open("Question").errors
    assert members_session.get_widget("target").value == "left"


def test_changing_header_row_keeps_settings(members_session):
    members_session.open("Data").set("read_header", 0).set("read_header", None)
    assert members_session.settings.get("target") == "left"
