"""Select a decision threshold, preview it on out-of-fold predictions, and apply it."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import streamlit as st

from mlcore.analysis.decision_curves import count_outcomes_at_threshold, threshold_table
from mlcore.reporting.plots.decisions import plot_threshold_profit, plot_threshold_tradeoff
from mlcore.reporting.text.decisions import (
    build_policy_outcome_table,
    describe_flagged_counts,
    describe_threshold,
)
from mlcore.run import Run
from mlcore.tasks.classification import Binary
from mlcore.tasks.threshold_selection import (
    CONFUSION_LABELS,
    THRESHOLD_RULE_LABELS,
    Decision,
    select_threshold,
)
from pages.components.bound_widgets import build_run_key, build_run_widget_arguments
from pages.components.elements import (
    render_chart,
    render_info,
    render_lazy_expander,
    render_lead,
    render_note,
    render_table,
    render_warning,
)
from pages.components.option_labels import get_widget_label
from pages.components.option_widgets import build_number_arguments
from pages.state.session import get_workspace

APPLY_SCOPE_MESSAGE = "What you apply holds on every page, in the card and in the download."


def render_apply_button(label: str, is_applied: bool) -> bool:
    return st.button(
        "In use" if is_applied else label, key="apply", type="primary", disabled=is_applied
    )


def render_out_of_fold_note(run: Run) -> None:
    render_note(
        f"These figures are from {len(run.out_of_fold_results[0]):,} training rows, each "
        "predicted by a model that had not seen it, so choosing here leaves the held-out scores "
        f"honest. Those differ a little. {APPLY_SCOPE_MESSAGE}"
    )


def _render_payoff_inputs(current_decision: Decision) -> None:
    st.caption("In money, with costs below zero.")
    with st.grid(4, min_column_width=160):
        for name, label in CONFUSION_LABELS.items():
            initial_value = float(current_decision.worth.get(name, 0))
            st.number_input(
                label,
                value=initial_value,
                step=10.0,
                format="%g",
                **build_run_widget_arguments(name),
            )


def _render_decision_rule(current_decision: Decision) -> Decision:
    rule = st.segmented_control(
        get_widget_label("decide_by"),
        THRESHOLD_RULE_LABELS,
        default=current_decision.rule,
        format_func=THRESHOLD_RULE_LABELS.__getitem__,
        required=True,
        **build_run_widget_arguments("rule"),
    )
    required_score = current_decision.required
    if rule in ("precision", "recall"):
        required_score = st.number_input(
            f"Required {rule}",
            value=required_score,
            step=0.05,
            width=200,
            **build_number_arguments("required", format="%.2f"),
            **build_run_widget_arguments("required"),
        )
    render_lazy_expander(
        get_widget_label("worth"),
        _render_payoff_inputs,
        current_decision,
        expanded=rule == "profit",
        icon=":material/payments:",
    )
    payoffs = {
        name: st.session_state.get(build_run_key(name), current_decision.worth.get(name))
        for name in CONFUSION_LABELS
    }
    return Decision(
        str(rule), current_decision.threshold, required_score, _drop_zero_payoffs(payoffs)
    )


def _drop_zero_payoffs(payoffs: Mapping[str, Any]) -> dict[str, float]:
    return {outcome: payoff for outcome, payoff in payoffs.items() if payoff}


def render_threshold_controls(run: Run) -> None:
    task = run.task
    assert isinstance(task, Binary)
    lead_container = st.container()
    threshold_metrics = threshold_table(run)
    decision = _render_decision_rule(task.decision)
    if decision.rule == "profit" and not decision.worth:
        render_info("Say what at least one outcome is worth.")
        return
    payoffs = {name: decision.worth.get(name, 0) for name in CONFUSION_LABELS}
    if payoffs["fp"] > payoffs["tn"] or payoffs["fn"] > payoffs["tp"]:
        render_warning(
            "As entered, a mistake is worth more than the right decision. Give costs a minus sign."
        )
    decision = select_threshold(decision, threshold_metrics)
    # The key resets the slider whenever the rule yields another threshold.
    selected_threshold = st.slider(
        get_widget_label("threshold"),
        value=decision.threshold,
        step=0.005,
        **build_number_arguments("threshold", format="%.3f"),
        **build_run_widget_arguments(f"threshold_from_{decision.threshold}"),
    )
    if selected_threshold != decision.threshold:
        decision = Decision("fixed", selected_threshold, decision.required, decision.worth)
    outcome_counts = count_outcomes_at_threshold(task, *run.out_of_fold_results, decision.threshold)
    with lead_container:
        render_lead(describe_flagged_counts(task, outcome_counts))

    with st.container(horizontal=True, vertical_alignment="center"):
        rule_options = (
            {"threshold": selected_threshold}
            if decision.rule == "fixed"
            else {"decide_by": decision.rule}
        )
        applied_decision = replace(task.decision, worth=_drop_zero_payoffs(task.decision.worth))
        if render_apply_button("Use this threshold", decision == applied_decision):
            get_workspace().revise(required=decision.required, worth=decision.worth, **rule_options)
            st.rerun()
        render_note(describe_threshold(replace(task, decision=decision)))
    containers = st.columns(2 if decision.worth else 1, gap="large")
    with containers[0]:
        render_chart(
            plot_threshold_tradeoff(threshold_metrics, decision.threshold), "Outcomes by threshold"
        )
    if decision.worth:
        with containers[1]:
            render_chart(
                plot_threshold_profit(threshold_metrics, decision, outcome_counts),
                "Profit by threshold",
            )
    render_table(build_policy_outcome_table(decision, outcome_counts))
    render_out_of_fold_note(run)
