"""Sample datasets. Each documents its ground truth, so that results can be checked against it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.random import Generator

from mlcore.runtime.exceptions import InputError, build_unknown_name_error

MIN_SAMPLE_ROWS = 100
MAX_SAMPLE_ROWS = 1_000_000


@dataclass(frozen=True)
class SampleDataset:
    title: str
    question: str
    description: str
    ground_truth: str
    options: Mapping[str, Any]
    build: Callable[[Generator, int], pd.DataFrame]
    default_row_count: int
    resizable: bool = True


def sample(name: str, rows: int | None = None, seed: int = 0) -> pd.DataFrame:
    """Return a sample dataset. The same `name`, `rows` and `seed` give the same table.

    Parameters
    ----------
    name : str
        "bank_churn", "water_subscribers", "staff_attrition", "house_prices", "phone_plans",
        "diabetes" or "wine".
    rows : int, optional
        The row count, from 100 to 1,000,000. Each dataset has its own default. "diabetes" and
        "wine" are real data of a fixed size.
    seed : int, default 0
        The seed of the random number generator.

    Returns
    -------
    pandas.DataFrame
        The features and the target.
    """
    if name not in SAMPLES:
        raise build_unknown_name_error("sample", name, SAMPLES)
    if rows is not None and not MIN_SAMPLE_ROWS <= rows <= MAX_SAMPLE_ROWS:
        raise InputError(
            f"rows must be between {MIN_SAMPLE_ROWS} and {MAX_SAMPLE_ROWS:,}, got {rows:,}."
        )
    return SAMPLES[name].build(np.random.default_rng(seed), rows or SAMPLES[name].default_row_count)


def _draw_bernoulli(rng: Generator, log_odds: np.ndarray) -> np.ndarray:
    return rng.logistic(size=len(log_odds)) < log_odds


def _add_missing_values(rng: Generator, values: np.ndarray, missing_rate: float) -> pd.Series:
    return pd.Series(values).mask(rng.random(len(values)) < missing_rate)


def _generate_bank_churn(rng: Generator, row_count: int) -> pd.DataFrame:
    age = np.clip(rng.normal(42, 12, row_count), 18, 85).round()
    products = rng.choice([1, 2, 3, 4], row_count, p=[0.42, 0.36, 0.16, 0.06])
    complaints = rng.poisson(0.55, row_count)
    idle_months = np.minimum(rng.geometric(0.3, row_count) - 1, 12)
    segment = rng.choice(
        ["Bireysel", "KOBİ", "Öğrenci", "Özel"], row_count, p=[0.55, 0.2, 0.13, 0.12]
    )
    city = rng.choice(["İstanbul", "Ankara", "İzmir", "Eskişehir", "Şanlıurfa"], row_count)
    log_odds = (
        -2.1 + 1.05 * complaints + 0.3 * idle_months - 0.75 * (products - 1) - 0.025 * (age - 42)
    )
    log_odds += 0.8 * (segment == "Öğrenci") - 0.7 * (segment == "Özel")
    return pd.DataFrame(
        {
            "age": _add_missing_values(rng, age, 0.06),
            "city": _add_missing_values(rng, city, 0.03),
            "segment": segment,
            "balance": _add_missing_values(rng, rng.lognormal(10, 0.9, row_count).round(2), 0.1),
            "products": products,
            "complaints": complaints,
            "idle_months": idle_months,
            "churn": np.where(_draw_bernoulli(rng, log_odds), "yes", "no"),
        }
    )


def _generate_water_subscribers(rng: Generator, row_count: int) -> pd.DataFrame:
    # A flat, a house with a garden, or a holiday home.
    home_type = rng.choice(3, row_count, p=[0.5, 0.3, 0.2])
    household_size = 1 + rng.binomial(5, np.array([0.25, 0.6, 0.2])[home_type])
    garden_area = (np.array([0, 320, 70])[home_type] * rng.lognormal(0, 0.2, row_count)).round()
    months_away = rng.binomial(12, np.array([0.03, 0.02, 0.62])[home_type])
    meter_age = rng.integers(1, 21, row_count)
    late_payments = rng.poisson(0.8, row_count)
    is_tampered = _draw_bernoulli(rng, -3.4 + 0.11 * meter_age + 0.75 * late_payments)
    full_year_use = 3.5 * household_size + 0.04 * garden_area + 3
    monthly_use = full_year_use * (1 - months_away / 15) + rng.normal(0, 2, row_count)
    use_drop = rng.normal(2, 9, row_count) + is_tampered * rng.gamma(3, 5, row_count)
    return pd.DataFrame(
        {
            "subscriber_id": np.arange(row_count) + 50_001,
            "district": rng.choice(["Merkez", "Sahil", "Yayla", "Çarşı"], row_count),
            "household_size": household_size,
            "garden_m2": garden_area,
            "months_away": months_away,
            "meter_age": _add_missing_values(rng, meter_age, 0.04),
            "late_payments": late_payments,
            "use_drop_percent": use_drop.round(1),
            "summer_use_percent": rng.normal(np.array([24, 34, 72])[home_type], 4).round(),
            "monthly_use_m3": np.maximum(monthly_use, 0.2).round(1),
            "tampered": np.where(is_tampered, "yes", "no"),
        }
    )


def _generate_staff_attrition(rng: Generator, row_count: int) -> pd.DataFrame:
    is_woman = rng.random(row_count) < 0.46
    is_part_time = rng.random(row_count) < np.where(is_woman, 0.72, 0.08)
    department = rng.choice(["Sales", "Support", "Engineering", "Finance", "Depot"], row_count)
    overtime = rng.gamma(2, 5, row_count).round()
    satisfaction = rng.integers(1, 11, row_count)
    years = np.minimum(rng.exponential(6, row_count), 35).round(1)
    log_odds = -0.2 + 0.17 * overtime - 0.62 * satisfaction - 0.08 * years + 1.3 * is_part_time
    log_odds = np.where(department == "Depot", -0.5, log_odds)
    return pd.DataFrame(
        {
            "gender": np.where(is_woman, "woman", "man"),
            "department": department,
            "contract": np.where(is_part_time, "part-time", "full-time"),
            "years_at_company": years,
            "overtime_hours": overtime,
            "satisfaction": satisfaction,
            "commute_km": rng.gamma(2, 7, row_count).round(1),
            "left": np.where(_draw_bernoulli(rng, log_odds), "yes", "no"),
        }
    )


def _generate_house_prices(rng: Generator, row_count: int) -> pd.DataFrame:
    area = np.clip(rng.lognormal(4.55, 0.35, row_count), 25, 400).round()
    district_index = rng.choice(4, row_count, p=[0.2, 0.15, 0.4, 0.25])
    age = rng.integers(0, 61, row_count)
    condition = rng.choice(3, row_count, p=[0.2, 0.55, 0.25])
    price = area * np.array([3400, 3900, 2300, 1700])[district_index] * np.exp(-0.006 * age)
    price *= np.array([0.85, 1, 1.12])[condition] * rng.lognormal(0, 0.1, row_count)
    days = pd.to_timedelta(rng.integers(0, 730, row_count), unit="D")
    return pd.DataFrame(
        {
            "area_m2": area,
            "district": np.array(["Centre", "Harbour", "Suburb", "Outskirts"])[district_index],
            "building_age": _add_missing_values(rng, age, 0.05),
            "condition": np.array(["poor", "fair", "good"])[condition],
            "floor": rng.integers(0, 12, row_count),
            "listed_on": pd.Timestamp("2024-01-01") + days,
            "price": price.round(-2),
        }
    )


def _generate_phone_plans(rng: Generator, row_count: int) -> pd.DataFrame:
    data_gb = rng.lognormal(2.1, 0.8, row_count).round(1)
    lines = 1 + rng.binomial(4, 0.22, row_count)
    trips = rng.poisson(rng.gamma(0.7, 2.5, row_count))
    utilities = np.column_stack(
        [3.4 - 0.22 * data_gb, 0.2 * data_gb - 0.6, 2.3 * lines - 3.6, 1.0 * trips - 1.2]
    )
    plan_index = (utilities + rng.gumbel(size=utilities.shape)).argmax(axis=1)
    return pd.DataFrame(
        {
            "data_gb": data_gb,
            "lines": lines,
            "trips_abroad": trips,
            "call_minutes": rng.gamma(3, 90, row_count).round(),
            "channel": rng.choice(["shop", "web", "phone"], row_count),
            "plan": np.array(["Basic", "Unlimited", "Family", "Traveller"])[plan_index],
        }
    )


def _load_diabetes(rng: Generator, row_count: int) -> pd.DataFrame:
    from sklearn.datasets import load_diabetes

    diabetes = load_diabetes(as_frame=True, scaled=False)
    return diabetes.frame.rename(columns={"target": "progression"})


def _load_wine(rng: Generator, row_count: int) -> pd.DataFrame:
    from sklearn.datasets import load_wine

    wine = load_wine(as_frame=True)
    return wine.data.assign(cultivar=wine.target_names[wine.target])


SAMPLES = {
    "bank_churn": SampleDataset(
        "Bank churn",
        "Which customers will leave?",
        "A Turkish bank's customers, with gaps in age, city and balance.",
        "Complaints and idle months raise the risk; more products and age lower it; students "
        "leave more. City and balance play no part.",
        {"target": "churn"},
        _generate_bank_churn,
        2_000,
    ),
    "water_subscribers": SampleDataset(
        "Water subscribers",
        "Which meters were tampered with?",
        "A water utility's flats, houses and holiday homes, and what inspections found.",
        "Tampering goes with old meters, late payments and a drop in use. Use follows household, "
        "garden and months away. There are three kinds of home. District plays no part.",
        {"target": "tampered"},
        _generate_water_subscribers,
        2_000,
    ),
    "staff_attrition": SampleDataset(
        "Staff attrition",
        "Who will resign, and are groups treated alike?",
        "A company's staff. Gender is recorded, and withheld from the model.",
        "Overtime, low satisfaction and part-time work raise the risk. Part-time work stands in "
        "for gender. In the Depot, leaving is pure chance, so every model is weak there.",
        {"target": "left", "sensitive": ("gender",)},
        _generate_staff_attrition,
        3_000,
    ),
    "house_prices": SampleDataset(
        "House prices",
        "What will a home sell for?",
        "Two years of listings in a harbour town.",
        "Price is area times the district's rate, less for age and poor condition, give or take "
        "10%. Floor and listing date play no part.",
        {"target": "price"},
        _generate_house_prices,
        2_000,
    ),
    "phone_plans": SampleDataset(
        "Phone plans",
        "Which of four plans will a customer choose?",
        "New customers of a mobile operator, and the plan that each took.",
        "Data use separates Basic from Unlimited; lines lead to Family and trips to Traveller. "
        "Call minutes and channel play no part.",
        {"target": "plan"},
        _generate_phone_plans,
        2_000,
    ),
    "diabetes": SampleDataset(
        "Diabetes",
        "How far will the disease progress in a year?",
        "442 real patients (Efron, Hastie, Johnstone and Tibshirani), from scikit-learn.",
        "Body mass index and the blood measure s5 are known to matter most.",
        {"target": "progression"},
        _load_diabetes,
        442,
        resizable=False,
    ),
    "wine": SampleDataset(
        "Wine",
        "Which cultivar is this wine from?",
        "178 real Italian wines (Forina and others), from scikit-learn.",
        "The three cultivars can be told apart almost perfectly.",
        {"target": "cultivar"},
        _load_wine,
        178,
        resizable=False,
    ),
}
