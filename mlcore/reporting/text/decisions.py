"""Text and tables for thresholds, budgets, calibration, prediction intervals and clusters."""

from collections.abc import Sequence

import pandas as pd

from mlcore.analysis.cluster_profile import cluster_stability
from mlcore.analysis.decision_curves import compute_interval_coverage
from mlcore.run import Run
from mlcore.runtime.formatting import (
    format_amount,
    format_number,
    format_percent,
    join_items,
    quote_value,
)
from mlcore.tasks.classification import Binary
from mlcore.tasks.ranking import Ranking
from mlcore.tasks.threshold_selection import CONFUSION_LABELS, Decision

_POLICY_LABELS = {
    "model": "With the model",
    "everyone": "Act on everyone",
    "no one": "Act on no one",
}
# Thresholds on the adjusted Rand index (ARI).
_MIN_STABLE_ARI = 0.85
_MIN_PARTLY_STABLE_ARI = 0.6
CLUSTERING_CAVEAT = (
    "Tight groups need not predict anything: they say only that rows resemble each other."
)


def describe_threshold(task: Binary) -> str:
    return (
        f"A row is called {quote_value(task.positive_name)} from a probability of "
        f"{format_number(task.decision.threshold, 3)}. {task.decision.reason}"
    )


def describe_flagged_counts(task: Binary, policy_counts: pd.DataFrame) -> str:
    tp, fp, fn, tn = policy_counts.loc["model"]
    if not tp + fp:
        return f"None of {tp + fp + fn + tn:,.0f} rows is flagged."
    false_negative_text = f"It misses {fn:,.0f}." if round(fn) else "It misses none."
    return (
        f"Of {tp + fp + fn + tn:,.0f} rows, {tp + fp:,.0f} are flagged, and {tp:,.0f} of those "
        f"really are {quote_value(task.positive_name)}. {false_negative_text}"
    )


def format_profit_per_thousand(decision: Decision, policy_counts: pd.DataFrame) -> list[str]:
    """Format each policy's profit per 1,000 rows, so that training and test sets are comparable."""
    profits = 1_000 * decision.compute_profit(policy_counts) / policy_counts.sum(axis=1)
    return list(map(format_amount, profits))


def build_policy_outcome_table(decision: Decision, policy_counts: pd.DataFrame) -> pd.DataFrame:
    table = policy_counts.map("{:,.0f}".format).rename(columns=CONFUSION_LABELS)
    if any(decision.worth.values()):
        table["Profit"] = list(map(format_number, decision.compute_profit(policy_counts)))
        table["Per 1,000 rows"] = format_profit_per_thousand(decision, policy_counts)
    return table.rename(index=_POLICY_LABELS).reset_index(names="Way")


def describe_budget_hits(task: Ranking, gains: pd.DataFrame) -> str:
    hits = gains.loc[task.top_k]
    baseline_texts = [f"a random order finds {hits['random']:,.0f}"]
    if "heuristic" in hits:
        baseline_texts.append(
            f"sorting by {quote_value(task.heuristic)} finds {hits['heuristic']:,.0f}"
        )
    return (
        f"Acting on {task.top_k:,} of {task.population:,} rows finds about {hits['model']:,.0f} "
        f"with {quote_value(task.positive_name)}. For comparison, {join_items(baseline_texts)}; no "
        f"order could find more than {hits['ceiling']:,.0f}. "
        f"{describe_reference_population(task, hits['random'])}"
    )


def describe_reference_population(task: Ranking, random_hits: float) -> str:
    base_rate_text = format_percent(random_hits / task.top_k)
    positive_name = quote_value(task.positive_name)
    return (
        f"These figures are for a list like the whole table, where {base_rate_text} are "
        f"{positive_name}."
    )


def describe_ranking_scope(task: Ranking) -> str:
    positive_name = quote_value(task.positive_name)
    return (
        f"The model ranks every row that it is given. To leave out those that are "
        f"{positive_name} already, add --exclude-positive."
    )


def add_population_qualifier(profit_text: str) -> str:
    return f"On a list like the whole table, {profit_text[0].lower()}{profit_text[1:]}"


def describe_campaign_profit(
    task: Ranking,
    hits: float,
    random_hits: float,
    heuristic_hits: float | None,
    hit_bounds: Sequence[float] = (),
) -> str:
    """Describe the profit of `hits` within the budget. `hit_bounds` is the interval of `hits`."""

    def format_profit(hit_count: float) -> str:
        return format_amount(task.economics.compute_profit(task.top_k, hit_count))

    baseline_texts = [f"{format_profit(random_hits)} at random"]
    if heuristic_hits is not None:
        baseline_texts.append(f"{format_profit(heuristic_hits)} by today's order")
    interval_text = f" (expect {' to '.join(map(format_profit, hit_bounds))})" if hit_bounds else ""
    return (
        f"Acting on them is worth about {format_profit(hits)} after costs{interval_text}, against "
        f"{join_items(baseline_texts)}.{_describe_break_even(task, hits)}"
    )


def _describe_break_even(task: Ranking, hits: float) -> str:
    """Describe the break-even success rate, because `success_rate` is only an estimate."""
    if not task.economics.action_cost:
        return ""
    break_even_rate = task.economics.compute_break_even_rate(task.top_k, hits)
    positive_name = quote_value(task.positive_name)
    if break_even_rate > 1:
        return " It would not pay even if it always worked."
    return (
        f" It should break even if it works on {format_percent(break_even_rate)} of those that are "
        f"{positive_name}."
    )


def describe_campaign_assumptions(task: Ranking, hits: float) -> str:
    economics = task.economics
    positive_name = quote_value(task.positive_name)
    success_rate_text = (
        "every one" if economics.success_rate == 1 else format_percent(economics.success_rate)
    )
    return (
        f"The profit assumes that each action costs {format_number(economics.action_cost)}, works "
        f"on {success_rate_text} of those that are {positive_name}, and then gains "
        f"{format_number(economics.hit_worth)}: in all, "
        f"{format_amount(task.top_k * economics.action_cost)} spent for about "
        f"{hits * economics.success_rate:,.0f} successes."
    )


def describe_best_budget(task: Ranking, gains: pd.DataFrame) -> str:
    profit = task.economics.compute_profit(gains.index.to_numpy(), gains["model"])
    if profit.max() <= 0:
        return "No budget makes a profit."
    return (
        f"The profit is highest, at about {format_amount(profit.max())}, when acting on some "
        f"{format_amount(profit.idxmax())} rows."
    )


def describe_calibration(run: Run) -> str:
    calibration = run.model_selection.calibration
    if calibration.before is None:
        return "The probabilities are the model's own; no correction was tried."
    if calibration.method == "none":
        return (
            "The probabilities are the model's own, as correcting them did not clearly help out "
            "of fold."
        )
    return (
        f"The probabilities were corrected by the {calibration.method} method, which took log "
        f"loss from {calibration.before:.3f} to {calibration.after:.3f} out of fold."
    )


def describe_interval_coverage(run: Run) -> str:
    if not run.has_holdout:
        return (
            "Each prediction comes with a 90% interval. With no rows held out, its coverage is "
            "unchecked."
        )
    coverage = compute_interval_coverage(run).iloc[0]
    lower_width = format_number(coverage["narrow"], 3)
    upper_width = format_number(coverage["wide"], 3)
    width_text = (
        f"They are {upper_width} wide"
        if lower_width == upper_width
        else f"Most are between {lower_width} and {upper_width} wide"
    )
    return (
        f"The {coverage['stated']:.0%} prediction intervals held the actual value in "
        f"{format_percent(coverage['covered'])} of the held-out rows "
        f"({format_percent(coverage['covered_low'])} to {format_percent(coverage['covered_high'])}). "
        f"{width_text}."
    )


def describe_cluster_stability(run: Run) -> str:
    mean_ari = cluster_stability(run).mean_adjusted_rand_index
    if mean_ari >= _MIN_STABLE_ARI:
        verdict = "come back nearly the same"
    elif mean_ari >= _MIN_PARTLY_STABLE_ARI:
        verdict = "partly change"
    else:
        verdict = "change a great deal"
    return (
        f"On resamples of the rows, the groups {verdict}. They agree with these by "
        f"{mean_ari:.2f}, where 1 is the same and 0 is chance."
    )


def build_cluster_stability_table(run: Run, sizes: pd.Series) -> pd.DataFrame:
    return pd.DataFrame(
        {
            "Group": sizes.index.astype(str),
            "Share of rows": sizes.map(format_percent),
            "Overlap on resamples": cluster_stability(run).jaccard_by_cluster.map(format_percent),
        }
    )
