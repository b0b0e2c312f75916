"""The output of `mlcore train`, which reuses the model card's text and tables."""

from collections.abc import Iterable
from typing import Any

import pandas as pd

from mlcore.analysis.leakage_audit.fitted_preprocessing import learned
from mlcore.analysis.leakage_audit.holdout_isolation import prove
from mlcore.analysis.leakage_audit.preprocessing_ablation import compare_preprocessing
from mlcore.analysis.run_findings import collect_all_findings
from mlcore.cli.terminal import print_lines, print_table
from mlcore.reporting.executive_summary import summarize_benefit
from mlcore.reporting.model_card.sections import iter_cross_validation_blocks, iter_metric_blocks
from mlcore.reporting.text.model_results import describe_split
from mlcore.reporting.text.validation import (
    build_fitted_steps_table,
    build_fitted_values_table,
    build_imputation_table,
    describe_leakage_audit,
    describe_preprocessing_comparison,
)
from mlcore.run import Run
from mlcore.runtime.messages import format_for_terminal


def _print_blocks(blocks: Iterable[Any]) -> None:
    for block in blocks:
        if isinstance(block, pd.DataFrame) and len(block):
            print_table(block)
        elif isinstance(block, str):
            print_lines(block)
        elif isinstance(block, list):
            print_lines(*block)


def print_run_summary(run: Run) -> None:
    print_lines(run.task.describe_objective(), describe_split(run.prepared_data))
    _print_blocks([*iter_cross_validation_blocks(run), *iter_metric_blocks(run)])
    if profit_text := summarize_benefit(run).profit_text:
        print_lines(profit_text)
    for finding in collect_all_findings(run):
        print_lines(f"[{finding.severity}] {format_for_terminal(finding.full_message)}")


def print_learned_parameters(run: Run) -> None:
    for fold in [*range(1, len(run.prepared_data.split.folds) + 1), None]:
        record = learned(run, fold)
        print_lines(f"Fold {fold}:" if fold else "The last fit:")
        _print_blocks(
            [build_fitted_steps_table(run, record, fold), build_imputation_table(run, fold)]
        )
    _print_blocks([build_fitted_values_table(record)])


def print_leakage_proof(run: Run) -> None:
    print_lines(describe_leakage_audit(run, prove(run)))


def print_preprocessing_comparison(run: Run) -> None:
    table = compare_preprocessing(run)
    format_score = run.task.metrics[run.metric].format_score
    formatted_table = table.assign(
        mean=table["mean"].map(format_score), spread=table["spread"].map(format_score)
    )
    _print_blocks(
        [
            describe_preprocessing_comparison(run, table),
            formatted_table.rename(columns=str.capitalize),
        ]
    )
