import numpy as np
import pandas as pd
import pytest

from mlcore.runtime.messages import format_for_terminal
from tests.training.tables import get_findings_by_code, prepare_from_options

ROW_COUNT = 300


@pytest.fixture
def frame():
    rng = np.random.default_rng(0)
    columns = {name: rng.normal(100, 10, ROW_COUNT).round(2) for name in ("a", "b", "c")}
    return pd.DataFrame({**columns, "y": rng.normal(100, 10, ROW_COUNT).round(2)})


def get_finding(frame, code, **options):
    (finding,) = get_findings_by_code(prepare_from_options(frame, "y", **options), code)
    return finding


@pytest.mark.parametrize(
    ("keep", "expected"),
    [
        ([], {("keep", "a"), ("keep", "b")}),
        (["a"], {("keep", "b")}),
        (["a", "b"], {("drop", "a"), ("drop", "b")}),
    ],
)
def test_leak_suggests_keeping_excluded_columns_or_dropping_kept_ones(frame, keep, expected):
    frame["y"] = frame["a"] + frame["b"]
    assert set(get_finding(frame, "leak", keep=keep).suggestions) == expected


def test_leak_remedy_refers_to_the_keep_option(frame):
    finding = get_finding(frame.assign(copy=frame["y"]), "leak")
    assert finding.suggestions == (("keep", "copy"),)
    assert format_for_terminal(finding.remedy).endswith("bring it back with --keep.")


def test_possible_leak_suggests_dropping_the_column(frame):
    frame["noisy_copy"] = frame["y"] + (frame["a"] - 100) / 5
    finding = get_finding(frame.drop(columns="a"), "possible_leak")
    assert finding.suggestions == (("drop", "noisy_copy"),)


def test_repeated_identifier_suggests_a_group_split(frame):
    frame["patient_id"] = np.arange(ROW_COUNT) // 3
    assert get_finding(frame, "suggest_group").suggestions == (("group", "patient_id"),)


def test_at_most_three_time_columns_are_suggested(frame):
    for name in "pqrs":
        frame[name] = pd.date_range("2020-01-01", periods=ROW_COUNT)
    finding = get_finding(frame, "suggest_time")
    assert finding.suggestions == (("time", "p"), ("time", "q"), ("time", "r"))


def test_sentinel_value_is_suggested_as_a_missing_value(frame):
    frame.loc[:20, "a"] = -999
    assert get_finding(frame, "stand_in").suggestions == (("gaps", "-999"),)
