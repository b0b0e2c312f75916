"""The records that run.json and report.json share."""

from dataclasses import asdict
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field


class StrictRecord(BaseModel):
    """A stored object. A field is named as in the domain class, and its alias is the stored key."""

    model_config = ConfigDict(
        extra="forbid", ser_json_inf_nan="strings", validate_by_name=True, serialize_by_alias=True
    )


class ScoreRecord(StrictRecord):
    metric: str
    rows: int
    model: float | None
    low: float | None
    high: float | None
    baseline: float | None
    baseline_name: str
    gain: float | None
    gain_low: float | None
    gain_high: float | None
    share_won: float | None
    unavailable: str | None
    best: float | None
    training: float | None
    training_baseline: float | None
    heuristic: float | None
    over_heuristic_low: float | None
    over_heuristic_high: float | None


class FindingRecord(StrictRecord):
    code: str
    severity: Literal["high", "medium", "low"]
    message: str
    remedy: str
    columns: list[str]
    evidence: dict[str, int | float | None]
    left_out: bool
    suggestions: Any = Field((), exclude=True)  # Accepted from a `Finding`, and not stored.


class PreprocessingConfigRecord(StrictRecord):
    imputer: str
    scaler: str
    encoder: str
    indicators: bool


class CandidateRecord(StrictRecord):
    model: str
    preprocessing: PreprocessingConfigRecord = Field(alias="recipe")
    parameters: dict[str, Any]
    members: list[CandidateRecord]
    weight: float


class TrialRecord(StrictRecord):
    label: str
    candidate: CandidateRecord
    status: str
    reason: str
    scores: list[float | None]
    training_scores: list[float | None]
    seconds: float
    stopped_early: bool


class CalibrationRecord(StrictRecord):
    method: str
    before: float | None
    after: float | None


class NestedScoresRecord(StrictRecord):
    inner: list[float | None]
    outer: list[float | None]


class ClusterStructureRecord(StrictRecord):
    mean_distance: float = Field(alias="real")
    null_mean_distance: float = Field(alias="without_groups")
    null_std: float = Field(alias="spread")
    is_significant: bool = Field(alias="found")


class DecisionRecord(StrictRecord):
    rule: str
    threshold: float | None
    required: float
    worth: dict[str, float]
    reason: str
    met: bool


class CampaignRecord(StrictRecord):
    action_cost: float
    hit_worth: float
    success_rate: float


def dump_record(
    record_type: type[StrictRecord], instance: Any, **extra_fields: Any
) -> dict[str, Any]:
    """Return the dataclass `instance` and `extra_fields` under the stored keys of `record_type`."""
    return record_type.model_validate(asdict(instance) | extra_fields).model_dump()
