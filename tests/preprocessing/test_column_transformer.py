import numpy as np
import pandas as pd
import pytest

from tests.training.tables import add_split_column, generate_customer_table, train_small_model


@pytest.mark.parametrize(
    ("imputer", "fill_value"),
    [("mean", 30), ("median", 20), ("most_frequent", 10), ("constant", 0)],
)
def test_imputer_is_fitted_on_training_rows(imputer, fill_value):
    train_values = [10, 10, 20, 30, 80, None]
    frame = pd.DataFrame({"x": [*train_values, 900, 500, None], "y": np.sin(np.arange(9))})
    frame["split"] = ["train"] * 6 + ["test"] * 3
    run = train_small_model(frame, split_column="split", imputer=imputer, scaler="none")
    assert run.pipeline[:-1].transform(frame)[[5, 8], 0].tolist() == [fill_value, fill_value]


def test_categories_are_encoded_in_specified_order():
    order = {"city": ["Oslo", "Van", "İzmir"]}
    run = train_small_model(
        add_split_column(generate_customer_table()), features=["city"], order=order, scaler="none"
    )
    assert run.pipeline[:-1].transform(pd.DataFrame(order))[:, 0].tolist() == [0, 1, 2]
