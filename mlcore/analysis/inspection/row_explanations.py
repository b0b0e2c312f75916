"""Select notable rows, and explain the prediction for each with Shapley values."""

from dataclasses import dataclass
from enum import StrEnum
from typing import Any

import numpy as np
import pandas as pd

from mlcore.analysis.inspection.shapley import compute_shapley_values
from mlcore.cache import cached
from mlcore.run import Run
from mlcore.runtime.exceptions import InputError

MAX_NOTABLE_ROWS = 10


@dataclass(frozen=True)
class RowExplanation:
    row_number: int  # In the table, counted from 1.
    input_values: pd.Series
    shapley_values: pd.Series  # By column, in descending order of magnitude.
    base: float  # The mean prediction for the background.
    error: float  # The largest standard error of a value, or 0 if the values are exact.
    output_description: str

    @property
    def prediction(self) -> float:
        return self.base + float(self.shapley_values.sum())


class RowSelection(StrEnum):
    HIGHEST_PREDICTION = "Highest"
    LOWEST_PREDICTION = "Lowest"
    HIGHEST_LOSS = "Most wrong"


def find_notable_rows(run: Run, label: Any = None) -> dict[RowSelection, list[int]]:
    """Return the numbers of the scored rows with the extreme predictions and the highest losses."""
    dataset, output = run.scored_results
    predictions = run.task.select_explained_output(output, label)
    sort_keys = {
        RowSelection.HIGHEST_PREDICTION: -predictions,
        RowSelection.LOWEST_PREDICTION: predictions,
    }
    if run.task.is_supervised:
        sort_keys[RowSelection.HIGHEST_LOSS] = -run.task.compute_row_losses(dataset.y_true, output)
    row_numbers = dataset.inputs.index.to_numpy() + 1
    return {
        name: row_numbers[np.argsort(key, kind="stable")[:MAX_NOTABLE_ROWS]].tolist()
        for name, key in sort_keys.items()
    }


@cached
def explain_table_rows(
    run: Run, row_numbers: tuple[int, ...], label: Any = None
) -> list[RowExplanation]:
    """Explain the table rows at `row_numbers`, which count from 1."""
    frame = run.prepared_data.table.frame
    for row_number in row_numbers:
        if not 1 <= row_number <= len(frame):
            raise InputError(
                f"Row number {row_number:,} is out of range. The table has rows 1 to {len(frame):,}."
            )
    inputs = frame[run.features].iloc[[row_number - 1 for row_number in row_numbers]]
    return explain_rows(run, inputs, run.task.get_audited_label_index(label))


def explain_rows(
    run: Run, inputs: pd.DataFrame, label_index: int | None = None
) -> list[RowExplanation]:
    """Explain typed `inputs` for the label at `label_index`, or else each row's likeliest label."""
    result = compute_shapley_values(run, inputs)
    input_values = inputs.astype(object)
    if label_index is None:
        label_indices = (result.base + result.values.sum(axis=1)).argmax(axis=1)
    else:
        label_indices = np.full(len(inputs), label_index)
    explanations = []
    for row_index, explained_index in enumerate(label_indices):
        shapley_values = pd.Series(result.values[row_index, :, explained_index], inputs.columns)
        explanations.append(
            RowExplanation(
                inputs.index[row_index] + 1,
                input_values.iloc[row_index],
                shapley_values.sort_values(key=np.abs, ascending=False),
                float(result.base[explained_index]),
                float(result.error[row_index, explained_index]),
                run.task.describe_outcome(run.task.audited_labels[explained_index]),
            )
        )
    return explanations
