"""Build the task from a plan and its target column."""

from dataclasses import replace

import numpy as np
import pandas as pd

from mlcore.plan import OPTION_SPECS, Plan
from mlcore.runtime.conditions import match_value
from mlcore.runtime.exceptions import InputError
from mlcore.runtime.formatting import join_items
from mlcore.runtime.messages import OptionName
from mlcore.runtime.table import Table
from mlcore.tasks.base import Task
from mlcore.tasks.classification import Binary, Multiclass
from mlcore.tasks.clustering import Clustering
from mlcore.tasks.ranking import CampaignEconomics, Ranking
from mlcore.tasks.regression import Regression
from mlcore.tasks.task_detection import (
    convert_to_class_labels,
    infer_positive_class,
    infer_task,
    validate_target,
)
from mlcore.tasks.threshold_selection import DEFAULT_THRESHOLD, Decision

DEFAULT_TOP_K_FRACTION = 0.1


def resolve_target(
    table: Table, frame: pd.DataFrame, plan: Plan, test_mask: np.ndarray | None
) -> tuple[str, pd.Series, np.ndarray]:
    """Return the task name, the target, and the strata for splitting."""
    unstratified = np.zeros(len(frame), dtype=int)
    if plan.task == "clustering" or (plan.task is None and plan.target is None):
        return "clustering", pd.Series(unstratified, name="groups"), unstratified
    if plan.target is None:
        raise InputError(
            t"A {plan.task} task requires a target column. Set {OptionName('target')}."
        )
    target = frame[plan.target]
    column_type = table.feature_types[plan.target]
    if plan.yes_if is not None:
        condition_mask = plan.yes_if.compute_mask(table.frame[plan.target])[frame.index]
        target = condition_mask.map({True: "yes", False: "no"}).rename(
            plan.yes_if.describe(plan.target)
        )
        column_type = "categorical"
    task_name: str | None = plan.task or ("ranking" if plan.top_k or plan.heuristic else None)
    if task_name is None:
        train_target = target if test_mask is None else target[~test_mask]
        task_name = infer_task(train_target if train_target.nunique() > 1 else target, column_type)
    validate_target(target, column_type, task_name)
    if task_name == "regression":
        return task_name, target, unstratified
    target = convert_to_class_labels(target)
    return task_name, target, pd.factorize(target, sort=True)[0]


def build_task(
    task_name: str, target: pd.Series, class_codes: np.ndarray, scored_row_count: int, plan: Plan
) -> Task:
    """Return the task. `class_codes` are the encoded classes of the training rows."""
    validate_task_options(task_name, plan)
    target_name = str(target.name)
    task: Task
    if task_name == "clustering":
        task = Clustering(target_name, plan.clusters or 0)
    elif task_name == "regression":
        task = Regression(target_name)
    else:
        classes = tuple(pd.factorize(target, sort=True)[1].tolist())
        if task_name == "multiclass":
            task = Multiclass(target_name, classes)
        else:
            positive_index = infer_positive_class(classes, class_codes)
            if plan.positive is not None:
                positive_index = classes.index(match_value(plan.positive, list(classes), "class"))
            task_class = Binary if task_name == "binary" else Ranking
            task = task_class(target_name, classes, positive_index)
    # Both calls raise an error for an invalid value.
    task.resolve_metric(plan.metric)
    task.get_label_code(plan.favourable)
    return apply_decision_options(task, plan, scored_row_count)


def validate_task_options(task_name: str, plan: Plan) -> None:
    for option in plan.to_dict():
        spec = OPTION_SPECS[option]
        if not spec.supports_task(task_name):
            raise InputError(
                t"{OptionName(option)} applies to {join_items(spec.tasks)} tasks, but the task is "
                t"{task_name}. Remove it, or change {OptionName('task')}."
            )


def apply_decision_options(task: Task, plan: Plan, scored_row_count: int) -> Task:
    """Return `task` with the threshold rule or top-k budget of `plan`. Neither affects the fit."""
    if isinstance(task, Binary):
        rule = plan.decide_by or ("profit" if any(plan.worth.values()) else "share")
        decision = Decision(
            rule,
            DEFAULT_THRESHOLD,
            plan.required,
            {str(outcome_name): payoff for outcome_name, payoff in plan.worth.items()},
        )
        if plan.threshold is not None:
            decision = replace(decision, rule="fixed", threshold=plan.threshold)
        return replace(task, decision=decision)
    if isinstance(task, Ranking):
        population = plan.population or scored_row_count
        top_k = plan.top_k or max(1, round(DEFAULT_TOP_K_FRACTION * population))
        if top_k > population:
            raise InputError(
                t"The budget ({top_k:,}) exceeds the number of ranked rows ({population:,}). Lower "
                t"{OptionName('top_k')}, or raise {OptionName('population')}."
            )
        campaign_economics = CampaignEconomics(plan.action_cost, plan.hit_worth, plan.success_rate)
        return replace(
            task,
            top_k=top_k,
            population=population,
            heuristic=plan.heuristic,
            economics=campaign_economics,
        )
    return task
