import numpy as np
import pytest

import mlcore
from mlcore.analysis.inspection.row_explanations import find_notable_rows
from tests.pages.app_session import AppSession, unescape_markdown


def train_on_sample(name, row_count, **settings):
    return AppSession().load(mlcore.sample(name, row_count), **settings).train("Data")


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("house_prices", {"target": "price", "models": ["tree"]}),
        ("phone_plans", {"target": "plan", "models": ["linear"]}),
        ("water_subscribers", {"target": "tampered", "top_k": 20, "models": ["linear"]}),
        ("water_subscribers", {"task": "clustering", "clusters": 3}),
    ],
)
def test_every_tab_renders_for_each_task(name, settings):
    session = train_on_sample(name, 400, **settings)
    for page in ("Explain", "Fairness"):
        for title in [tab.label for tab in session.open(page).app.tabs]:
            session.open(page, title)
            assert not session.errors
            assert session.app.get("plotly_chart") or title == "Remedies"


def test_row_explanation_matches_python_api():
    session = train_on_sample("bank_churn", 500, target="churn", models=["linear"])
    session.open("Explain", "Why this row?")
    session.set("row_category_1", "Any row").set("row_number", 12)
    contributions = (
        mlcore.contributions(session.workspace.run, session.workspace.table.frame.iloc[[11]])
        .iloc[0]
        .drop("base")
    )
    top_feature = contributions.abs().idxmax()
    assert f"Above all, '{top_feature}'" in session.text
    assert f"it by {100 * abs(contributions[top_feature]):.1f} points" in session.text


def test_fairness_audit_leads_to_mitigated_run(stub_model_files):
    session = train_on_sample(
        "staff_attrition", 3_000, target="left", sensitive=["gender"], models=["linear"]
    )
    assert "The groups of 'gender' differ in selection rate" in session.open("Fairness").text
    assert "four fifths" not in session.text
    assert "'woman' gets the favourable 'no'" in session.set("favourable", "no").text
    assert not session.workspace.is_run_stale
    assert "weak where 'department' is 'Depot'" in session.open("Fairness", "Where it fails").text
    assert "chiefly through 'contract'" in session.open("Fairness", "Proxies").text

    session.open("Fairness", "Remedies").press("evaluate_mitigations")
    original_run = session.workspace.run
    session.press("Leave 'contract' out").wait_for_jobs()
    assert session.workspace.run_counter == 2
    assert "contract" not in session.workspace.run.features
    assert session.workspace.run.plan.favourable == "no"
    assert session.open("Fairness", "Groups").get_widget("group_column_2").value == "gender"
    outcomes = session.find_table("Before").set_index("Outcome")
    for column, run in (("Before", original_run), ("After", session.workspace.run)):
        test_rows = session.workspace.table.frame.iloc[run.prepared_data.split.test_indices]
        rates = (run.predict(test_rows)["prediction"] == "yes").groupby(test_rows["gender"]).mean()
        displayed = outcomes[column].filter(like="Selection rate").item()
        assert displayed.lstrip("+−-").startswith(f"{100 * np.ptp(rates):.1f} (")
    assert (
        session.workspace.active_run.metadata.notes == "Run 1 with a remedy: Leave 'contract' out"
    )
    session.open("Download")
    card = unescape_markdown(session.download("model_card.md").decode())
    assert "Against the earlier model" in card and displayed in card
    assert (
        "Remedies that were tried" in card and "on an earlier model" in card and "As it is" in card
    )


def test_multiclass_error_is_explained_for_predicted_class():
    session = train_on_sample("phone_plans", 400, target="plan", models=["linear"])
    session.open("Explain", "Why this row?").set("row_category_1", "Most wrong")
    run = session.workspace.run
    for row in find_notable_rows(run)["Most wrong"][:3]:
        session.app.selectbox[0].set_value(row)
        [predicted_class] = run.predict(session.workspace.table.frame.iloc[[row - 1]])["prediction"]
        assert f"For row {row} the probability of '{predicted_class}'" in session.run().text
