import pytest

import mlcore


@pytest.fixture(scope="session")
def attrition_run_and_rows():
    table = mlcore.sample("staff_attrition")
    run = mlcore.train(
        table, "left", sensitive="gender", favourable="no", models=["linear", "boosting"]
    )
    test_rows = table.iloc[run.prepared_data.split.test_indices]
    return run, test_rows.join(run.predict(test_rows))


@pytest.fixture(scope="session")
def churn_run():
    return mlcore.train(mlcore.sample("bank_churn", 1_500), "churn", models="linear", folds=2)
