import numpy as np
import pytest

from mlcore.models.pipeline_view import PipelineView
from tests.training.tables import generate_customer_table, train_small_model


@pytest.fixture(scope="module")
def run():
    options = {"imputer": "neighbours", "indicators": True, "derive": ["ratio:income,age"]}
    return train_small_model(generate_customer_table(), folds=2, **options)


def test_branch_outputs_partition_the_preprocessed_matrix(run):
    view = PipelineView.from_run(run)
    inputs = run.prepared_data.test_set.inputs
    matrix = view.preprocessor.transform(inputs)
    assert sum(branch.output_count for branch in view.branches) == matrix.shape[1]
    for branch in view.branches:
        np.testing.assert_allclose(branch.transform(inputs), matrix[:, branch.output_slice])
        assert len(branch.list_output_sources()) == branch.output_count


def test_branches_expose_their_steps_and_sources(run):
    branches = {tuple(branch.columns): branch for branch in PipelineView.from_run(run).branches}
    numeric = branches["income", "age", "noise"]
    assert numeric.is_coupled and numeric.is_scaled_before_imputation
    assert numeric.list_output_sources() == [["income"], ["age"], ["noise"], ["age"]]
    derived = branches["income", "age"]
    assert derived.is_coupled and not derived.is_scaled_before_imputation
    assert derived.feature_names == [run.prepared_data.features[-1].name]
    assert "joined: year" in branches["joined",].feature_names
    assert [columns for columns, branch in branches.items() if branch.encoder] == [("city",)]
