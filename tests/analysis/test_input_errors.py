"""An analysis rejects invalid arguments with a message that names the parameter and its value."""

import pytest

import mlcore


@pytest.mark.parametrize(
    ("function_name", "arguments", "expected_message"),
    [
        ("importance", {"repeats": 0}, "repeats=0 is invalid"),
        ("dependence", {"column": "age", "rows": 0}, "rows=0 is invalid"),
        ("pair_dependence", {"first": "age", "second": "age"}, "first and second are both 'age'"),
        ("learned", {"fold": 3}, "fold=3 is out of range. The run has folds 1 to 2"),
    ],
)
def test_invalid_argument_is_named(churn_run, function_name, arguments, expected_message):
    with pytest.raises(mlcore.InputError, match=expected_message):
        getattr(mlcore, function_name)(churn_run, **arguments)
