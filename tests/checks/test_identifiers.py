import numpy as np
import pytest

from tests.training.tables import (
    generate_customer_table,
    get_finding_columns,
    prepare_from_options,
    train_small_model,
)

ROW_COUNT = 400
RNG = np.random.default_rng(0)
TOKENS = [f"u{RNG.bytes(5).hex()}" for _ in range(ROW_COUNT)]
IDENTIFIERS = {
    "row": np.arange(ROW_COUNT),
    "ticket": RNG.permutation(ROW_COUNT) + 7000,
    "candidate_id": np.arange(ROW_COUNT),
    "agentId": RNG.choice(10**6, ROW_COUNT, replace=False),
    "account": RNG.integers(10**10, 10**11, ROW_COUNT),
    "token": TOKENS,
    "email": [token if index % 2 else None for index, token in enumerate(TOKENS)],
}
MEASUREMENTS = {
    "weight": RNG.normal(70, 10, ROW_COUNT),
    "sorted": np.sort(RNG.normal(size=ROW_COUNT)),
    "pay": np.sort(RNG.integers(20_000, 200_000, ROW_COUNT)),
    "revenue": RNG.integers(2 * 10**8, 9 * 10**8, ROW_COUNT),
    "createdAt": RNG.integers(16 * 10**8, 17 * 10**8, ROW_COUNT),
    "year": np.arange(ROW_COUNT) + 1600,
    "air_quality_index": RNG.integers(0, 200, ROW_COUNT),
    "NO": RNG.integers(0, 200, ROW_COUNT),
    "shop_id": RNG.integers(0, 8, ROW_COUNT),
}


@pytest.mark.parametrize("name", IDENTIFIERS)
def test_identifier_is_excluded(name):
    result = prepare_from_options(
        generate_customer_table(rows=ROW_COUNT).assign(**{name: IDENTIFIERS[name]})
    )
    assert get_finding_columns(result, "identifier") == {name}
    assert name not in result.inputs


@pytest.mark.parametrize("name", MEASUREMENTS)
def test_measurement_or_low_cardinality_code_is_kept(name):
    assert (
        name
        in prepare_from_options(
            generate_customer_table(rows=ROW_COUNT).assign(**{name: MEASUREMENTS[name]})
        ).inputs
    )


def test_uninformative_columns_are_excluded_with_reason():
    notes = [f"called about the bill of {token}" for token in TOKENS]
    result = prepare_from_options(
        generate_customer_table(rows=ROW_COUNT).assign(note=notes, country="TR", blank=np.nan)
    )
    reasons = {finding.columns: finding.code for finding in result.findings if finding.left_out}
    assert reasons == {("note",): "free_text", ("country",): "constant", ("blank",): "empty"}


def test_identifier_is_not_required_for_prediction_unless_kept():
    frame = generate_customer_table().assign(row=range(240))
    assert len(train_small_model(frame).predict(frame.drop(columns="row"))) == 240
    assert "row" in prepare_from_options(frame, keep=["row"]).inputs
