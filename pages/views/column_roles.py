"""The editable table of each column's type and role in the model."""

from collections.abc import Sequence

import pandas as pd
import streamlit as st

from mlcore.findings import Finding, FindingCode
from mlcore.plan import Plan
from pages.components.bound_widgets import guard_stale_callback
from pages.components.elements import build_grid_size_arguments
from pages.components.option_labels import COLUMN_ROLE_LABEL
from pages.state.dataset import COLUMN_TYPES, LoadedTable
from pages.state.plan_editor import OPTIONS_BY_COLUMN_ROLE
from pages.state.session import get_workspace
from pages.views.read_options import render_reread_error

ROLE_NOTES_BY_FINDING_CODE: dict[str, str] = {
    FindingCode.LEAK: "Gives the answer away",
    FindingCode.POSSIBLE_LEAK: "Suspiciously strong",
    FindingCode.IDENTIFIER: "An identifier",
    FindingCode.FREE_TEXT: "Free text",
    FindingCode.CONSTANT: "Always the same",
    FindingCode.EMPTY: "Empty",
}
MAX_EDITOR_HEIGHT_PX = 600


def _build_role_table(loaded: LoadedTable, plan: Plan, findings: Sequence[Finding]) -> pd.DataFrame:
    notes = {
        column: ROLE_NOTES_BY_FINDING_CODE[finding.code]
        for finding in findings
        if finding.code in ROLE_NOTES_BY_FINDING_CODE
        for column in finding.columns
    }
    notes |= {name: "Audited, and withheld" for name in plan.sensitive if name not in plan.keep}
    excluded_columns = {
        column for finding in findings if finding.left_out for column in finding.columns
    } - set(plan.keep)
    roles = loaded.table.feature_types | dict.fromkeys([*excluded_columns, *plan.drop], "ignored")
    roles |= dict.fromkeys(plan.sensitive, "sensitive")
    profile = loaded.profile[~loaded.profile["column"].isin(list(plan.get_column_roles()))]
    return pd.DataFrame(
        {
            "Column": profile["column"],
            COLUMN_ROLE_LABEL: profile["column"].map(roles),
            "Note": [notes.get(name, "") for name in profile["column"]],
            "Range or commonest": profile["values"],
        }
    ).reset_index(drop=True)


def render_role_editor(findings: Sequence[Finding]) -> None:
    workspace = get_workspace()
    plan_editor = workspace.plan_editor
    role_table = _build_role_table(
        workspace.dataset.get_loaded(), plan_editor.build_plan(), findings
    )
    columns = list(role_table["Column"])
    # The widget retains its edits, so its key changes after each edit and with the roles.
    edit_count = st.session_state.setdefault("role_edit_count", 0)
    key = f"roles_{edit_count}_{hash((*columns, *role_table[COLUMN_ROLE_LABEL]))}"

    def apply_edits() -> None:
        st.session_state["role_edit_count"] += 1
        for row_index, edit in st.session_state[key]["edited_rows"].items():
            plan_editor.set_column_role(columns[int(row_index)], edit[COLUMN_ROLE_LABEL])

    roles = (*COLUMN_TYPES, *OPTIONS_BY_COLUMN_ROLE)
    st.data_editor(
        role_table,
        key=key,
        on_change=guard_stale_callback(apply_edits),
        hide_index=True,
        disabled=[name for name in role_table if name != COLUMN_ROLE_LABEL],
        column_config={
            COLUMN_ROLE_LABEL: st.column_config.SelectboxColumn(options=roles, required=True)
        },
        **build_grid_size_arguments(len(role_table), MAX_EDITOR_HEIGHT_PX),
    )
    render_reread_error()
