import numpy as np
import pandas as pd
import pytest
from sklearn import datasets

import mlcore
from mlcore.data.sample_datasets import SAMPLES
from tests.training.tables import (
    add_split_column,
    generate_customer_table,
    get_finding_columns,
    get_findings_by_code,
    prepare_from_options,
    train_small_model,
)

ROW_COUNT = 600
TARGET_GENERATORS = {
    "binary": lambda rng: (rng.random(ROW_COUNT) < 0.3).astype(int),
    "rare": lambda rng: rng.permutation(np.arange(ROW_COUNT) < 8).astype(int),
    "multiclass": lambda rng: rng.choice(list("abcde"), ROW_COUNT),
    "lognormal": lambda rng: rng.lognormal(5, 0.5, ROW_COUNT).round(2),
    "zero-inflated": lambda rng: (
        (rng.random(ROW_COUNT) < 0.3) * rng.lognormal(5, 1, ROW_COUNT).round(2)
    ),
}


def generate_noise(rng, scale=1):
    return rng.normal(0, scale, ROW_COUNT)


def generate_dates(rng):
    return pd.Series(pd.Timestamp("2020") + pd.to_timedelta(rng.integers(0, 900, ROW_COUNT), "D"))


def add_missing_values(rng, values, fraction):
    return pd.Series(values).mask(rng.random(ROW_COUNT) < fraction)


def corrupt_values(rng, values, fraction):
    return np.where(rng.random(ROW_COUNT) < fraction, rng.permutation(values), values)


LEAK_CASES = {
    "recoded": ("binary", lambda rng, y: np.where(y, "closed", "open")),
    "recoded with errors": ("binary", lambda rng, y: corrupt_values(rng, y, 0.015)),
    "recoded with missing values": (
        "binary",
        lambda rng, y: add_missing_values(rng, np.where(y, "x", "z"), 0.3),
    ),
    "noisy": ("binary", lambda rng, y: y + generate_noise(rng, 0.1)),
    "noisy with missing values": (
        "binary",
        lambda rng, y: add_missing_values(rng, y + generate_noise(rng, 0.1), 0.1),
    ),
    "reason": ("binary", lambda rng, y: np.where(y, rng.choice(list("pqrs"), ROW_COUNT), "stayed")),
    "refund": ("binary", lambda rng, y: y * rng.lognormal(3, 1, ROW_COUNT)),
    "closing date": ("binary", lambda rng, y: generate_dates(rng).where(y == 1)),
    "closing date, often missing": (
        "binary",
        lambda rng, y: add_missing_values(rng, generate_dates(rng).where(y == 1), 0.3),
    ),
    "far date when open": (
        "binary",
        lambda rng, y: generate_dates(rng).where(y == 1, pd.Timestamp("2099")),
    ),
    "rare, recoded": ("rare", lambda rng, y: np.where(y, "x", "z")),
    "rare, non-missing": ("rare", lambda rng, y: np.where(y, generate_noise(rng), np.nan)),
    "class codes": ("multiclass", lambda rng, y: pd.factorize(y)[0]),
    "subclasses": ("multiclass", lambda rng, y: np.char.add(y, rng.choice(list("123"), ROW_COUNT))),
    "non-missing for one class": (
        "multiclass",
        lambda rng, y: np.where(y == "a", generate_noise(rng), np.nan),
    ),
    "with tax": ("lognormal", lambda rng, y: (1.18 * y + 3).round(2)),
    "logarithm": ("lognormal", lambda rng, y: -np.log(y)),
    "noisy copy": ("lognormal", lambda rng, y: y + generate_noise(rng, 0.01 * y.std())),
    "copy with missing values": ("lognormal", lambda rng, y: add_missing_values(rng, 2 * y, 0.2)),
    "copy with errors": ("lognormal", lambda rng, y: corrupt_values(rng, y, 0.02)),
    "bins": ("lognormal", lambda rng, y: pd.qcut(y, 4, labels=list("pqrs"))),
    "bins with missing values": (
        "lognormal",
        lambda rng, y: add_missing_values(rng, pd.qcut(y, 4, labels=False), 0.1),
    ),
    "claim date": ("zero-inflated", lambda rng, y: generate_dates(rng).where(y > 0)),
}
NON_LEAK_CASES = {
    "90% agreement": ("binary", lambda rng, y: y ^ (rng.random(ROW_COUNT) < 0.1)),
    "three deviations apart": ("binary", lambda rng, y: 3 * y + generate_noise(rng)),
    "missing at random": (
        "binary",
        lambda rng, y: add_missing_values(rng, generate_noise(rng), 0.7),
    ),
    "strong for a rare class": ("rare", lambda rng, y: 2.5 * y + generate_noise(rng)),
    "sparse beside a rare class": (
        "rare",
        lambda rng, y: add_missing_values(rng, generate_noise(rng), 0.95),
    ),
    "many categories": (
        "rare",
        lambda rng, y: [f"c{code}" for code in rng.integers(0, 200, ROW_COUNT)],
    ),
    "correlated at 0.99": ("lognormal", lambda rng, y: y * rng.lognormal(0, 0.07, ROW_COUNT)),
    "mostly zero, like the target": (
        "zero-inflated",
        lambda rng, y: (rng.random(ROW_COUNT) < 0.03) * generate_noise(rng),
    ),
}
POSSIBLE_LEAK_CASES = {
    "correlated at 0.98": ("lognormal", lambda rng, y: y + generate_noise(rng, 0.2 * y.std())),
    "grouping of the classes": ("multiclass", lambda rng, y: np.isin(y, ["a", "b"])),
    "rarely non-missing, for one class": (
        "binary",
        lambda rng, y: add_missing_values(rng, generate_dates(rng).where(y == 1), 0.7),
    ),
}


def iter_prepared_data(target, generate_feature):
    for seed in range(3):
        rng = np.random.default_rng(seed)
        y = TARGET_GENERATORS[target](rng)
        yield prepare_from_options(
            pd.DataFrame(
                {
                    "a": generate_noise(rng),
                    "b": generate_noise(rng),
                    "x": generate_feature(rng, y),
                    "y": y,
                }
            )
        )


@pytest.mark.parametrize("case", LEAK_CASES)
def test_leak_is_excluded(case):
    for result in iter_prepared_data(*LEAK_CASES[case]):
        assert (result.inputs, get_finding_columns(result, "leak")) == (["a", "b"], {"x"})


@pytest.mark.parametrize("case", NON_LEAK_CASES)
def test_non_leaking_column_is_kept(case):
    for result in iter_prepared_data(*NON_LEAK_CASES[case]):
        assert result.inputs == ["a", "b", "x"]


@pytest.mark.parametrize("case", POSSIBLE_LEAK_CASES)
def test_possible_leak_is_kept_and_flagged(case):
    for result in iter_prepared_data(*POSSIBLE_LEAK_CASES[case]):
        assert (result.inputs, get_finding_columns(result, "possible_leak")) == (
            ["a", "b", "x"],
            {"x"},
        )


def test_target_transform_is_detected_in_small_table():
    frame = generate_customer_table("regression", 40)
    assert get_finding_columns(
        prepare_from_options(frame.assign(x=np.log(frame["y"]))), "leak"
    ) == {"x"}


def generate_lognormal_table(seed=0):
    values = np.random.default_rng(seed).lognormal(4, 0.6, (ROW_COUNT, 9))
    return pd.DataFrame(values, columns=list("abcdefghi"))


@pytest.mark.parametrize(
    ("formula", "terms"),
    [
        ("a + b", "ab"),
        ("a - b", "ab"),
        ("a * b", "ab"),
        ("a / b", "ab"),
        ("1.18 * (a + b)", "ab"),
        ("a + b + 50 * (c > 200)", "ab"),
        ("a + b + c + d + e + f + g + h", "abcdefgh"),
    ],
)
def test_terms_of_target_formula_are_excluded(formula, terms):
    for seed in range(3):
        features = generate_lognormal_table(seed)
        result = prepare_from_options(features.assign(y=features.eval(formula)).round(2))
        assert set(result.inputs) == set(features) - set(terms)
        assert get_finding_columns(result, "leak") == set(terms)


def test_term_with_missing_values_for_zero_is_detected():
    frame = generate_lognormal_table()
    frame["b"] = frame["b"].where(frame["c"] > 60)
    assert get_finding_columns(
        prepare_from_options(frame.assign(y=frame["a"] + frame["b"].fillna(0))), "leak"
    ) == {"a", "b"}


def test_weighted_sum_is_flagged_and_noisy_sum_is_not():
    frame = generate_lognormal_table()
    weighted = prepare_from_options(frame.assign(y=frame.eval("2 * a + 3 * b")))
    assert (weighted.inputs, get_finding_columns(weighted, "possible_leak")) == (
        list(frame),
        {"a", "b"},
    )
    noisy = prepare_from_options(
        frame.assign(y=frame.eval("a + b") + generate_noise(np.random.default_rng(1), 5))
    )
    assert (noisy.inputs, get_finding_columns(noisy, "possible_leak")) == (list(frame), set())


@pytest.mark.parametrize("name", ["wine", "iris", "breast_cancer", "diabetes"])
def test_sklearn_datasets_keep_all_columns(name):
    table = getattr(datasets, f"load_{name}")(as_frame=True)
    for seed in range(4):
        assert prepare_from_options(table.frame, "target", seed=seed).inputs == list(table.data)


@pytest.mark.parametrize("name", SAMPLES)
@pytest.mark.parametrize("row_count", [100, None])
def test_samples_exclude_only_identifier(name, row_count):
    result = prepare_from_options(mlcore.sample(name, row_count), SAMPLES[name].options["target"])
    assert {
        column for finding in result.findings if finding.left_out for column in finding.columns
    } <= {"subscriber_id"}


@pytest.mark.parametrize("task", ["binary", "regression"])
def test_table_sorted_by_target_keeps_all_columns(task):
    frame = generate_customer_table(task).sort_values("y")
    assert prepare_from_options(frame).inputs == list(frame)[:-1]


@pytest.mark.parametrize("task", ["binary", "regression"])
def test_value_repeated_per_subject_is_not_leak(task):
    subjects = generate_customer_table(task, 150)[["noise", "y"]]
    visits = subjects.loc[subjects.index.repeat(15)]
    result = prepare_from_options(
        visits.assign(pulse=np.random.default_rng(0).normal(size=len(visits)))
    )
    assert (result.inputs, get_finding_columns(result, "suggest_group")) == (
        ["noise", "pulse"],
        {"noise"},
    )


def test_group_column_is_not_suggested_when_set():
    subjects = generate_customer_table(rows=150)[["noise", "y"]].reset_index(names="person")
    visits = subjects.loc[subjects.index.repeat(15)]
    visits = visits.assign(pulse=np.random.default_rng(0).normal(size=len(visits)))
    assert not get_findings_by_code(prepare_from_options(visits, group="person"), "suggest_group")


def test_date_is_kept_when_target_has_trend():
    frame = generate_customer_table(rows=300).assign(joined=pd.date_range("2020", periods=300))
    assert "joined" in prepare_from_options(frame.assign(y=np.arange(300) ** 1.1)).inputs


@pytest.mark.parametrize("option", [{"keep": ["copy"]}, {"features": ["copy", "age"]}])
def test_requested_leak_is_kept_and_reported(option):
    frame = generate_customer_table().assign(copy=lambda table: table["y"] == "yes")
    run = train_small_model(frame, **option)
    assert run.scores["roc_auc"].model == 1
    assert [
        (finding.columns, finding.left_out) for finding in get_findings_by_code(run, "leak")
    ] == [(("copy",), False)]


def test_checks_use_only_training_rows():
    frame = add_split_column(generate_customer_table(rows=600))
    test_mask = frame["split"] == "test"
    y_true = (frame["y"] == "yes").astype(int)
    random_labels = np.random.default_rng(1).integers(0, 2, len(frame))
    frame = frame.assign(
        in_training=y_true.mask(test_mask, random_labels),
        in_test=y_true.where(test_mask, random_labels),
        constant_in_training=frame["noise"].where(test_mask, 1),
    )
    result = prepare_from_options(frame, split_column="split")
    assert get_finding_columns(result, "leak") == {"in_training"}
    assert get_finding_columns(result, "constant") == {"constant_in_training"}
    assert "in_test" in result.inputs
