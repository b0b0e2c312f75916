import json

import pytest

from tests.training.tables import get_findings_by_code, prepare_from_options

# Labeled by a model. Columns that are only inadvisable, such as a survey weight, are kept.
EXPECTED_EXCLUSIONS = {
    "adult": {},
    "ames_housing": {"Order": "identifier", "PID": "identifier"},
    "bank_marketing": {},
    "bike_sharing_hour": {"instant": "identifier", "casual": "leak", "registered": "leak"},
    "california_housing": {},
    "chile_vote": {},
    "compas_two_years": {"is_recid": "leak"},
    "credit_card_default": {"ID": "identifier"},
    "dry_bean": {},
    "german_credit": {},
    "hr_attrition": {},
    "insurance": {},
    "telco_churn": {"customerID": "identifier"},
    "titanic": dict.fromkeys(["PassengerId", "Name", "Ticket"], "identifier"),
    "winequality-red": {},
}


@pytest.mark.parametrize("name", EXPECTED_EXCLUSIONS)
def test_reference_datasets_exclude_only_identifiers_and_leaks(shared, name):
    manifest = json.loads((shared / "suite" / "manifest.json").read_bytes())
    dataset_record = next(
        dataset_record for dataset_record in manifest if dataset_record["file"] == f"{name}.csv"
    )
    result = prepare_from_options(
        shared / "suite" / dataset_record["file"], dataset_record["target"]
    )
    assert {
        column: finding.code
        for finding in result.findings
        if finding.left_out
        for column in finding.columns
    } == EXPECTED_EXCLUSIONS[name]
    assert not get_findings_by_code(result, "near_copies")
    assert not get_findings_by_code(result, "suggest_group")
    assert result.task.name == dataset_record["task"]
