import numpy as np
import pytest

from tests.training.tables import generate_customer_table, prepare_from_options

RNG = np.random.default_rng(0)


@pytest.mark.parametrize(
    ("name", "values", "task"),
    [
        ("price", RNG.integers(100, 900, 240) * 1000, "regression"),
        ("visits", RNG.poisson(2, 240), "regression"),
        ("rating", RNG.integers(1, 6, 240), "regression"),
        ("species", RNG.integers(0, 3, 240), "multiclass"),
        ("class", RNG.integers(0, 15, 240), "multiclass"),
        ("churn", RNG.integers(0, 2, 240), "binary"),
    ],
)
def test_task_is_inferred_from_integer_target(name, values, task):
    assert (
        prepare_from_options(generate_customer_table().assign(**{name: values}), name).task.name
        == task
    )


@pytest.mark.parametrize(
    ("majority_label", "minority_label", "positive"),
    [
        ("yes", "no", "yes"),
        ("Evet", "HAYIR", "Evet"),
        (1, 0, 1),
        (True, False, True),
        ("a", "b", "b"),
    ],
)
def test_positive_class_is_affirmative_label_or_minority(majority_label, minority_label, positive):
    task = prepare_from_options(
        generate_customer_table().assign(y=[majority_label, majority_label, minority_label] * 80)
    ).task
    assert task.classes[task.positive] == positive
