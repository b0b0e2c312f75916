from unittest import mock

import pytest

import mlcore
from mlcore.plan import Plan
from mlcore.training.data_preparation import FIT_ONLY_OPTIONS, prepare_data, update_prepared_data


@pytest.mark.parametrize(
    ("sample", "options"),
    [
        ("bank_churn", {"target": "churn"}),
        ("bank_churn", {"target": "churn", "top_k": 10}),
        ("house_prices", {"target": "price"}),
        ("wine", {"task": "clustering"}),
    ],
)
def test_prepare_reads_no_fit_only_options(sample, options):
    table = mlcore.read_table(mlcore.sample(sample))
    plan = Plan.from_dict(options)
    accessed_names = set()

    def record_access(self, name):
        accessed_names.add(name)
        return object.__getattribute__(self, name)

    with mock.patch.object(Plan, "__getattribute__", record_access):
        prepare_data(table, plan)
    assert "holdout" in accessed_names
    assert accessed_names & set(FIT_ONLY_OPTIONS) == set()


def test_prepared_data_is_reused_unless_data_options_change():
    table = mlcore.read_table(mlcore.sample("bank_churn", 300))
    plan = Plan(target="churn")
    original = prepare_data(table, plan)
    scaled = update_prepared_data(original, table, plan.with_options(scaler="robust"))
    assert scaled.split is original.split and scaled.plan.scaler == "robust"
    assert (
        len(update_prepared_data(original, table, plan.with_options(holdout=0.5)).test_set) == 150
    )
