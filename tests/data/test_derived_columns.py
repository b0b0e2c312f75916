import numpy as np
import pandas as pd
import pytest

import mlcore
from tests.training.tables import (
    generate_customer_table,
    get_finding_columns,
    get_findings_by_code,
    prepare_from_options,
    train_small_model,
)

NAN = np.nan
NEW_ROWS = pd.DataFrame(
    {
        "a": [6, -3, 0, NAN, 1],
        "b": [2, 4, 0, 1, 0],
        "opened": ["2024-02-28", "2024-01-10", "2024-01-01", None, "2023-01-01"],
        "closed": ["2024-03-01", "2024-01-07", "2024-01-01T12:00", "2024-01-01", "2024-01-01"],
    }
)
DERIVED_CASES = {
    "ratio:a,b": ("a / b", [3, -0.75, NAN, NAN, NAN]),
    "difference:a,b": ("a − b", [4, -7, 0, NAN, 1]),
    "product:a,b": ("a × b", [12, -12, 0, NAN, 0]),
    "log:a": ("log(a)", [1.791759469, NAN, NAN, NAN, 0]),
    "days:opened,closed": ("days from opened to closed", [2, -3, 0.5, NAN, 365]),
}


@pytest.mark.parametrize("derive", DERIVED_CASES)
def test_derived_column_is_computed_in_predict_and_pipeline(derive):
    name, expected = DERIVED_CASES[derive]
    training_frame = generate_customer_table("regression").rename(
        columns={"income": "a", "age": "b", "joined": "opened"}
    )
    training_frame["closed"] = training_frame["opened"].sample(frac=1, random_state=0).to_numpy()
    options = {"imputer": "constant", "fill_value": -77, "scaler": "none"}
    run = train_small_model(training_frame, derive=[derive], features=[name], **options)
    values = np.nan_to_num(expected, nan=-77)[:, None]
    np.testing.assert_allclose(run.pipeline[:-1].transform(NEW_ROWS), values)
    np.testing.assert_allclose(run.pipeline.predict(NEW_ROWS), run.pipeline[-1].predict(values))
    np.testing.assert_allclose(
        run.predict(NEW_ROWS)["prediction"], run.pipeline[-1].predict(values)
    )


def test_column_derived_from_leak_or_sensitive_column_is_excluded():
    frame = generate_customer_table().assign(code=lambda table: 100 + (table["y"] == "yes"))
    result = prepare_from_options(
        frame, derive=["product:code,noise", "log:age"], sensitive=["age"]
    )
    assert get_finding_columns(result, "derived") == {"code × noise", "log(age)"}
    assert not {"code", "age"} & set(result.inputs)


@pytest.mark.parametrize(
    ("column", "rule", "is_positive"),
    [
        ("age", "<=40", lambda values: values <= 40),
        ("age", "<40", lambda values: values < 40),
        ("age", ">= 40", lambda values: values >= 40),
        ("age", "=30|31|32.0", lambda values: values.isin([30, 31, 32])),
        ("city", "=van|İZMİR", lambda values: values != "Oslo"),
        ("city", ["Van"], lambda values: values == "Van"),
        ("city", "!=Van", lambda values: values != "Van"),
        ("joined", ">2022-01-01", lambda values: values > "2022-01-01"),
    ],
)
def test_yes_if_binarizes_target(column, rule, is_positive):
    frame = generate_customer_table()
    result = prepare_from_options(frame, column, yes_if=rule, holdout=0)
    expected = is_positive(frame[column].dropna())
    assert (result.train_set.y_true == result.task.positive).tolist() == expected.tolist()
    assert column not in result.inputs


def test_where_filters_training_rows_and_counts_excluded():
    frame = generate_customer_table()
    expected_mask = (frame["age"] >= 30) & frame["city"].isin(["Van", "Oslo"])
    run = train_small_model(frame, where=["age>=30", "city=Van|Oslo"])
    assert run.scores == train_small_model(frame[expected_mask]).scores
    assert (
        sum(finding.evidence["rows"] for finding in get_findings_by_code(run, "rows_left_out"))
        == (~expected_mask).sum()
    )
    assert len(run.predict(frame)) == len(frame)


@pytest.mark.parametrize(
    ("options", "error_pattern"),
    [
        ({"derive": ["ratio:income"]}, "2 different columns"),
        ({"derive": ["ratio:income,city"]}, "'city'"),
        ({"derive": ["log:incme"]}, "Did you mean 'income'"),
        ({"derive": ["log:y"]}, "would leak the target"),
        ({"derive": ["eval:1+1"]}, "derive"),
        ({"where": ["age>1+1"]}, "cannot be compared"),
        ({"where": ["age>nan"]}, "nan"),
        ({"where": ["age>30|40"]}, "one value"),
        ({"where": ["city>3"]}, "cannot be compared"),
        ({"where": ["city=Vann"]}, "Did you mean 'Van'"),
        ({"where": ["age>200"]}, "0 usable rows"),
        ({"where": ["age"]}, "where"),
        ({"yes_if": ">1000"}, "only the value 'no'"),
    ],
)
def test_invalid_derive_where_and_yes_if_raise(options, error_pattern):
    with pytest.raises(mlcore.InputError, match=error_pattern):
        prepare_from_options(generate_customer_table("regression"), **options)
