"""The schema of run.json, and the migrations from its earlier formats. See docs/storage.md."""

import datetime as dt
from typing import Any, Literal

from pydantic import Field

from mlcore.formats.records import (
    CalibrationRecord,
    CampaignRecord,
    ClusterStructureRecord,
    DecisionRecord,
    FindingRecord,
    NestedScoresRecord,
    ScoreRecord,
    StrictRecord,
    TrialRecord,
)
from mlcore.runtime.schema import Column, Schema

RUN_FORMAT = 2


class TaskRecord(StrictRecord):
    """Each task sets only the fields that it has."""

    target: str
    classes: list[Any] | None = None
    positive: int | None = None
    decision: DecisionRecord | None = None
    top_k: int | None = None
    population: int | None = None
    heuristic: str | None = None
    economics: CampaignRecord | None = Field(None, alias="stakes")
    clusters: int | None = None


class DerivedColumnRecord(StrictRecord):
    operation: str
    columns: list[str]


class FeatureRecord(StrictRecord):
    name: str
    column_type: str = Field(alias="kind")
    column: Column | None
    derived: DerivedColumnRecord | None


class RunRecord(StrictRecord):
    format: int
    request: dict[str, Any]
    plan: dict[str, Any]
    table_name: str
    table_schema: Schema
    table_notes: tuple[str, ...]
    unreadable: dict[str, int]
    reading: dict[str, Any]
    task: str
    # The task before training, during model selection, and with its final threshold or budget.
    tasks: dict[Literal["posed", "compared", "decided"], TaskRecord]
    split: str
    inputs: list[str]
    features: list[FeatureRecord]
    leaderboard: list[TrialRecord]
    trials: list[TrialRecord]
    calibration: CalibrationRecord
    nested: NestedScoresRecord | None
    structure: ClusterStructureRecord | None
    scores: dict[str, ScoreRecord]
    # The findings of data preparation, those of model selection, and all of them.
    findings: dict[Literal["study", "choice", "all"], list[FindingRecord]]
    trained_at: dt.datetime
    seconds: float
    versions: dict[str, str]


def parse_run_record(content: dict[str, Any]) -> RunRecord:
    """Migrate and validate the `content` of a run.json whose format is at most `RUN_FORMAT`."""
    if content["format"] == 1:  # It had no blends, and stored `indicators` only in the plan.
        for trial in [*content["leaderboard"], *content["trials"]]:
            trial["candidate"] = {"members": [], "weight": 1.0} | trial["candidate"]
            trial["candidate"]["recipe"]["indicators"] = content["plan"].get("indicators", False)
            trial.setdefault("stopped_early", False)
    if content["task"] == "clustering":  # Release 0.2.0 let `refit` carry over from another task.
        content["plan"].pop("refit", None)
        content["request"].pop("refit", None)
    return RunRecord.model_validate(content, extra="forbid")
