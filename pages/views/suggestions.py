"""Buttons that apply a finding's suggestions, or undo a setting."""

import functools
from collections.abc import Iterable

import streamlit as st

from mlcore.findings import Finding, Suggestion
from mlcore.plan import OPTION_SPECS
from mlcore.reporting.text.option_values import format_option_value
from mlcore.runtime.formatting import quote_value
from mlcore.utils.escaping import escape_markdown
from pages.components.bound_widgets import render_guarded_button
from pages.components.elements import render_finding, render_findings
from pages.state.session import get_plan_editor

MAX_COLUMN_NAME_LENGTH = 30


def _format_setting(option: str, value: object) -> str:
    return f"{OPTION_SPECS[option].label}: {format_option_value(option, value)}"


def format_suggestion(suggestion: Suggestion) -> str:
    quoted_value = quote_value(suggestion.value, MAX_COLUMN_NAME_LENGTH)
    match suggestion:
        case ("keep", _):
            return f"Use {quoted_value} anyway"
        case ("drop", _):
            return f"Leave {quoted_value} out"
        case ("group" | "time", _):
            return f"Split by {quoted_value}"
        case ("repeats", "keep"):
            return "Treat them as separate cases"
        case ("gaps", sentinel_value):
            return f"Read {sentinel_value} as a gap in every column"
    return _format_setting(*suggestion)


def render_findings_with_suggestions(findings: Iterable[Finding]) -> None:
    plan_editor = get_plan_editor()
    low_severity_findings = []
    for finding_index, finding in enumerate(findings):
        suggestions = [
            suggestion
            for suggestion in finding.suggestions
            if not plan_editor.is_suggestion_applied(suggestion)
        ]
        if suggestions:
            _render_finding_with_buttons(finding, suggestions, f"suggestion_{finding_index}")
        elif finding.severity == "low":
            low_severity_findings.append(finding)
        else:
            render_finding(finding)
    render_findings(low_severity_findings)


def _render_finding_with_buttons(
    finding: Finding, suggestions: Iterable[Suggestion], key_prefix: str
) -> None:
    message_column, button_column = st.columns([4, 1], vertical_alignment="center")
    with message_column:
        render_finding(finding)
    with button_column:
        for index, suggestion in enumerate(suggestions):
            render_guarded_button(
                escape_markdown(format_suggestion(suggestion)),
                functools.partial(get_plan_editor().apply_suggestion, suggestion),
                key=f"{key_prefix}_{index}",
                width="stretch",
                wrap=True,
            )


def render_reset_buttons() -> None:
    """Render a button to unset each setting.

    Used below an error, which may come from a setting whose widget is hidden until the error is
    fixed.
    """
    if options := [option for option in get_plan_editor().settings if option != "target"]:
        with st.container(horizontal=True, vertical_alignment="center"):
            st.caption("Undo a setting:", width="content")
            for option in options:
                render_reset_button(option)


def render_reset_button(option: str) -> None:
    plan_editor = get_plan_editor()
    render_guarded_button(
        escape_markdown(_format_setting(option, plan_editor.get_option(option))),
        functools.partial(plan_editor.unset_option, option),
        key=f"undo_{option}",
        icon=":material/close:",
    )
