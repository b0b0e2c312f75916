"""Fix every automatic choice of a plan, so that the plan repeats the fit."""

from dataclasses import asdict

from mlcore.findings import FindingCode
from mlcore.plan import OPTION_SPECS, Plan
from mlcore.run import ModelSelectionResult, PreparedData
from mlcore.tasks.base import Task

# These options only steer model selection, so a resolved plan resets them.
SEARCH_OPTIONS = ("effort", "search", "trials", "ranges", "nested", "time_limit")


def build_resolved_plan(
    prepared_data: PreparedData, task: Task, selection: ModelSelectionResult
) -> Plan:
    """Return the plan that fits only the selected model, with `task`'s threshold and no time limit."""
    plan = prepared_data.plan
    features = prepared_data.features
    trial = selection.leaderboard[0]
    candidate = trial.candidate
    finding_codes = {finding.code for finding in prepared_data.findings}
    has_duplicate_groups = prepared_data.train_set.groups is not None and not plan.group
    has_duplicates = has_duplicate_groups or FindingCode.DUPLICATES in finding_codes
    supports_calibration = OPTION_SPECS["calibrate"].supports_task(task.name)
    parameters = {
        component.model: {
            key: value for key, value in component.parameters.items() if key != "n_clusters"
        }
        for component in candidate.parts
    }
    task_options = task.get_prediction_metadata()
    task_options.pop("target", None)  # With `yes_if`, it is a description and not a column.
    return plan.with_options(
        **dict.fromkeys(SEARCH_OPTIONS),
        **task_options,
        **asdict(candidate.preprocessing),
        repeats=plan.repeats if has_duplicates else "keep",
        metric=prepared_data.metric,
        stop_early=trial.stopped_early,
        features=[feature.name for feature in features],
        keep=None,
        derive=[feature.derived for feature in features if feature.derived],
        drop=[name for name in plan.drop if name in prepared_data.table.feature_types],
        models=[] if candidate.members else [candidate.model],
        blend={member.model: member.weight for member in candidate.members},
        parameters=parameters,
        thin_folds=FindingCode.THIN_FOLDS in finding_codes or None,
        calibrate=selection.calibration.method if supports_calibration else None,
    )
