"""Collect the findings of a run: those of training, and those that require an analysis."""

from mlcore.analysis.error_slices.search import check_weak_slices
from mlcore.analysis.fairness.proxy_detection import check_proxies
from mlcore.findings import Finding, sort_by_severity
from mlcore.run import Run


def collect_all_findings(run: Run) -> tuple[Finding, ...]:
    return sort_by_severity([*run.findings, *check_weak_slices(run), *check_proxies(run)])
