"""Small seeded tables, and helpers that train on them and query findings."""

import numpy as np
import pandas as pd

import mlcore
from mlcore.training.data_preparation import prepare_data

SUPERVISED_TASK_NAMES = ("binary", "multiclass", "regression")


def generate_customer_table(task="binary", rows=240, seed=0):
    """Return a table whose target `y` depends on `income`, `city` and, weakly, `age`.

    `noise` and `joined` are independent of `y`.
    """
    rng = np.random.default_rng(seed)
    income = rng.normal(50, 10, rows).round(2)
    age = rng.integers(20, 70, rows)
    city = rng.choice(["Van", "İzmir", "Oslo"], rows)
    score = (income - 50) / 5 + 1.5 * (city == "Van") + (age - 45) / 40 + rng.normal(size=rows)
    targets = {
        "binary": np.where(score > 1, "yes", "no"),
        "multiclass": np.array(["low", "mid", "top"])[np.digitize(score, [-0.7, 1.5])],
        "regression": (100 + 10 * score).round(2),
    }
    return pd.DataFrame(
        {
            "income": income,
            "age": pd.Series(age).mask(rng.random(rows) < 0.1),
            "noise": rng.normal(size=rows).round(4),
            "city": pd.Series(city).mask(rng.random(rows) < 0.05),
            "joined": pd.Timestamp("2021") + pd.to_timedelta(rng.integers(0, 900, rows), "D"),
            "y": targets[task],
        }
    )


def add_split_column(frame):
    return frame.assign(split=np.where(np.arange(len(frame)) % 4 == 3, "test", "train"))


def train_small_model(frame, target="y", **options):
    return mlcore.train(frame, target, **{"models": ["linear"], "folds": 3, **options})


def prepare_from_options(frame, target="y", **options):
    plan = mlcore.Plan.from_dict({"target": target, **options})
    return prepare_data(mlcore.read_table(frame, **plan.get_read_options().to_dict()), plan)


def get_findings_by_code(result, code):
    return [finding for finding in result.findings if finding.code == code]


def get_finding_columns(result, code):
    return {name for finding in get_findings_by_code(result, code) for name in finding.columns}
