"""Find the rows of a scored file that the model learned from, and score them out of fold."""

import numpy as np
import pandas as pd

from mlcore.cache import cached
from mlcore.models.refitting import refit_best_model
from mlcore.run import Run
from mlcore.splitters import build_folds, subsample_folds

MIN_EXCESS_OVERLAP = 0.1  # Over the rate at which unseen rows match a training row by chance.


def hash_rows(inputs: pd.DataFrame) -> pd.Series:
    """Return a hash of each row that does not depend on whether a column has missing values.

    One missing value turns integers into floats and booleans into a nullable type, and the hashes
    of 1, 1.0 and True differ.
    """
    numeric_columns = inputs.select_dtypes(["number", "bool", "boolean"]).columns
    normalized = inputs.astype(dict.fromkeys(numeric_columns, "float64"))
    return pd.util.hash_pandas_object(normalized, index=False)


def find_training_rows(run: Run, inputs: pd.DataFrame) -> np.ndarray:
    """Return the mask of the typed `inputs` that the deployed model learned from.

    It is all False if no more rows match than would by chance.
    """
    training_hashes = hash_rows(run.prepared_data.train_set.inputs)
    test_hashes = hash_rows(run.prepared_data.test_set.inputs)
    coincidental_matches = (
        test_hashes.isin(training_hashes) if run.has_holdout else training_hashes.duplicated()
    )
    if run.exports_refit:
        training_hashes = pd.concat([training_hashes, test_hashes])
    is_training_row = hash_rows(inputs).isin(training_hashes).to_numpy()
    return is_training_row & (
        is_training_row.mean() > coincidental_matches.mean() + MIN_EXCESS_OVERLAP
    )


@cached
def compute_out_of_fold_scores(run: Run) -> np.ndarray:
    """Return each training row's probability of the positive class, from a fit without the row.

    Subsampled and time-ordered folds skip rows, for which the best model is refitted here.
    A row that no fold can leave out, such as the only one of its class, gets NaN.
    """
    train_set = run.prepared_data.train_set
    seed = run.plan.seed
    scores = np.full(len(train_set), np.nan)
    out_of_fold_indices = run.prepared_data.split.out_of_fold_indices
    scores[out_of_fold_indices] = run.task.select_explained_output(run.out_of_fold, None)
    strata = run.task.get_strata(train_set.y_true)
    folds = build_folds(run.plan.folds, strata, train_set.groups, None, seed)
    subsampled_folds = subsample_folds(folds, train_set, strata, seed)
    for (_, validation_indices), (train_indices, _) in zip(folds, subsampled_folds, strict=True):
        unscored_indices = validation_indices[np.isnan(scores[validation_indices])]
        if len(unscored_indices):
            pipeline = refit_best_model(run, train_set.take(train_indices))
            output = run.task.compute_output(pipeline, train_set.inputs.iloc[unscored_indices])
            scores[unscored_indices] = run.task.select_explained_output(output, None)
    return scores


def look_up_unseen_scores(run: Run, inputs: pd.DataFrame) -> np.ndarray:
    """Return, for each of the typed `inputs`, a score from a fit without it, or else NaN."""
    prepared_data = run.prepared_data
    scores = pd.Series(compute_out_of_fold_scores(run), hash_rows(prepared_data.train_set.inputs))
    if run.exports_refit:
        test_scores = run.task.select_explained_output(run.test_output, None)
        scores = pd.concat(
            [scores, pd.Series(test_scores, hash_rows(prepared_data.test_set.inputs))]
        )
    return hash_rows(inputs).map(scores.groupby(level=0).mean()).to_numpy()
