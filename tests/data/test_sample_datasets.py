import pandas as pd
import pytest

import mlcore
from mlcore.data.sample_datasets import SAMPLES

SYNTHETIC_SAMPLES = [name for name, sample in SAMPLES.items() if sample.resizable]


def train_on_sample(name, model="linear", **options):
    options = {**SAMPLES[name].options, **options}
    return mlcore.train(mlcore.sample(name), models=[model], folds=2, **options)


@pytest.mark.parametrize("name", SYNTHETIC_SAMPLES)
def test_sample_respects_seed_and_size(name):
    table = mlcore.sample(name, 150, seed=3)
    pd.testing.assert_frame_equal(table, mlcore.sample(name, 150, seed=3))
    assert len(table) == 150
    assert not table.equals(mlcore.sample(name, 150, seed=4))


@pytest.mark.parametrize(
    ("name", "drivers", "noise_columns"),
    [
        ("bank_churn", ["complaints", "idle_months", "products"], ["city", "balance"]),
        ("water_subscribers", ["meter_age", "late_payments", "use_drop_percent"], ["district"]),
        ("staff_attrition", ["overtime_hours", "satisfaction", "contract"], ["commute_km"]),
        ("house_prices", ["area_m2", "district", "building_age"], ["floor", "listed_on"]),
        ("phone_plans", ["data_gb", "lines", "trips_abroad"], ["call_minutes", "channel"]),
    ],
)
def test_documented_drivers_outrank_noise_columns(name, drivers, noise_columns):
    importance = mlcore.importance(train_on_sample(name)).set_index("column")["mean"]
    assert importance[drivers].min() > 3 * importance[noise_columns].abs().max()


def test_attrition_sample_has_gender_proxy_and_random_depot_labels():
    run = train_on_sample("staff_attrition", "boosting")
    assert "gender" not in run.features
    selection_rates = mlcore.fairness(run, "gender")["selection_rate"]
    assert selection_rates["woman"] > selection_rates["man"] + 0.05
    rates = mlcore.fairness(run, "department")
    errors = rates["fpr"] + rates["fnr"]
    assert errors.idxmax() == "Depot"
    assert errors["Depot"] == pytest.approx(1, abs=0.2)


def test_wine_sample_is_separable():
    assert train_on_sample("wine").scores["accuracy"].model > 0.93


@pytest.mark.parametrize(
    ("arguments", "error_pattern"), [(("vine",), "'wine'"), (("wine", 5), "100")]
)
def test_invalid_sample_arguments_raise(arguments, error_pattern):
    with pytest.raises(mlcore.InputError, match=error_pattern):
        mlcore.sample(*arguments)
