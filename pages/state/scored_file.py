"""A file of new rows with its predictions and, for a ranking, its budget."""

import functools
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Self

import pandas as pd

from mlcore.analysis.batch_scoring import Budget
from mlcore.reporting.batch_scoring import Batch
from mlcore.reporting.benefit_summary import BenefitSummary
from mlcore.run import Run
from mlcore.runtime.options import ReadOptions
from mlcore.runtime.writers import OutputFormat, serialize_table
from mlcore.tasks.ranking import Ranking
from pages.server.quotas import Quota
from pages.state.dataset import TableSource

MAX_PREDICTION_PREVIEW_ROWS = 200


class PredictionOutput(NamedTuple):
    preview: pd.DataFrame
    serialize: Callable[[], bytes]


@dataclass(frozen=True, eq=False)
class ScoredFile:
    source: TableSource
    batch: Batch
    budget: Budget | None = None  # Set for ranking tasks only.
    _output_cache: dict[tuple[OutputFormat, bool], PredictionOutput] = field(
        default_factory=dict, init=False
    )

    @classmethod
    def from_source(
        cls, run: Run, source: TableSource, quota: Quota, previous: ScoredFile | None
    ) -> Self:
        """Score `source`. `previous` is the same source under an earlier run, if there is one."""
        task = run.task
        if not isinstance(task, Ranking):
            return cls(source, _score_batch(run, source, quota))
        if previous and previous.batch.run.deployed.model is run.deployed.model:
            batch = replace(previous.batch, run=run)  # No score depends on the budget.
        else:
            batch = _score_batch(run, source, quota)
        return cls(source, batch, batch.clip_budget(_resolve_budget(task, previous)))

    def with_budget(self, **changes: Any) -> Self:
        assert self.budget is not None
        return replace(self, budget=self.batch.clip_budget(replace(self.budget, **changes)))

    def summarize_benefit(self) -> BenefitSummary | None:
        if self.budget is None:
            return None
        return self.batch.summarize_expected_benefit(self.budget, self.source.name)

    def get_output(self, file_format: OutputFormat, reasons: list[str] | None) -> PredictionOutput:
        """Return the preview and the serializer of the download. Only the last one is cached."""
        cache_key = (file_format, bool(reasons))
        if (output := self._output_cache.get(cache_key)) is None:
            table, preview_columns = self.batch.build_download(file_format, reasons, self.budget)
            output = PredictionOutput(
                table.head(MAX_PREDICTION_PREVIEW_ROWS)[preview_columns],
                functools.cache(functools.partial(serialize_table, table, file_format)),
            )
            self._output_cache.clear()
            self._output_cache[cache_key] = output
        return output


def _score_batch(run: Run, source: TableSource, quota: Quota) -> Batch:
    with quota.limit_read_size():
        batch = Batch.from_data(run, source.data, ReadOptions.from_dict(source.read_options))
    assert batch.scored.inputs.grid is not None
    quota.validate_table_size(batch.scored.inputs.grid.cells)
    return batch


def _resolve_budget(task: Ranking, previous: ScoredFile | None) -> Budget:
    """Return the budget of `previous`, with the row count of `task` if its `top_k` has changed."""
    if previous is None or previous.budget is None:
        return Budget(task.top_k)
    previous_task = previous.batch.run.task
    if isinstance(previous_task, Ranking) and previous_task.top_k == task.top_k:
        return previous.budget
    return replace(previous.budget, row_count=task.top_k)
