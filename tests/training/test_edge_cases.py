import numpy as np
import pandas as pd
import pytest

import mlcore
from tests.training.tables import (
    add_split_column,
    generate_customer_table,
    get_finding_columns,
    get_findings_by_code,
    train_small_model,
)

ROW_INDEX = np.arange(240)


def test_special_column_names_are_preserved():
    names = ["a.b: [c]", 'say "x", {y}', "two__parts", 7, "line\nbreak", "y"]
    frame = generate_customer_table().set_axis(names, axis=1)
    run = train_small_model(frame, models=["linear", "boosting"])
    assert (
        run.scores
        == train_small_model(generate_customer_table(), models=["linear", "boosting"]).scores
    )
    assert {"a.b: [c]", 'say "x", {y}', "two__parts", "7"} < set(mlcore.importance(run)["column"])
    assert len(run.predict(frame)) == 240


def test_duplicate_and_blank_column_names_stay_distinct():
    frame = generate_customer_table().set_axis(["a", "a", "", "b", "c", "y"], axis=1)
    run = train_small_model(frame)
    pd.testing.assert_frame_equal(
        run.predict(frame),
        train_small_model(generate_customer_table()).predict(generate_customer_table()),
    )


@pytest.mark.parametrize("model", ["linear", "boosting", "tree"])
def test_columns_empty_in_one_fold_keep_names_aligned(model):
    frame = add_split_column(generate_customer_table())
    frame.insert(0, "once", np.where(ROW_INDEX == 0, 1.5, np.nan))
    frame.insert(0, "word", np.where(ROW_INDEX == 1, "x", None))
    frame.insert(0, "day", frame["joined"].where(ROW_INDEX == 2))
    run = train_small_model(frame, models=[model], split_column="split", indicators=True)
    importance = mlcore.importance(run).set_index("column")["mean"]
    assert importance.idxmax() == "income"
    assert importance[["once", "word", "day"]].tolist() == [0, 0, 0]


def test_infinity_is_missing_and_rows_without_target_are_counted():
    frame = generate_customer_table("regression")
    non_finite = frame.copy()
    clean = frame.copy()
    non_finite.loc[:2, "y"] = [np.inf, -np.inf, np.nan]
    non_finite.loc[5, "income"] = np.inf
    clean.loc[5, "income"] = np.nan
    run = train_small_model(non_finite)
    assert run.scores == train_small_model(clean.iloc[3:]).scores
    assert get_findings_by_code(run, "rows_left_out")[0].evidence["rows"] == 3


def test_dtypes_do_not_change_model():
    frame = generate_customer_table().assign(flag=ROW_INDEX % 3 == 0)
    dtypes = {"age": "Int64", "income": "Float64", "city": "category", "flag": "boolean"}
    converted = frame.astype(dtypes | {"noise": object, "y": "category"}).set_axis(
        ROW_INDEX[::-1] // 2
    )
    run = train_small_model(converted)
    assert run.scores == train_small_model(frame).scores
    assert run.predict(converted).index.equals(converted.index)


@pytest.mark.parametrize(
    "model",
    ["linear", "boosting", "knn", "mlp", "svm"],
)
@pytest.mark.parametrize("row_count", [1, 3])
def test_rare_class_trains_and_is_reported(model, row_count):
    frame = generate_customer_table("multiclass", 120)
    frame.loc[: row_count - 1, "y"] = "odd"
    run = train_small_model(frame, models=[model], parameters={"mlp": {"learning_rate_init": 0.02}})
    assert "'odd'" in get_findings_by_code(run, "rare_class")[0].message
    probabilities = run.predict(frame).filter(like="probability_")
    assert "probability_odd" in probabilities
    np.testing.assert_allclose(probabilities.sum(axis=1), 1)


def test_undefined_score_has_reason():
    run = train_small_model(
        generate_customer_table().assign(y=np.where(ROW_INDEX == 0, "yes", "no"))
    )
    assert run.scores["roc_auc"].model is None
    assert "one class" in run.scores["roc_auc"].unavailable
    assert get_finding_columns(run, "rare_class") == {"y"}


@pytest.mark.parametrize(
    "labels",
    [
        (False, True),
        ("hayır", "evet"),
        (0, 1),
        (2, 7),
    ],
)
def test_predictions_use_original_labels(labels):
    frame = generate_customer_table()
    frame["y"] = frame["y"].map({"no": labels[0], "yes": labels[1]})
    predicted = train_small_model(frame).predict(frame)
    assert set(predicted) == {"prediction", *(f"probability_{label}" for label in labels)}
    assert predicted["prediction"].dtype.kind == frame["y"].dtype.kind
    assert (predicted["prediction"] == frame["y"]).mean() > 0.8


def test_float_classes_are_predicted_as_strings():
    frame = generate_customer_table().assign(
        y=lambda table: table["y"].map({"no": 0.5, "yes": 1.5})
    )
    assert set(train_small_model(frame).predict(frame)["prediction"]) == {"0.5", "1.5"}


def test_target_encoder_treats_rating_as_continuous():
    frame = generate_customer_table("regression").assign(
        y=lambda table: pd.qcut(table["y"], 5, labels=False) + 1
    )
    run = train_small_model(
        frame, task="regression", features=["city"], encoder="target", scaler="none"
    )
    encoded = run.pipeline[:-1].transform(pd.DataFrame({"city": ["Van"]}))
    mean = frame.iloc[run.prepared_data.split.train_indices].groupby("city")["y"].mean()["Van"]
    assert encoded.tolist() == [[pytest.approx(mean, abs=0.05)]]


@pytest.mark.parametrize("encoder", ["onehot", "ordinal", "target"])
def test_unseen_category_is_scored(encoder):
    frame = add_split_column(generate_customer_table())
    frame.loc[[0, 3], "city"] = ["Once", "Held out"]
    run = train_small_model(frame, encoder=encoder, split_column="split")
    assert np.isfinite(run.leaderboard[0].scores).all()
    assert run.predict(frame.assign(city="New"))["probability_yes"].between(0, 1).all()


def test_label_sorted_rows_are_stratified_in_all_folds():
    frame = generate_customer_table().sort_values("y")
    split = train_small_model(frame).prepared_data.split
    is_positive = (frame["y"] == "yes").to_numpy()
    positive_rates = [
        is_positive[split.test_indices].mean(),
        *(is_positive[split.train_indices][indices].mean() for _, indices in split.folds),
    ]
    assert positive_rates == pytest.approx([is_positive.mean()] * 4, abs=0.02)


def test_failed_trial_is_reported_and_others_complete():
    run = train_small_model(
        generate_customer_table(), models=["knn", "linear"], parameters=["knn.n_neighbors=500"]
    )
    assert [trial.status for trial in run.leaderboard] == ["done", "failed"]
    assert "n_neighbors" in run.leaderboard[1].reason


def test_single_row_prediction_matches_batch(tmp_path):
    frame = generate_customer_table()
    frame["joined"] += pd.to_timedelta(ROW_INDEX % 24, "h")
    frame.loc[0, ["city", "age"]] = None
    run = train_small_model(frame)
    frame.head(1).to_csv(tmp_path / "one.csv", index=False)
    for single_row in (frame.head(1), tmp_path / "one.csv"):
        pd.testing.assert_frame_equal(run.predict(single_row), run.predict(frame).head(1))


@pytest.mark.parametrize("positive", ["yes", "no"])
def test_fixed_threshold_applies_to_all_outputs(positive):
    frame = generate_customer_table()
    run = train_small_model(frame, threshold=0.2, positive=positive)
    test_rows = frame.iloc[run.prepared_data.split.test_indices]
    flagged = run.predict(test_rows)[f"probability_{positive}"] >= 0.2
    assert (run.predict(test_rows)["prediction"] == positive).equals(flagged)
    assert (run.pipeline.predict(test_rows) == positive).tolist() == flagged.tolist()
    assert run.scores["recall"].model == pytest.approx(flagged[test_rows["y"] == positive].mean())
    rate = mlcore.fairness(run, "city").loc["Van", "selection_rate"]
    assert rate == pytest.approx(flagged[test_rows["city"] == "Van"].mean())


@pytest.mark.parametrize(
    ("changes", "options", "error_pattern"),
    [
        ({}, {"target": "yy"}, "Did you mean 'y'"),
        ({}, {"target": "joined"}, "dates"),
        ({"y": "no"}, {}, "only the value 'no'"),
        ({"y": np.nan}, {}, "gap in the target"),
        ({"y": [f"p{index}" for index in ROW_INDEX]}, {}, "too many"),
        ({}, {"task": "regression"}, "is not numeric"),
        ({}, {"positive": "maybe"}, "no class 'maybe'"),
        ({}, {"models": ["forest"]}, "no model 'forest'"),
        ({}, {"metric": "rmse"}, "no binary metric 'rmse'"),
        ({}, {"parameters": ["linear.C=-1"]}, "linear.C"),
        ({}, {"drop": ["income", "age", "noise", "city", "joined"]}, "No usable feature column"),
        ({}, {"features": ["y"]}, "is the target"),
        ({}, {"weight": "noise"}, "'noise'"),
        ({}, {"time": "city"}, "'city'"),
        ({}, {"split_column": "city"}, "train or test"),
        ({"home": 1}, {"group": "home"}, "too few groups"),
        ({}, {"order": ["city=Van|Oslo"]}, "lacks 'İzmir'"),
        ({}, {"numeric": ["city"]}, "holds no numbers"),
    ],
)
def test_invalid_input_raises_specific_error(changes, options, error_pattern):
    with pytest.raises(mlcore.InputError, match=error_pattern):
        train_small_model(generate_customer_table().assign(**changes), **options)


def test_new_rows_missing_a_column_are_rejected():
    with pytest.raises(mlcore.InputError, match="'income'"):
        train_small_model(generate_customer_table()).predict(
            generate_customer_table().drop(columns="income")
        )
