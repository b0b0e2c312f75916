"""Score a batch of new rows, check it for drift, and rank it within a budget."""

import contextlib
import functools
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from mlcore.analysis.drift import NewScores, drift, new_scores
from mlcore.analysis.training_overlap import find_training_rows, look_up_unseen_scores
from mlcore.run import Run
from mlcore.runtime.exceptions import InputError
from mlcore.runtime.input_validation import (
    MOSTLY_EMPTY,
    find_rows_with_caution,
    format_row_cautions,
)
from mlcore.runtime.options import ReadOptions
from mlcore.runtime.predictor import ScoredRows
from mlcore.runtime.reader import DataSource
from mlcore.tasks.ranking import Ranking

_MIN_SPARSE_ROW_FRACTION = 0.5


@dataclass(frozen=True)
class Budget:
    """The number of rows of a ranked batch that can be acted on."""

    row_count: int
    exclude_positive: bool = False  # Drop the rows whose target is positive already.
    within_budget_only: bool = False  # Drop the rows beyond the budget from the output.


@dataclass(frozen=True, eq=False)
class ScoredBatch:
    """New rows with their predictions. The methods that take a `Budget` require a ranking."""

    run: Run
    scored: ScoredRows
    is_training_row: np.ndarray

    @classmethod
    def from_data(cls, run: Run, data: DataSource, options: ReadOptions) -> Self:
        scored = run.deployed.predictor.score(data, options)
        return cls(run, scored, find_training_rows(run, scored.inputs.frame))

    def __len__(self) -> int:
        return len(self.scored.predictions)

    @functools.cached_property
    def empty_columns(self) -> list[str]:
        """The features that are empty in the batch, if that was unusual in the training data."""
        is_missing = self.scored.inputs.frame.isna()
        is_sparse_row = find_rows_with_caution(self.scored.input_warnings, MOSTLY_EMPTY)
        if is_sparse_row.mean() >= _MIN_SPARSE_ROW_FRACTION:
            is_missing = is_missing[is_sparse_row]  # Ignore the few complete rows.
        is_empty_column = is_missing.all()
        profile = self.run.deployed.predictor.schema.training.profile
        is_unusual = is_sparse_row.any() or is_empty_column[profile.complete_columns].any()
        return list(is_empty_column.index[is_empty_column]) if is_unusual else []

    @property
    def caution_rate(self) -> float:
        """The fraction of the rows that have an input warning."""
        return (format_row_cautions(self.scored.input_warnings) != "").mean()

    @functools.cached_property
    def drift_table(self) -> pd.DataFrame:
        return drift(self.run, self.scored.inputs)

    @functools.cached_property
    def scores(self) -> NewScores | None:
        return new_scores(self.run, self.scored.inputs)

    @property
    def uses_unseen_scores(self) -> bool:
        """Whether training rows are ranked by scores from a fit that excluded them.

        A model that memorizes its training rows scores the negative ones too low.
        """
        return isinstance(self.run.task, Ranking) and bool(self.is_training_row.any())

    @functools.cached_property
    def _unseen_scores(self) -> np.ndarray:
        return look_up_unseen_scores(self.run, self.scored.inputs.frame)

    def count_missing_unseen_scores(self) -> int:
        """Return the number of training rows that no fit excluded."""
        return int((self.is_training_row & np.isnan(self._unseen_scores)).sum())

    @functools.cached_property
    def ranking_scores(self) -> np.ndarray:
        """The scores that determine the order and the expected profit of a ranking."""
        scores = self.scored.predictions["score"].to_numpy()
        if not self.uses_unseen_scores:
            return scores
        return np.where(np.isnan(self._unseen_scores), scores, self._unseen_scores)

    @functools.cached_property
    def is_already_positive(self) -> np.ndarray:
        """The mask of the rows whose target in the batch is the positive class."""
        if isinstance(self.run.task, Ranking):
            with contextlib.suppress(InputError):  # The batch need not have the target.
                return self.run.deployed.predictor.find_positive_rows(self.scored.inputs)
        return np.zeros(len(self), dtype=bool)

    @property
    def can_exclude_positive(self) -> bool:
        return 0 < int(self.is_already_positive.sum()) < len(self)

    @functools.cached_property
    def _scored_without_positives(self) -> ScoredRows:
        return self.scored.drop_positive_rows(self.is_already_positive)

    def select_eligible_rows(self, budget: Budget | None) -> ScoredRows:
        """Return the scored rows, without the positive ones if `budget` excludes them."""
        if budget and budget.exclude_positive:
            return self._scored_without_positives
        return self.scored

    def count_eligible_rows(self, budget: Budget) -> int:
        return len(self.select_eligible_rows(budget).predictions)

    def clip_budget(self, budget: Budget) -> Budget:
        """Return `budget`, limited to what this batch allows."""
        exclude_positive = budget.exclude_positive and self.can_exclude_positive
        budget = replace(budget, exclude_positive=exclude_positive)
        return replace(budget, row_count=min(budget.row_count, self.count_eligible_rows(budget)))

    @functools.cached_property
    def _sorted_indices(self) -> np.ndarray:
        return np.argsort(-self.ranking_scores, kind="stable")

    def _rank_eligible_indices(self, budget: Budget) -> np.ndarray:
        eligible_indices = self.select_eligible_rows(budget).predictions.index
        return self._sorted_indices[np.isin(self._sorted_indices, eligible_indices)]

    def compute_expected_gains(self, budget: Budget) -> pd.DataFrame:
        """Return the expected hits for each budget, from 0 to the number of eligible rows."""
        probabilities = self.ranking_scores[self._rank_eligible_indices(budget)]
        hits = np.r_[0, probabilities.cumsum()]
        return pd.DataFrame({"model": hits, "random": np.linspace(0, hits[-1], len(hits))})

    def select_output_indices(self, budget: Budget | None) -> np.ndarray:
        """Return the indices of the output rows, in rank order if `budget` is set."""
        if budget is None:
            return np.arange(len(self))
        indices = self._rank_eligible_indices(budget)
        return indices[: budget.row_count] if budget.within_budget_only else indices
