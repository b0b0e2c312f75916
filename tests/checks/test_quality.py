import numpy as np
import pytest

from tests.training.tables import (
    add_split_column,
    generate_customer_table,
    get_finding_columns,
    get_findings_by_code,
    prepare_from_options,
)

ROW_INDEX = np.arange(800)
FRAME = generate_customer_table(rows=800).drop(columns="joined")
FRAME["y"] = FRAME["y"].mask(ROW_INDEX % 3 == 0, generate_customer_table(rows=800, seed=1)["y"])


def test_clean_table_has_no_findings():
    assert prepare_from_options(FRAME).findings == ()
    assert prepare_from_options(add_split_column(FRAME), split_column="split").findings == ()


@pytest.mark.parametrize(
    ("code", "changes", "columns"),
    [
        (
            "possible_leak",
            {
                "call": generate_customer_table(rows=800, seed=2)["noise"]
                + 2 * (FRAME["y"] == "yes")
            },
            {"call"},
        ),
        ("rare_class", {"y": FRAME["y"].mask(ROW_INDEX < 4, "maybe")}, {"y"}),
        ("imbalance", {"y": np.where(ROW_INDEX < 40, "yes", "no")}, {"y"}),
        ("many_gaps", {"age": FRAME["age"].mask(ROW_INDEX % 2 == 0)}, {"age"}),
        ("stand_in", {"age": FRAME["age"].fillna(-999)}, {"age"}),
        ("outliers", {"income": FRAME["income"].mask(ROW_INDEX < 5, 5000.5)}, {"income"}),
        ("near_identical", {"euros": FRAME["income"] * 0.9}, {"income", "euros"}),
        ("near_identical", {"code": FRAME["city"].str[:2]}, {"city", "code"}),
        ("suggest_group", {"patient_id": ROW_INDEX // 20}, {"patient_id"}),
        ("suggest_time", {"joined": generate_customer_table(rows=800)["joined"]}, {"joined"}),
        (
            "unreadable",
            {"income": FRAME["income"].astype(str).mask(ROW_INDEX < 3, "ask")},
            {"income"},
        ),
    ],
)
def test_each_defect_yields_only_its_finding(code, changes, columns):
    result = prepare_from_options(FRAME.assign(**changes))
    assert [finding.code for finding in result.findings] == [code]
    assert get_finding_columns(result, code) == columns
    assert not result.findings[0].left_out


def test_few_rows_finding_counts_training_rows():
    result = prepare_from_options(FRAME.head(100), holdout=0)
    assert get_findings_by_code(result, "few_rows")[0].evidence["rows"] == 100


def test_gaps_option_converts_sentinel_to_missing():
    result = prepare_from_options(FRAME.assign(age=FRAME["age"].fillna(-999)), gaps=["-999"])
    assert (result.findings, result.train_set.inputs["age"].min()) == ((), 20)


def test_predefined_split_shift_is_reported():
    frame = add_split_column(FRAME)
    frame["noise"] += 2 * (frame["split"] == "test")
    assert get_finding_columns(
        prepare_from_options(frame, split_column="split"), "split_shift"
    ) == {"noise"}


def test_group_overlap_in_predefined_split_is_reported():
    result = prepare_from_options(
        add_split_column(FRAME).assign(home=ROW_INDEX // 4), split_column="split", group="home"
    )
    assert get_findings_by_code(result, "split_overlap")[0].evidence["rows"] == 200
