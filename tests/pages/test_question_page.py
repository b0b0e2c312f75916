import datetime as dt

import pandas as pd
import pytest

from tests.pages.tables import build_members_table, to_csv_bytes

VALID_FEATURES = ["visits", "fee", "age", "city", "gender", "joined"]


def get_column_roles(session):
    return session.find_table("Use as").set_index("Column")["Use as"].to_dict()


def count_rows(session):
    prepared_data = session.prepared_data
    return len(prepared_data.train_set) + len(prepared_data.test_set)


def test_task_and_positive_class_are_inferred_and_editable(members_session):
    assert (
        members_session.get_widget("task").value,
        members_session.get_widget("positive").value,
    ) == ("binary", "yes")
    assert "In which rows is 'left' 'no'?" in members_session.set("positive", "no").text
    assert members_session.set("target", "fee").get_widget("task").value == "regression"
    assert members_session.set("target", "city").get_widget("task").value == "multiclass"
    assert not members_session.errors


def test_invalid_task_or_target_shows_error(members_session):
    assert "'left' is not numeric" in members_session.set("task", "regression").errors[0]
    assert not members_session.set("task", "binary").errors
    assert "'joined' holds dates" in members_session.set("target", "joined").errors[0]


def test_leak_and_identifier_are_excluded_and_can_be_restored(members_session):
    assert members_session.features == VALID_FEATURES
    assert (
        get_column_roles(members_session)["member"]
        == get_column_roles(members_session)["refund"]
        == "ignored"
    )
    members_session.set_column_role("member", "categorical").set_column_role(
        "refund", "categorical"
    )
    assert members_session.features == ["member", *VALID_FEATURES, "refund"]


@pytest.mark.parametrize("role", ["ignored", "sensitive"])
def test_column_can_be_excluded_and_restored(members_session, role):
    members_session.set_column_role("age", role).open("Data").open("Question")
    assert get_column_roles(members_session)["age"] == role
    assert "age" not in members_session.features
    assert members_session.set_column_role("age", "numeric").features == VALID_FEATURES


def test_column_type_can_be_changed(members_session):
    members_session.set_column_role("visits", "categorical")
    assert {
        feature.name: feature.column_type for feature in members_session.prepared_data.features
    }["visits"] == "categorical"
    assert (
        get_column_roles(members_session.set_column_role("visits", "numeric"))["visits"]
        == "numeric"
    )


def test_invalid_column_type_is_rejected_and_reverted(members_session):
    assert (
        "Column 'city' holds no numbers"
        in members_session.set_column_role("city", "numeric").errors[0]
    )
    assert get_column_roles(members_session)["city"] == "categorical"
    assert not members_session.set_column_role("age", "ignored").errors
    assert not members_session.open("Data").errors


def test_leak_can_be_included_and_excluded_by_button(members_session):
    assert "refund" in members_session.press("Use 'refund' anyway").features
    assert "refund" not in members_session.press("Leave 'refund' out").features


def test_button_enables_time_split(members_session):
    prepared_data = members_session.press("Split by 'joined'").prepared_data
    assert (
        prepared_data.train_set.inputs["joined"].max()
        <= prepared_data.test_set.inputs["joined"].min()
    )


def test_button_keeps_duplicate_rows(session):
    session.upload_with_target(pd.concat([build_members_table()] * 2), "left")
    assert count_rows(session) == 240
    assert count_rows(session.press("Treat them as separate cases")) == 480


@pytest.mark.parametrize("float_format", ["%g", "%.2f"])
def test_button_marks_sentinel_value_as_missing(session, float_format):
    session.upload_with_target(
        to_csv_bytes(build_members_table().fillna({"fee": -999}), float_format=float_format), "left"
    )
    session.press("Read -999 as a gap in every column")
    assert session.workspace.table.frame["fee"].isna().sum() == 20
    assert session.get_widget("target").value == "left"


def test_cutoff_binarizes_target(members_session):
    members_session.set("target", "age").set("yes_if_age_value", 30).press("add_yes_if")
    prepared_data = members_session.prepared_data
    assert members_session.get_widget("task").value == "binary"
    positive_count = prepared_data.train_set.y_true.sum() + prepared_data.test_set.y_true.sum()
    assert positive_count == (build_members_table()["age"] <= 30).sum()
    assert members_session.press("remove_yes_if").get_widget("task").value == "regression"


def test_row_filters_can_be_added_and_removed(members_session):
    table = build_members_table()
    city_mask = table["city"] == "Van"
    date_mask = table["joined"] >= "2022-01-01"
    members_session.set("where_column", "city").set("where_city_values", ["Van"]).press("add_where")
    assert count_rows(members_session) == city_mask.sum()
    members_session.set("where_column", "joined").set("where_joined_operator", ">=")
    members_session.set("where_joined_date", dt.date(2022, 1, 1)).press("add_where")
    assert count_rows(members_session) == (city_mask & date_mask).sum()
    assert count_rows(members_session.press("city is Van")) == date_mask.sum()


def test_filter_matching_no_rows_can_be_removed(members_session):
    members_session.set("where_column", "age").set("where_age_value", 3).press("add_where")
    assert "0 usable rows" in members_session.errors[0]
    assert count_rows(members_session.press("age ≤ 3")) == 240


def test_derived_column_can_be_added_and_removed(members_session):
    members_session.set("numeric_operand_0", "fee").set("numeric_operand_1", "fee")
    members_session.press("add_derived")
    [error] = members_session.errors
    assert error.startswith("'ratio' takes 2 different columns")
    assert members_session.set("numeric_operand_1", "age").press("add_derived").features == [
        *VALID_FEATURES,
        "fee / age",
    ]
    assert "would leak the target" in members_session.set("target", "fee").errors[0]
    assert not members_session.press("fee / age").errors


def test_dropped_derived_column_can_be_removed(members_session):
    members_session.set("operation", "log").set("numeric_operand_0", "age").press("add_derived")
    members_session.configure(drop=["log(age)"])  # The effect of its "Leave out" button.
    assert not members_session.press("log(age)").errors
    assert members_session.features == VALID_FEATURES


@pytest.mark.parametrize("option", ["weight", "time", "split_column"])
def test_weight_time_or_split_column_can_become_target(members_session, option):
    members_session.open("Train").set(option, "age").open("Question").set("target", "age")
    assert "'age' is the target" in members_session.errors[0]
    assert not members_session.press(f"undo_{option}").errors


def test_positive_class_absent_from_new_file_can_be_reset(members_session):
    members_session.set("positive", "no").upload(build_members_table().replace({"no": "stayed"}))
    assert "There is no class 'no'" in members_session.open("Question").errors[0]
    assert not members_session.press("undo_positive").errors


def test_threshold_can_be_reset_for_multiclass_target(members_session):
    members_session.set("target", "city").set("where_column", "city")
    members_session.set("where_city_values", ["Van", "Muğla"]).press("add_where")
    members_session.configure(threshold=0.4)
    members_session.press("remove_where_0")
    assert (
        "“Threshold” (Decide page) applies to binary tasks"
        in members_session.open("Train").errors[0]
    )
    assert not members_session.press("undo_threshold").errors


def test_sensitive_column_is_excluded_until_deselected(members_session):
    assert "gender" not in members_session.set("sensitive", ["gender"]).features
    assert (
        members_session.find_table("Use as").set_index("Column").at["gender", "Use as"]
        == "sensitive"
    )
    assert "gender" in members_session.set("sensitive", []).features


def test_default_budget_is_tenth_of_rows(members_session):
    task = members_session.set("task", "ranking").prepared_data.task
    assert (task.top_k, task.population) == (24, 240)


def test_population_is_row_count_when_task_is_set_before_target(session):
    session.upload(build_members_table()).open("Question").set("task", "ranking").set(
        "target", "left"
    )
    assert session.prepared_data.task.population == 240
