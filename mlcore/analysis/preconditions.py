"""Reject an analysis that does not apply to a run."""

from mlcore.run import Run
from mlcore.runtime.exceptions import InputError
from mlcore.runtime.messages import OptionName


def validate_supervised(run: Run, analysis_name: str, reason: str) -> None:
    """Raise an `InputError` if `run` has no target. `reason` says why the analysis needs one."""
    if not run.task.is_supervised:
        raise InputError(
            t"{analysis_name} does not apply to a {run.task.name} run, because {reason}. "
            t"Train a run with {OptionName('target')} set."
        )
