import html
import io

import pandas as pd
import pytest

import mlcore
from mlcore.runtime.formatting import format_amount
from tests.pages.app_session import unescape_markdown

pytestmark = pytest.mark.usefixtures("stub_model_files")

ECONOMICS = {"action_cost": 10, "hit_worth": 100}


def train_ranking(session, page, **options):
    """Train a ranking on 300 rows, open `page`, and return the workspace."""
    session.load(mlcore.sample("bank_churn", 300), target="churn")
    session.workspace.plan_editor.set_option("task", "ranking")
    return session.configure(models=["linear"], **options).train(page).workspace


def test_ranked_download_keeps_model_rank_and_marks_budget(session):
    def download_list():
        return pd.read_csv(io.BytesIO(session.download("predictions.csv")))

    workspace = train_ranking(session, "Predict")
    session.press("score_loaded_table")
    downloaded = download_list()
    assert downloaded["score_unseen"].is_monotonic_decreasing
    assert list(downloaded["rank_unseen"]) == list(range(1, 301))
    assert list(downloaded["rank"]) == list(workspace.run.predict(downloaded)["rank"])
    assert downloaded["within_budget"].tolist() == [True] * 30 + [False] * 270

    session.set("row_count", 45).set("exclude_positive", True)
    downloaded = download_list()
    expected = workspace.run.predict(workspace.table, exclude_positive=True)
    assert set(downloaded["churn"]) == {"no"}
    assert downloaded["within_budget"].sum() == 45
    assert downloaded.sort_values("rank")["score"].tolist() == pytest.approx(
        expected.sort_values("rank")["score"].tolist()
    )
    assert sorted(downloaded["rank"]) == list(range(1, len(expected) + 1))
    assert (
        f"about {downloaded['score_unseen'].head(45).sum():.0f} should turn out 'yes'"
        in session.text
    )
    assert "cannot test it" in session.text and "How well it does" not in session.text
    session.set("within_budget_only", True)
    assert list(download_list()["rank_unseen"]) == list(range(1, 46))
    session.select_new_rows("current", mlcore.sample("bank_churn", 300, 1).query("churn == 'no'"))
    assert "all have the same outcome" in session.run().text


def test_summary_and_exports_describe_scored_file(session):
    workspace = train_ranking(session, "Summary", **ECONOMICS)
    assert "say on Decide whom" in session.text and "after costs" not in session.text
    new_rows = mlcore.sample("bank_churn", 200, seed=1).drop(columns="churn")
    session.select_new_rows("current.csv", new_rows)
    session.open("Predict")
    scores = workspace.run.predict(new_rows)["score"]
    model_profit, random_profit = (
        100 * hits - 300 for hits in (scores.nlargest(30).sum(), 30 * scores.mean())
    )
    profit_text = (
        f"worth about {format_amount(model_profit)} after costs, "
        f"against {format_amount(random_profit)} at random"
    )
    assert profit_text in session.text and profit_text in session.open("Summary").text
    session.open("Download")
    for name in ("model_summary.html", "model_card.html", "model_card.md"):
        page = html.unescape(session.download(name).decode())
        assert (
            profit_text in unescape_markdown(page) and "On a list like the whole table" not in page
        )


def train_and_score_file(session):
    train_ranking(session, "Data", **ECONOMICS)
    new_rows = mlcore.sample("bank_churn", 200, seed=1).drop(columns="churn")
    session.select_new_rows("current.csv", new_rows).open("Predict")
    return new_rows


def format_expected_profit(session, new_rows, top_k, success_rate=1):
    hits = session.workspace.run.predict(new_rows)["score"].nlargest(top_k).sum()
    return f"worth about {format_amount(100 * success_rate * hits - 10 * top_k)} after costs"


def test_campaign_economics_are_previewed_and_applied_to_scored_file(session):
    new_rows = train_and_score_file(session)
    session.set("row_count", 50).open("Decide").set("success_rate_1", 60.0)
    profit_text = format_expected_profit(session, new_rows, 50, 0.6)
    assert profit_text in session.text and "like the whole table" not in session.text
    session.press("apply").open("Download")
    page = html.unescape(session.download("model_summary.html").decode())
    assert profit_text in page and "500 spent" in page and "of 300 rows" not in page
    assert profit_text in session.open("Summary").text
    assert (
        session.workspace.active_run.metadata.notes
        == "Run 1 with a budget of 50 (cost 10, gain 100, 60% success), for current.csv"
    )
    session.open("Decide").set("top_k_from_50_1", 20).press("apply")
    assert format_expected_profit(session, new_rows, 20, 0.6) in session.open("Predict").text


def test_retraining_rescores_file_or_reports_error(session):
    new_rows = train_and_score_file(session)
    session.set("row_count", 50).configure(models=["tree"]).train()
    assert format_expected_profit(session, new_rows, 50) in session.text
    session.configure(drop=["complaints"]).train("Data")
    session.select_new_rows("few.csv", new_rows.drop(columns="complaints")).open("Predict")
    session.configure(drop=[]).train()
    assert "cannot score few.csv" in session.errors[0]
    assert "a list like the whole table" in session.text


def test_training_table_can_be_selected_as_population(session):
    table = mlcore.sample("bank_churn", 300)
    train_ranking(session, "Decide")
    session.set("campaign_population", "negative_rows")
    population_text = (
        f"among the {(table['churn'] == 'no').sum()} rows of 'members.csv' that are not 'yes'"
    )
    assert population_text in session.text and population_text in unescape_markdown(
        session.open("Summary").app.subheader[0].value
    )
    assert population_text in session.open("Predict").text
    session.open("Decide").set("campaign_population", "like_table").open("Predict")
    assert "a list like the whole table" in session.open("Summary").text


def test_population_changes_only_on_explicit_selection(session):
    profit_text = format_expected_profit(session, train_and_score_file(session), 30)
    session.open("Decide").set("campaign_population", "like_table")
    assert profit_text in session.open("Predict").text and "choose it on Decide" in session.text
    assert "On a list like the whole table" in session.open("Summary").text
    assert (
        profit_text
        in session.open("Decide").set("campaign_population", "scored_file").open("Summary").text
    )
    session.open("Runs").press("Open").open("Summary")
    assert "after costs" not in session.text and "say on Decide whom" in session.text
    assert profit_text in session.open("Decide").set("campaign_population", "scored_file").text


def test_drift_in_scored_file_is_reported_in_summary(session):
    new_rows = train_and_score_file(session)
    assert "less sure" not in session.open("Summary").text
    session.select_new_rows("drifted.csv", new_rows.assign(city="Atlantis"))
    session.open("Download")
    page = html.unescape(session.download("model_summary.html").decode())
    for text in (page, session.open("Summary").text):
        assert "The list differs in 'city'" in text and "100% of the list has unfamiliar" in text
        assert "No serious problem" not in text
