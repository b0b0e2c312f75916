import numpy as np
import pandas as pd
import pytest
from scipy.stats.contingency import association
from sklearn.inspection import partial_dependence

import mlcore
from mlcore.analysis.inspection.correlated_features import compute_associations
from mlcore.reporting.presenters.registry import get_presenter
from mlcore.reporting.text.explanations import describe_importance_disagreement
from mlcore.reporting.text.model_results import describe_partial_dependence

EFFECTS = {"plain": 0, "fine": 4, "poor": -7}
GRAMS_PER_OUNCE = 28.35


@pytest.fixture(scope="module")
def table():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(
        {
            "grams": rng.normal(500, 100, 1_500),
            "days": rng.uniform(0, 4, 1_500),
            "grade": rng.choice(list(EFFECTS), 1_500, p=[0.5, 0.3, 0.2]),
            "noise": rng.normal(size=1_500),
        }
    )
    score = 0.05 * table["grams"] - 2 * table["days"] + table["grade"].map(EFFECTS)
    return table.assign(y=score + rng.normal(0, 0.3, 1_500))


@pytest.mark.parametrize(
    "options",
    [
        *({"scaler": scaler} for scaler in ("standard", "robust", "none")),
        # Min-max scaling reduces the variance, so the default alpha shrinks too much.
        {"scaler": "minmax", "parameters": ["linear.alpha=0.01"]},
        {"encoder": "target", "imputer": "neighbours"},
        {"parameters": ["linear.penalty=l1", "linear.alpha=0.01"]},
    ],
)
def test_coefficients_are_in_original_units(table, options):
    terms = mlcore.coefficients(mlcore.train(table, "y", models="linear", folds=2, **options))
    terms = terms.set_index(["column", "category"]).sort_index()
    expected = {
        ("grams", ""): 0.05,
        ("days", ""): -2,
        **{("grade", category): effect for category, effect in EFFECTS.items()},
    }
    # Cross-fitting adds noise to a target-encoded column.
    tolerance = 0.12 if options.get("encoder") == "target" else 0.02
    assert terms["per_unit"].drop("noise").to_dict() == pytest.approx(expected, rel=tolerance)
    assert terms.at[("grams", ""), "per_sd"] == pytest.approx(5, rel=0.06)


@pytest.mark.parametrize("positive", [True, False])
def test_odds_ratio_matches_unit_change_in_odds(table, positive):
    labeled = table.assign(
        y=table["y"] + 5 * np.random.default_rng(1).logistic(size=len(table)) > 21
    )
    run = mlcore.train(labeled, "y", models="linear", positive=positive, calibrate="none", folds=2)
    probability = run.predict(table.iloc[[0, 0]].assign(days=[1, 2]))[f"probability_{positive}"]
    odds = (probability / (1 - probability)).to_numpy()
    assert mlcore.coefficients(run).set_index("column").at["days", "odds_ratio"] == pytest.approx(
        odds[1] / odds[0]
    )


@pytest.mark.parametrize(
    ("model", "unavailable_views"),
    [
        ("linear", ["impurity"]),
        ("tree", ["coefficients"]),
        ("boosting", ["coefficients", "impurity"]),
    ],
)
def test_all_importance_views_rank_noise_last(table, model, unavailable_views):
    run = mlcore.train(table, "y", models=model, folds=2)
    views = mlcore.importance_views(run)
    assert list(views.unavailable_reasons) == unavailable_views
    assert views.table.shape == (4, 4 - len(unavailable_views))
    assert set(views.table.idxmin()) == {"noise"}
    assert mlcore.report(run)["importance_views"]["columns"] == views.table.reset_index().to_dict(
        "records"
    )


def test_impurity_bias_toward_high_cardinality_is_reported():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"flag": rng.integers(2, size=800), "noise": rng.random(800)})
    table["y"] = rng.random(800) < 0.3 + 0.4 * table["flag"]
    run = mlcore.train(
        table, "y", models="random_forest", parameters="random_forest.n_estimators=20", folds=2
    )
    views = mlcore.importance_views(run)
    assert (views.table["impurity"].idxmax(), views.table["permutation"].idxmax()) == (
        "noise",
        "flag",
    )
    assert "differ on which column comes first" in describe_importance_disagreement(views)


@pytest.mark.parametrize("seed", range(2))
def test_s5_and_bmi_rank_first_on_diabetes(seed):
    run = mlcore.train(
        mlcore.sample("diabetes"), "progression", models="random_forest", seed=seed, folds=2
    )
    views = mlcore.importance_views(run).table
    for view in ("impurity", "permutation"):
        assert set(views[view].nlargest(2).index) == {"s5", "bmi"}


def test_joint_importance_of_correlated_columns_exceeds_sum(table):
    correlated_table = table.assign(
        ounces=table["grams"] / GRAMS_PER_OUNCE, band=table["grade"].str.upper() + "!"
    )
    related = mlcore.related_importance(
        mlcore.train(correlated_table, "y", models="linear", folds=2)
    )
    assert set(related["columns"]) == {("grams", "ounces"), ("grade", "band")}
    assert (related["together"] > related["apart"]).all()


def test_associations_match_spearman_and_cramers_v(table):
    frame = table.assign(sign=np.where(table["y"] > 20, "high", "low"))
    column_types = dict.fromkeys(frame, "numeric") | {"grade": "categorical", "sign": "categorical"}
    matrix = compute_associations(frame, column_types)
    assert matrix.at["grams", "y"] == pytest.approx(
        frame["grams"].corr(frame["y"], "spearman"), abs=0.005
    )
    assert matrix.at["grade", "sign"] == pytest.approx(
        association(pd.crosstab(frame["grade"], frame["sign"])), abs=0.005
    )


def test_planted_interaction_is_detected_and_zero_for_linear_model(table):
    interaction_table = table.assign(y=table["y"] + 3 * (table["days"] - 2) * table["noise"])
    top_pair = mlcore.interactions(
        mlcore.train(interaction_table, "y", models="boosting", folds=2)
    ).iloc[0]
    assert {top_pair["first"], top_pair["second"]} == {"days", "noise"}
    assert (
        mlcore.interactions(mlcore.train(interaction_table, "y", models="linear", folds=2))[
            "strength"
        ].max()
        < 1e-9
    )


def test_two_way_partial_dependence_matches_sklearn(table):
    run = mlcore.train(table.head(400), "y", models="tree", folds=2)
    result = mlcore.pair_dependence(run, "grams", "days")
    grid_values = {"grams": result.index.to_numpy(), "days": result.columns.to_numpy()}
    expected = partial_dependence(
        run.pipeline,
        run.prepared_data.test_set.inputs,
        list(grid_values),
        custom_values=grid_values,
        method="brute",
    )
    np.testing.assert_allclose(result, expected["average"][0])


def test_centered_ice_curves_of_linear_model_coincide(table):
    centered = mlcore.dependence(
        mlcore.train(table, "y", models="linear", folds=2), "days"
    ).centred()
    np.testing.assert_allclose(centered.individual - centered.average, 0, atol=1e-9)
    assert centered.average.iloc[0] == 0


def test_dependence_text_reports_missing_value_effect(table):
    missing_mask = table["noise"] > 1
    incomplete_table = table.assign(
        noise=table["noise"].mask(missing_mask), y=table["y"] + 50 * missing_mask
    )
    run = mlcore.train(
        incomplete_table, "y", models="linear", indicators=True, keep="noise", folds=2
    )
    result = mlcore.dependence(run, "noise")
    assert result.average.iloc[-1] - result.average.iloc[0] == pytest.approx(50, abs=0.5)
    expected_text = (
        f"Where 'noise' is missing, it is {run.task.format_outcome(result.average.iloc[-1])}."
    )
    assert describe_partial_dependence(run, result).endswith(expected_text)


def test_correlated_columns_lead_drivers_and_are_excluded_from_interactions(table):
    rng = np.random.default_rng(1)
    correlated_columns = {
        f"scale_{index}": table["grams"] + rng.normal(0, 20, len(table)) for index in range(5)
    }
    correlated_table = table.drop(columns="grams").assign(
        **correlated_columns, y=table["y"] + table["grams"] / 30
    )
    run = mlcore.train(correlated_table, "y", models="linear", folds=2)
    importance = mlcore.importance(run)
    assert importance.at[0, "column"] == "grade"
    assert "most on the related columns 'scale_" in get_presenter(run).describe_importances(
        importance
    )
    pairs = mlcore.interactions(run)
    assert (
        len(pairs)
        and not (
            pairs["first"].isin(correlated_columns) & pairs["second"].isin(correlated_columns)
        ).any()
    )


def test_rare_category_does_not_rank_first_in_coefficients(table):
    rare_mask = table.index % 150 == 0
    extended_table = table.assign(
        roof=np.where(rare_mask, "clay", "tile"), y=table["y"] + 20 * rare_mask
    )
    terms = mlcore.coefficients(
        mlcore.train(extended_table, "y", models="linear", keep="roof", folds=2)
    )
    assert list(terms["column"].unique()) == ["grams", "grade", "days", "roof", "noise"]


@pytest.mark.parametrize("options", [{}, {"yes_if": "=class_1"}])
def test_calibration_preserves_per_class_coefficients(options):
    uncalibrated, calibrated = (
        mlcore.train(
            mlcore.sample("wine"), "cultivar", models="linear", calibrate=method, folds=2, **options
        )
        for method in ("none", "temperature")
    )
    for label in uncalibrated.task.audited_labels:
        pd.testing.assert_frame_equal(
            *(mlcore.coefficients(run, label) for run in (uncalibrated, calibrated))
        )
