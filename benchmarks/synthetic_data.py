"""Synthetic tables of extreme shapes. The target `y` has both smooth and tree-like effects."""

import numpy as np
import pandas as pd

TARGET = "y"


def generate_table(row_count, numeric_count, cardinalities=(), class_count=2, seed=0):
    """Return a table with one categorical column per item of `cardinalities`.

    If `class_count` is 0, `y` is a regression target.
    """
    rng = np.random.default_rng(seed)
    values = rng.normal(size=(row_count, numeric_count))
    effects = rng.normal(size=numeric_count) * 0.8 ** np.arange(numeric_count)
    score = np.tanh(values) @ effects + values[:, 0] * values[:, 1] + (values[:, 2] > 0.5)
    values[:, 3::4] = np.exp(values[:, 3::4])
    values[:, ::5][rng.random(values[:, ::5].shape) < 0.03] = np.nan
    columns = {f"x{index}": values[:, index].round(3) for index in range(numeric_count)}
    for index, cardinality in enumerate(cardinalities):
        codes = (cardinality * rng.random(row_count) ** 2).astype(int)
        score += rng.normal(size=cardinality)[codes] / (1 + index)
        columns[f"c{index}"] = pd.Index([f"kind {code}" for code in range(cardinality)])[codes]
    score += rng.logistic(size=row_count) * 0.7
    target = (
        pd.qcut(score, class_count, labels=[f"class {index}" for index in range(class_count)])
        if class_count
        else score
    )
    return pd.DataFrame(columns | {TARGET: np.asarray(target)})


def generate_large_table(row_count, class_count=2):
    """Return a table with 30 columns."""
    return generate_table(row_count, 23, (3, 4, 6, 12, 50, 300), class_count)


TABLE_GENERATORS = {
    "small": lambda: generate_table(1_000, 8, (3, 5)),
    "wide": lambda: generate_table(3_000, 997, (3, 5)),
    "many_categories": lambda: generate_table(20_000, 5, (4, 40, 200, 1_000, 3_000), class_count=0),
    "many_classes": lambda: generate_table(10_000, 12, (4, 30), class_count=40),
    "large": lambda: generate_large_table(300_000),
}
