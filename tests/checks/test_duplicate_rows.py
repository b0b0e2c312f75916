import functools

import numpy as np
import pandas as pd
import pytest

from tests.training.tables import (
    generate_customer_table,
    get_findings_by_code,
    prepare_from_options,
    train_small_model,
)


def duplicate_rows(frame):
    return pd.concat([frame, frame], ignore_index=True)


def generate_discrete_table(row_count=400, columns="aby", level_count=2):
    values = np.random.default_rng(0).integers(0, level_count, (row_count, len(columns)))
    return pd.DataFrame(values, columns=list(columns))


def count_used_rows(result):
    return len(result.train_set) + len(result.test_set)


DUPLICATORS = {
    "appended": duplicate_rows,
    "row by row": lambda frame: frame.loc[frame.index.repeat(2)],
    "appended and shuffled": lambda frame: pd.concat([frame, frame.sample(frac=1, random_state=0)]),
    "renumbered": lambda frame: duplicate_rows(frame).reset_index(names="row"),
    "partial": lambda frame: pd.concat([frame, frame.head(50)]),
}


@functools.cache
def compute_original_scores(task):
    return train_small_model(generate_customer_table(task), models=["tree"]).scores


@pytest.mark.parametrize("duplication", DUPLICATORS)
@pytest.mark.parametrize("task", ["binary", "regression"])
def test_duplicated_table_scores_match_original(task, duplication):
    frame = generate_customer_table(task)
    duplicated = DUPLICATORS[duplication](frame)
    run = train_small_model(duplicated, models=["tree"])
    assert run.scores == compute_original_scores(task)
    finding = get_findings_by_code(run, "duplicates")[0]
    assert finding.evidence["copies"] == len(duplicated) - len(frame)


def test_shuffled_duplicates_score_as_distinct_rows():
    shuffled = duplicate_rows(generate_customer_table()).sample(frac=1, random_state=0)
    assert (
        train_small_model(shuffled).scores == train_small_model(shuffled.drop_duplicates()).scores
    )


def test_renumbered_duplicates_are_detected_with_exact_duplicates():
    renumbered = duplicate_rows(generate_customer_table()).reset_index(names="row")
    assert count_used_rows(prepare_from_options(pd.concat([renumbered, renumbered.head(5)]))) == 240


@pytest.mark.parametrize(
    "frame",
    [
        generate_discrete_table(),
        generate_discrete_table(columns="abcdy", level_count=4),
        generate_discrete_table().reset_index(names="row"),
    ],
    ids=["two yes/no columns", "five ordinal columns", "numbered"],
)
def test_coincidental_duplicates_are_not_dropped_or_grouped(frame):
    result = prepare_from_options(frame)
    assert (count_used_rows(result), result.train_set.groups) == (400, None)
    assert not get_findings_by_code(result, "duplicates")
    assert not get_findings_by_code(result, "near_copies")
    assert count_used_rows(prepare_from_options(duplicate_rows(frame))) == 400


def test_grouped_duplicates_never_cross_splits():
    split = prepare_from_options(duplicate_rows(generate_customer_table()), repeats="group").split
    train = split.train_indices % 240
    test = split.test_indices % 240
    assert len(train) + len(test) == 480
    assert not set(train) & set(test)
    assert not any(
        set(train[train_indices]) & set(train[validation_indices])
        for train_indices, validation_indices in split.folds
    )


def test_repeats_keep_retains_duplicates():
    result = prepare_from_options(duplicate_rows(generate_customer_table()), repeats="keep")
    assert (count_used_rows(result), result.train_set.groups) == (480, None)


def test_predefined_split_is_preserved_and_overlap_counted():
    frame = duplicate_rows(generate_customer_table()).assign(split=["train"] * 400 + ["test"] * 80)
    result = prepare_from_options(frame, split_column="split")
    assert result.split.test_indices.tolist() == list(range(400, 480))
    assert result.split.train_indices.tolist() == list(range(400))
    assert [
        (finding.severity, finding.evidence["rows"])
        for finding in get_findings_by_code(result, "split_overlap")
    ] == [("high", 80)]
    assert not any(
        set(train_indices % 240) & set(validation_indices % 240)
        for train_indices, validation_indices in result.split.folds
    )


def test_near_duplicates_are_reported_until_column_is_dropped():
    frame = duplicate_rows(generate_customer_table()).assign(batch=["a"] * 240 + ["b"] * 240)
    assert [
        (finding.severity, finding.columns)
        for finding in get_findings_by_code(prepare_from_options(frame), "near_copies")
    ] == [("medium", ("batch",))]
    assert count_used_rows(prepare_from_options(frame, drop=["batch"])) == 240
