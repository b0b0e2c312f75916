"""Find sets of strongly associated input columns."""

import numpy as np
import pandas as pd
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.spatial.distance import squareform

from mlcore.analysis.sampling import (
    sample_train_set,
)
from mlcore.data.profiling import bin_column, to_float_array
from mlcore.run import Run

MIN_ASSOCIATION = 0.8
MAX_ASSOCIATION_ROWS = 2_000
MAX_CATEGORICAL_COLUMNS = 200
MIN_NORM = 1e-12  # Avoids a division by zero for a constant column.


def _build_category_basis(values: pd.Series) -> np.ndarray:
    codes = bin_column(values, "categorical").cat.codes
    indicators = pd.get_dummies(codes).to_numpy(float)[:, 1:]
    return np.linalg.qr(indicators - indicators.mean(axis=0))[0]


def _build_rank_basis(values: pd.Series) -> np.ndarray:
    ranks = pd.Series(to_float_array(values)).rank()
    centered_ranks = (ranks - ranks.mean()).fillna(0).to_numpy()
    return (centered_ranks / max(np.linalg.norm(centered_ranks), MIN_NORM))[:, None]


def compute_associations(inputs: pd.DataFrame, column_types: dict[str, str]) -> pd.DataFrame:
    """Return the association of each pair of columns, from 0 to 1.

    It is Spearman's correlation, the correlation ratio or Cramér's V, depending on `column_types`.
    Each column becomes an orthonormal basis of its ranks or its categories. All three measures are
    then the root mean squared cosine between two bases, less its expectation under independence.
    """
    categorical_columns = [name for name in inputs if column_types[name] == "categorical"]
    bases = {}
    for name, values in inputs.items():
        if column_types[name] != "categorical":
            bases[name] = _build_rank_basis(values)
        elif name in categorical_columns[:MAX_CATEGORICAL_COLUMNS]:
            bases[name] = _build_category_basis(values)
    bases = {name: basis for name, basis in bases.items() if basis.shape[1]}
    if not bases:
        return pd.DataFrame()
    dimensions = np.array([basis.shape[1] for basis in bases.values()])
    stacked_bases = np.hstack(list(bases.values()))
    offsets = np.cumsum(dimensions) - dimensions
    squared_cosines = (stacked_bases.T @ stacked_bases) ** 2
    block_sums = np.add.reduceat(np.add.reduceat(squared_cosines, offsets), offsets, axis=1)
    excess_sums = block_sums - np.outer(dimensions, dimensions) / len(inputs)
    associations = np.sqrt(np.clip(excess_sums / np.minimum.outer(dimensions, dimensions), 0, 1))
    return pd.DataFrame(associations, list(bases), list(bases))


def find_correlated_columns(run: Run) -> list[tuple[str, ...]]:
    """Return the sets of input columns in which every pair is strongly associated in training."""
    inputs = sample_train_set(run, MAX_ASSOCIATION_ROWS).inputs
    associations = compute_associations(inputs, run.prepared_data.table.feature_types)
    if len(associations) < 2:
        return []
    linkage_matrix = linkage(squareform(1 - associations.to_numpy(), checks=False), "complete")
    cluster_labels = fcluster(linkage_matrix, 1 - MIN_ASSOCIATION, "distance")
    column_sets = pd.Series(associations.index).groupby(cluster_labels).agg(tuple)
    return [columns for columns in column_sets if len(columns) > 1]
