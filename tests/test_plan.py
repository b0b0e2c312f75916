import json

import pytest

from mlcore.plan import Plan
from mlcore.runtime.exceptions import InputError

STRING_OPTIONS = {
    "target": "y",
    "yes_if": "<=5",
    "where": ["city=Van|Oslo"],
    "derive": ["ratio:a,b"],
    "drop": "note",
    "parameters": ["tree.max_depth=3"],
    "order": ["size=S|M|L"],
}


def test_string_options_parse_to_structured_options():
    assert Plan.from_dict(STRING_OPTIONS).to_dict() == {
        "target": "y",
        "yes_if": {"sign": "<=", "values": ["5"]},
        "where": [{"column": "city", "sign": "=", "values": ["Van", "Oslo"]}],
        "derive": [{"operation": "ratio", "columns": ["a", "b"]}],
        "drop": ["note"],
        "parameters": {"tree": {"max_depth": "3"}},
        "order": {"size": ["S", "M", "L"]},
    }


def test_plan_round_trips_through_json_file(tmp_path):
    plan = Plan.from_dict(STRING_OPTIONS)
    (tmp_path / "plan.json").write_text(json.dumps(plan.to_dict()))
    assert Plan.from_file(tmp_path / "plan.json") == plan


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"holdot": 0.2}, "Did you mean 'holdout'"),
        ({"holdout": 1.5}, "'holdout' cannot be '1.5'"),
        ({"folds": 1}, "'folds'"),
        ({"threshold": float("nan")}, "'threshold'"),
        ({"scaler": "big"}, "standard"),
        ({"drop": ["a"], "keep": ["a"]}, "'a' cannot be both"),
        ({"parameters": ["depth"]}, "MODEL.PARAMETER=VALUE"),
    ],
)
def test_invalid_option_is_named_in_error(options, message):
    with pytest.raises(InputError, match=message):
        Plan.from_dict(options)


@pytest.mark.parametrize(("content", "message"), [("{", "Cannot read"), ("[]", "JSON object")])
def test_invalid_plan_file_is_rejected(tmp_path, content, message):
    (tmp_path / "plan.json").write_text(content)
    with pytest.raises(InputError, match=message):
        Plan.from_file(tmp_path / "plan.json")
