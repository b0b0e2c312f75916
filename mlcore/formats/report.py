"""The schema of report.json. A number that is not finite is null."""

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

REPORT_FORMAT = 1

# The keys of a row depend on the task, the model or the number of repeats.
type TableRecords = list[dict[str, Any]]


class LeaderboardRecord(TrialRecord):
    mean: float | None
    spread: float | None


class DecisionReport(DecisionRecord):
    outcomes: dict[str, dict[Literal["tp", "fp", "fn", "tn", "profit"], float]]


class CampaignReport(CampaignRecord):
    profit: dict[Literal["model", "low", "high", "baseline", "heuristic"], float]


class ClusterStructureReport(ClusterStructureRecord):
    stability: float


class ClusterReport(StrictRecord):
    cluster: int
    share: float
    overlap: float
    typical: dict[str, str]


class SliceReport(StrictRecord):
    columns: list[str]
    text: str
    rows: int
    error: float | None
    low: float | None
    high: float | None
    others: float | None
    confirmed: bool


class SliceSearchReport(StrictRecord):
    tried: int
    slices: list[SliceReport]


class FourFifthsReport(StrictRecord):
    lowest: str
    highest: str
    value: float | None
    low: float | None
    high: float | None
    also_below: list[str]
    maybe_below: list[str]


class ProxyReport(StrictRecord):
    auc: float | None
    by_column: dict[str, float | None]


class ClassFairnessReport(StrictRecord):
    label: Any = Field(alias="class")
    groups: TableRecords
    gaps: TableRecords


class FairnessReport(StrictRecord):
    classes: list[ClassFairnessReport]
    favourable: str | None
    four_fifths: FourFifthsReport | None
    proxies: ProxyReport


class ImportanceViewsReport(StrictRecord):
    columns: TableRecords
    absent: dict[str, str]


class Report(StrictRecord):
    """The fields that have a default are present only for the tasks that they apply to."""

    format: Literal[1]
    task: str
    target: str | None = None
    positive: Any = None
    threshold: float | None = None
    top_k: int | None = None
    population: int | None = None
    clusters: int | None = None
    metric: str
    features: list[str]
    rows: dict[Literal["train", "test"], int]
    split: dict[Literal["kind", "folds"], str | int]
    scored_on: str
    scores: dict[str, ScoreRecord]
    leaderboard: list[LeaderboardRecord]
    compared_by: str
    search: dict[Literal["kind", "trials"], str | int]
    nested: NestedScoresRecord | None
    calibration: CalibrationRecord | None = None
    decision: DecisionReport | None = None
    campaign: CampaignReport | None = None
    intervals: dict[str, float | None] | None = None
    structure: ClusterStructureReport | None = None
    groups: list[ClusterReport] | None = None
    importance_metric: str
    importance: TableRecords
    related_importance: TableRecords
    importance_views: ImportanceViewsReport
    slices: SliceSearchReport | None = None
    fairness: dict[str, FairnessReport]
    findings: list[FindingRecord]
    data: dict[Literal["name", "fingerprint"], str]
    card: dict[str, Any]
    trained_at: str
    versions: dict[str, str]
